"""Scaled rows to train on."""

import attrs
import numpy as np

from bpkit.plugin import Array


@attrs.frozen(eq=False)
class Rows:
    x: Array
    """Rows x inputs."""
    y: Array
    """Rows x outputs."""
    weights: Array | None = None
    """How much each row counts in the loss."""

    def __len__(self) -> int:
        return len(self.x)

    def __getitem__(self, which: slice | Array) -> "Rows":
        return Rows(*(None if part is None else _take(part, which) for part in self._parts))  # type: ignore[arg-type]

    def astype(self, dtype: str) -> "Rows":
        parts = (None if p is None else np.ascontiguousarray(p, dtype) for p in self._parts)
        return Rows(*parts)  # type: ignore[arg-type]

    def smoothed(self, share: float) -> "Rows":
        """With `share` of each class target spread evenly. One output stands for two classes."""
        classes = max(2, self.y.shape[1])
        return attrs.evolve(self, y=(1 - share) * self.y + share / classes) if share else self

    def weigh(self, values: Array) -> Array:
        return values if self.weights is None else values * self.weights

    @property
    def _parts(self) -> tuple[Array, Array, Array | None]:
        return self.x, self.y, self.weights


def _take(values: Array, which: slice | Array) -> Array:
    return values[which] if isinstance(which, slice) else values.take(which, axis=0)
