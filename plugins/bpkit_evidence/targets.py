"""Targets as a least-squares fit sees them."""

from collections.abc import Iterator
from typing import Self

import attrs
import numpy as np

from bpkit.plugin import Array

MOST_APART = 6
"""With more targets, those with the same rows share their variances, to save time."""
NEWTON_STEPS, SETTLED = 25, 1e-6
CLASS_NOISE = 0.02
"""The least, as a share of the variance. No smooth function gives exact ones and zeros."""


@attrs.frozen(eq=False)
class TargetGroup:
    """Targets that have the same rows, and share their variances."""

    columns: Array
    rows: Array
    y: Array
    """Centred, and divided by `spread`."""
    weights: Array
    mean: Array
    spread: float
    freedom: int
    """How many of the targets are independent. The shares of classes add up to 1."""
    least_noise: float

    def take(self, part: Array) -> Self:
        return attrs.evolve(self, rows=self.rows[part], y=self.y[part], weights=self.weights[part])


@attrs.frozen(eq=False)
class Solution:
    """A group's last layer, in the units of its `y`."""

    weights: Array
    biases: Array
    errors: Array
    """Each row's target, less its output."""
    left_out: Array | None
    """For classes: each row's output, had the last layer been solved without that row."""


def target_groups(y: Array, weights: Array, classes: bool) -> Iterator[TargetGroup]:
    known = ~np.isnan(y) & (weights[:, None] > 0)
    together = classes or y.shape[1] > MOST_APART
    groups: dict[object, list[int]] = {}
    for column in np.flatnonzero(known.any(axis=0)).tolist():
        groups.setdefault(known[:, column].tobytes() if together else column, []).append(column)
    for columns in groups.values():
        rows = np.flatnonzero(known[:, columns[0]])
        own, counts = y[rows][:, columns], weights[rows]
        mean, freedom = counts @ own / counts.sum(), max(1, len(columns) - classes)
        spread = float(np.sqrt((counts @ (own - mean) ** 2).sum() / counts.sum() / freedom)) or 1.0
        scaled = (own - mean) / spread
        noise = CLASS_NOISE * classes
        yield TargetGroup(np.array(columns), rows, scaled, counts, mean, spread, freedom, noise)


def log_odds(group: TargetGroup, left_out: Array) -> tuple[float, Array]:
    """The a and b for which softmax(a·output + b) best gives the classes of rows left out.

    This is Platt's (1999) scaling. Each row is taken as a little unsure, so that a stays finite.
    """
    y, rows = group.y * group.spread + group.mean, len(group.y)
    if y.shape[1] == 1:
        y, left_out = np.hstack([y, 1 - y]), np.hstack([left_out, -left_out]) / 2
    classes, counts = y.shape[1], group.weights[:, None]
    y = y + (1 / classes - y) / (rows + 1)
    start = np.r_[0, np.log((counts * y).sum(axis=0))]
    precision = np.r_[1e-2, np.ones(classes)]
    best = start
    for _ in range(NEWTON_STEPS):
        z = best[0] * left_out + best[1:]
        p = np.exp(z - z.max(axis=1, keepdims=True))
        p /= p.sum(axis=1, keepdims=True)
        errors, shares = counts * (p - y), counts * p
        centred = left_out - (p * left_out).sum(axis=1, keepdims=True)
        gradient = np.r_[np.vdot(errors, left_out), errors.sum(axis=0)]
        hessian = np.diag(np.r_[np.vdot(shares, centred**2), shares.sum(axis=0)] + precision)
        hessian[0, 1:] = hessian[1:, 0] = (shares * centred).sum(axis=0)
        hessian[1:, 1:] -= shares.T @ p
        step = np.linalg.solve(hessian, gradient + precision * (best - start))
        best = best - step / max(1, abs(step).max())
        # Leaving a row out turns its output away from its class. That is no signal to learn from.
        if best[0] < 0:
            best = start
            break
        if abs(step).max() < SETTLED:
            break
    return best[0], best[1:] if group.y.shape[1] > 1 else best[1:2] - best[2:]
