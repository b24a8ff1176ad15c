"""The automatic recipe's test error and time, beside its peers', all untuned and on one core.

    python benchmarks/accuracy.py DATA_FOLDER

The folder holds, at any depth, the tables that docs/accuracy.md names. The peers' errors on the
suite and on the tables of R's packages are recorded ones, unless --rerun names them. Needs Linux,
and benchmarks/requirements.txt.
"""

import argparse
import os
import time
import warnings
from collections.abc import Callable, Iterator
from pathlib import Path

import races  # noqa: F401

# isort: split
import numpy as np
from threadpoolctl import threadpool_limits

from bpkit.plugin import Array
from races.tables import found
from scoring import sets, suite
from scoring.learners import CLASSIFIERS, REGRESSORS, Learner, recipe

LEVEL = 0.9
# How each is split, how many of its splits the peers get, and the target for all of them.
REGRESSIONS = {
    "yacht": (sets.published, 5, "0.303"),
    "concrete": (sets.published, 5, "4.23"),
    "wine_quality_red": (sets.published, 5, "0.59"),
    "kin8nm": (sets.published, 2, "0.0622"),
    "protein": (sets.published, 1, "3.39"),
    "abalone": (sets.five_folds, 2, ""),
    "building1": (sets.proben1, 1, ""),
}
CLASSIFICATIONS = {
    **dict.fromkeys(["iris", "wine", "breast_cancer", "penguins"], sets.stratified),
    "pendigits": sets.pendigits,
    **dict.fromkeys(["cancer1", "diabetes1", "soybean1"], sets.proben1),
}


def rmse(predicted: Array, actual: Array) -> float:
    return float(np.sqrt(np.mean((np.reshape(predicted, actual.shape) - actual) ** 2)))


def percent_wrong(predicted: Array, actual: Array) -> float:
    return 100 * float(np.mean(predicted != actual))


def scored(learner: Learner, problem: sets.Problem, splits: int, error: Callable) -> Array:
    """The error and the seconds on each split."""
    results = []
    for number in range(splits):
        x, y, new, actual = problem.split(number)
        start = time.perf_counter()
        predicted = learner(x, y, new, number)
        results.append((error(predicted, actual), time.perf_counter() - start))
    return np.array(results)


def cell(results: Array) -> str:
    errors, seconds = results.T
    places = max(0, 2 - int(np.floor(np.log10(errors.mean() or 1))))
    spread = f" ± {errors.std(ddof=1) / len(errors) ** 0.5:.{places}f}" if len(errors) > 1 else ""
    duration = np.median(seconds)
    return f"{errors.mean():.{places}f}{spread} ({duration:.{2 if duration < 1 else 1}f} s)"


def regression(name: str, folder: Path, peers: dict[str, Learner]) -> Iterator[str]:
    load, shared, target = REGRESSIONS[name]
    problem, models = load(folder, name), []

    def ours(x: object, y: Array, new: object, seed: int) -> Array:
        models.append(recipe("regression", x, y, seed))
        return models[-1].predict(new)

    results, inside = scored(ours, problem, len(problem.tests), rmse), []
    for number, model in enumerate(models):
        *_, new, actual = problem.split(number)
        low, high = model.predict_interval(new, LEVEL)
        inside.append((low <= actual) & (actual <= high))
    yield from (name, cell(results), target, f"{np.concatenate(inside).mean():.1%}")
    yield from (f"{shared} of {len(results)}", cell(results[:shared]))
    yield from (cell(scored(peer, problem, shared, rmse)) for peer in peers.values())


def classification(name: str, folder: Path, peers: dict[str, Learner]) -> Iterator[str]:
    problem = CLASSIFICATIONS[name](folder, name)

    def ours(x: object, y: Array, new: object, seed: int) -> Array:
        return recipe("classification", x, y, seed).predict(new)

    yield name
    for learner in (ours, *peers.values()):
        yield cell(scored(learner, problem, len(problem.tests), percent_wrong))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    names = ["suite", "r_tables", *REGRESSIONS, *CLASSIFICATIONS]
    parser.add_argument("data", type=Path, help="where the tables are")
    parser.add_argument("--only", nargs="+", choices=names, default=names, help="the sets to run")
    parser.add_argument("--tables", nargs="+", help="only these of suite and r_tables")
    parser.add_argument(
        "--rerun", nargs="+", choices=suite.PEERS, default=[], help="peers to measure again"
    )
    parser.add_argument("--no-peers", action="store_true", help="run bpkit alone")
    options = parser.parse_args()
    warnings.simplefilter("ignore")
    os.sched_setaffinity(0, {max(os.sched_getaffinity(0))})
    threadpool_limits(1)
    for name in filter(options.only.__contains__, names[:2]):
        if name == "suite":
            print(f"Targets for all: {suite.TARGETS}.\n")
            entries = suite.in_folder(found(options.data, "peers.json").parent)
        else:
            entries = suite.in_r_packages()
        chosen = (each for each in entries if not options.tables or each.name in options.tables)
        suite.report(chosen, options.rerun, timed=not options.no_peers)
        print()
    first = ["RMSE", "bpkit, all splits", "Target", "Covered", "Splits for the rest", "bpkit"]
    for row, table, peers, header in (
        (regression, REGRESSIONS, REGRESSORS, first),
        (classification, CLASSIFICATIONS, CLASSIFIERS, ["% wrong", "bpkit"]),
    ):
        if not table.keys() & options.only:
            continue
        peers = {} if options.no_peers else peers
        print(f"\n| {' | '.join([*header, *peers])} |\n|---|{'--:|' * len([*header[1:], *peers])}")
        for name in filter(table.__contains__, options.only):
            print(f"| {' | '.join(row(name, options.data, peers))} |", flush=True)


if __name__ == "__main__":
    main()
