"""Training one network: its stages in turn, each starting where the last one ended."""

from collections.abc import Callable, Sequence
from typing import Literal

import attrs
import numpy as np

from bpkit.engine import threads
from bpkit.engine.allocator import reuse_freed_memory
from bpkit.engine.network import Layer
from bpkit.engine.plan import Plan, Purpose
from bpkit.engine.rows import Rows
from bpkit.engine.snapshot import Point, Record, Snapshot
from bpkit.engine.stage import Diverged, StageRun
from bpkit.plugin import Array, Progress

Watcher = Callable[[Progress, list[Snapshot]], object]
"""Called after each epoch, with a snapshot of each stage so far."""


@attrs.frozen(kw_only=True, eq=False)
class Outcome:
    layers: list[Layer]
    status: Literal["stopped", "diverged", "interrupted"]
    reason: str
    history: dict[str, Array]
    """One entry for each epoch of every stage. Epochs are counted through the stages."""
    kept_epoch: int
    loss: float
    """Of the weights kept: on the validation rows, or else on the training rows."""
    snapshots: list[Snapshot]


@np.errstate(all="ignore")
def train(
    plan: Plan,
    training: Rows,
    validation: Rows | None = None,
    resume: Sequence[Snapshot] = (),
    watch: Watcher | None = None,
) -> Outcome:
    """Ctrl-C ends it with the best weights so far. `resume` takes an earlier run's snapshots."""
    reuse_freed_memory()
    dtype = plan.architecture.dtype
    rows = training.astype(dtype), validation.astype(dtype) if validation else None
    weights = plan.draw_weights(np.random.default_rng((*plan.seed, Purpose.WEIGHTS)))
    point = Point(weights=weights, alphas=plan.architecture.alphas)
    runs: list[StageRun] = []

    def on_epoch(progress: Progress) -> None:
        if watch:
            watch(progress, [run.snapshot for run in runs])

    try:
        with threads.one_blas_thread():
            for index in range(len(plan.stages)):
                earlier = resume[index] if index < len(resume) else None
                # A later stage's snapshot holds only while the stages before it end as they did.
                if earlier and not np.array_equal(earlier.start.weights, point.weights):
                    earlier = None
                runs.append(StageRun(plan, index, *rows, point, earlier))
                reason = runs[-1].run(on_epoch)
                point = runs[-1].result(cut_short=False)
    except Diverged as error:
        return _outcome(runs, "diverged", str(error))
    except KeyboardInterrupt:
        if not runs:
            raise
        return _outcome(runs, "interrupted", f"interrupted after epoch {_epochs(runs)}")
    return _outcome(runs, "stopped", reason)


def _epochs(runs: Sequence[StageRun]) -> int:
    return sum(run.snapshot.now.epoch for run in runs)


def _outcome(
    runs: list[StageRun], status: Literal["stopped", "diverged", "interrupted"], reason: str
) -> Outcome:
    last = runs[-1]
    point, record = last.result(cut_short=status != "stopped"), last.snapshot.record
    return Outcome(
        layers=last.plan.architecture.with_alphas(point.alphas).layers(point.weights.copy()),
        status=status,
        reason=reason,
        history=_history([run.snapshot.history() for run in runs]),
        kept_epoch=_epochs(runs[:-1]) + point.epoch,
        loss=record.get("validation_loss", record["loss"])[point.epoch],
        snapshots=[run.snapshot for run in runs],
    )


def _history(records: list[Record]) -> dict[str, Array]:
    lengths = [len(record["loss"]) - 1 for record in records]
    history: dict[str, Array] = {
        "epoch": np.arange(1, sum(lengths) + 1),
        "stage": np.repeat(np.arange(1, len(records) + 1), lengths),
    }
    for name in dict.fromkeys(name for record in records for name in record):
        parts = (r.get(name, [np.nan] * len(r["loss"]))[1:] for r in records)
        history[name] = np.concatenate(list(parts))
    return history
