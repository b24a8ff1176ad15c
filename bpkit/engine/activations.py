"""Activation functions and their derivatives.

Arrays are units x rows, as in the textbook. `apply` may overwrite `z`. `backward` is the chain
rule: it turns the derivative with respect to the output into that with respect to `z`.
"""

from typing import ClassVar, Protocol

import attrs
import numpy as np

from bpkit.plugin import Array, param


class Activation(Protocol):
    name: ClassVar[str]
    bounds: ClassVar[tuple[float, float]]

    def apply(self, z: Array) -> Array: ...

    def backward(self, out: Array, upstream: Array) -> Array: ...


@attrs.frozen(kw_only=True)
class Sigmoid:
    """1 / (1 + exp(−αx))."""

    name: ClassVar[str] = "sigmoid"
    bounds: ClassVar[tuple[float, float]] = (0.0, 1.0)
    alpha: float = param(default=1.0, gt=0, doc="The slope α.")

    def apply(self, z: Array) -> Array:
        z *= -self.alpha
        z = np.exp(z, out=z)
        z += 1
        return np.divide(1, z, out=z)

    def backward(self, out: Array, upstream: Array) -> Array:
        slope = 1 - out
        slope *= out
        return times(self.alpha, slope) * upstream


@attrs.frozen(kw_only=True)
class Tanh:
    """tanh(αx)."""

    name: ClassVar[str] = "tanh"
    bounds: ClassVar[tuple[float, float]] = (-1.0, 1.0)
    alpha: float = param(default=1.0, gt=0, doc="The slope α.")

    def apply(self, z: Array) -> Array:
        if isinstance(z, np.ndarray) and z.size > 1000 and z.itemsize == 8:
            # 2·sigmoid(2αx) − 1 is the same curve, and NumPy's exp takes half the time of its tanh.
            z = Sigmoid(alpha=2 * self.alpha).apply(z)
            z *= 2
            z -= 1
            return z
        return np.tanh(times(self.alpha, z), out=z)

    def backward(self, out: Array, upstream: Array) -> Array:
        return times(self.alpha, 1 - out * out) * upstream


@attrs.frozen
class Linear:
    """x."""

    name: ClassVar[str] = "linear"
    bounds: ClassVar[tuple[float, float]] = (-np.inf, np.inf)

    def apply(self, z: Array) -> Array:
        return z

    def backward(self, out: Array, upstream: Array) -> Array:
        return upstream


@attrs.frozen
class Relu:
    """max(x, 0)."""

    name: ClassVar[str] = "relu"
    bounds: ClassVar[tuple[float, float]] = (0.0, np.inf)

    def apply(self, z: Array) -> Array:
        return np.maximum(z, 0, out=z)

    def backward(self, out: Array, upstream: Array) -> Array:
        return upstream * (out > 0)


@attrs.frozen
class Softmax:
    """exp(x) / Σ exp(x), for the output layer only."""

    name: ClassVar[str] = "softmax"
    bounds: ClassVar[tuple[float, float]] = (0.0, 1.0)

    def apply(self, z: Array) -> Array:
        z -= z.max(axis=-2, keepdims=True)
        z = np.exp(z, out=z)
        z /= z.sum(axis=-2, keepdims=True)
        return z

    def backward(self, out: Array, upstream: Array) -> Array:
        return out * (upstream - (out * upstream).sum(axis=-2, keepdims=True))  # type: ignore[no-any-return]


@attrs.frozen
class Step:
    """1 if x ≥ 0, else 0, for the perceptron only."""

    name: ClassVar[str] = "step"
    bounds: ClassVar[tuple[float, float]] = (0.0, 1.0)

    def apply(self, z: Array) -> Array:
        return (z >= 0).astype(z.dtype)

    def backward(self, out: Array, upstream: Array) -> Array:
        # The perceptron rule passes the error through unchanged.
        return upstream


ACTIVATIONS: dict[str, type[Activation]] = {
    kind.name: kind for kind in (Sigmoid, Tanh, Linear, Relu, Softmax, Step)
}


def alpha_of(activation: Activation) -> float | None:
    return getattr(activation, "alpha", None)


def with_alpha(activation: Activation, alpha: float | None) -> Activation:
    return activation if alpha is None else attrs.evolve(activation, alpha=alpha)  # type: ignore[misc]


def times(alpha: float, values: Array) -> Array:
    """Scale in place; the usual α of 1 costs no pass over the array."""
    if alpha != 1:
        values *= alpha
    return values
