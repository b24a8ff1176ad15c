"""The activation functions."""

from bpkit.plugin import hookimpl
from bpkit_activations.radial import Gaussian, Matern
from bpkit_activations.rectifiers import Elu, Relu, Silu, Softplus
from bpkit_activations.squashing import Clipped, Heaviside, Sigmoid, Softmax, Tanh
from bpkit_activations.unsquashed import Exp, Linear, SignedSquare, Sine


@hookimpl
def bpkit_activations() -> list[type]:
    squashing = [Sigmoid, Tanh, Clipped, Softmax, Heaviside]
    unsquashed = [Linear, Exp, SignedSquare, Sine]
    return [*squashing, Relu, Softplus, Silu, Elu, *unsquashed, Gaussian, Matern]
