"""The contract of an activation function."""

import math
from abc import ABC, abstractmethod
from typing import ClassVar, Literal, Self

import attrs

from bpkit.plugin.layout import Array


class Activation(ABC):
    """Write `apply` and `backward`. Arrays are units x rows, and neither method may change them."""

    name: ClassVar[str]
    bounds: ClassVar[tuple[float, float]] = (-math.inf, math.inf)
    """The range of its outputs."""
    alpha_is_slope: ClassVar[bool] = False
    """Whether it is a squashing function f(αx) whose parameter `alpha` a schedule may change."""
    role: ClassVar[Literal["any", "radial", "shares", "threshold"]] = "any"
    """"radial" takes a squared distance. The other two are for the last layer: "shares" mixes the
    units so that they add up to 1, and "threshold" has no slope, so only a perceptron trains it."""
    gives_probabilities: ClassVar[bool] = False
    """Whether its net input is the log-odds of its output, as cross-entropy needs."""
    initializer: ClassVar[str] = "glorot"
    """The name of the starting weights that suit it."""

    @abstractmethod
    def apply(self, z: Array) -> Array:
        """The output for the net input `z`."""

    @abstractmethod
    def backward(self, z: Array, out: Array, upstream: Array) -> Array:
        """The chain rule: the derivative by `z`, from `upstream`, the derivative by `out`."""

    def inverse(self, out: Array) -> Array | None:
        """The net input that gives `out`, if every output has exactly one."""
        return None

    @property
    def slope(self) -> float | None:
        """α, if that is a slope."""
        return self.alpha if self.alpha_is_slope else None  # type: ignore[attr-defined]

    def with_slope(self, alpha: float | None) -> Self:
        return self if alpha == self.slope else attrs.evolve(self, alpha=alpha)  # type: ignore[misc]
