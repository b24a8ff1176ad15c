"""A network without its weights: its operations, and what each reads."""

import functools
from collections.abc import Iterable, Sequence
from typing import Literal, Self, TypeAlias

import attrs
import numpy as np

from bpkit.network.bins import Bins
from bpkit.network.dense import Dense
from bpkit.network.operation import Layer, Operation
from bpkit.network.quadratic import Products, Quadratic
from bpkit.network.radial import RadialBasis
from bpkit.plugin import Activation, Array, Layout

OPERATIONS: dict[str, type[Operation]] = {
    each.kind: each for each in (Dense, RadialBasis, Quadratic, Products, Bins)
}
Connections: TypeAlias = Literal["chain", "skip", "cascade", "parallel"]
Alphas: TypeAlias = tuple[float | None, ...]


@attrs.frozen(cache_hash=True)
class Architecture:
    inputs: int
    operations: tuple[Operation, ...]
    dtype: str = "float64"
    frozen: frozenset[int] = frozenset()
    """The operations that training leaves alone, counted from 0."""

    @classmethod
    def connected(
        cls,
        inputs: int,
        layers: Sequence[tuple[str, int, Activation]],
        connections: Connections = "chain",
        dtype: str = "float64",
    ) -> Self:
        """From each layer's kind, units and activation."""
        widths, operations = [inputs], []
        for index, (kind, units, activation) in enumerate(layers):
            reads: tuple[int, ...] = (index,)
            if connections == "cascade":
                reads = tuple(range(index + 1))
            elif connections == "parallel":
                reads = tuple(range(index + 1)) if index == len(layers) - 1 else (0,)
            elif connections == "skip" and 0 < index == len(layers) - 1:
                reads = (0, index)
            read = sum(widths[value] for value in reads)
            operation = OPERATIONS[kind](
                reads=reads, inputs=read, units=units, activation=activation
            )
            operations.append(operation)
            widths.append(operation.width)
        return cls(inputs, tuple(operations), dtype)

    @classmethod
    def of(cls, layers: Sequence[Layer], dtype: str = "float64") -> Self:
        return cls(layers[0].operation.inputs, tuple(layer.operation for layer in layers), dtype)

    @functools.cached_property
    def layout(self) -> Layout:
        return self._layout(frozen=())

    @functools.cached_property
    def free_layout(self) -> Layout:
        """Of the weights that an optimizer is given."""
        return self._layout(self.frozen)

    @functools.cached_property
    def free(self) -> slice | Array:
        """Where those lie among all the weights."""
        if not self.frozen:
            return slice(None)
        trained = [index not in self.frozen for index in range(len(self.operations))]
        return np.flatnonzero(self.layout.spread(trained))

    @property
    def outputs(self) -> int:
        return self.operations[-1].width

    @functools.cached_property
    def alphas(self) -> Alphas:
        return tuple(operation.activation.slope for operation in self.operations)

    def with_alphas(self, alphas: Alphas) -> Self:
        if alphas == self.alphas:
            return self
        operations = (
            attrs.evolve(operation, activation=operation.activation.with_slope(alpha))
            for operation, alpha in zip(self.operations, alphas, strict=True)
        )
        return attrs.evolve(self, operations=tuple(operations))

    def layers(self, w: Array) -> list[Layer]:
        """The operations, with views of `w` as their parameters."""
        return [
            Layer(operation, dict(zip(operation.shapes, parts, strict=True)))
            for operation, parts in zip(self.operations, self.layout.split(w), strict=True)
        ]

    def _layout(self, frozen: Iterable[int]) -> Layout:
        parts = (
            () if index in frozen else tuple(operation.shapes.values())
            for index, operation in enumerate(self.operations)
        )
        return Layout((self.inputs, *(each.width for each in self.operations)), tuple(parts))


def weights_of(layers: Iterable[Layer]) -> Array:
    """The flat weight vector."""
    return Layout.join(layer.parameters.values() for layer in layers)
