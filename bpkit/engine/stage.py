"""The one training loop: check the criteria, apply the schedules, run an epoch, record it."""

import math
import time
from collections.abc import Callable

import attrs
import numpy as np

from bpkit.engine.epoch import Epochs, worth_compiling
from bpkit.engine.plan import Plan, Purpose
from bpkit.engine.rows import Rows
from bpkit.engine.saturation import saturated_share
from bpkit.engine.snapshot import Alphas, Point, Record, Snapshot, append
from bpkit.plugin import Array, Context, Progress, State, per_layer_log
from bpkit.plugin.blame import Blame

DIVERGED = 1e6
"""How many times worse than both its start and an all-zero network a loss may get."""


class Diverged(Exception):
    """The loss blew up."""


class StageRun:
    """One stage of a plan. `snapshot` is always whole, whenever an interruption comes."""

    def __init__(
        self,
        plan: Plan,
        index: int,
        training: Rows,
        validation: Rows | None,
        start: Point,
        resume: Snapshot | None,
    ) -> None:
        self.plan, self.index, self.stage = plan, index, plan.stages[index]
        share = self.stage.label_smoothing
        self.rows = training.smoothed(share), validation and validation.smoothed(share)
        self.seed = (*plan.seed, index)
        self.compiled = worth_compiling(
            self.stage, plan.architecture, len(training), validation is not None, plan.alike
        )
        self.scorer = next((c for c in self.stage.stop if hasattr(c, "score")), None)
        # The two loops round differently. If a longer limit changes the choice, what was done is
        # short by definition, and doing it again keeps the result equal to an unbroken run's.
        if resume and resume.compiled == self.compiled:
            self._prepare(resume.now.alphas)
            self.snapshot = attrs.evolve(resume, record=resume.history())
        else:
            self.snapshot = self._first(resume.start if resume else start)

    def run(self, on_epoch: Callable[[Progress], object]) -> str:
        """Train until something stops it, and return the reason."""
        began = time.perf_counter() - self.snapshot.seconds
        progress = self._progress(self.snapshot.now, self.snapshot.record, self.snapshot.seconds)
        while True:
            criteria, reason = self._check(progress)
            if reason:
                return reason
            progress = self._advance(progress, criteria, began)
            on_epoch(progress)

    def result(self, cut_short: bool) -> Point:
        """The best weights if a criterion keeps score or the stage was cut short, else the last."""
        best, now = self.snapshot.best, self.snapshot.now
        return best if (self.scorer or cut_short) and best.score < np.inf else now

    def _prepare(self, alphas: Alphas) -> None:
        architecture = self.plan.architecture.with_alphas(alphas)
        with Blame(self.stage.optimizer):
            self.epochs = Epochs(self.stage, architecture, *self.rows, self.seed, self.compiled)

    def _first(self, start: Point) -> Snapshot:
        self._prepare(start.alphas)
        start = Point(weights=start.weights, alphas=start.alphas)
        record: Record = {}
        append(record, 0, self._losses(start.weights))
        # Untrained weights are never the best, but an earlier stage's may be.
        best = self._scored(start, self._progress(start, record, 0.0)) if self.index else start
        return Snapshot(
            start=start,
            now=start,
            best=best,
            record=record,
            compiled=self.compiled,
            optimizer=self._fresh_state(start.weights),
            schedules=[{} for _ in self.stage.schedules],
        )

    def _check(self, progress: Progress) -> tuple[dict[str, State], str | None]:
        states, reasons = {}, []
        for criterion in self.stage.stop:
            state = self.snapshot.criteria.get(criterion.name, {})
            with Blame(criterion):
                states[criterion.name], reason = criterion.check(progress, state)
            if reason:
                reasons.append(f"{criterion.name}: {reason}")
        # A goal met in the last epoch is a goal met.
        reasons.sort(key=lambda text: text.startswith("epochs:"))
        if self.snapshot.optimizer_stop:
            reasons.append(f"{self.stage.optimizer.name}: {self.snapshot.optimizer_stop}")
        return states, next(iter(reasons), None)

    def _advance(self, progress: Progress, criteria: dict[str, State], began: float) -> Progress:
        before = self.snapshot
        w, state, epoch = before.now.weights, before.optimizer, before.now.epoch + 1
        schedules, multiplier, alphas = self._adjust(progress)
        if alphas != before.now.alphas:
            # A new α is a new objective: old momentum and old patience no longer apply.
            self._prepare(alphas)
            state, criteria = self._fresh_state(w), {}
        objective = self.epochs.training
        calls = objective.gradient_calls
        with Blame(self.stage.optimizer):
            step = self.epochs.run(w, state, self._context(epoch, multiplier))
            now = Point(weights=np.asarray(step.weights, np.float64), alphas=alphas, epoch=epoch)
            log = {name: float(value) for name, value in step.log.items()}
        if objective.gradient_calls > calls:
            # The next step will ask for it, and it brings the loss along for nothing.
            objective.data_gradient(now.weights)
        values = self._losses(now.weights) | log | self._logged_alphas(alphas)
        self._refuse_divergence(now, values)
        append(before.record, epoch, values)
        progress = self._progress(now, before.record, time.perf_counter() - began)
        scored = self._scored(now, progress)
        self.snapshot = Snapshot(
            start=before.start,
            now=now,
            best=scored if scored.score < before.best.score else before.best,
            record=before.record,
            compiled=self.compiled,
            optimizer=step.state,
            criteria=criteria,
            schedules=schedules,
            seconds=progress.seconds,
            optimizer_stop=step.stop,
        )
        return progress

    def _adjust(self, progress: Progress) -> tuple[list[State], float, Alphas]:
        states, multiplier, alphas = [], 1.0, progress.alphas
        for schedule, state in zip(self.stage.schedules, self.snapshot.schedules, strict=True):
            with Blame(schedule):
                state, adjustment = schedule.adjust(progress, state)
                multiplier *= adjustment.rate_multiplier
                alphas = tuple(adjustment.alphas or alphas)
                if len(alphas) != len(progress.alphas):
                    raise ValueError("alphas needs one entry for each layer.")
            states.append(state)
        return states, multiplier, alphas

    def _losses(self, w: Array) -> dict[str, float]:
        losses = {"loss": self.epochs.training.data_loss(w)}
        if self.epochs.validation:
            losses["validation_loss"] = self.epochs.validation.data_loss(w)
        return losses

    def _logged_alphas(self, alphas: Alphas) -> dict[str, float]:
        if not any("alpha" in getattr(s, "needs", ()) for s in self.stage.schedules):
            return {}
        logged = per_layer_log("alpha", tuple(alpha or np.nan for alpha in alphas))
        return {name: alpha for name, alpha in logged.items() if alpha > 0}

    def _refuse_divergence(self, now: Point, values: dict[str, float]) -> None:
        loss, first = values["loss"], self.snapshot.record["loss"][0]
        if math.isfinite(loss + now.weights.sum()) and (
            loss <= DIVERGED * first
            or loss <= DIVERGED * self.epochs.training.data_loss(np.zeros_like(now.weights))
        ):
            return
        rates = ", ".join(f"{v:g}" for name, v in values.items() if name.startswith("rate"))
        advice = f" at rate {rates}. Lower the rate" if rates else ". Try other settings"
        raise Diverged(
            f"{self.stage.optimizer.name} diverged in epoch {now.epoch}: the loss went from "
            f"{first:.4g} to {loss:.4g}{advice}, and keep inputs and targets scaled."
        )

    def _scored(self, point: Point, progress: Progress) -> Point:
        with Blame(self.scorer):
            score = float(self.scorer.score(progress) if self.scorer else progress.loss[-1])
        return attrs.evolve(point, score=score)

    def _fresh_state(self, w: Array) -> State:
        with Blame(self.stage.optimizer):
            return self.stage.optimizer.init(self.epochs.training, w, self._context(0, 1.0))

    def _context(self, epoch: int, multiplier: float) -> Context:
        return Context(
            epoch=epoch,
            epoch_limit=self.stage.epoch_limit,
            rate_multiplier=multiplier,
            seed=(*self.seed, Purpose.OPTIMIZER),
            initializer=self.plan.draw_weights,
        )

    def _progress(self, point: Point, record: Record, seconds: float) -> Progress:
        objective = self.epochs.training
        return Progress(
            epoch=point.epoch,
            epoch_limit=self.stage.epoch_limit,
            loss=record["loss"],
            validation_loss=record.get("validation_loss", ()),
            seconds=seconds,
            weights=point.weights,
            alphas=point.alphas,
            gradient=lambda: objective.gradient(point.weights),
            saturation=lambda: saturated_share(objective.problem, point.weights),
        )
