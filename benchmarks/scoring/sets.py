"""Public tables, each with the rows to test on."""

import json
from collections.abc import Callable
from pathlib import Path

import attrs
import numpy as np
import pandas as pd
from sklearn.model_selection import KFold, StratifiedKFold

from bpkit.plugin import Array
from races.tables import found

PENDIGITS_TRAINING_ROWS = 7494


@attrs.frozen(eq=False)
class Problem:
    inputs: pd.DataFrame
    targets: Array
    tests: list[Array]
    """The test rows of each split. All the others are for training."""

    def split(self, number: int) -> tuple[pd.DataFrame, Array, pd.DataFrame, Array]:
        test = np.isin(np.arange(len(self.inputs)), self.tests[number])
        return self.inputs[~test], self.targets[~test], self.inputs[test], self.targets[test]


def _table(folder: Path, name: str) -> tuple[pd.DataFrame, Array]:
    frame = pd.read_csv(found(folder, f"{name}.csv"))
    return frame.iloc[:, :-1], frame.iloc[:, -1].to_numpy()


def published(folder: Path, name: str) -> Problem:
    tests = json.loads(found(folder, f"{name}.splits.json").read_text())
    return Problem(*_table(folder, name), tests)


def interleaved(frame: pd.DataFrame) -> Problem:
    """Row i is in fold i mod 5. From 1,000 rows, two folds are enough."""
    inputs, targets = frame.iloc[:, :-1], frame.iloc[:, -1].to_numpy()
    folds = range(5 if len(targets) < 1000 else 2)
    return Problem(inputs, targets, [np.arange(fold, len(targets), 5) for fold in folds])


def _folded(kind: type[KFold | StratifiedKFold]) -> Callable[[Path, str], Problem]:
    def load(folder: Path, name: str) -> Problem:
        table = _table(folder, name)
        folds = kind(5, shuffle=True, random_state=0).split(*table)
        return Problem(*table, [test for _, test in folds])

    return load


five_folds, stratified = _folded(KFold), _folded(StratifiedKFold)


def pendigits(folder: Path, name: str) -> Problem:
    inputs, targets = _table(folder, name)
    return Problem(inputs, targets, [np.arange(PENDIGITS_TRAINING_ROWS, len(inputs))])


def proben1(folder: Path, name: str) -> Problem:
    """Its validation rows count as training rows, since each learner holds out its own."""
    lines = found(folder, f"{name}.dt").read_text().splitlines()
    sizes = {key: int(value) for key, value in (line.split("=") for line in lines[:7])}
    inputs, targets = np.split(np.loadtxt(lines[7:]), [sizes["bool_in"] + sizes["real_in"]], axis=1)
    test = np.arange(len(inputs))[-sizes["test_examples"] :]
    targets = targets.argmax(axis=1) if sizes["bool_out"] else targets
    return Problem(pd.DataFrame(inputs).add_prefix("x"), targets, [test])
