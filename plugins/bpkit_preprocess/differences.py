import itertools
from collections.abc import Sequence
from typing import ClassVar

import attrs
import numpy as np

from bpkit.plugin import Affine, AffinePreprocessor, Array, State


@attrs.frozen
class Differences(AffinePreprocessor):
    """Keeps the first column, and replaces each other by its difference from the one before.

    x₁, x₁ − x₂, x₂ − x₃, …

    Of one column's lags, these are its latest value and the changes that led to it.
    """

    name: ClassVar[str] = "differences"

    def fit(self, X: Array, y: Array) -> State:
        return {"columns": X.shape[1]}

    def affine(self, state: State) -> Affine:
        count = state["columns"]
        scale = np.eye(count, k=1) - np.eye(count)
        scale[0, 0] = 1
        return Affine(center=np.zeros(count), scale=scale, offset=np.zeros(count))

    def output_names(self, names: Sequence[str], state: State) -> list[str]:
        return [names[0], *(f"{later} - {earlier}" for later, earlier in itertools.pairwise(names))]
