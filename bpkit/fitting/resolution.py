"""A spec with every default filled in for its data, and refused if it cannot run on it."""

from collections.abc import Iterable, Iterator

import attrs
import numpy as np

from bpkit.data.dataset import Dataset
from bpkit.engine.curvature import bytes_needed
from bpkit.engine.plan import Plan
from bpkit.errors import SpecError
from bpkit.fitting.calibration import with_calibration
from bpkit.fitting.recipe import with_recipe
from bpkit.fitting.start import continued_designs
from bpkit.fitting.targets import with_target_choices
from bpkit.model.model import Model
from bpkit.model.networks import Network
from bpkit.network.architecture import Architecture
from bpkit.plugin import Array
from bpkit.plugin.blame import Blame
from bpkit.plugin.optimizer import Traits
from bpkit.plugin.registry import Registry
from bpkit.spec.defaults import Facts, output_units, resolved_design, resolved_steps
from bpkit.spec.models import Ensemble, Spec
from bpkit.spec.resolved import ResolvedDesign, ResolvedSpec
from bpkit.spec.rules import design_problems, spec_problems
from bpkit.tables.selection import counted

MOST_WEIGHTS = 5_000_000
MOST_CURVATURE_BYTES = 2**31


def resolved(spec: Spec, dataset: Dataset, train: Array, registry: Registry) -> ResolvedSpec:
    """`train` is the training rows that have any weight."""
    spec = attrs.evolve(spec, data=dataset.data)
    if spec.bare:
        spec = with_target_choices(spec, dataset, train, registry)
        spec = with_recipe(spec, dataset, train, registry)
        spec = with_calibration(spec, dataset)
        # Its designs multiply the networks of the user's own ensemble.
        refuse(spec_problems(spec))
    ensemble = spec.ensemble or Ensemble()
    facts = _facts(dataset, ensemble)
    designs = [resolved_design(each, at, facts, registry) for at, each in spec.designs.items()]
    inputs, targets = resolved_steps(spec.preprocess, designs[0], facts, registry)
    own, *blend = (design.written() for design in designs)
    whole = ResolvedSpec(
        inputs=inputs,
        targets=targets,
        designs=tuple(designs),
        ensemble=ensemble,
        written=attrs.evolve(
            spec,
            preprocess=attrs.evolve(spec.preprocess, inputs=inputs, targets=targets),
            network=own.network,
            training=own.training,
            ensemble=spec.ensemble and attrs.evolve(spec.ensemble, blend=tuple(blend)),
        ),
    )
    refuse(_data_problems(whole, facts))
    return whole


def continued(spec: Spec, start: Model, dataset: Dataset, registry: Registry) -> ResolvedSpec:
    """For going on from `start`, with a design for each of its networks."""
    facts = _facts(dataset, Ensemble())
    designs = continued_designs(spec, start, facts, registry)
    # A stage's defaults follow a network's output, so they are written only if they suit all.
    deepest = max(designs, key=lambda design: len(design.layers)).written()
    stages = deepest.stages
    if len({design.output.activation.name for design in designs}) > 1:
        pairs = zip(stages, spec.design.stages, strict=True)
        stages = tuple(attrs.evolve(stage, loss=asked.loss) for stage, asked in pairs)
    training = stages if isinstance(spec.training, tuple) else stages[0]
    whole = ResolvedSpec(
        inputs=(),
        targets=(),
        designs=tuple(designs),
        ensemble=Ensemble(),
        written=attrs.evolve(spec, data=dataset.data, training=training),
    )
    refuse(dict.fromkeys(_data_problems(whole, facts)))
    return whole


def continued_plan(design: ResolvedDesign, network: Network, rows: int, seed: int) -> Plan:
    refuse(_size_problems(design, network.architecture, rows))
    return Plan(
        architecture=network.architecture,
        initializers=(None,) * len(network.layers),
        stages=tuple(design.stages.values()),
        order_seed=(seed,),
    )


def refuse(problems: Iterable[str]) -> None:
    if found := list(problems):
        raise SpecError(*found)


def planned(design: ResolvedDesign, inputs: int, rows: int, order_seed: tuple[int, ...]) -> Plan:
    layers = [(layer.kind, layer.units, layer.activation) for layer in design.layers]
    architecture = Architecture.connected(inputs, layers, design.connections, design.dtype)
    refuse(_size_problems(design, architecture, rows))
    refuse(_init_problems(design, architecture))
    return Plan(
        architecture=architecture,
        initializers=tuple(layer.init for layer in design.layers),
        stages=tuple(design.stages.values()),
        order_seed=order_seed,
    )


def _facts(dataset: Dataset, ensemble: Ensemble) -> Facts:
    return Facts(
        classes=len(dataset.columns.classes),
        targets=len(dataset.columns.targets),
        validates=bool(ensemble.folds) or len(dataset.validation) > 0,
    )


def _data_problems(spec: ResolvedSpec, facts: Facts) -> Iterator[str]:
    if facts.classes and spec.targets:
        yield "preprocess.targets: classes are not scaled. Remove it."
    for design in spec.designs:
        yield from design_problems(design)
        last, where = design.output, f"{design.at}network.layers.{len(design.layers) - 1}"
        allowed = output_units(last.activation, facts)
        if last.units not in allowed:
            yield (
                f"{where}.units: the last layer is the output, and the targets need "
                f"{counted(allowed[0], 'unit')}, not {last.units}. If this layer is meant to be "
                "hidden, add {} after it."
            )
        elif last.activation.role == "shares" and last.units == 1:
            yield f"{where}.activation: softmax of one target is always 1. Use linear or sigmoid."
        elif last.units != spec.designs[0].output.units:
            yield f"{where}: blended networks need the same number of outputs."
        for path, stage in design.stages.items():
            if stage.label_smoothing and not facts.classes:
                yield f"{path}.label_smoothing: this is for classes, and the task is regression."
            for index, criterion in enumerate(stage.stop):
                if "validation" in Traits.of(criterion).needs and not facts.validates:
                    yield (
                        f"{path}.stop.{index}: {criterion.name} needs validation rows, and there "
                        "are none. Set data.split.validation."
                    )


def _size_problems(design: ResolvedDesign, architecture: Architecture, rows: int) -> Iterator[str]:
    layout = architecture.layout
    shape = f"a {'-'.join(map(str, layout.sizes))} network has {layout.size:,} weights"
    if layout.size > MOST_WEIGHTS:
        yield f"{design.at}network: {shape}, and the limit is {MOST_WEIGHTS:,}."
        return
    for path, stage in design.stages.items():
        free = attrs.evolve(architecture, frozen=stage.freeze).free_layout
        if stage.freeze and not free.size:
            yield f"{path}.freeze: the other layers have no weights, so nothing is left to train."
        needed = bytes_needed(free, rows)
        if needed > MOST_CURVATURE_BYTES and stage.uses_curvature:
            yield (
                f"{path}.optimizer: {shape}, for which {stage.optimizer.name} would need "
                f"{needed / 2**30:,.1f} GB of memory on {rows:,} rows; the limit is "
                f"{MOST_CURVATURE_BYTES // 2**30} GB. Use adam, scg or lbfgs, or fewer units."
            )


def _init_problems(design: ResolvedDesign, architecture: Architecture) -> Iterator[str]:
    rng, layers = np.random.default_rng(0), zip(design.layers, architecture.operations, strict=True)
    for index, (layer, operation) in enumerate(layers):
        if not (init := layer.init):
            continue
        with Blame(init):
            try:
                init.draw(operation.inputs, operation.units, rng)
            except (ValueError, OverflowError) as error:
                yield f"{design.at}network.layers.{index}.init ({init.name}): {error}"
