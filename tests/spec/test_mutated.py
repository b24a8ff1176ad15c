import contextlib
import random

import numpy as np
import pytest

from bpkit import BpkitError
from tests.using import mutated, run, small, stage, wave, write_csv

SPECS = {
    "regression": {
        "version": 1,
        "seed": 1,
        "data": {
            "path": {"path": "table.csv", "delimiter": ",", "skip_rows": 0, "encoding": "utf-8"},
            "target": "y",
            "inputs": ["a", "b", "kind"],
            "weights": "w",
            "split": {"validation": 0.2, "test": 4, "order": "random", "group": "site"},
        },
        "preprocess": {
            "inputs": [{"name": "minmax", "low": 0, "high": 1, "columns": ["a"]}, "pca"],
            "targets": [{"name": "log", "shift": 1}, "standard"],
        },
        "network": {
            "layers": [{"units": 2, "activation": {"name": "sigmoid", "alpha": 1}}, {}],
            "init": {"name": "uniform", "low": -1, "high": 1},
            "dtype": "float32",
        },
        "training": [
            stage({"name": "ga", "population": 4}, 2),
            stage(
                {"name": "momentum", "rate": [0.1, 0.1]},
                2,
                stop=[{"name": "goal", "error": 0.1}],
                batch=16,
                loss="mse",
                weight_decay=0.1,
                schedules=["flat_region", {"name": "exponential", "factor": 0.9}],
            ),
        ],
    },
    "classes": small(
        epochs=2,
        data={"path": "table.csv", "target": "kind", "class_weights": {"p": 2}, "ignore": ["w"]},
        ensemble={"folds": 3, "used_folds": 2, "restarts": 1, "blend": [small("scg", 2)]},
    ),
    "search": small(
        epochs=2,
        data={"path": ["table.csv"], "target": ["y"], "lags": {"y": [1]}, "task": "regression"},
        search={"grid": {"data.lags.y": [[1], [1, 2]], "training.weight_decay": [0.1]}, "folds": 2},
    ),
}


def stop_early(progress):
    """A mutation may remove the limit on epochs."""
    if progress.epoch > 3:
        raise KeyboardInterrupt


@pytest.mark.filterwarnings("error::RuntimeWarning")
@pytest.mark.parametrize("name", SPECS)
def test_a_mutated_spec_runs_or_raises_a_bpkit_error(here, name, count=150):
    rows = np.arange(30)
    more = {"kind": np.array(["p", "q", "r"])[rows % 3], "site": rows % 7, "w": 1 + rows % 2}
    write_csv("table.csv", wave(30) | more)
    run(SPECS[name])
    rng, trained = random.Random(0), 0
    for _ in range(count):
        with contextlib.suppress(BpkitError):
            result = run(mutated(SPECS[name], rng), on_epoch=stop_early)
            trained += bool(result.summary())
    assert 10 < trained < count - 10
