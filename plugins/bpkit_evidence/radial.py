"""From the layers of a radial-basis network to a Gaussian process, and back."""

import functools
import itertools
from collections.abc import Sequence
from typing import Any

import attrs
import numpy as np

from bpkit.plugin import Array
from bpkit_evidence.covariance import Basis
from bpkit_evidence.process import Process
from bpkit_evidence.targets import Solution, TargetGroup

FEWEST_WIDTHS, MOST_WIDTHS = 120, 500
"""Between these, the radial units read one input for every two rows: the most related ones."""


def solved_network(
    layers: Sequence[Any],
    x: Array,
    groups: Sequence[TargetGroup],
    classes: bool,
    steps: int,
    outlying: float | None,
    rng: np.random.Generator,
) -> list[Solution]:
    """The last layer for each group. It also sets the centres, the scales and any products."""
    radial, *others, last = layers
    ranked = functools.cache(lambda: _most_related(x, groups))
    read, skips = np.arange(x.shape[1]), 0 in last.operation.reads
    if len(read) > (most := min(max(len(x) // 2, FEWEST_WIDTHS), MOST_WIDTHS)):
        read = np.sort(ranked()[:most])
    # A rare flag lies many standard deviations out, and should count no more than a common one.
    reaches = np.maximum(np.ptp(x[:, read], axis=0) / 4, 1)
    terms = [Basis.of(x, read, np.eye(len(read)), reaches) for _ in range(skips)]
    for layer in others:
        powers = layer.operation.powers
        if layer.operation.kind == "products":
            layer.weights[:], chosen = 0, ranked()[: layer.operation.units]
            layer.weights[chosen, np.arange(len(chosen))] = 1
            powers = powers @ layer.weights.T
        values = layer.activation.apply(layer.net_input(x.T)).T
        terms.append(Basis.of(values, np.arange(len(powers)), powers[:, read], reaches))
    process = Process(radial.activation, x[:, read], reaches, terms)
    tuned = process.tuned(groups, steps, outlying, classes, rng)
    units, solutions = radial.operation.units, []
    centres = np.sort(rng.permutation(len(x))[:units])
    radial.parameters["centres"][:] = x[np.resize(centres, units)].T
    radial.parameters["scales"][:] = np.bincount(read, tuned[0][1].scales, x.shape[1])
    for group, at in tuned:
        solution = process.solved(group, centres, at, classes)
        by_units, rest = np.split(solution.weights, [len(centres)])
        # Units beyond one for each row repeat a centre, and get no weight.
        spare, before = np.zeros((units - len(centres), rest.shape[1])), x.shape[1] * skips
        weights = np.vstack([rest[:before], by_units, spare, rest[before:]])
        solutions.append(attrs.evolve(solution, weights=weights))
    return solutions


def _most_related(x: Array, groups: Sequence[TargetGroup]) -> Array:
    """The inputs, in order of how they and their squares correlate with the targets.

    An input that acts only in a product shows in the correlation of the two squares.
    """
    values, relations = x - x.mean(axis=0), np.zeros(x.shape[1])
    for squared in (False, True):
        if squared:
            np.square(values, out=values)
        variances = np.einsum("ri,ri->i", values, values) / len(x) - values.mean(axis=0) ** 2
        for group, power in itertools.product(groups, [1, 2] if squared else [1]):
            # A few wild rows would otherwise choose the inputs.
            own, y = group.y.clip(-2, 2) ** power, np.zeros((len(x), group.y.shape[1]))
            y[group.rows] = (own - own.mean(axis=0)) / (own.std() or 1)
            relations += np.square(y.T @ values).sum(axis=0) / (abs(variances) + 1e-12)
    return np.argsort(-relations, kind="stable")
