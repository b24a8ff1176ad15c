"""One step of a network, without its weights and with them."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from typing import ClassVar, TypeAlias

import attrs
import numpy as np

from bpkit.plugin import Activation, Array, Initializer

Parameters: TypeAlias = Mapping[str, Array]


@attrs.frozen(kw_only=True)
class Operation(ABC):
    """activation(net_input(a)), where `a` is the values that it reads, one above the other.

    δ is a derivative by the net input. It may be a stack, with one matrix for each output.
    """

    kind: ClassVar[str]
    default_activation: ClassVar[str]
    radial: ClassVar[bool] = False
    """Whether the net input is a squared distance."""
    needs_units: ClassVar[bool] = True
    """Whether a spec must say how many units it has."""
    factored: ClassVar[bool] = False
    """Whether a row of its Jacobian is [a, 1] ⊗ δ, so that JᵀJ can be summed without J."""

    reads: tuple[int, ...]
    """0 is the network's inputs, and n the outputs of the n-th operation."""
    inputs: int
    units: int
    activation: Activation

    @property
    def width(self) -> int:
        """How many values it gives."""
        return self.units

    @property
    def powers(self) -> Array:
        """If its net inputs are products, a row for each with the exponents of its factors."""
        return np.zeros((0, self.inputs))

    @property
    @abstractmethod
    def shapes(self) -> dict[str, tuple[int, ...]]:
        """Of its parameters, in their order in the weight vector."""

    @abstractmethod
    def start(
        self, init: Initializer | None, rng: np.random.Generator, rows: Callable[[], Array]
    ) -> list[Array]:
        """Starting parameters. `rows` works out what it reads on the training rows."""

    @abstractmethod
    def net_input(self, p: Parameters, a: Array) -> Array: ...

    @abstractmethod
    def upstream(self, p: Parameters, a: Array, delta: Array) -> Array:
        """The derivative by `a`."""

    @abstractmethod
    def gradient(self, p: Parameters, a: Array, delta: Array) -> list[Array]:
        """The derivative by each parameter, summed over the rows."""

    @abstractmethod
    def jacobian(self, p: Parameters, a: Array, delta: Array) -> list[Array]:
        """The same for each row apart, the rows being a last axis. δ is one matrix."""


@attrs.frozen(eq=False)
class Layer:
    """An operation with its parameters. They may be stacks, to run several networks at once."""

    operation: Operation
    parameters: Parameters

    @property
    def activation(self) -> Activation:
        return self.operation.activation

    @property
    def weights(self) -> Array:
        """Of a dense layer: inputs x units."""
        return self.parameters["weights"]

    @property
    def biases(self) -> Array:
        return self.parameters["biases"]

    def net_input(self, a: Array) -> Array:
        return self.operation.net_input(self.parameters, a)


def product(left: Array, right: Array) -> Array:
    # NumPy's matmul is slow over an inner size of 1, where it is an outer product.
    return np.multiply(left, right) if left.shape[-1] == 1 else left @ right
