from typing import ClassVar

import attrs
import numpy as np

from bpkit.plugin import Affine, AffinePreprocessor, Array, State, param


@attrs.frozen(kw_only=True)
class Log(AffinePreprocessor):
    """ln(x + shift), for columns that span orders of magnitude."""

    name: ClassVar[str] = "log"

    shift: float = param(default=0.0, doc="Added first; 1 suits counts that may be zero.")

    def fit(self, X: Array, y: Array) -> State:
        return {"columns": X.shape[1]}

    def affine(self, state: State) -> Affine:
        ones = np.ones(state["columns"])
        return Affine(center=0 * ones, scale=ones, offset=self.shift * ones, log=True)
