"""A linear law that is fitted first, so that hidden units learn only what it leaves."""

from collections.abc import Sequence

import numpy as np

from bpkit.plugin import Array, SpecError
from bpkit_evidence.ridge import ridge
from bpkit_evidence.targets import target_groups


def given_weights(baseline: Sequence[Sequence[float]], inputs: int, targets: int) -> Array:
    """Inputs x targets, with zeros for all that `baseline` leaves out."""
    if len(baseline) > targets or any(len(row) > inputs for row in baseline):
        raise SpecError(
            f"training: evidence's baseline has room for {targets} x {inputs} weights "
            "(targets x inputs). Shorten it."
        )
    weights = np.zeros((inputs, targets))
    for column, row in zip(weights.T, baseline, strict=False):
        column[: len(row)] = row
    return weights


def linear_law(x: Array, y: Array, counts: Array) -> Array:
    """Inputs x targets, by ridge regression. The intercept is left for what is fitted next."""
    weights = np.zeros((x.shape[1], y.shape[1]))
    for group in target_groups(y, counts, classes=False):
        weights[:, group.columns] = group.spread * ridge(x[group.rows], group, False).weights
    return weights
