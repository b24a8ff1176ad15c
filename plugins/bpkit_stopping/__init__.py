"""The stopping criteria."""

from bpkit.plugin import hookimpl
from bpkit_stopping.limits import Epochs, Goal, Gradient, Time
from bpkit_stopping.patience import Stall, Validation


@hookimpl
def bpkit_stopping_criteria() -> list[type]:
    return [Epochs, Goal, Validation, Gradient, Stall, Time]
