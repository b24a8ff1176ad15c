"""What the recipe does for a series: it learns from changes, and starts from the last value."""

import numpy as np

from bpkit.data.columns import Columns
from bpkit.data.dataset import Dataset
from bpkit.plugin import Array

MOST_GROWTH, MOST_STEPS = 100, 100
"""A law explodes if it magnifies a shock that much in so many steps, or in the series' length."""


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


def runaway_features(dataset: Dataset, train: Array) -> list[int]:
    """The targets' own lags, if a linear law of them would make a forecast explode; else none.

    A leap in the last few rows is enough, since no later row speaks against such a law. True
    growth differs in that the earlier rows show it too, at half the rate or more.
    """
    columns = dataset.columns
    fed = [n for n, c in enumerate(columns.inputs) if c.name in columns.targets and c.is_quantity]
    places = [int(columns.first_features[n]) for n in fed]
    rows = train[~np.isnan(dataset.y[train]).any(axis=1)]
    if not fed or len(rows) < 2:
        return []
    x, y = dataset.x[rows][:, places], dataset.y[rows]
    lags = np.array([columns.inputs[n].lag for n in fed])
    sources = np.array([columns.targets.index(columns.inputs[n].name) for n in fed])
    steps, early = min(len(rows), MOST_STEPS), 2 * len(rows) // 3
    growth = _growth(x, y, lags, sources, steps) / MOST_GROWTH
    runs_away = growth > 1 and growth**0.5 > _growth(x[:early], y[:early], lags, sources, steps)
    return places if runs_away else []


def _growth(x: Array, y: Array, lags: Array, sources: Array, steps: int) -> float:
    """The most that least squares, fed its own outputs, magnifies a shock to the targets."""
    law = np.linalg.lstsq(x - x.mean(axis=0), y - y.mean(axis=0), rcond=None)[0]
    start, spans = lags.max(), np.ptp(y, axis=0)
    response = np.zeros((start + steps, len(spans)))
    response[start - 1] = shock = np.where(spans > 0, spans, 1)
    with np.errstate(all="ignore"):
        for now in range(start, len(response)):
            response[now] = response[now - lags, sources] @ law
        return float(np.nanmax(abs(response) / shock))
