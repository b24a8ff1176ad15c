"""One Levenberg-Marquardt iteration, with the curvature of every row."""

from collections.abc import Iterator

from bpkit.plugin import Layout
from races.ours import epochs_of
from races.tables import Shape
from races.timing import Finding, Settings, geometric_mean, medians, versus

SHAPES = [
    Shape(300, (100, 30, 1)),
    Shape(1000, (8, 10, 1)),
    Shape(8192, (8, 50, 1)),
    Shape(10_000, (16, 30, 2)),
    Shape(7500, (16, 30, 10)),
    Shape(5000, (10, 20, 10, 1)),
    Shape(7500, (16, 30, 10), classes=True),
]
STEPS = 100
PEER_WORK = 2e10
"""Multiplications in JᵀJ that one timing of a peer may take, which sets its number of steps."""
PYRENN_ROWS = 1000
"""It loops over rows in Python, so it would take minutes on more."""


def iteration(settings: Settings) -> Iterator[Finding]:
    from races import lm_peers

    findings = []
    for shape in settings.shapes or SHAPES:
        table, weights = shape.table(), Layout(shape.sizes).size
        steps = int(max(3, min(STEPS, PEER_WORK / (table[1].size * weights**2))))
        peers = {"textbook NumPy": lm_peers.textbook, "torch-lm": lm_peers.with_torch}
        if not shape.classes:
            peers["optimistix"] = lm_peers.with_optimistix
        contenders = {name: peer(shape, *table, steps, "float64") for name, peer in peers.items()}
        if shape.rows <= PYRENN_ROWS and weights < shape.rows and not shape.classes:
            contenders["pyrenn"] = lm_peers.with_pyrenn(shape, *table)
        ours = epochs_of(shape, table, STEPS, optimizer={"name": "lm", "curvature": "exact"})
        seconds = medians({"bpkit": ours} | contenders, settings.repeats)
        findings.append(versus(str(shape), seconds.pop("bpkit"), seconds, target=3))
        yield findings[-1]
    yield geometric_mean(findings, target=8)


def bayesian(settings: Settings) -> Iterator[Finding]:
    for shape in settings.shapes or SHAPES[:3]:
        contenders = {
            label: epochs_of(shape, shape.table(), STEPS, optimizer={"name": name} | exact)
            for label, name in (("bpkit", "bayesian_lm"), ("lm", "lm"))
            for exact in [{"curvature": "exact"}]
        }
        seconds = medians(contenders, settings.repeats)
        yield versus(str(shape), seconds.pop("bpkit"), seconds, target=0.5)
