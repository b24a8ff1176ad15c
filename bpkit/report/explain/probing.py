"""Importance found by changing one input at a time, and watching the predictions.

Each measure has a row for each input, and a column for each target or class.
"""

from collections.abc import Iterable, Iterator

import attrs
import numpy as np

from bpkit.data.inputs import Input
from bpkit.errors import DataError
from bpkit.model import classes
from bpkit.model.model import Model
from bpkit.plugin import Array

IMPACT = 0.1
GRID_POINTS = 20
GRID_QUANTILES = 0.05, 0.95
ACTIVATION_COST = 40
"""What one value of a layer costs, in multiplications."""


@attrs.frozen(eq=False)
class Dependence:
    """The mean prediction when every row is given each value of one input."""

    values: Array
    """Numbers, or a category's levels."""
    means: Array
    """Values x outputs."""


def row_cost(model: Model) -> int:
    """About how many multiplications it takes to predict one row."""
    layouts = [network.layout for network in model.networks]
    return sum(layout.size + ACTIVATION_COST * sum(layout.sizes) for layout in layouts)


def permutation(model: Model, x: Array, y: Array, repeats: int, seed: int) -> Array:
    """Repeats x inputs x outputs: how much worse the score is with an input's rows shuffled.

    The score is a target's RMSE, or the mean probability that a class gets in its own rows.
    """
    count, rng = len(model.columns.classes), np.random.default_rng(seed)
    orders = [rng.permutation(len(x)) for _ in range(repeats)]
    members = classes.coded(y[:, 0], count) if count else y

    def error(predicted: Array) -> Array:
        if count:
            return np.asarray(-(predicted * members).sum(axis=0) / members.sum(axis=0))
        return np.asarray(np.hypot.reduce(predicted - y, axis=0) / np.sqrt(len(y)))

    probe = _Probe(model, x)
    errors = [
        [error(each) for each in probe.varied(place, (x[order, place] for order in orders))]
        for _, place in probe.inputs()
    ]
    return np.asarray(np.swapaxes(errors, 0, 1) - error(probe.predicted()))


def mean_impact(model: Model, x: Array) -> Array:
    """MIV: the mean of f(1.1·x) − f(0.9·x). A category has none."""
    probe = _Probe(model, x)
    impacts = np.full((len(model.columns.inputs), probe.width), np.nan)
    for index, (column, place) in enumerate(probe.inputs()):
        if not column.categories:
            up, down = probe.varied(place, (x[:, place] * (1 + d) for d in (IMPACT, -IMPACT)))
            impacts[index] = (up - down).mean(axis=0)
    return impacts


def partial_dependence(model: Model, x: Array, whole: Array) -> list[Dependence]:
    """Means over the rows `x`, at values that span the rows `whole`."""
    probe, found = _Probe(model, x), []
    for column, place in probe.inputs():
        if column.categories:
            values = np.array(column.categories, object)
            settings = np.eye(column.width)
        else:
            settings = values = _grid(whole[:, place.start])
        means = [predicted.mean(axis=0) for predicted in probe.varied(place, settings)]
        found.append(Dependence(values, np.array(means)))
    return found


def _grid(values: Array) -> Array:
    """The values themselves if they are few, or else even steps that leave out the extremes."""
    if len(distinct := np.unique(values)) <= GRID_POINTS:
        return distinct
    low, high = np.quantile(values, GRID_QUANTILES)
    if low == high:
        low, high = distinct[[0, -1]]
    return np.linspace(float(low), float(high), GRID_POINTS)


class _Probe:
    """A copy of some rows, in which one input at a time is changed."""

    def __init__(self, model: Model, x: Array) -> None:
        self._model, self._x = model, np.array(x, order="F")
        self.width = len(model.columns.classes or model.columns.targets)

    def inputs(self) -> Iterator[tuple[Input, slice]]:
        """Each input, and its features."""
        start = 0
        for column in self._model.columns.inputs:
            yield column, slice(start, start + column.width)
            start += column.width

    def varied(self, place: slice, settings: Iterable[Array]) -> Iterator[Array]:
        own = self._x[:, place].copy()
        for setting in settings:
            self._x[:, place] = setting
            yield self.predicted()
        self._x[:, place] = own

    def predicted(self) -> Array:
        try:
            outputs = self._model.outputs(self._x)
        except DataError:
            # The change has left the range of a step such as log.
            return np.full((len(self._x), self.width), np.nan)
        return classes.probabilities(outputs) if self._model.columns.classes else outputs
