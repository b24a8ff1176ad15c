"""Activations that neither squash nor rectify."""

import math
from typing import ClassVar

import attrs
import numpy as np

from bpkit.plugin import Activation, Array, param
from bpkit_activations.squashing import times


@attrs.frozen
class Linear(Activation):
    """x."""

    name: ClassVar[str] = "linear"

    def apply(self, z: Array) -> Array:
        return z

    def backward(self, z: Array, out: Array, upstream: Array) -> Array:
        return upstream

    def inverse(self, out: Array) -> Array:
        return out


@attrs.frozen
class Exp(Activation):
    """exp(x), the usual output for counts."""

    name: ClassVar[str] = "exp"
    bounds: ClassVar[tuple[float, float]] = (0.0, math.inf)

    def apply(self, z: Array) -> Array:
        return np.exp(z)

    def backward(self, z: Array, out: Array, upstream: Array) -> Array:
        return out * upstream


@attrs.frozen(kw_only=True)
class SignedSquare(Activation):
    """x·|x| − offset. As the output, it has the network learn the root of a skewed target."""

    name: ClassVar[str] = "signed_square"

    offset: float = param(default=0.0, doc="How far below zero the scaled target's own zero lies.")

    def apply(self, z: Array) -> Array:
        return z * abs(z) - self.offset  # type: ignore[no-any-return]

    def backward(self, z: Array, out: Array, upstream: Array) -> Array:
        return 2 * abs(z) * upstream

    def inverse(self, out: Array) -> Array:
        return np.sign(out + self.offset) * np.sqrt(abs(out + self.offset))


@attrs.frozen(kw_only=True)
class Sine(Activation):
    """sin(αx)."""

    name: ClassVar[str] = "sine"
    bounds: ClassVar[tuple[float, float]] = (-1.0, 1.0)

    alpha: float = param(default=1.0, gt=0, doc="The frequency α.")

    def apply(self, z: Array) -> Array:
        return np.sin(times(self.alpha, z))

    def backward(self, z: Array, out: Array, upstream: Array) -> Array:
        return times(self.alpha, np.cos(times(self.alpha, z))) * upstream
