"""Ridge regression at any width, with the decay that the evidence favours."""

import numpy as np

from bpkit.plugin import Array
from bpkit_evidence.targets import Solution, TargetGroup

LOG_DECAYS = np.linspace(-23, 9, 129)
"""Over the mean square of a row's features."""
DECAY_SPREAD = 6.0
"""Of the log-normal prior, which only settles what the rows leave open."""


def ridge(features: Array, group: TargetGroup, classes: bool) -> Solution:
    """Classes share one decay. Other targets get one each."""
    counts = group.weights
    mean, roots = counts @ features / counts.sum(), np.sqrt(counts)[:, None]
    a, y = (features - mean) * roots, group.y * roots
    wide = a.shape[1] > len(a)
    values, vectors = np.linalg.eigh(a @ a.T if wide else a.T @ a)
    kept = values > 1e-13 * values.max()
    values, vectors = values[kept], vectors[:, kept]
    u = vectors if wide else a @ vectors / np.sqrt(values)
    along = u.T @ y

    decays = np.exp(LOG_DECAYS)[:, None] * values.sum() / len(a)
    unfitted = np.square(y - u @ along).sum(axis=0) + decays / (values + decays) @ along**2
    if classes:
        unfitted = unfitted.sum(axis=1, keepdims=True)
    # −2·ln(evidence), at the noise that suits each decay best.
    cost = (len(a) - 1) * np.log(unfitted + 1e-300)
    cost += np.log1p(values / decays).sum(axis=1, keepdims=True)
    cost += (LOG_DECAYS[:, None] / DECAY_SPREAD) ** 2
    inverses = 1 / (values[:, None] + decays[cost.argmin(axis=0), 0])

    weights = a.T @ (u @ (inverses * along))
    errors, left_out = (y - a @ weights) / roots, None
    if classes:
        leverage = u**2 @ (values[:, None] * inverses) + counts[:, None] / counts.sum()
        left_out = group.y - errors / np.maximum(1 - leverage, 1e-12)
    return Solution(weights, -mean @ weights, errors, left_out)
