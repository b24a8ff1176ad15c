"""What the recipe does for a series: it learns from changes, and starts from the last value."""

import numpy as np

from bpkit.data.columns import Columns
from bpkit.data.dataset import Dataset
from bpkit.plugin import Array


def differenced(columns: Columns) -> list[str]:
    """The columns of numbers that are read at several lags."""
    others = {column.name for column in columns.inputs if not column.is_quantity}
    return [name for name, lags in columns.lags.items() if len(lags) > 1 and name not in others]


def last_value_weights(dataset: Dataset, train: Array) -> list[list[float]]:
    """For each target, the weights that repeat its latest lag once both are standardised."""
    columns, weights = dataset.columns, []
    names = [column.name for column in columns.inputs]
    for target, y in zip(columns.targets, dataset.y[train].T, strict=True):
        row: list[float] = []
        if target in names and (span := np.nanmax(y) - np.nanmin(y)):
            place = columns.first_features[names.index(target)]
            ratio = np.std(dataset.x[train, place] / span) / np.nanstd(y / span)
            row = [0.0] * place + [float(ratio)]
        weights.append(row)
    return weights if any(weights) else []
