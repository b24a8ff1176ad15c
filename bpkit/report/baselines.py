"""Simple predictions that a network has to beat. Each is shaped like `Model.outputs`."""

import numpy as np

from bpkit.data.dataset import Dataset
from bpkit.data.lags import NO_ROW, Timeline
from bpkit.model import classes
from bpkit.plugin import Array


def coded_targets(dataset: Dataset, rows: Array) -> Array:
    """The targets, or one 0/1 column for each class."""
    count = len(dataset.columns.classes)
    return classes.coded(dataset.y[rows, 0], count) if count else dataset.y[rows]


def constant(dataset: Dataset, rows: Array) -> Array:
    """The training rows' mean, or their commonest class."""
    mean = coded_targets(dataset, dataset.train).mean(axis=0)
    return np.broadcast_to(mean, (len(rows), len(mean)))


def last_value(dataset: Dataset, rows: Array) -> Array:
    """For a time series, the latest target before each row."""
    columns = dataset.columns
    timeline = Timeline.of(dataset.table, columns.time, columns.series)
    sources = timeline.sources(1, np.isnan(dataset.y.sum(axis=1)))[0][rows]
    first = (sources == NO_ROW)[:, None]
    return np.where(first, constant(dataset, rows), coded_targets(dataset, sources))
