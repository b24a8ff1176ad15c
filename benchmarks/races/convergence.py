"""Time to the training error that scikit-learn's better solver reaches in 1,000 iterations."""

import math
import statistics
import time
from collections.abc import Iterator

from threadpoolctl import threadpool_limits

import bpkit
from bpkit.plugin import Array
from races.ours import spec_for
from races.tables import found, numeric_table, standardised
from races.timing import PAUSE, Finding, Settings, geometric_mean, versus

HIDDEN = [50]
TABLES = ["yacht", "concrete", "wine_quality_red", "kin8nm", "protein"]
ITERATIONS = 1000


def _sklearn(
    x: Array, y: Array, solver: str, threads: int | None, seed: int, iterations: int = ITERATIONS
) -> tuple[float, float]:
    """The training MSE, and the seconds."""
    from races.first_order_peers import fitted_mlp

    time.sleep(PAUSE)
    start = time.perf_counter()
    with threadpool_limits(threads):
        mlp = fitted_mlp(x, y, HIDDEN, iterations, solver=solver, random_state=seed)
    seconds = time.perf_counter() - start
    return float(((mlp.predict(x) - y) ** 2).mean()), seconds


def _bpkit(x: Array, y: Array, goal: float, seed: int) -> float:
    """Seconds for `lm` with its defaults, or infinity if it ends above the goal."""
    stage = {"optimizer": "lm", "stop": [{"name": "goal", "error": goal}]}
    spec = spec_for({"hidden": HIDDEN}, stage) | {"seed": seed}
    time.sleep(PAUSE)
    start = time.perf_counter()
    result = bpkit.fit(x, y, spec)
    return time.perf_counter() - start if result.history["loss"][-1] <= goal else math.inf


def to_accuracy(settings: Settings) -> Iterator[Finding]:
    findings = []
    for path in settings.tables or [found(settings.data, f"{name}.csv") for name in TABLES]:
        x, y = map(standardised, numeric_table(path))
        _bpkit(x, y, 0.9, 0)
        # NumPy's and SciPy's BLAS threads can fight, and then one thread is far quicker.
        trial = {count: _sklearn(x, y, "lbfgs", count, 0, 50)[1] for count in (None, 1)}
        threads = min(trial, key=trial.__getitem__)
        first = {solver: _sklearn(x, y, solver, threads, 0) for solver in ("lbfgs", "adam")}
        solver = min(first, key=first.__getitem__)
        ours, theirs = [], []
        for seed in range(settings.repeats):
            goal, seconds = _sklearn(x, y, solver, threads, seed) if seed else first[solver]
            theirs.append(seconds)
            ours.append(_bpkit(x, y, goal, seed))
        case = f"{path.stem}, {x.shape[1]}-{HIDDEN[0]}-1"
        peer = {f"scikit-learn {solver}": statistics.median(theirs)}
        findings.append(versus(case, statistics.median(ours), peer, target=2))
        yield findings[-1]
    yield geometric_mean(findings, target=5)
