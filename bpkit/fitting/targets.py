"""The transform and the bounds that the recipe gives the targets.

Absurd cells are set aside earlier, in data/screening.py.
"""

import math

import attrs
import numpy as np

from bpkit.analysis.sampling import sample
from bpkit.data.columns import Columns
from bpkit.data.dataset import Dataset
from bpkit.data.extremes import natural_bounds
from bpkit.errors import SpecError, suggestion
from bpkit.plugin import Array
from bpkit.plugin.registry import PREPROCESSOR, Registry
from bpkit.spec.models import Preprocess, Spec, Transform

FEWEST_ROWS, MOST_ROWS = 12, 400
LEAST_SPAN = 5.0
"""Between the 5th and 95th percentiles. Over less, a logarithm is nearly a straight line."""
MOST_ZEROS = 0.1
CLEAR_GAIN = 0.3
"""In log-likelihood for each row."""
MOST_LOG_NOISE = 0.8
"""With errors larger than this in its logarithm, a typical value is far below the mean."""
LEAST_SKEW, MOST_OFFSET = 0.3, 5
"""Further from zero, a square root is nearly a straight line."""


def with_target_choices(spec: Spec, dataset: Dataset, train: Array, registry: Registry) -> Spec:
    """Whatever the spec already says of the targets is kept."""
    columns, asked = dataset.columns, spec.preprocess
    if columns.classes:
        return spec
    rows = np.concatenate([train, dataset.validation])
    found = dict(zip(columns.targets, map(natural_bounds, dataset.y[rows].T), strict=True))
    floors = {name: low for name, (low, _) in found.items() if low is not None}
    ceilings = {name: high for name, (_, high) in found.items() if high is not None}
    preprocess = attrs.evolve(
        asked,
        at_least=(floors or None) if asked.at_least is None else asked.at_least,
        at_most=(ceilings or None) if asked.at_most is None else asked.at_most,
    )
    # A series is fed its own past, on the scale that it has in the table.
    if asked.targets is None and not columns.lagged:
        logs = [
            Transform(registry.get(PREPROCESSOR, "log")(shift=shift), (name,))
            for name, y in zip(columns.targets, dataset.y.T, strict=True)
            if (shift := _log_shift(dataset.x, y, rows)) is not None
        ]
        if logs:
            standard = Transform(registry.get(PREPROCESSOR, "standard")())
            preprocess = attrs.evolve(preprocess, targets=(*logs, standard))
    return attrs.evolve(spec, preprocess=preprocess)


def root_offset(y: Array) -> float | None:
    """How many standard deviations zero lies below the targets' means, at the most.

    None unless their square roots are worth trying: some target is skewed, and none is negative.
    """
    low, high = np.nanmin(y, axis=0), np.nanmax(y, axis=0)
    if (low < 0).any() or (low == high).any():
        return None
    y = y / high
    mean, spread = np.nanmean(y, axis=0), np.nanstd(y, axis=0)
    skewed = np.nanmean(((y - mean) / spread) ** 3, axis=0).max() > LEAST_SKEW
    offset = float((mean / spread).max())
    return offset if skewed and offset < MOST_OFFSET else None


def prediction_bounds(preprocess: Preprocess, columns: Columns) -> Array | None:
    given = {"at_least": preprocess.at_least or {}, "at_most": preprocess.at_most or {}}
    if not any(given.values()):
        return None
    for key, limits in given.items():
        if limits and columns.classes:
            raise SpecError(f"preprocess.{key}: classes have no bounds. Remove it.")
        for name in set(limits).difference(columns.targets):
            raise SpecError(
                f"preprocess.{key}: {name!r} is not a target. {suggestion(name, columns.targets)}"
            )
    sides = zip(given.values(), (-math.inf, math.inf), strict=True)
    bounds = np.array(
        [[own.get(name, none) for name in columns.targets] for own, none in sides], float
    )
    if (bounds[0] >= bounds[1]).any():
        raise SpecError("preprocess.at_least must be less than preprocess.at_most.")
    return bounds


def _log_shift(x: Array, y: Array, rows: Array) -> float | None:
    """The shift with which ln(y + shift) is easier to learn than y; None if it is not.

    As in Box and Cox (1964), y, its cube root and its logarithm are compared by the likelihood of
    their errors. A logarithm predicts typical values and not means, which can raise the RMSE, so
    it needs more than a narrow win.
    """
    rows = rows[~np.isnan(y[rows])]
    y = y[rows]
    if len(y) < FEWEST_ROWS or y.min() < 0 or np.mean(y == 0) > MOST_ZEROS:
        return None
    shift = 0.0 if y.min() > 0 else float(y[y > 0].min())
    low, high = np.quantile(y + shift, [0.05, 0.95])
    if high < LEAST_SPAN * low or len(np.unique(y)) < FEWEST_ROWS:
        return None
    some = sample(len(y), MOST_ROWS)
    logs = np.log(y[some] + shift)
    # With a geometric mean of 1, these have the same Jacobian, so their errors can be compared.
    logs -= logs.mean()
    with np.errstate(all="ignore"):
        powers = logs, 3 * np.exp(logs / 3), np.exp(logs)
        errors = _pilot_errors(x[rows[some]], np.column_stack(powers))
        log, root, plain = np.log(np.mean(errors**2, axis=0)) / 2
        undone = np.log(np.mean((powers[2] * np.expm1(-errors[:, 0])) ** 2)) / 2
    gain = plain - log - 2 / len(some)
    beats_root = root - log > CLEAR_GAIN
    lowers_rmse = root >= log and undone < plain - 0.1
    spans_decades = high > 100 * low and gain > 2 * CLEAR_GAIN and log < np.log(MOST_LOG_NOISE)
    return shift if gain > CLEAR_GAIN and (beats_root or lowers_rmse or spans_decades) else None


def _pilot_errors(x: Array, y: Array) -> Array:
    """Leave-one-out errors for each column of y, by kernel ridge regression, which is quick."""
    y, ranks = y - y.mean(axis=0), np.argsort(np.argsort(x, axis=0), axis=0) / len(x) - 0.5
    span = np.ptp(x, axis=0)
    z = np.divide(x - x.mean(axis=0), span, out=np.zeros_like(x), where=span > 0)
    z /= np.where(span > 0, z.std(axis=0), 1)
    # Inputs count by how much of y they explain alone, so that idle ones do not blur the kernel.
    relevance = np.hypot(y[:, 1] @ ranks, 4 * (y[:, 1] @ ranks**2)) * (span > 0)
    z *= np.sqrt(relevance / (relevance.sum() or 1))
    products = z @ z.T
    squares = products.diagonal()[:, None] + products.diagonal() - 2 * products
    values, vectors = np.linalg.eigh(np.nan_to_num(np.exp(-squares / 4) + products + 1))
    inverses = 1 / (abs(values)[:, None] + np.logspace(-6, 2, 9))
    best = []
    for target in y.T:
        errors = vectors @ (inverses * (target @ vectors)[:, None]) / (vectors**2 @ inverses)
        best.append(errors[:, np.square(errors).sum(axis=0).argmin()])
    return np.column_stack(best)
