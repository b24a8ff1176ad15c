"""Measuring how much of a network sits on the flat parts of its activations."""

import numpy as np

from bpkit.engine.activations import alpha_of
from bpkit.engine.network import forward
from bpkit.engine.problem import Problem
from bpkit.plugin import Array

FLAT = 0.95
"""How far from the middle of its range towards either end an output counts as saturated."""
MOST_ROWS = 2000


def saturated_share(problem: Problem, w: Array) -> float:
    layers = problem.architecture.layers(w)
    x = problem.rows.x[:: len(problem.rows) // MOST_ROWS + 1]
    inputs, z = forward(layers, x.T)
    flat = []
    for layer, out in zip(layers, [*inputs[1:], layers[-1].activation.apply(z)], strict=True):
        if alpha_of(layer.activation) is not None:
            low, high = layer.activation.bounds
            flat.append((abs(2 * out - low - high) > FLAT * (high - low)).ravel())
    return float(np.concatenate(flat).mean()) if flat else 0.0
