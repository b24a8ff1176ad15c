"""The forward and backward pass. NumPy runs these functions, and the compiled loop traces them.

Each column of an array is one row of the table: a layer computes f(Wᵀa + b).
"""

from collections.abc import Sequence

import attrs
import numpy as np

from bpkit.engine.activations import Activation, alpha_of, with_alpha
from bpkit.plugin import Array, Layout


@attrs.frozen(eq=False)
class Layer:
    weights: Array
    """Inputs x units."""
    biases: Array
    activation: Activation

    def net_input(self, a: Array) -> Array:
        z = product(self.weights.mT, a)
        z += self.biases[..., None]
        return z


@attrs.frozen
class Architecture:
    """A network without its weights."""

    layout: Layout
    activations: tuple[Activation, ...]
    dtype: str = "float64"

    @property
    def alphas(self) -> tuple[float | None, ...]:
        return tuple(map(alpha_of, self.activations))

    def with_alphas(self, alphas: Sequence[float | None]) -> "Architecture":
        return attrs.evolve(self, activations=tuple(map(with_alpha, self.activations, alphas)))

    def layers(self, w: Array, dtype: str | None = None) -> list[Layer]:
        parts = self.layout.split(w.astype(dtype or self.dtype, copy=False))
        return [Layer(*part, f) for part, f in zip(parts, self.activations, strict=True)]


def forward(layers: Sequence[Layer], x: Array) -> tuple[list[Array], Array]:
    """The input to each layer, and the last layer's net input."""
    inputs = [x]
    for layer in layers[:-1]:
        inputs.append(layer.activation.apply(layer.net_input(inputs[-1])))
    return inputs, layers[-1].net_input(inputs[-1])


def backward(layers: Sequence[Layer], inputs: Sequence[Array], delta: Array) -> list[Array]:
    """The derivative δ with respect to each layer's net input, given that of the last."""
    deltas = [delta]
    for upper in range(len(layers) - 1, 0, -1):
        upstream = product(layers[upper].weights, deltas[0])
        deltas.insert(0, layers[upper - 1].activation.backward(inputs[upper], upstream))
    return deltas


def gradients(inputs: Sequence[Array], deltas: Sequence[Array]) -> list[tuple[Array, Array]]:
    """The derivative with respect to each layer's weights and biases, summed over the rows."""
    return [(a @ delta.mT, delta.sum(axis=-1)) for a, delta in zip(inputs, deltas, strict=True)]


def outputs(layers: Sequence[Layer], x: Array) -> Array:
    return layers[-1].activation.apply(forward(layers, x)[1])


def product(left: Array, right: Array) -> Array:
    # NumPy's matmul is slow over an inner size of 1, where it is an outer product.
    return np.multiply(left, right) if left.shape[-1] == 1 else left @ right
