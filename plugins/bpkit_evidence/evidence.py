from collections.abc import Sequence
from typing import Any, ClassVar

import attrs
import numpy as np

from bpkit.plugin import (
    Activation,
    Array,
    Context,
    Objective,
    SpecError,
    State,
    Step,
    param,
    reason,
)
from bpkit_evidence.baseline import given_weights, linear_law
from bpkit_evidence.covariance import Basis
from bpkit_evidence.ridge import ridge
from bpkit_evidence.targets import Solution, TargetGroup, log_odds, target_groups

FEWEST_WIDTHS, MOST_WIDTHS = 120, 500
"""Between these, the radial units read one input for every two rows: the most related ones."""


@attrs.frozen(kw_only=True)
class Evidence:
    """Solves the last layer in one epoch, with the penalty under which the targets are likeliest.

    w = argmin Σe² + λ·wᵀPw          λ = argmax p(y | λ)

    With no hidden layer this is ridge regression, and P = I (MacKay, 1992). Hidden layers stay as
    they are, except for an rbf layer between the inputs and the output. Its centres move to
    training rows, and the evidence also sets its width along each input. P then holds the units'
    outputs at the centres, which makes the network the mean of a Gaussian process. A products
    layer beside it is set to multiply the inputs that are most related to the targets.

    A `baseline` is first corrected by ridge regression, and hidden units fit only what that leaves.
    So a series can start from its last value, and its trend goes on beyond the training rows.

    Classes are fitted as numbers. The outputs are then scaled to log-odds that suit rows left out.
    """

    name: ClassVar[str] = "evidence"
    needs: ClassVar[frozenset[str]] = frozenset({"full_batch", "no_weight_decay"})
    default_epochs: ClassVar[int] = 1
    patience: ClassVar[None] = None

    steps: int = param(default=20, ge=0, le=1000, doc="The most steps to find an rbf's widths.")
    outlying: float | None = param(
        default=None,
        ge=1,
        doc="After an rbf, rows with errors beyond this many standard deviations count for less.",
    )
    baseline: tuple[tuple[float, ...], ...] | None = param(
        default=None,
        doc="Targets x inputs: the weights of a first guess. Any that are left out are 0.",
    )
    differenced: bool = param(
        default=False, doc="Whether the inputs of that guess are kept out of its corrections."
    )

    def init(self, objective: Objective, w: Array, context: Context) -> State:
        last = objective.layers(w)[-1]
        output, squared = last.activation, objective.squared
        fits = output.inverse(np.zeros(1)) is not None if squared else output.gives_probabilities
        if not fits or not objective.layout.parts[-1]:
            raise SpecError(
                "training: evidence solves the last layer, so that layer must not be frozen, and "
                "must be linear or signed_square, or give probabilities for cross_entropy."
            )
        if self.baseline is not None and not (squared and 0 in last.operation.reads):
            raise SpecError(
                "training: evidence's baseline needs numbers as targets, and a last layer that "
                'reads the inputs. Set network.connections to "skip", or remove it.'
            )
        return {}

    def step(self, objective: Objective, w: Array, state: State, context: Context) -> Step:
        w, samples, classes = w.copy(), objective.samples, not objective.squared
        layers = objective.layers(w)
        first, last = layers[0], layers[-1]
        counts = np.ones(objective.rows) if samples.weights is None else samples.weights
        x, y = samples.x, samples.y if classes else last.activation.inverse(samples.y)
        law, readable = np.zeros((x.shape[1], y.shape[1])), np.ones(x.shape[1], np.bool_)
        if self.baseline is not None:
            law = given_weights(self.baseline, *law.shape)
            readable[law.any(axis=1)] = not self.differenced
            if len(layers) > 1:
                law += linear_law(x * readable, y - x @ law, counts)
            x, y = x * readable, y - x @ law
        groups = list(target_groups(y, counts, classes))
        beside = all(layer.operation.reads == (0,) for layer in layers[:-1])
        free = zip(layers, objective.layout.parts, strict=True)
        movable = all(parts for layer, parts in free if layer.operation.kind in ("rbf", "products"))
        if first.operation.radial and beside and movable:
            solutions = self._radial(layers, x, groups, classes, context.rng)
            first.parameters["scales"][~readable] = 0
        else:
            features = objective.last_inputs(w)
            if not readable.all():
                features = np.hstack([x, features[:, x.shape[1] :]])
            solutions = [ridge(features[group.rows], group, classes) for group in groups]
        last.weights[:], last.biases[:] = 0, 0
        for group, solution in zip(groups, solutions, strict=True):
            scale, offset = group.spread, group.mean
            if solution.left_out is not None:
                scale, offset = log_odds(group, solution.left_out)
            elif not classes:
                wanted = samples.y[np.ix_(group.rows, group.columns)]
                offset = offset + _shift(last.activation, wanted, scale * solution.errors, group)
            slope = last.activation.slope or 1
            last.weights[:, group.columns] = scale * solution.weights / slope
            last.biases[group.columns] = (scale * solution.biases + offset) / slope
        if law.any():
            last.weights[: len(law)] += law
        return Step(w, state, stop=reason(True, "the last layer is solved"))

    def _radial(
        self,
        layers: Sequence[Any],
        x: Array,
        groups: Sequence[TargetGroup],
        classes: bool,
        rng: np.random.Generator,
    ) -> list[Solution]:
        """It also sets the first layer's centres and scales."""
        from bpkit_evidence.process import Process  # SciPy is slow to import.

        radial, *others, last = layers
        ranked, skips = _most_related(x, groups), 0 in last.operation.reads
        read = np.sort(ranked[: np.clip(len(x) // 2, FEWEST_WIDTHS, MOST_WIDTHS)])
        # A rare flag lies many standard deviations out, and should count no more than a common one.
        reaches = np.maximum(np.ptp(x[:, read], axis=0) / 4, 1)
        terms = [Basis.of(x, read, np.eye(len(read)), reaches) for _ in range(skips)]
        for layer in others:
            powers = layer.operation.powers
            if layer.operation.kind == "products":
                layer.weights[:], chosen = 0, ranked[: layer.operation.units]
                layer.weights[chosen, np.arange(len(chosen))] = 1
                powers = powers @ layer.weights.T
            values = layer.activation.apply(layer.net_input(x.T)).T
            terms.append(Basis.of(values, np.arange(len(powers)), powers[:, read], reaches))
        process = Process(radial.activation, x[:, read], reaches, terms)
        tuned = process.tuned(groups, self.steps, self.outlying, classes, rng)
        units, solutions = radial.operation.units, []
        centres = np.sort(rng.permutation(len(x))[:units])
        radial.parameters["centres"][:] = x[np.resize(centres, units)].T
        radial.parameters["scales"][:] = np.bincount(read, tuned[0][1].scales, x.shape[1])
        for group, at in tuned:
            solution = process.solved(group, centres, at, classes)
            by_units, rest = np.split(solution.weights, [len(centres)])
            # Units beyond one for each row repeat a centre, and get no weight.
            by_units = np.pad(by_units, [(0, units - len(centres)), (0, 0)])
            weights = np.insert(rest, [x.shape[1] * skips] * units, by_units, axis=0)
            solutions.append(attrs.evolve(solution, weights=weights))
        return solutions


def _shift(output: Activation, targets: Array, errors: Array, group: TargetGroup) -> Array:
    """Of the net input, so that the mean output is the mean target. It is one of Newton's steps.

    A fit that discounts outliers, or is made on a square root, gives typical values instead.
    """
    z = output.inverse(targets) - errors
    out = output.apply(z)
    slopes = group.weights @ output.backward(z, out, np.ones_like(z))
    return group.weights @ (targets - out) / np.where(slopes > 0, slopes, np.inf)  # type: ignore[no-any-return]


def _most_related(x: Array, groups: Sequence[TargetGroup]) -> Array:
    """The inputs, in order of how they and their squares correlate with the targets.

    An input that acts only in a product shows in the correlation of the two squares.
    """
    squares, relations = np.square(x - x.mean(axis=0)), np.zeros(x.shape[1])
    for values, power in ((x, 1), (squares, 1), (squares, 2)):
        variances = values.var(axis=0) + 1e-12
        for group in groups:
            # A few wild rows would otherwise choose the inputs.
            y = group.y.clip(-2, 2) ** power
            y = (y - y.mean(axis=0)) / (y.std() or 1)
            relations += np.square(y.T @ values[group.rows]).sum(axis=0) / variances
    return np.argsort(-relations, kind="stable")
