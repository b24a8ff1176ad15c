from collections.abc import Sequence
from typing import ClassVar

import attrs
import numpy as np

from bpkit.plugin import Affine, AffinePreprocessor, Array, DataError, State, param
from bpkit_preprocess.scaling import ROUNDING

USUAL_VARIANCE = 0.95
TIE = 1e-9
"""Shares and loadings this close are equal, so that rounding decides nothing."""


@attrs.frozen(kw_only=True)
class PCA(AffinePreprocessor):
    """Replaces the columns by their leading principal components. Put `standard` before it.

    (x − mean)·V, where X − mean = USVᵀ on the training rows

    Each component's largest loading is positive.
    """

    name: ClassVar[str] = "pca"

    components: int | None = param(default=None, ge=1, doc="How many components to keep.")
    variance: float | None = param(
        default=None, gt=0, le=1, doc="Or the share of variance to keep; by default 0.95."
    )

    def __attrs_post_init__(self) -> None:
        if self.components and self.variance:
            raise ValueError("Give components or variance, not both.")

    def fit(self, X: Array, y: Array) -> State:
        mean = X[0] + (X - X[0]).mean(axis=0)
        # R has the singular values and the V of the whole table, at a fraction of its size.
        _, s, vt = np.linalg.svd(np.linalg.qr(X - mean, mode="r"), full_matrices=False)
        rounding = ROUNDING * max(s[0], abs(mean).max() * np.sqrt(len(X)))
        axes = vt[: self._count(s[s > rounding])].T
        largest = (abs(axes) > abs(axes).max(axis=0) - TIE).argmax(axis=0)
        return {"mean": mean, "axes": axes * np.sign(axes[largest, range(axes.shape[1])])}

    def affine(self, state: State) -> Affine:
        axes = state["axes"]
        return Affine(center=state["mean"], scale=axes, offset=np.zeros(axes.shape[1]))

    def output_names(self, names: Sequence[str], state: State) -> list[str]:
        return [f"pc{number + 1}" for number in range(state["axes"].shape[1])]

    def _count(self, singular_values: Array) -> int:
        rank = len(singular_values)
        if rank < (self.components or 1):
            raise DataError(
                f"pca cannot keep {self.components or 'any'} components: the training rows vary "
                f"in {rank} independent directions."
            )
        if self.components or self.variance == 1:
            return self.components or rank
        variances = np.cumsum((singular_values / singular_values[0]) ** 2)
        wanted = (self.variance or USUAL_VARIANCE) - TIE
        return int(np.searchsorted(variances / variances[-1], wanted)) + 1
