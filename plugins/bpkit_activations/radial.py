"""The profiles of radial-basis units. Their net input is r², the squared distance to a centre."""

from typing import ClassVar, Literal

import attrs
import numpy as np

from bpkit.plugin import Activation, Array, param


@attrs.frozen
class Gaussian(Activation):
    """exp(−r²), for rbf layers."""

    name: ClassVar[str] = "gaussian"
    bounds: ClassVar[tuple[float, float]] = (0.0, 1.0)
    role: ClassVar[Literal["radial"]] = "radial"

    def apply(self, z: Array) -> Array:
        return np.exp(-z)

    def backward(self, z: Array, out: Array, upstream: Array) -> Array:
        return -out * upstream


@attrs.frozen
class Matern(Activation):
    """(1 + u + u²/3)·exp(−u) with u = √5·r, for rbf layers. It is less smooth than gaussian.

    That is Matérn's function of order 5/2. Order 3/2 is (1 + u)·exp(−u) with u = √3·r, and
    order 1/2 is exp(−r).
    """

    name: ClassVar[str] = "matern"
    bounds: ClassVar[tuple[float, float]] = (0.0, 1.0)
    role: ClassVar[Literal["radial"]] = "radial"

    halves: Literal[1, 3, 5] = param(default=5, doc="The order, in halves. Lower is sharper.")

    def apply(self, z: Array) -> Array:
        u = self._scaled_distance(z)
        out = np.exp(-u)
        if self.halves > 1:
            out *= self._polynomial(u)
        return out

    def backward(self, z: Array, out: Array, upstream: Array) -> Array:
        u = self._scaled_distance(z)
        if self.halves == 1:
            # At its centre the unit has a peak, whose slope is taken as zero.
            return -out * u / (2 * u * u + 1e-14) * upstream  # type: ignore[no-any-return]
        slopes = (-1.5 if self.halves == 3 else -5 / 6 - 5 / 6 * u) * out
        slopes /= self._polynomial(u)
        return slopes * upstream

    def _polynomial(self, u: Array) -> Array:
        return 1 + (u if self.halves == 3 else u * (1 + u / 3))

    def _scaled_distance(self, z: Array) -> Array:
        # At a centre, rounding may leave the square just below zero.
        u = abs(z)
        u *= self.halves
        return np.sqrt(u, out=u)  # type: ignore[no-any-return]
