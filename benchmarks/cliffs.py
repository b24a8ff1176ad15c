"""How the automatic recipe's error changes where one more row, input or target changes its rule.

    python benchmarks/cliffs.py

All the tables are synthetic. The larger of each pair has the smaller one's cells, and the input or
target that it adds has no bearing on the others.
"""

import argparse
import warnings
from collections.abc import Callable

import attrs
import numpy as np

import bpkit
from bpkit.plugin import Array

TEST_ROWS, NOISE = 2000, 0.3
LAWS: dict[str, Callable[[Array], Array]] = {
    "linear": lambda x: x[:, :4] @ [1, 0.5, -0.5, 0.3],
    "smooth": lambda x: x[:, 0] + np.sin(2 * x[:, 1]) + x[:, 2] * x[:, 3] / 2,
    "threshold": lambda x: 2.0 * (x[:, 0] > 0.3) + x[:, 1] + abs(x[:, 2]) / 2,
    "pairs": lambda x: (x[:, 0:8:2] * x[:, 1:8:2]).sum(axis=1),
    "skewed": lambda x: np.exp(x[:, :3] @ [0.4, 0.3, 0.2]),
}


@attrs.frozen
class Size:
    rows: int
    inputs: int = 8
    targets: int = 1
    kind: str = "numbers"
    """Or "classes", "series", or "levels" for inputs that each take three values."""


# The size just below each threshold, and what crosses it.
THRESHOLDS = [
    *((Size(rows), "rows") for rows in (29, 99, 120, 600, 999, 2999, 4999, 19_999)),
    *((Size(rows, kind="classes"), "rows") for rows in (29, 99, 2999)),
    (Size(135, kind="levels"), "rows"),
    (Size(3002, kind="series"), "rows"),
    (Size(100, 10, kind="levels"), "inputs"),
    *((Size(200, inputs), "inputs") for inputs in (20, 43, 160, 178, 298, 500, 2000)),
    (Size(60, 20), "inputs"),
    (Size(1000, 20), "inputs"),
    (Size(80, targets=6), "targets"),
]


def error(size: Size, largest: Size, law: Callable[[Array], Array], seed: int) -> float:
    """The first target's test RMSE, or the root of its Brier score."""
    rng, count = np.random.default_rng(seed), largest.rows + TEST_ROWS
    x = rng.normal(size=(count, largest.inputs))
    if size.kind == "levels":
        x = np.sign(x.round())
    y = np.column_stack([law(np.roll(x, n, axis=1)) for n in range(largest.targets)])
    y = y + NOISE * y.std() * rng.normal(size=y.shape)
    y = abs(y) if law is LAWS["skewed"] else y
    x, y, test = x[:, : size.inputs], y[:, : size.targets], slice(largest.rows, None)
    if size.kind == "classes":
        labels = y[:, 0] > np.median(y)
        model = bpkit.fit(x[: size.rows], labels[: size.rows]).model
        errors = model.predict_proba(x[test])[:, 1] - labels[test]
    elif size.kind == "series":
        table = {f"x{n}": column for n, column in enumerate(x.T)} | {"y": y[:, 0]}
        for step in range(1, count):
            table["y"][step] += 0.8 * table["y"][step - 1]
        data = {"target": "y", "lags": {name: [0] for name in table} | {"y": [1, 2, 3]}}
        past = {name: column[: size.rows] for name, column in table.items()}
        errors = (bpkit.fit(past, None, {"data": data}).model.predict(table) - table["y"])[test]
    else:
        errors = (bpkit.fit(x[: size.rows], y[: size.rows]).model.predict(x[test]) - y[test])[:, 0]
    return float(np.sqrt(np.mean(errors**2)))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--seeds", type=int, default=3, help="for each law (default 3)")
    parser.add_argument("--most-rows", type=int, default=20_000, help="skip larger tables")
    options = parser.parse_args()
    warnings.simplefilter("ignore", bpkit.BpkitWarning)
    print(f"| Error with one more | Beyond | {' | '.join(LAWS)} |\n|---|---|{'--:|' * len(LAWS)}")
    for below, grown in THRESHOLDS:
        if below.rows > options.most_rows:
            continue
        above = attrs.evolve(below, **{grown: getattr(below, grown) + 1})
        seeds, ratios = range(options.seeds if below.rows < 2000 else 1), []
        for law in LAWS.values():
            each = [error(above, above, law, s) / error(below, above, law, s) for s in seeds]
            ratios.append(f"{np.exp(np.log(each).mean()):.2f}")
        shape = f"{below.rows:,} x {below.inputs:,} → {below.targets}, {below.kind}"
        print(f"| {grown.removesuffix('s')} | {shape} | {' | '.join(ratios)} |", flush=True)


if __name__ == "__main__":
    main()
