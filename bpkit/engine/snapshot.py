"""Everything that training needs in order to go on: arrays, numbers, lists and dicts only."""

from collections.abc import Iterable
from typing import Any, TypeAlias

import attrs
import numpy as np

from bpkit.plugin import Array, State

Alphas: TypeAlias = tuple[float | None, ...]
Record: TypeAlias = dict[str, list[float]]
"""A stage's history by column. Entry 0 is the start, and entry n the state after epoch n."""
POINTS = ("start", "now", "best")


def _as_tuple(alphas: Iterable[float | None]) -> Alphas:
    return tuple(alphas)


@attrs.frozen(kw_only=True, eq=False)
class Point:
    """Weights, with the slopes that they were trained for."""

    weights: Array
    alphas: Alphas = attrs.field(converter=_as_tuple)
    epoch: int = 0
    score: float = np.inf


@attrs.frozen(kw_only=True, eq=False)
class Snapshot:
    """One stage, after an epoch and before the stopping criteria have looked at it."""

    start: Point
    now: Point
    best: Point
    record: Record
    """Grows in place, so it may run one entry ahead of `now` after an interruption."""
    compiled: bool
    optimizer: State
    criteria: dict[str, State] = attrs.field(factory=dict)
    schedules: list[State] = attrs.field(factory=list)
    seconds: float = 0.0
    optimizer_stop: str | None = None

    def history(self) -> Record:
        return {name: column[: self.now.epoch + 1] for name, column in self.record.items()}

    def to_plain(self) -> dict[str, Any]:
        points = {name: attrs.asdict(getattr(self, name)) for name in POINTS}
        return attrs.asdict(self, recurse=False) | points | {"record": self.history()}

    @classmethod
    def from_plain(cls, plain: dict[str, Any]) -> "Snapshot":
        points: dict[str, Any] = {name: Point(**plain[name]) for name in POINTS}
        return cls(**plain | points)


def append(record: Record, epoch: int, values: dict[str, float]) -> None:
    """Add one epoch. Columns that it does not mention, or that begin late, hold NaN."""
    for name in values:
        if name not in record:
            record[name] = [np.nan] * epoch
    for name, column in record.items():
        column.append(float(values.get(name, np.nan)))
