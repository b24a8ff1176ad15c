from collections.abc import Sequence
from typing import ClassVar

import attrs
import numpy as np

from bpkit.plugin import Affine, Array, State, param
from bpkit_preprocess.scaling import varies

STRENGTHS = np.array([3.0, 10.0, 30.0, 100.0, 300.0])
FEW_VALUES = 4
"""A column with no more distinct values is a flag or a grade, and has no tail."""
MOST_ROWS = 20_000
"""Skewness is measured on a sample of a longer table."""


@attrs.frozen(kw_only=True)
class Tails:
    """Keeps every column, and appends a compressed copy of each skewed one. For inputs only.

    asinh(k·(x − min) / range), or asinh(k·(x − max) / range) if the long tail is on the left

    Of 3, 10, 30, 100 and 300, k is the one that leaves the copy least skewed.
    """

    name: ClassVar[str] = "tails"

    skew: float = param(default=1.0, ge=0, doc="A column is copied if its |skewness| is above it.")

    def fit(self, X: Array, y: Array) -> State:
        copies, center, scale = [], np.zeros(X.shape[1]), np.zeros(X.shape[1])
        for place, sample in enumerate(_sample(X).T):
            if (skewness := _tail_skewness(sample)) is None or abs(skewness) <= self.skew:
                continue
            low, high = float(X[:, place].min()), float(X[:, place].max())
            if np.isfinite(high - low):
                center[place] = low if skewness > 0 else high
                candidates = np.arcsinh(
                    np.outer(STRENGTHS, (sample - center[place]) / (high - low))
                )
                scale[place] = STRENGTHS[abs(_skewness(candidates)).argmin()] / (high - low)
                copies.append(place)
        return {
            "copies": np.array(copies, np.int64),
            "center": np.concatenate([np.zeros(X.shape[1]), center[copies]]),
            "scale": np.concatenate([np.ones(X.shape[1]), scale[copies]]),
        }

    def affine(self, state: State) -> Affine:
        center, copies = state["center"], tuple(state["copies"].tolist())
        offset = np.zeros_like(center)
        return Affine(center=center, scale=state["scale"], offset=offset, copies=copies)

    def transform(self, X: Array, state: State) -> Array:
        return self.affine(state).apply(X)

    def output_names(self, names: Sequence[str], state: State) -> list[str]:
        outputs = list(names)
        for place in state["copies"]:
            name = f"asinh({names[place]})"
            while name in outputs:
                name += "'"
            outputs.append(name)
        return outputs


def _sample(X: Array) -> Array:
    """Drawn, since every n-th row could fall in step with a season."""
    if len(X) <= MOST_ROWS:
        return X
    return X[np.sort(np.random.default_rng(0).choice(len(X), MOST_ROWS, replace=False))]


def _tail_skewness(column: Array) -> float | None:
    """None if the column has too few values, or too little or too much range, to compress."""
    values = np.unique(column)
    spread = float(values[-1]) - float(values[0])
    if len(values) <= FEW_VALUES or not (np.isfinite(spread) and varies(values[0], spread)):
        return None
    # Between 0 and 1, cubes neither overflow nor vanish.
    return float(_skewness((column - values[0]) / spread))


def _skewness(values: Array) -> Array:
    """m₃ / m₂^1.5, along the last axis."""
    centered = values - values.mean(axis=-1, keepdims=True)
    squares = centered * centered
    skewness: Array = (squares * centered).mean(axis=-1) / squares.mean(axis=-1) ** 1.5
    return skewness
