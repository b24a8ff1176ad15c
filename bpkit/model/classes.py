"""How a network's outputs stand for classes: a 1 among 0s, or one output for the second of two."""

import numpy as np

from bpkit.plugin import Array


def coded(indices: Array, units: int) -> Array:
    """The targets for a vector of class indices."""
    return np.asarray(indices[:, None] == (np.arange(units) if units > 1 else 1), np.float64)


def decided(outputs: Array) -> Array:
    """The index of each row's class."""
    return outputs.argmax(axis=1) if outputs.shape[1] > 1 else (outputs[:, 0] > 0.5).astype(np.intp)


def probabilities(outputs: Array) -> Array:
    """Rows x classes. Outputs other than softmax's are cut off at 0 and scaled to sum to 1."""
    if outputs.shape[1] == 1:
        outputs = np.hstack([1 - outputs, outputs])
    shares = np.maximum(outputs, 0)
    shares[shares.sum(axis=1) == 0] = 1
    return shares / shares.sum(axis=1, keepdims=True)  # type: ignore[no-any-return]


def softmax(z: Array) -> Array:
    shares: Array = np.exp(z - z.max(axis=1, keepdims=True))
    shares /= shares.sum(axis=1, keepdims=True)
    return shares


def probability_slopes(outputs: Array) -> Array:
    """The derivatives of `probabilities`: classes x rows x outputs."""
    if outputs.shape[1] == 1:
        both = probability_slopes(np.hstack([1 - outputs, outputs]))
        return both[..., 1:] - both[..., :1]
    total = np.maximum(outputs, 0).sum(axis=1, keepdims=True)
    moved = np.eye(outputs.shape[1])[:, None] - probabilities(outputs).T[..., None]
    return moved * (outputs > 0) / np.where(total > 0, total, 1)
