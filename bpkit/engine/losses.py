"""Losses. Each is `scale` times a sum over rows, and arrays are outputs x rows."""

from collections.abc import Hashable
from typing import Protocol

import attrs
import numpy as np

from bpkit.engine.activations import Activation, Sigmoid
from bpkit.plugin import Array

SMALLEST_VARIANCE = 1e-24


class Loss(Hashable, Protocol):
    def scale(self, rows: int, outputs: int) -> float: ...

    def terms(self, z: Array, y: Array, f: Activation) -> Array:
        """What each output adds to the sum, from the net input `z`, which is left alone."""

    def delta(self, out: Array, y: Array, f: Activation) -> Array:
        """The derivative of the sum with respect to the net input."""

    def sensitivity(self, out: Array, f: Activation, pick: Array) -> Array:
        """R, such that RᵀR is a row's Gauss-Newton matrix in `z`: the part for one residual.

        `pick` is a column with a 1 at that residual, or a stack of such columns.
        """

    def residuals(self, out: Array, y: Array, f: Activation) -> Array:
        """e, such that Rᵀe is `delta`."""


@attrs.frozen
class SquaredError:
    """½Σ(output − target)², or the mean of the squares."""

    mean: bool

    def scale(self, rows: int, outputs: int) -> float:
        return 2 / (rows * outputs) if self.mean else 1.0

    def terms(self, z: Array, y: Array, f: Activation) -> Array:
        errors = self.residuals(f.apply(z.copy()), y, f)
        return 0.5 * errors * errors

    def delta(self, out: Array, y: Array, f: Activation) -> Array:
        return f.backward(out, self.residuals(out, y, f))

    def sensitivity(self, out: Array, f: Activation, pick: Array) -> Array:
        return f.backward(out, pick * np.ones_like(out))

    def residuals(self, out: Array, y: Array, f: Activation) -> Array:
        return out - y


@attrs.frozen
class CrossEntropy:
    """The mean over rows of −Σ target·ln(output), for softmax or for independent sigmoids."""

    def scale(self, rows: int, outputs: int) -> float:
        return 1 / rows

    def terms(self, z: Array, y: Array, f: Activation) -> Array:
        # From the net input, since an output that rounds to 0 or 1 has no logarithm.
        if isinstance(f, Sigmoid):
            z = f.alpha * z
            return np.maximum(z, 0) - y * z + np.log1p(np.exp(-abs(z)))
        z = z - z.max(axis=-2, keepdims=True)
        return y * (np.log(np.exp(z).sum(axis=-2, keepdims=True)) - z)  # type: ignore[no-any-return]

    def delta(self, out: Array, y: Array, f: Activation) -> Array:
        return f.alpha * (out - y) if isinstance(f, Sigmoid) else out - y

    def sensitivity(self, out: Array, f: Activation, pick: Array) -> Array:
        slope = f.alpha * pick if isinstance(f, Sigmoid) else pick - out
        return (pick * self._deviation(out, f)).sum(axis=-2, keepdims=True) * slope  # type: ignore[no-any-return]

    def residuals(self, out: Array, y: Array, f: Activation) -> Array:
        return (out - y) / self._deviation(out, f)  # type: ignore[no-any-return]

    @staticmethod
    def _deviation(out: Array, f: Activation) -> Array:
        variance = out * (1 - out) if isinstance(f, Sigmoid) else out
        return np.sqrt(np.maximum(variance, SMALLEST_VARIANCE))


LOSSES: dict[str, Loss] = {
    "mse": SquaredError(mean=True),
    "sse": SquaredError(mean=False),
    "cross_entropy": CrossEntropy(),
}
