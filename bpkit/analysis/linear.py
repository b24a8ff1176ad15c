"""The linear baseline: least squares or ridge regression, and logistic regression for classes."""

from collections.abc import Callable

import numpy as np

from bpkit.analysis.sampling import sample
from bpkit.data.dataset import Dataset
from bpkit.model import classes
from bpkit.plugin import Array

MOST_ROWS, LEAST_ROWS = 100_000, 1000
MOST_PRODUCTS = 10**9
"""Rows times features squared, which is what the decomposition costs."""
MOST_CLASS_CELLS, BLOCK_CELLS = 100_000, 4_000_000
ROWS_FOR_LEAST_SQUARES = 10
"""With fewer rows than this for each feature, least squares fits the noise."""
LOGISTIC_STEPS = 200
ROUNDING = 1e-12
EXACT, SPARE_ROWS, MOST_TERMS = 1e-6, 4, 200


def linear_outputs(dataset: Dataset, train: Array, rows: Array, quadratic: bool = False) -> Array:
    """For `rows`, what a model of the standardised features of `train` gives.

    If `quadratic`, it also has each feature's square and each pair's product.
    """
    known = ~np.isnan(dataset.y[train])
    if known.all():
        return _outputs(dataset, train, dataset.y, rows, quadratic)
    outputs = np.full((len(rows), known.shape[1]), np.nan)
    for target in np.flatnonzero(known.any(axis=0)):
        own = train[known[:, target]]
        outputs[:, [target]] = _outputs(dataset, own, dataset.y[:, [target]], rows, quadratic)
    return outputs


def _outputs(dataset: Dataset, train: Array, y: Array, rows: Array, quadratic: bool) -> Array:
    count, features = len(dataset.columns.classes), dataset.x.shape[1]
    features += features * (features + 1) // 2 * quadratic
    most = min(MOST_CLASS_CELLS // count if count else MOST_ROWS, MOST_PRODUCTS // features**2)
    train = train[sample(len(train), max(most, LEAST_ROWS))]
    terms = _quadratic_terms(dataset.x[train]) if quadratic else np.asarray
    x, y = terms(dataset.x[train]), y[train]
    center, span = x.mean(axis=0), np.ptp(x, axis=0)
    # Dividing by the span first keeps the squares of any units within range.
    span[span <= ROUNDING * abs(center)] = np.inf
    deviation = ((x - center) / span).std(axis=0)
    spread = span * np.where(deviation, deviation, 1)
    u, s, vt = np.linalg.svd((x - center) / spread, full_matrices=False)
    rank = np.count_nonzero(s > ROUNDING * s[0])
    u, s, axes = u[:, :rank], s[:rank], vt[:rank].T
    if count:
        weights, biases = _logistic(u, s, classes.coded(y[:, 0], count))
    else:
        weights, biases = _ridge(u, s, y, tall=len(x) >= ROWS_FOR_LEAST_SQUARES * features)
    blocks = np.array_split(rows, len(rows) * features // BLOCK_CELLS + 1)
    outputs: Array = biases + np.concatenate(
        [(terms(dataset.x[block]) - center) / spread @ (axes @ weights) for block in blocks]
    )
    return classes.softmax(outputs) if count else outputs


def _quadratic_terms(train: Array) -> Callable[[Array], Array]:
    """Features are centred first, or a square would be nearly a copy of its feature."""
    center, span = train.mean(axis=0), np.ptp(train, axis=0)
    span[span <= ROUNDING * abs(center)] = np.inf
    first, second = np.triu_indices(len(center))

    def terms(x: Array) -> Array:
        z = (x - center) / span
        return np.hstack([z, z[:, first] * z[:, second]])

    return terms


@np.errstate(all="ignore")
def exact_targets(dataset: Dataset) -> list[str]:
    """The targets that a linear formula of the features gives, to rounding."""
    rows, features = dataset.train[sample(len(dataset.train), LEAST_ROWS)], dataset.x.shape[1]
    if dataset.columns.classes or not SPARE_ROWS + features <= len(rows) or features > MOST_TERMS:
        return []
    x, y = (values[rows] - values[rows[0]] for values in (dataset.x, dataset.y))
    x = np.nan_to_num(np.column_stack([np.ones(len(x)), x / np.ptp(x, axis=0)]), posinf=0, neginf=0)
    # Replicates add nothing: any formula with a term for each setting would be exact.
    if len(np.unique(x @ np.cos(np.arange(features + 1)))) < SPARE_ROWS + features:
        return []
    exact = []
    for name, target in zip(dataset.columns.targets, y.T, strict=True):
        if np.isfinite(target := target / np.ptp(target)).all():
            misses = target - x @ np.linalg.lstsq(x, target, rcond=None)[0]
            exact += [name] * bool(abs(misses).max() < EXACT)
    return exact


def _ridge(u: Array, s: Array, y: Array, tall: bool) -> tuple[Array, Array]:
    """Each target gets the penalty with the least leave-one-out error, or none if `tall`."""
    mean = y.mean(axis=0)
    projected, penalty = u.T @ (y - mean), np.zeros(y.shape[1])
    if not tall and len(s):
        penalties, errors = s[0] ** 2 * np.logspace(-8, 2, 31), []
        for kept in s**2 / (s**2 + penalties[:, None]):
            leverage = u**2 @ kept + 1 / len(u)
            left_out = (y - mean - u @ (kept[:, None] * projected)) / (1 - leverage[:, None])
            errors.append(np.hypot.reduce(left_out, axis=0))
        penalty = penalties[np.argmin(errors, axis=0)]
    return s[:, None] / (s[:, None] ** 2 + penalty) * projected, mean


def _logistic(u: Array, s: Array, y: Array) -> tuple[Array, Array]:
    """Minimises the summed cross-entropy plus ½Σw², by Nesterov's method.

    The curvature is at most ½XᵀX plus the penalty's, which is diagonal on these axes.
    """
    x = np.column_stack([u * s, np.ones(len(u))])
    penalty = np.append(np.ones(len(s)), 0)[:, None]
    bound = np.append(s**2, len(u))[:, None] / 2 + penalty
    w = ahead = np.zeros((x.shape[1], y.shape[1]))
    for step in range(LOGISTIC_STEPS):
        gradient = x.T @ (classes.softmax((ahead.T @ x.T).T) - y) + penalty * ahead
        w, before = ahead - gradient / bound, w
        ahead = w + step / (step + 3) * (w - before)
    return w[:-1], w[-1]
