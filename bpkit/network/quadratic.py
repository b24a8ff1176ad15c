"""The squares and products of a response surface."""

from collections.abc import Callable
from typing import ClassVar

import attrs
import numpy as np

from bpkit.network.operation import Operation, Parameters, product
from bpkit.plugin import Array, Initializer


@attrs.frozen(kw_only=True)
class Quadratic(Operation):
    """a_i·a_j for every i ≤ j. It has no weights, and what it reads decides its width."""

    kind: ClassVar[str] = "quadratic"
    default_activation: ClassVar[str] = "linear"
    needs_units: ClassVar[bool] = False

    @property
    def factors(self) -> int:
        return self.inputs

    @property
    def width(self) -> int:
        return self.factors * (self.factors + 1) // 2

    @property
    def powers(self) -> Array:
        return np.eye(self.factors)[np.array(np.triu_indices(self.factors))].sum(axis=0)  # type: ignore[no-any-return]

    @property
    def shapes(self) -> dict[str, tuple[int, ...]]:
        return {}

    def start(
        self, init: Initializer | None, rng: np.random.Generator, rows: Callable[[], Array]
    ) -> list[Array]:
        return []

    def net_input(self, p: Parameters, a: Array) -> Array:
        i, j = np.triu_indices(self.factors)
        return a[..., i, :] * a[..., j, :]

    def upstream(self, p: Parameters, a: Array, delta: Array) -> Array:
        i, j = np.triu_indices(self.factors)
        unit = np.empty((self.factors, self.factors), np.intp)
        unit[i, j] = unit[j, i] = np.arange(self.width)
        by_products = (delta[..., unit, :] * a[..., None, :, :]).sum(axis=-2)
        return by_products + delta[..., unit.diagonal(), :] * a  # type: ignore[no-any-return]

    def gradient(self, p: Parameters, a: Array, delta: Array) -> list[Array]:
        return []

    def jacobian(self, p: Parameters, a: Array, delta: Array) -> list[Array]:
        return []


@attrs.frozen(kw_only=True)
class Products(Quadratic):
    """The same of b = Wᵀa, which has one value for each unit. So many inputs give few products."""

    kind: ClassVar[str] = "products"
    needs_units: ClassVar[bool] = True

    @property
    def factors(self) -> int:
        return self.units

    @property
    def shapes(self) -> dict[str, tuple[int, ...]]:
        return {"weights": (self.inputs, self.units)}

    def start(
        self, init: Initializer | None, rng: np.random.Generator, rows: Callable[[], Array]
    ) -> list[Array]:
        if init:
            return [init.draw(self.inputs, self.units, rng)[0]]
        return [rng.normal(0, self.inputs**-0.5, (self.inputs, self.units))]

    def net_input(self, p: Parameters, a: Array) -> Array:
        return super().net_input(p, product(p["weights"].mT, a))

    def upstream(self, p: Parameters, a: Array, delta: Array) -> Array:
        return product(p["weights"], self._by_factors(p, a, delta))

    def gradient(self, p: Parameters, a: Array, delta: Array) -> list[Array]:
        return [a @ self._by_factors(p, a, delta).mT]

    def jacobian(self, p: Parameters, a: Array, delta: Array) -> list[Array]:
        return [a[:, None] * self._by_factors(p, a, delta)]

    def _by_factors(self, p: Parameters, a: Array, delta: Array) -> Array:
        return super().upstream(p, product(p["weights"].mT, a), delta)
