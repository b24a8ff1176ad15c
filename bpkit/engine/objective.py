"""The loss on a set of rows, as the function that optimizers are handed."""

import functools
from collections.abc import Callable
from typing import TypeAlias

import attrs
import numpy as np

from bpkit.engine.curvature import GaussNewton, Gram
from bpkit.engine.losses import SquaredError
from bpkit.engine.problem import Problem
from bpkit.errors import PluginError
from bpkit.plugin import Array, Layout

Sweep: TypeAlias = Callable[[Array, bool], tuple[float, Array | None]]
"""From the weights to the summed loss and, if asked for, its gradient."""

REMEMBERED = 2
"""An optimizer goes back and forth between its current weights and one trial."""


@attrs.frozen(eq=False)
class _Point:
    key: bytes
    loss: float
    gradient: Array | None


class BatchObjective:
    """See `bpkit.plugin.Objective`."""

    def __init__(
        self,
        problem: Problem,
        weight_decay: float = 0.0,
        sweep: Sweep | None = None,
        gram: Gram | None = None,
    ) -> None:
        self.problem = problem
        self.weight_decay = weight_decay
        self.layout: Layout = problem.architecture.layout
        self.rows = len(problem.rows)
        self.residuals = problem.rows.y.size
        self.scale = problem.scale
        self.squared = isinstance(problem.loss, SquaredError)
        self.gradient_calls = 0
        self._sweep = sweep or problem.sweep
        self._gram = gram
        self._points: list[_Point] = []

    def loss(self, w: Array) -> float:
        penalty = 0.5 * self.weight_decay * float(w @ w) if self.weight_decay else 0.0
        return self.data_loss(w) + penalty

    def losses(self, population: Array) -> Array:
        self._check_shape(population, 2)
        penalties = 0.5 * self.weight_decay * (population**2).sum(axis=1)
        return self.scale * self.problem.population_sums(population) + penalties  # type: ignore[no-any-return]

    def gradient(self, w: Array) -> Array:
        self.gradient_calls += 1
        return self.data_gradient(w) + self.weight_decay * w

    def linearize(self, w: Array, rows: Array | None = None) -> GaussNewton:
        self.gradient_calls += 1
        gradient, loss = self.data_gradient(w), self.data_loss(w)
        return GaussNewton(self.problem, w.copy(), loss, gradient, rows, self._shared, self._gram)

    def data_loss(self, w: Array) -> float:
        return self._at(w, with_gradient=False).loss

    def data_gradient(self, w: Array) -> Array:
        return self._at(w, with_gradient=True).gradient.copy()  # type: ignore[union-attr]

    @functools.cached_property
    def _shared(self) -> dict[str, Array]:
        """What linearizations work out once for all weights."""
        return {}

    def _at(self, w: Array, with_gradient: bool) -> _Point:
        self._check_shape(w, 1)
        key = w.tobytes()
        for point in self._points:
            if point.key == key and not (with_gradient and point.gradient is None):
                return point
        total, gradient = self._sweep(w, with_gradient)
        point = _Point(key, self.scale * total, None if gradient is None else self.scale * gradient)
        self._points = [point, *self._points[: REMEMBERED - 1]]
        return point

    def _check_shape(self, w: Array, dimensions: int) -> None:
        if np.ndim(w) != dimensions or w.shape[-1] != self.layout.size:
            wanted = f"({self.layout.size},)" if dimensions == 1 else f"(n, {self.layout.size})"
            raise PluginError(f"The optimizer gave weights of shape {np.shape(w)}, not {wanted}.")
