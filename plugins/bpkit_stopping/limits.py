"""Criteria that compare one value with a threshold."""

from typing import ClassVar

import attrs

from bpkit.plugin import Progress, State, param


@attrs.frozen(kw_only=True)
class Epochs:
    """Stops after a number of epochs. Every stage has it."""

    name: ClassVar[str] = "epochs"

    limit: int | None = param(default=None, ge=0, doc="1,000 unless the optimizer has its own.")

    def check(self, progress: Progress, state: State) -> tuple[State, str | None]:
        limit = progress.epoch_limit if self.limit is None else self.limit
        return state, f"reached the limit of {limit}" if progress.epoch >= limit else None


@attrs.frozen(kw_only=True)
class Goal:
    """Stops when the loss on all training rows, in scaled units, is down to `error`."""

    name: ClassVar[str] = "goal"

    error: float = param(ge=0, doc="The loss to reach.")

    def check(self, progress: Progress, state: State) -> tuple[State, str | None]:
        loss = progress.loss[-1]
        return state, f"the loss {loss:.4g} reached {self.error:g}" if loss <= self.error else None


@attrs.frozen(kw_only=True)
class Gradient:
    """Stops when the gradient on all training rows has all but vanished."""

    name: ClassVar[str] = "gradient"

    norm: float = param(default=1e-7, ge=0, doc="The Euclidean length to reach.")

    def check(self, progress: Progress, state: State) -> tuple[State, str | None]:
        norm = progress.gradient_norm
        return state, f"its norm {norm:.3g} reached {self.norm:g}" if norm <= self.norm else None


@attrs.frozen(kw_only=True)
class Time:
    """Stops a stage after some seconds. Such a run does not repeat exactly."""

    name: ClassVar[str] = "time"

    seconds: float = param(gt=0, doc="Training time for each network.")

    def check(self, progress: Progress, state: State) -> tuple[State, str | None]:
        if progress.seconds < self.seconds:
            return state, None
        return state, f"{progress.seconds:.3g} s passed the limit of {self.seconds:g} s"
