"""The contract of what draws starting weights."""

from typing import ClassVar, Protocol

import numpy as np

from bpkit.plugin.layout import Array


class Initializer(Protocol):
    """Draws one layer's starting values."""

    name: ClassVar[str]

    def draw(self, inputs: int, units: int, rng: np.random.Generator) -> tuple[Array, Array]:
        """The weights, inputs x units, and one bias for each unit."""
