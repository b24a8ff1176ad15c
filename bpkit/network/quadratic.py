"""The squares and products of a response surface."""

from collections.abc import Callable
from typing import ClassVar

import attrs
import numpy as np

from bpkit.network.operation import Operation, Parameters
from bpkit.plugin import Array, Initializer


@attrs.frozen(kw_only=True)
class Quadratic(Operation):
    """a_i·a_j for every i ≤ j. It has no weights, and what it reads decides its width."""

    kind: ClassVar[str] = "quadratic"
    default_activation: ClassVar[str] = "linear"
    needs_units: ClassVar[bool] = False

    @property
    def width(self) -> int:
        return self.inputs * (self.inputs + 1) // 2

    @property
    def powers(self) -> Array:
        return np.eye(self.inputs)[np.array(np.triu_indices(self.inputs))].sum(axis=0)  # type: ignore[no-any-return]

    @property
    def shapes(self) -> dict[str, tuple[int, ...]]:
        return {}

    def start(
        self, init: Initializer | None, rng: np.random.Generator, rows: Callable[[], Array]
    ) -> list[Array]:
        return []

    def net_input(self, p: Parameters, a: Array) -> Array:
        i, j = np.triu_indices(self.inputs)
        return a[..., i, :] * a[..., j, :]

    def upstream(self, p: Parameters, a: Array, delta: Array) -> Array:
        i, j = np.triu_indices(self.inputs)
        unit = np.empty((self.inputs, self.inputs), np.intp)
        unit[i, j] = unit[j, i] = np.arange(self.width)
        by_products = (delta[..., unit, :] * a[..., None, :, :]).sum(axis=-2)
        return by_products + delta[..., unit.diagonal(), :] * a  # type: ignore[no-any-return]

    def gradient(self, p: Parameters, a: Array, delta: Array) -> list[Array]:
        return []

    def jacobian(self, p: Parameters, a: Array, delta: Array) -> list[Array]:
        return []
