"""`predict`, beside a scikit-learn pipeline of a scaler and the same network."""

import functools
import tracemalloc
import warnings
from collections.abc import Iterator
from typing import Any

import numpy as np

import bpkit
from bpkit.plugin import Array
from races.tables import Shape
from races.timing import Finding, Settings, medians, versus

SHAPES = [Shape(1000, (8, 10, 1)), Shape(1000, (16, 64, 10))]
MILLION = 1_000_000


def _calls(model: Any, x: Array, count: int) -> int:
    for _ in range(count):
        model.predict(x)
    return count


def _megabytes(model: Any, x: Array) -> float:
    tracemalloc.start()
    model.predict(x)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak / 2**20


def predict(settings: Settings) -> Iterator[Finding]:
    from sklearn.neural_network import MLPRegressor
    from sklearn.pipeline import make_pipeline
    from sklearn.preprocessing import StandardScaler

    for shape in settings.shapes or SHAPES:
        x, y = shape.table()
        mlp = MLPRegressor(hidden_layer_sizes=shape.hidden, activation="tanh", max_iter=5)
        spec = {"network": {"hidden": shape.hidden}, "training": {"optimizer": "rprop"}}
        with warnings.catch_warnings(action="ignore"):
            models = {
                "bpkit": bpkit.fit(x, y, spec).model,
                "scikit-learn": make_pipeline(StandardScaler(), mlp).fit(x, y.squeeze()),
            }
        many = np.random.default_rng(0).uniform(-1, 1, (MILLION, x.shape[1]))
        network = "-".join(map(str, shape.sizes))
        for rows, label, count, target in ((many[:1], "1 row", 2000, 5), (many, "10⁶ rows", 2, 2)):
            calls = {name: functools.partial(_calls, m, rows, count) for name, m in models.items()}
            seconds = medians(calls, settings.repeats)
            yield versus(f"{label}, {network}", seconds.pop("bpkit"), seconds, target)
        memory = {name: _megabytes(model, many) for name, model in models.items()}
        yield versus(f"10⁶ rows, {network}, memory", memory.pop("bpkit"), memory, 1, unit="MB")
