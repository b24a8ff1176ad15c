"""Learning a model's intervals: how large its errors are, and where they are larger."""

import contextlib
import functools

import attrs
import numpy as np

from bpkit.analysis.sampling import sample
from bpkit.data.columns import Columns
from bpkit.data.dataset import Dataset
from bpkit.data.extremes import natural_bounds
from bpkit.errors import BpkitError
from bpkit.model.intervals import Footprint, Intervals, NoiseCurve, Spread, kept_residuals
from bpkit.model.model import Model
from bpkit.plugin import Array

MOST_ROWS, MOST_COMPARED = 4000, 300
FEWEST_FOR_NOISE, FEWEST_OFF_BOUNDS = 40, 20
MOST_CURVES, MOST_CANDIDATES = 3, 12
LEAST_ERROR = 0.05
"""Added to each error, as a share of their mean, so that exact rows do not drive σ to zero."""


@np.errstate(all="ignore")
def with_intervals(
    model: Model, data: Dataset, rows: Array, predicted: Array, lacked: float
) -> Model:
    """`predicted` comes from networks that did not learn from `rows`.

    `lacked` is the share of the model's own training rows that those networks did without.
    """
    if data.weights is not None:
        rows, predicted = rows[data.weights[rows] > 0], predicted[data.weights[rows] > 0]
    known = ~np.isnan(data.y[rows])
    if not (known.any(axis=0).all() and np.isfinite(predicted).all()):
        return model
    train = data.train[sample(len(data.train), MOST_ROWS)]
    footprint = Footprint.around(data.x[train])
    standardised = np.nan_to_num(footprint.standardised(data.x[train]))
    spreads, errors = [], []
    # Targets mostly have the same rows, and one pass gives them all.
    outputs = functools.cache(lambda chosen: model.outputs(data.x[list(chosen)]))
    for index, limit in enumerate(_origins(model)):
        y, held, own = data.y[:, index], rows[known[:, index]], predicted[known[:, index], index]
        floor, ceiling = natural_bounds(y[data.train])
        least = np.nanmin(y[np.concatenate([data.train, held])])
        origin = limit if limit < least else None
        spread = Spread(scores=[0], origin=origin, floor=floor, ceiling=ceiling)
        # An outer fold may have done without the logarithm.
        own = own if origin is None else np.where(own > origin, own, least)
        missed = abs(spread.transformed(own) - spread.transformed(y[held]))
        errors.append(own - y[held])
        informative = _informative(missed, (y[held] == floor) | (y[held] == ceiling))
        held, own, missed = held[informative], own[informative], missed[informative]
        some = sample(len(held), MOST_ROWS)
        noise = _noise_curves(data.x[held[some]], own[some], missed[some], data.blocks(held[some]))
        spread = attrs.evolve(spread, noise=noise)
        scores = missed / spread.sigma(data.x[held] if noise else own, own)
        if lacked:
            some = sample(len(held), MOST_COMPARED)
            x, actual = data.x[held[some]], spread.transformed(y[held[some]])
            fitted = abs(spread.transformed(outputs(tuple(held[some]))[:, index]) - actual)
            scores *= _narrowing(fitted / spread.sigma(x, own[some]), scores[some], lacked)
        bend = _departure_from_a_plane(standardised, spread.transformed(y[train]))
        drift = np.fmax(bend, _root_mean_square(missed))
        if origin is None and model.columns.lagged:
            drift = np.fmin(drift, _steady_drift(model.columns, index, footprint))
        if not np.isfinite(drift + scores).all():
            return model
        spreads.append(attrs.evolve(spread, scores=kept_residuals(scores), drift=drift))
    count = min(map(len, errors))
    return attrs.evolve(
        model,
        residuals=kept_residuals(np.column_stack([e[sample(len(e), count)] for e in errors])),
        intervals=Intervals(targets=tuple(spreads), footprint=footprint),
    )


def _steady_drift(columns: Columns, target: int, footprint: Footprint) -> float:
    """With more, each error that a forecast feeds back as a lag would bring a larger one."""
    own = [column.name == columns.targets[target] for column in columns.inputs]
    return float(1 / np.linalg.norm(footprint.scale * np.take(own, columns.feature_inputs)))


def _narrowing(fitted: Array, held_out: Array, lacked: float) -> float:
    """More rows close a part of the gap between held-out and training errors (Burman, 1989)."""
    gap = 1 - np.fmin(fitted.mean() / held_out.mean(), 1) ** 2
    return float(np.sqrt(1 - lacked * gap))


def _informative(errors: Array, on_a_bound: Array) -> Array:
    """A bound hides how far off a row was. Such rows would leave the others too little width."""
    if np.count_nonzero(~on_a_bound) < FEWEST_OFF_BOUNDS:
        return np.ones(len(errors), np.bool_)
    return ~on_a_bound | (errors > np.median(errors[~on_a_bound]))  # type: ignore[no-any-return]


def _origins(model: Model) -> list[float]:
    """For each target that is scaled by a logarithm, the value that it tends to; else infinity."""
    far = np.outer([-1e9, -1e10], np.ones(len(model.columns.targets)))
    with contextlib.suppress(BpkitError):
        first, second = model.target_scaling.invert(far)
        return np.where((first == second) & np.isfinite(first), first, np.inf).tolist()  # type: ignore[no-any-return]
    return [np.inf] * far.shape[1]


def _departure_from_a_plane(z: Array, y: Array) -> float:
    """A law that is straight among the rows is likelier to go on so than one that bends."""
    z, y = z[~np.isnan(y)], y[~np.isnan(y)] - np.nanmean(y)
    if z.shape[1] > min(len(z) / 2, 200) or not np.isfinite(y).all():
        return _root_mean_square(y)
    return _root_mean_square(y - z @ np.linalg.lstsq(z.T @ z, z.T @ y, rcond=None)[0])


def _root_mean_square(values: Array) -> float:
    return float(np.hypot.reduce(values) / np.sqrt(len(values)))


def _noise_curves(
    x: Array, predicted: Array, errors: Array, blocks: Array
) -> tuple[NoiseCurve, ...]:
    """Add a curve at a time, while a score test finds one that chance would hardly give."""
    if len(errors) < FEWEST_FOR_NOISE or not 0 < errors.mean() < np.inf:
        return ()
    sizes = errors / errors.mean() + LEAST_ERROR
    # A few wild errors say nothing about their neighbours.
    sizes = np.minimum(sizes, np.quantile(sizes, 0.98))
    # Rows that err together, as replicates do, are worth fewer independent ones.
    alike = np.fmax(
        np.square(np.bincount(blocks, sizes - sizes.mean())).sum() / sizes.var() / len(sizes), 1
    )
    if (worth := len(sizes) / alike) < FEWEST_FOR_NOISE:
        return ()
    knots = 3 if worth < 200 else 5 if worth < 2000 else 8
    candidates = {None: predicted} | {int(f): x[:, f] for f in _likeliest_features(x, sizes)}
    waiting = {key: _hats(values, knots) for key, values in candidates.items()}
    chosen: dict[int | None, tuple[Array, Array]] = {}
    penalty, sigma, heights = 2 * np.log(x.shape[1] + 1) + 5, sizes.mean(), np.empty(0)
    for _ in range(min(MOST_CURVES, len(waiting))):
        ratios = sizes / sigma - 1
        gains = {key: _evidence(basis, ratios, alike) for key, (_, basis) in waiting.items()}
        best = max(gains, key=gains.__getitem__)
        if not gains[best] > penalty:
            break
        chosen[best] = waiting.pop(best)
        design = np.hstack([basis for _, basis in chosen.values()])
        heights = _log_linear_fit(design, sizes / sizes.mean())
        sigma = sizes.mean() * np.exp(design @ heights)
    ends = np.cumsum([len(places) for places, _ in chosen.values()], dtype=int)
    parts = zip(chosen.items(), np.split(heights, ends), strict=False)
    return tuple(NoiseCurve(feature=f, knots=at, heights=own) for (f, (at, _)), own in parts)


def _likeliest_features(x: Array, sizes: Array) -> Array:
    """Those whose lowest, middle and highest thirds differ most in their errors, if at all."""
    low, high = np.quantile(x, [1 / 3, 2 / 3], axis=0)
    thirds = (x < low, (low <= x) & (x <= high), x > high)
    each = [((sizes - sizes.mean()) @ t) ** 2 / np.maximum(t.sum(axis=0), 1) for t in thirds]
    between = np.sum(each, axis=0)
    best = np.argsort(-between, kind="stable")[:MOST_CANDIDATES]
    return best[between[best] > 4 * sizes.var()]  # type: ignore[no-any-return]


def _hats(values: Array, count: int) -> tuple[Array, Array]:
    """Knots at quantiles, and each row's weight on each knot."""
    knots = np.unique(np.quantile(values, np.linspace(0.03, 0.97, count), method="nearest"))
    return knots, np.column_stack([np.interp(values, knots, one) for one in np.eye(len(knots))])


def _evidence(basis: Array, ratios: Array, alike: float) -> float:
    """χ² of the ratios' regression on the basis, less twice its degrees of freedom."""
    centered = ratios - ratios.mean()
    sums = basis.T @ centered
    explained = sums @ np.linalg.lstsq(basis.T @ basis, sums, rcond=None)[0]
    return float(np.nan_to_num(explained / centered.var() / alike) - 2 * (basis.shape[1] - 1))


def _log_linear_fit(design: Array, sizes: Array) -> Array:
    """Gamma regression with a logarithmic link and a slight penalty, by Fisher scoring."""
    heights = np.zeros(design.shape[1])
    inverse = np.linalg.inv(design.T @ design + np.eye(len(heights)))
    for _ in range(20):
        step = inverse @ (design.T @ (sizes / np.exp(design @ heights) - 1) - heights)
        heights += step / max(abs(step).max(), 1)
    return heights
