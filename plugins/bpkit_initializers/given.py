from typing import ClassVar

import attrs
import numpy as np

from bpkit.plugin import Array, param


@attrs.frozen(kw_only=True)
class Given:
    """Exact starting values for one layer."""

    name: ClassVar[str] = "given"

    weights: tuple[tuple[float, ...], ...] = param(doc="Inputs x units.")
    biases: tuple[float, ...] = param(doc="One for each unit.")

    def draw(self, inputs: int, units: int, rng: np.random.Generator) -> tuple[Array, Array]:
        if [len(row) for row in self.weights] != [units] * inputs or len(self.biases) != units:
            raise ValueError(
                f"This layer needs weights of {inputs} x {units} (inputs x units) "
                f"and {units} biases."
            )
        return np.array(self.weights), np.array(self.biases)
