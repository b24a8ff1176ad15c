"""Conformal prediction intervals, from the errors on rows that a network did not train on."""

import math

import numpy as np

from bpkit.errors import ModelError
from bpkit.plugin import Array

MOST_KEPT = 999


def kept_residuals(errors: Array) -> Array:
    """Each target's absolute errors in order, thinned so that no interval gets narrower."""
    ordered = np.sort(abs(errors), axis=0)
    if len(ordered) <= MOST_KEPT:
        return ordered
    ranks = -(-np.arange(1, MOST_KEPT + 1) * (len(ordered) + 1) // (MOST_KEPT + 1))
    return ordered[ranks - 1]


def half_widths(residuals: Array | None, level: float) -> Array:
    """For each target, the ⌈level·(n + 1)⌉-th smallest of its n residuals."""
    if not 0 < level < 1:
        raise ModelError(f"An interval's level lies between 0 and 1, such as 0.9; not {level:g}.")
    if residuals is None:
        raise ModelError(
            "This model has no intervals. They need a regression that was trained with "
            "validation rows or ensemble.folds."
        )
    count = len(residuals)
    rank = max(1, math.ceil(level * (count + 1) - 1e-9))
    if rank > count:
        raise ModelError(
            f"This model keeps {count:,} held-out errors, enough for a level of up to "
            f"{math.floor(1000 * count / (count + 1)) / 1000:g}, not {level:g}."
        )
    return residuals[rank - 1]  # type: ignore[no-any-return]
