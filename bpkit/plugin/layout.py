"""Where each layer's weights lie in the flat weight vector."""

import functools
import itertools
from typing import Any, TypeAlias

import attrs
import numpy as np
from numpy.typing import NDArray

from bpkit.plugin.params import PerLayer, is_single

Array: TypeAlias = NDArray[Any]


@attrs.frozen
class Layout:
    """Layer after layer: the inputs x units weights, row by row, then the biases."""

    sizes: tuple[int, ...]
    """The number of inputs, then the units of each layer."""

    @functools.cached_property
    def shapes(self) -> tuple[tuple[int, int], ...]:
        """Inputs and units of each layer."""
        return tuple(itertools.pairwise(self.sizes))

    @functools.cached_property
    def slices(self) -> tuple[slice, ...]:
        """The part of the vector that belongs to each layer."""
        counts = [(inputs + 1) * units for inputs, units in self.shapes]
        ends = itertools.accumulate(counts, initial=0)
        return tuple(itertools.starmap(slice, itertools.pairwise(ends)))

    @functools.cached_property
    def size(self) -> int:
        return int(self.slices[-1].stop)

    @property
    def bias_mask(self) -> NDArray[np.bool_]:
        mask = np.zeros(self.size, dtype=bool)
        for _, biases in self.split(mask):
            biases[:] = True
        return mask

    def split(self, w: Array) -> list[tuple[Array, Array]]:
        """Views of each layer's weights and biases. `w` may be a stack of vectors."""
        blocks = (
            w[..., part].reshape(*w.shape[:-1], inputs + 1, units)
            for part, (inputs, units) in zip(self.slices, self.shapes, strict=True)
        )
        return [(block[..., :-1, :], block[..., -1, :]) for block in blocks]

    @staticmethod
    def join(layers: list[tuple[Array, Array]]) -> Array:
        """The flat vector for each layer's weights and biases."""
        return np.concatenate([part.ravel() for layer in layers for part in layer])

    def spread(self, value: PerLayer) -> Any:
        """A per-layer value as something to multiply the weight vector by."""
        if is_single(value):
            return value
        return np.repeat(value, [part.stop - part.start for part in self.slices])
