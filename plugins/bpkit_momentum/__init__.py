"""Standard BP, momentum and the perceptron."""

from bpkit.plugin import hookimpl
from bpkit_momentum.gd import GradientDescent
from bpkit_momentum.momentum import Momentum
from bpkit_momentum.perceptron import Perceptron


@hookimpl
def bpkit_optimizers() -> list[type]:
    return [GradientDescent, Momentum, Perceptron]
