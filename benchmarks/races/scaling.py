"""bpkit against itself: more rows, and more cores."""

import contextlib
import functools
import os
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path

import attrs

import bpkit
from races.ours import epochs_of
from races.tables import Shape
from races.timing import Finding, Settings, medians, versus

TALL = Shape(1_000_000, (10, 30, 1))
MOST_MEGABYTES = 600
PATHS = {
    "lm": (5, {"optimizer": {"name": "lm", "curvature": "exact"}}),
    "rprop": (100, {"optimizer": "rprop"}),
    "adam": (20, {"optimizer": "adam", "batch": 32}),
    "per-sample gd": (10, {"optimizer": {"name": "gd", "rate": 0.005}, "batch": 1}),
    "ga": (2, {"optimizer": "ga"}),
}
PEAK_OF_LM = """
import re, bpkit
from races.scaling import TALL
lm = {"name": "lm", "curvature": "exact"}
stage = {"optimizer": lm, "stop": [{"name": "epochs", "limit": 3}]}
bpkit.fit(*TALL.table(), {"network": {"hidden": TALL.hidden}, "training": stage}).metrics
print(int(re.search(r"VmHWM:\\s*(\\d+)", open("/proc/self/status").read())[1]) / 1024)
"""


def rows(settings: Settings) -> Iterator[Finding]:
    peak = subprocess.check_output(
        [sys.executable, "-c", PEAK_OF_LM], cwd=Path(__file__).parents[1]
    )
    yield versus(f"lm, {TALL}, peak", float(peak), {"the limit": MOST_MEGABYTES}, 1, unit="MB")
    tenth = attrs.evolve(TALL, rows=TALL.rows // 10)
    tables = {"bpkit": TALL.table(), "tenth": tenth.table()}
    for name, (epochs, training) in PATHS.items():
        contenders = {key: epochs_of(TALL, t, epochs, **training) for key, t in tables.items()}
        seconds = medians(contenders, settings.repeats)
        peer = {"10 x a tenth of them": 10 * seconds["tenth"]}
        # "About ten times" is taken as at most 12.5.
        yield versus(f"{name}, an epoch of 10⁶ rows", seconds["bpkit"], peer, target=0.8)


@contextlib.contextmanager
def _pinned(cores: set[int]) -> Iterator[None]:
    before = os.sched_getaffinity(0)
    os.sched_setaffinity(0, cores)
    try:
        yield
    finally:
        os.sched_setaffinity(0, before)


def _fit(table: tuple, spec: dict, jobs: int) -> int:
    with _pinned(set(sorted(os.sched_getaffinity(0))[:jobs])):
        bpkit.fit(*table, spec, jobs=jobs)
    return 1


def cores(settings: Settings) -> Iterator[Finding]:
    table = Shape(5000, (10, 30, 1)).table()
    specs = {
        "8 restarts of lm": {"network": {"hidden": [30]}, "ensemble": {"restarts": 8}},
        "8 folds of adam": {"training": {"optimizer": "adam"}, "ensemble": {"folds": 8}},
        "a search of 4 sizes": {
            "training": {"optimizer": "lm"},
            "search": {"grid": {"network.hidden": [[5], [10], [20], [30]]}},
        },
        "the automatic recipe": {},
    }
    for name, spec in specs.items():
        contenders = {"bpkit": 2, "one core": 1}
        fits = {key: functools.partial(_fit, table, spec, n) for key, n in contenders.items()}
        seconds = medians(fits, settings.repeats)
        yield versus(f"5,000 rows, {name}", seconds.pop("bpkit"), seconds, target=1.7)
