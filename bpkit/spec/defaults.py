"""Filling in what a spec leaves out."""

import math
from collections.abc import Iterator
from typing import Any

import attrs

from bpkit.engine.activations import Activation, Linear, Relu, Sigmoid, Softmax, Step, Tanh
from bpkit.plugin import StoppingCriterion
from bpkit.plugin.optimizer import Traits
from bpkit.plugin.registry import CRITERION, INITIALIZER, OPTIMIZER, PREPROCESSOR, Registry
from bpkit.spec.data import Task
from bpkit.spec.models import Design, Layer, Network, Preprocess, Stage, Transform

HIDDEN = (10,)
MARGIN = 0.1
"""The share of a bounded output's range that scaled targets leave free at each end."""


@attrs.frozen(kw_only=True)
class Facts:
    """What the defaults need to know of the data."""

    classes: int = 0
    """0 for regression."""
    targets: int = 1
    validates: bool = True


def task_hint(design: Design) -> Task | None:
    """The task that the loss or the output layer implies, if any."""
    layers = design.network and design.network.layers
    output = layers[-1].activation if layers else None
    losses = {stage.loss for stage in design.stages}
    if "cross_entropy" in losses or isinstance(output, Softmax | Step) or _is_perceptron(design):
        return "classification"
    return "regression" if losses - {None} or isinstance(output, Linear | Relu) else None


def output_units(activation: Activation, facts: Facts) -> tuple[int, ...]:
    """The sizes that the last layer may have, the usual one first."""
    if facts.classes == 2 and not isinstance(activation, Softmax):
        return 1, 2
    return (facts.classes or facts.targets,)


def filled_design(design: Design, facts: Facts, registry: Registry) -> Design:
    network = design.network or Network()
    layers = tuple(_layers(network, _is_perceptron(design), facts, registry))
    output = layers[-1].activation
    assert output
    stages = tuple(_stage(stage, output, facts, registry) for stage in design.stages)
    return Design(
        network=Network(layers=layers, dtype=network.dtype),
        training=stages if isinstance(design.training, tuple) else stages[0],
    )


def filled_preprocess(
    preprocess: Preprocess, output: Activation, facts: Facts, registry: Registry
) -> Preprocess:
    def only(name: str, **parameters: float) -> tuple[Transform, ...]:
        return (Transform(registry.get(PREPROCESSOR, name)(**parameters)),)

    low, high = output.bounds
    if preprocess.targets is not None:
        targets = preprocess.targets
    elif facts.classes or isinstance(output, Softmax | Step):
        targets = ()
    elif math.isinf(low):
        targets = only("standard")
    else:
        high = min(high, 1.0)
        margin = MARGIN * (high - low)
        targets = only("minmax", low=low + margin, high=high - margin)
    inputs = only("standard") if preprocess.inputs is None else preprocess.inputs
    return Preprocess(inputs=inputs, targets=targets)


def _is_perceptron(design: Design) -> bool:
    return any("perceptron" in Traits.of(stage.optimizer).needs for stage in design.stages)


def _layers(
    network: Network, perceptron: bool, facts: Facts, registry: Registry
) -> Iterator[Layer]:
    hidden = (network.hidden,) if isinstance(network.hidden, int) else network.hidden
    if hidden is None:
        hidden = () if perceptron else HIDDEN
    *inner, last = network.layers or (*(Layer(units=units) for units in hidden), Layer())
    usual = Step if perceptron else {0: Linear, 2: Sigmoid}.get(facts.classes, Softmax)
    output = last.activation or usual()
    last = attrs.evolve(last, units=last.units or output_units(output, facts)[0], activation=output)
    for layer in (*inner, last):
        activation = layer.activation or Tanh()
        init = registry.get(INITIALIZER, "he" if isinstance(activation, Relu) else "glorot")
        yield Layer(
            units=layer.units, activation=activation, init=layer.init or network.init or init()
        )


def _stage(stage: Stage, output: Activation, facts: Facts, registry: Registry) -> Stage:
    step = isinstance(output, Step)
    name = "perceptron" if step else "adam" if isinstance(stage.batch, int) else "lm"
    optimizer: Any = stage.optimizer or registry.get(OPTIMIZER, name)()
    traits, decay = Traits.of(optimizer), stage.weight_decay
    if decay and getattr(optimizer, "weight_decay", None) == 0:
        optimizer, decay = attrs.evolve(optimizer, weight_decay=decay), 0.0
    probabilities = facts.classes and isinstance(output, Softmax | Sigmoid)
    batch: Any = "full" if "full_batch" in traits.needs else traits.default_batch
    return attrs.evolve(
        stage,
        optimizer=optimizer,
        loss=stage.loss or ("sse" if step else "cross_entropy" if probabilities else "mse"),
        batch=stage.batch or batch,
        weight_decay=decay,
        stop=_criteria(stage, traits, facts, registry),
    )


def _criteria(
    stage: Stage, traits: Traits, facts: Facts, registry: Registry
) -> tuple[StoppingCriterion, ...]:
    criteria: dict[str, Any] = {criterion.name: criterion for criterion in stage.stop}
    defaults = {"epochs": ("limit", traits.default_epochs)}
    if "validation" in criteria or (facts.validates and traits.patience):
        defaults["validation"] = ("patience", traits.patience or Traits().patience or 0)
    for name, (key, value) in defaults.items():
        if getattr(criteria.get(name), key, None) is None:
            criteria[name] = registry.get(CRITERION, name)(**{key: value})
    return tuple(criteria.values())
