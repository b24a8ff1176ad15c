"""The rows to race on: synthetic ones of any shape, or a real table."""

import itertools
from pathlib import Path

import attrs
import numpy as np

import bpkit
from bpkit.plugin import Array


@attrs.frozen
class Shape:
    rows: int
    sizes: tuple[int, ...]
    classes: bool = False

    @classmethod
    def parse(cls, text: str) -> "Shape":
        """From "5000:12-40-3", with ":classes" after it for cross-entropy."""
        rows, sizes, *rest = text.split(":")
        return cls(int(rows), tuple(map(int, sizes.split("-"))), rest == ["classes"])

    def __str__(self) -> str:
        loss = ", cross-entropy" * self.classes
        return f"{self.rows:,} rows, {'-'.join(map(str, self.sizes))}{loss}"

    @property
    def hidden(self) -> list[int]:
        return list(self.sizes[1:-1])

    def table(self) -> tuple[Array, Array]:
        """Standardised targets from a random, larger network plus noise, or one-hot classes."""
        rng = np.random.default_rng(0)
        inputs, outputs = self.sizes[0], self.sizes[-1]
        x = rng.normal(size=(self.rows, inputs))
        first, second = rng.normal(size=(inputs, 80)), rng.normal(size=(80, outputs))
        blocks = np.array_split(x, 1 + self.rows // 10_000)
        y = np.concatenate([np.tanh(block @ first * 2 / inputs**0.5) @ second for block in blocks])
        y = standardised(standardised(y) + 0.2 * rng.normal(size=y.shape))
        return x, np.eye(outputs)[y.argmax(axis=1)] if self.classes else y

    def weights(self) -> list[tuple[Array, Array]]:
        """Each layer's starting weights and biases, for the peers that take them."""
        rng = np.random.default_rng(1)
        return [
            (rng.normal(size=(inputs, units)) / inputs**0.5, np.zeros(units))
            for inputs, units in itertools.pairwise(self.sizes)
        ]


def standardised(values: Array) -> Array:
    return (values - values.mean(axis=0)) / values.std(axis=0)


def numeric_table(path: Path) -> tuple[Array, Array]:
    """The inputs, and the last column."""
    table = bpkit.read_table(path)
    values = np.column_stack([table[name] for name in table.names]).astype(float)
    return values[:, :-1], values[:, -1]


def found(folder: Path, name: str) -> Path:
    for path in folder.rglob(name):
        return path
    raise SystemExit(f"There is no {name} in {folder}.")
