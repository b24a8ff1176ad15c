"""The checks of an optimizer, on a small synthetic problem."""

import numbers
from typing import Any

import numpy as np

from bpkit.engine import activations
from bpkit.engine.losses import LOSSES
from bpkit.engine.network import Architecture
from bpkit.engine.objective import BatchObjective
from bpkit.engine.problem import Problem
from bpkit.engine.rows import Rows
from bpkit.plugin import Array, Context, Layout, Step
from bpkit.plugin.optimizer import Traits
from bpkit.plugin.registry import OPTIMIZER
from bpkit.testing.subject import Subject, same

NEEDS = ("full_batch", "curvature", "no_weight_decay", "perceptron")
EPOCHS = 60
LEAST_FALL = 0.01


def check_optimizer(optimizer: object) -> None:
    """It must have a valid schema, leave its arguments alone, keep a state that can be saved,
    repeat and resume exactly, lower the loss, and survive trials whose loss is not finite."""
    subject = Subject(optimizer, OPTIMIZER, NEEDS)
    problem = _problem(perceptron="perceptron" in Traits.of(subject.fresh()).needs)

    whole = _Run(subject, problem).until(10)
    subject.require(
        same(whole.w, _Run(subject, problem).until(10).w),
        "is not deterministic: two equal runs gave different weights. "
        "Draw random numbers from context.rng, and remember things only in the state.",
    )
    resumed = _Run(subject, problem).until(5)
    _Run(subject, problem).until(2)  # Disturbs whatever is remembered in a class or a module.
    resumed.optimizer, resumed.state = subject.fresh(), subject.saved(resumed.state)
    subject.require(
        same(whole.w, resumed.until(10).w),
        "does not resume exactly: 5 + 5 epochs differ from 10. Remember things only in the state.",
    )
    whole.until(EPOCHS).require_descent("does not descend")

    for value in (np.nan, np.inf):
        run = _Run(subject, problem).until(1)
        objective = _FailingTrials(problem, run.w, value)
        run.objective = objective
        run.until(2)
        subject.require(
            run.w.tobytes() not in objective.failed,
            f"accepted a trial whose loss was {value}. Keep a trial only `if trial < before`, "
            "which is false for NaN.",
        )
        run.objective = BatchObjective(problem)
        run.until(EPOCHS).require_descent(f"does not recover from a trial whose loss was {value}")


def _problem(perceptron: bool) -> Problem:
    x = np.random.default_rng(0).uniform(-1, 1, (40, 3))
    if perceptron:
        layer = Architecture(Layout((3, 2)), (activations.Step(),))
        return Problem(layer, LOSSES["sse"], Rows(x, (x[:, :2] > 0).astype(float)))
    network = Architecture(Layout((3, 5, 2)), (activations.Tanh(), activations.Linear()))
    y = np.column_stack([np.sin(2 * x[:, 0]) + x[:, 1], x[:, 1] * x[:, 2] - x[:, 0]])
    return Problem(network, LOSSES["mse"], Rows(x, y))


class _Run:
    """Full-batch epochs, each checked against the contract."""

    def __init__(self, subject: Subject, problem: Problem) -> None:
        self.subject, self.optimizer = subject, subject.fresh()
        self.objective = BatchObjective(problem)
        self.epoch, self.stopped = 0, False
        self.w = self._draw(np.random.default_rng(1))
        self.first_loss = self.objective.loss(self.w)
        self.state = self._call(self.optimizer.init)
        subject.saved(self.state)

    def until(self, epoch: int) -> "_Run":
        require = self.subject.require
        while self.epoch < epoch and not self.stopped:
            self.epoch += 1
            step = self._call(self.optimizer.step, state=self.state)
            require(isinstance(step, Step), f"must return a Step, not a {type(step).__name__}.")
            shape = np.shape(step.weights)
            require(shape == self.w.shape, f"gave weights of shape {shape}, not {self.w.shape}.")
            require(
                np.isfinite(step.weights).all(),
                f"gave weights that are not finite in epoch {self.epoch}"
                + (", after a failed trial." if type(self.objective) is _FailingTrials else "."),
            )
            for name, value in step.log.items():
                require(isinstance(value, numbers.Real), f"logged {name!r}, which is no number.")
            require(isinstance(step.stop, str | None), "must give a sentence or None as `stop`.")
            self.subject.saved(step.state)
            self.w, self.state, self.stopped = np.asarray(step.weights), step.state, bool(step.stop)
        return self

    def require_descent(self, complaint: str) -> None:
        loss = self.objective.loss(self.w)
        self.subject.require(
            loss < (1 - LEAST_FALL) * self.first_loss,
            f"{complaint}: the loss went from {self.first_loss:.4g} to {loss:.4g} "
            f"in {self.epoch} epochs.",
        )

    def _draw(self, rng: np.random.Generator) -> Array:
        return rng.uniform(-0.5, 0.5, self.objective.layout.size)

    def _call(self, method: Any, **state: Any) -> Any:
        context = Context(
            epoch=self.epoch,
            epoch_limit=EPOCHS,
            rate_multiplier=1.0,
            seed=(0,),
            initializer=self._draw,
        )
        arguments = {"objective": self.objective, "w": self.w, **state, "context": context}
        return self.subject.call(method, **arguments)


class _FailingTrials(BatchObjective):
    """Gives `value` as the loss of the first two weight vectors tried, as an overflow would."""

    def __init__(self, problem: Problem, w: Array, value: float) -> None:
        super().__init__(problem)
        self._current, self._value = w.tobytes(), value
        self.failed: set[bytes] = set()

    def loss(self, w: Array) -> float:
        return self._value if self._fails(w) else super().loss(w)

    def losses(self, population: Array) -> Array:
        return np.where(list(map(self._fails, population)), self._value, super().losses(population))

    def _fails(self, w: Array) -> bool:
        if len(self.failed) < 2 and w.tobytes() != self._current:
            self.failed.add(w.tobytes())
        return w.tobytes() in self.failed
