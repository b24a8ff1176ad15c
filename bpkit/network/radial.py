"""Units that answer to the distance from a centre."""

from collections.abc import Callable
from typing import ClassVar

import attrs
import numpy as np

from bpkit.network.operation import Operation, Parameters, product
from bpkit.plugin import Array, Initializer


@attrs.frozen(kw_only=True)
class RadialBasis(Operation):
    """f(r²), where r² = Σ_i s_i²·(a_i − c_ij)² for unit j. The width along input i is 1/s_i.

    The square is multiplied out, so that the sums are matrix products.
    """

    kind: ClassVar[str] = "rbf"
    default_activation: ClassVar[str] = "gaussian"
    radial: ClassVar[bool] = True

    @property
    def shapes(self) -> dict[str, tuple[int, ...]]:
        return {"centres": (self.inputs, self.units), "scales": (self.inputs,)}

    def start(
        self, init: Initializer | None, rng: np.random.Generator, rows: Callable[[], Array]
    ) -> list[Array]:
        """Centres on training rows, unless `init` draws them, and widths that let units overlap."""
        a = rows()
        if init:
            centres = init.draw(self.inputs, self.units, rng)[0]
        else:
            centres = a[:, np.resize(rng.permutation(a.shape[1]), self.units)]
        spread = np.sqrt(a.var(axis=1).sum()) or 1.0
        return [centres, np.full(self.inputs, self.units ** (1 / self.inputs) / (2.5 * spread))]

    def net_input(self, p: Parameters, a: Array) -> Array:
        c, q = p["centres"], p["scales"][..., None] ** 2
        # Of a wide table's inputs, `evidence` gives all but a few a scale of zero.
        if isinstance(q, np.ndarray) and q.ndim == 2 and 0 < np.count_nonzero(q) < len(q) / 2:
            read = np.flatnonzero(q)
            c, q, a = c[read], q[read], a[..., read, :]
        weighted = q * a
        z = product(c.mT, -2 * weighted)
        z += product((c * c).mT, q)
        z += (weighted * a).sum(axis=-2, keepdims=True)
        return z

    def upstream(self, p: Parameters, a: Array, delta: Array) -> Array:
        c, q = p["centres"], p["scales"][..., None] ** 2
        return 2 * q * (a * delta.sum(axis=-2, keepdims=True) - product(c, delta))  # type: ignore[no-any-return]

    def gradient(self, p: Parameters, a: Array, delta: Array) -> list[Array]:
        c, q = p["centres"], p["scales"][..., None] ** 2
        by_centres = 2 * q * (c * delta.sum(axis=-1)[..., None].mT - a @ delta.mT)
        return [by_centres, self._by_scales(p, a, delta).sum(axis=-1)]

    def jacobian(self, p: Parameters, a: Array, delta: Array) -> list[Array]:
        c, q = p["centres"][:, :, None], p["scales"][:, None, None] ** 2
        return [2 * q * (c - a[:, None]) * delta, self._by_scales(p, a, delta)]

    @staticmethod
    def _by_scales(p: Parameters, a: Array, delta: Array) -> Array:
        """2·s_i·Σ_j δ_j·(a_i − c_ij)², for each row."""
        c, total = p["centres"], delta.sum(axis=-2, keepdims=True)
        squares = a * (a * total - 2 * product(c, delta)) + product(c * c, delta)
        return 2 * p["scales"][..., None] * squares  # type: ignore[no-any-return]
