from typing import ClassVar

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
from bpkit_evidence.ridge import ridge
from bpkit_evidence.targets import TargetGroup, log_odds, target_groups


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
    unread: tuple[int, ...] = param(
        default=(), doc="Inputs, counted from 0, that are kept out of that guess's corrections."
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
        inputs = 0 if self.baseline is None else objective.samples.x.shape[1]
        if not all(0 <= place < inputs for place in self.unread):
            raise SpecError(
                "training: evidence's unread needs a baseline, and must list positions of inputs, "
                "counted from 0."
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
            readable = ~np.isin(np.arange(len(law)), self.unread)
            if len(layers) > 1:
                law += linear_law(x * readable, y - x @ law, counts)
            x, y = x * readable, y - x @ law
        groups = list(target_groups(y, counts, classes))
        beside = all(layer.operation.reads == (0,) for layer in layers[:-1])
        free = zip(layers, objective.layout.parts, strict=True)
        movable = all(parts for layer, parts in free if layer.operation.kind in ("rbf", "products"))
        if first.operation.radial and beside and movable:
            from bpkit_evidence.radial import solved_network  # SciPy is slow to import.

            search = self.steps, self.outlying, context.rng
            solutions = solved_network(layers, x, groups, classes, *search)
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
            else:
                wanted = samples.y[np.ix_(group.rows, group.columns)]
                offset = offset + _shift(last.activation, wanted, scale * solution.errors, group)
            slope = last.activation.slope or 1
            last.weights[:, group.columns] = scale * solution.weights / slope
            last.biases[group.columns] = (scale * solution.biases + offset) / slope
        if law.any():
            last.weights[: len(law)] += law
        return Step(w, state, stop=reason(True, "the last layer is solved"))


def _shift(output: Activation, targets: Array, errors: Array, group: TargetGroup) -> Array:
    """Of the net input, so that the mean output is the mean target. It is one of Newton's steps.

    A fit that discounts outliers, or is made on a square root, gives typical values instead.
    """
    z = output.inverse(targets) - errors
    out = output.apply(z)
    slopes = group.weights @ output.backward(z, out, np.ones_like(z))
    return group.weights @ (targets - out) / np.where(slopes > 0, slopes, np.inf)  # type: ignore[no-any-return]
