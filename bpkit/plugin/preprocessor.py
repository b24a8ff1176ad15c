"""The contract of what rescales or transforms columns."""

from abc import ABC, abstractmethod
from functools import cached_property
from typing import ClassVar, Protocol

import attrs
import numpy as np

from bpkit.errors import DataError
from bpkit.plugin.layout import Array
from bpkit.plugin.optimizer import State


class Preprocessor(Protocol):
    """Transforms a rows x columns array. It must not change its arguments.

    Optional methods: `inverse(X, state)`, without which it cannot be used on targets;
    `output_names(names, state)`, if it changes the columns; `affine(state)`, as below.
    """

    name: ClassVar[str]

    def fit(self, X: Array, y: Array) -> State:
        """What `transform` needs, from the training rows. `y` holds targets or class numbers."""

    def transform(self, X: Array, state: State) -> Array: ...


@attrs.frozen(kw_only=True, eq=False)
class Affine:
    """The map (x − center)·scale + offset, then its natural logarithm if `log` is set.

    `scale` has one entry for each column, or is a matrix of columns x outputs.

    The columns `copies` are first appended to x, with entries of their own in all three parts,
    and go through asinh last. They go with neither `log` nor a matrix, and have no inverse.
    """

    center: Array
    scale: Array
    offset: Array
    log: bool = False
    copies: tuple[int, ...] = ()

    @cached_property
    def sources(self) -> Array:
        """The column of x that each entry of `center` is for."""
        return np.array([*range(len(self.center) - len(self.copies)), *self.copies], np.intp)

    def apply(self, X: Array) -> Array:
        centered = (X[:, self.sources] if self.copies else X) - self.center
        if self.scale.ndim == 1:
            centered *= self.scale
        mapped: Array = centered if self.scale.ndim == 1 else centered @ self.scale
        mapped += self.offset
        if self.copies:
            copies = mapped[:, X.shape[1] :]
            np.arcsinh(copies, out=copies)
        return _logarithm(mapped) if self.log else mapped

    def invert(self, X: Array) -> Array:
        return self.inverse().apply(np.exp(X) if self.log else X)

    def inverse(self) -> "Affine":
        """The linear part, undone. A column scaled by zero comes back as its center."""
        if self.scale.ndim == 1:
            scale = np.divide(1, self.scale, out=np.zeros_like(self.scale), where=self.scale != 0)
        else:
            scale = np.linalg.pinv(self.scale)
        return Affine(center=self.offset, scale=scale, offset=self.center)


def _logarithm(values: Array) -> Array:
    """Checked here, so that a saved model refuses what training would have refused."""
    if (count := np.count_nonzero(values <= 0)) > 0:
        raise DataError(
            f"The log step needs x + shift above 0, but it is 0 or less in {count} of "
            f"{values.size} values, down to {np.nanmin(values):g}. Train with a larger `shift`, "
            "or limit the step to other `columns`."
        )
    return np.log(values)


class AffinePreprocessor(ABC):
    """Write `fit` and `affine`. Models that use it can be exported, and open without the plugin."""

    @abstractmethod
    def affine(self, state: State) -> Affine: ...

    def transform(self, X: Array, state: State) -> Array:
        return self.affine(state).apply(X)

    def inverse(self, X: Array, state: State) -> Array:
        return self.affine(state).invert(X)
