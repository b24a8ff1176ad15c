"""Activations with a floor and a ceiling."""

from typing import ClassVar, Literal

import attrs
import numpy as np

from bpkit.plugin import Activation, Array, param


def times(alpha: float, values: Array) -> Array:
    """The usual α of 1 costs no pass over the array."""
    return values if alpha == 1 else alpha * values


def logistic(z: Array, alpha: float = 1.0, height: float = 1) -> Array:
    out = z * -alpha
    out = np.exp(out, out=out)
    out += 1
    return np.divide(height, out, out=out)


@attrs.frozen(kw_only=True)
class Sigmoid(Activation):
    """1 / (1 + exp(−αx))."""

    name: ClassVar[str] = "sigmoid"
    bounds: ClassVar[tuple[float, float]] = (0.0, 1.0)
    alpha_is_slope: ClassVar[bool] = True
    gives_probabilities: ClassVar[bool] = True

    alpha: float = param(default=1.0, gt=0, doc="The slope α.")

    def apply(self, z: Array) -> Array:
        return logistic(z, self.alpha)

    def backward(self, z: Array, out: Array, upstream: Array) -> Array:
        return times(self.alpha, (1 - out) * out) * upstream


@attrs.frozen(kw_only=True)
class Tanh(Activation):
    """tanh(αx)."""

    name: ClassVar[str] = "tanh"
    bounds: ClassVar[tuple[float, float]] = (-1.0, 1.0)
    alpha_is_slope: ClassVar[bool] = True

    alpha: float = param(default=1.0, gt=0, doc="The slope α.")

    def apply(self, z: Array) -> Array:
        if isinstance(z, np.ndarray) and z.size > 1000 and z.itemsize == 8:
            # 2·sigmoid(2αx) − 1 is the same curve, and NumPy's exp takes half the time of its tanh.
            out = logistic(z, 2 * self.alpha, height=2)
            out -= 1
            return out
        return np.tanh(times(self.alpha, z))

    def backward(self, z: Array, out: Array, upstream: Array) -> Array:
        return times(self.alpha, 1 - out * out) * upstream


@attrs.frozen(kw_only=True)
class Clipped(Activation):
    """x, held between −limit and limit. With a limit of 1, it is MATLAB's satlins."""

    name: ClassVar[str] = "clipped"

    limit: float = param(default=1.0, gt=0, doc="The largest output.")

    @property
    def bounds(self) -> tuple[float, float]:  # type: ignore[override]
        return -self.limit, self.limit

    def apply(self, z: Array) -> Array:
        return np.minimum(np.maximum(z, -self.limit), self.limit)

    def backward(self, z: Array, out: Array, upstream: Array) -> Array:
        return upstream * (abs(z) < self.limit)


@attrs.frozen
class Softmax(Activation):
    """exp(x) / Σ exp(x), for the output layer only."""

    name: ClassVar[str] = "softmax"
    bounds: ClassVar[tuple[float, float]] = (0.0, 1.0)
    role: ClassVar[Literal["shares"]] = "shares"
    gives_probabilities: ClassVar[bool] = True

    def apply(self, z: Array) -> Array:
        out = z - z.max(axis=-2, keepdims=True)
        out = np.exp(out, out=out)
        out /= out.sum(axis=-2, keepdims=True)
        return out  # type: ignore[no-any-return]

    def backward(self, z: Array, out: Array, upstream: Array) -> Array:
        return out * (upstream - (out * upstream).sum(axis=-2, keepdims=True))  # type: ignore[no-any-return]


@attrs.frozen
class Heaviside(Activation):
    """1 if x ≥ 0, else 0, for the perceptron only."""

    name: ClassVar[str] = "step"
    bounds: ClassVar[tuple[float, float]] = (0.0, 1.0)
    role: ClassVar[Literal["threshold"]] = "threshold"

    def apply(self, z: Array) -> Array:
        return (z >= 0) * np.ones_like(z)

    def backward(self, z: Array, out: Array, upstream: Array) -> Array:
        # The perceptron rule passes the error through unchanged.
        return upstream
