"""A network, a loss and rows: summing the loss and its gradient over blocks that stay in cache."""

import functools
from collections.abc import Sequence

import attrs
import numpy as np

from bpkit.engine import threads
from bpkit.engine.losses import Loss
from bpkit.engine.network import Architecture, Layer, backward, forward, gradients
from bpkit.engine.rows import Rows
from bpkit.plugin import Array, Layout

BLOCK_VALUES = 65_536
"""Activations in a block's widest layer."""
STRIPE_VALUES = 100_000
"""Activations that repay handing work to another thread."""


def row_stripes(layout: Layout, rows: int) -> list[list[slice]]:
    block = max(64, BLOCK_VALUES // max(layout.sizes))
    return threads.stripes(rows, block, least=STRIPE_VALUES // sum(layout.sizes[1:]))


@attrs.frozen(eq=False)
class Problem:
    architecture: Architecture
    loss: Loss
    rows: Rows

    @property
    def scale(self) -> float:
        return self.loss.scale(*self.rows.y.shape)

    @functools.cached_property
    def _stripes(self) -> list[list[Rows]]:
        stripes = row_stripes(self.architecture.layout, len(self.rows))
        return [[self.rows[block] for block in stripe] for stripe in stripes]

    def sweep(self, w: Array, with_gradient: bool) -> tuple[float, Array | None]:
        """The summed loss and, if asked for, its gradient."""
        layers = self.architecture.layers(w)

        def over(blocks: list[Rows]) -> tuple[float, Array]:
            total, gradient = 0.0, np.zeros(len(w) * with_gradient)
            for block in blocks:
                inputs, z = forward(layers, block.x.T)
                total += float(self._sum(layers, z, block))
                if with_gradient:
                    parts = summed_gradients(layers, self.loss, inputs, z, block.y.T, block.weights)
                    gradient += Layout.join(parts)
            return total, gradient

        return add_stripes(threads.in_parallel(over, self._stripes), with_gradient)

    def population_sums(self, population: Array) -> Array:
        """The summed loss of each weight vector. As many as fit in a block go through at once."""
        blocks = [block for stripe in self._stripes for block in stripe]
        sizes = self.architecture.layout.sizes
        together = max(1, BLOCK_VALUES // (len(blocks[0]) * max(sizes[1:])))

        def over(groups: list[slice]) -> list[Array]:
            stacks = [self.architecture.layers(population[group]) for group in groups]
            return [
                np.sum([self._sum(s, forward(s, rows.x.T)[1], rows) for rows in blocks], axis=0)
                for s in stacks
            ]

        least = STRIPE_VALUES // (len(self.rows) * sum(sizes[1:]))
        stripes = threads.in_parallel(over, threads.stripes(len(population), together, least))
        return np.concatenate([sums for stripe in stripes for sums in stripe], dtype=np.float64)

    def _sum(self, layers: Sequence[Layer], z: Array, block: Rows) -> Array:
        terms = self.loss.terms(z, block.y.T, layers[-1].activation)
        return block.weigh(terms).sum(axis=(-2, -1))  # type: ignore[no-any-return]


def summed_gradients(
    layers: Sequence[Layer],
    loss: Loss,
    inputs: Sequence[Array],
    z: Array,
    y: Array,
    weights: Array | None,
) -> list[tuple[Array, Array]]:
    """Backpropagation: each layer's gradient, from the result of `forward`."""
    f = layers[-1].activation
    delta = loss.delta(f.apply(z), y, f)
    if weights is not None:
        delta *= weights
    return gradients(inputs, backward(layers, inputs, delta))


def add_stripes(
    results: Sequence[tuple[float, Array]], with_gradient: bool
) -> tuple[float, Array | None]:
    totals, parts = zip(*results, strict=True)
    return sum(totals), functools.reduce(np.add, parts) if with_gradient else None
