"""What a spec can say. A field left as None is filled in once the data is known."""

from typing import TYPE_CHECKING, Any, Literal, TypeAlias

import attrs

from bpkit.network.architecture import OPERATIONS, Connections
from bpkit.plugin import (
    Activation,
    Initializer,
    Loss,
    Optimizer,
    Preprocessor,
    Schedule,
    StoppingCriterion,
    param,
)
from bpkit.spec.data import Data, Selector
from bpkit.spec.ranges import range_values

VERSION = 1
MOST_LAYERS = 100
MOST_UNITS = 100_000
MOST_REPEATS = 1000
IN_MEMORY = "(a model in memory)"
"""What `start` says if the model was passed to `fit`."""

if TYPE_CHECKING:
    LayerKind: TypeAlias = str
else:
    LayerKind = Literal[*OPERATIONS]


@attrs.frozen(kw_only=True)
class LayerSpec:
    """One layer of units."""

    kind: LayerKind = param(
        default="dense",
        doc="dense is f(Wᵀa + b); rbf has radial-basis units; quadratic gives squares and "
        "products; products gives those of a few weighted sums; bins adds ramps between each "
        "input's quantiles.",
    )
    units: int | None = param(
        default=None, ge=1, le=MOST_UNITS, doc="Needed for hidden layers; the targets set the last."
    )
    activation: Activation | None = param(
        default=None, doc="tanh if hidden (gaussian if rbf), else the task's usual output."
    )
    init: Initializer | None = param(default=None, doc="This layer's starting weights.")


@attrs.frozen(kw_only=True)
class NetworkSpec:
    """The layers of a network."""

    layers: tuple[LayerSpec, ...] | None = param(
        default=None, min_items=1, max_items=MOST_LAYERS, doc="Hidden layers, then the output."
    )
    hidden: int | tuple[int, ...] | None = param(
        default=None,
        ge=1,
        le=MOST_UNITS,
        max_items=MOST_LAYERS - 1,
        doc="Short for tanh layers of these sizes, with the task's usual output.",
    )
    init: Initializer | None = param(default=None, doc="For layers with no init of their own.")
    connections: Connections = param(
        default="chain",
        doc="skip also feeds the inputs to the output; cascade feeds every later layer; "
        "parallel puts the hidden layers side by side, between the inputs and the output.",
    )
    dtype: Literal["float64", "float32"] = param(default="float64", doc="Precision in training.")


@attrs.frozen(kw_only=True)
class StageSpec:
    """One stage of training."""

    optimizer: Optimizer | None = param(default=None, doc="lm, or adam if batch is a row count.")
    loss: Loss | None = param(default=None, doc="mse for regression, cross_entropy for classes.")
    batch: Literal["full"] | int | None = param(
        default=None, ge=1, doc="Rows for each update. The default suits the optimizer."
    )
    shuffle: bool = param(default=True, doc="Whether each epoch takes the rows in a new order.")
    weight_decay: float = param(default=0.0, ge=0, doc="Adds weight_decay·Σw²/2 to the loss.")
    label_smoothing: float = param(
        default=0.0,
        ge=0,
        lt=1,
        doc="For classes: the share of each target that is spread over all.",
    )
    freeze: tuple[int, ...] = param(default=(), ge=0, doc="Layers, from 0, that do not change.")
    schedules: tuple[Schedule, ...] = param(default=(), doc="Change the rate or α as it goes.")
    stop: tuple[StoppingCriterion, ...] = param(
        default=(), doc="Sets the parameters of epochs and validation, and adds other criteria."
    )


@attrs.frozen(kw_only=True)
class Design:
    """A network and its training."""

    network: NetworkSpec | None = param(default=None, doc="The layers.")
    training: StageSpec | tuple[StageSpec, ...] | None = param(
        default=None, min_items=1, max_items=100, doc="One stage, or several in turn."
    )

    @property
    def stages(self) -> tuple[StageSpec, ...]:
        return (
            self.training if isinstance(self.training, tuple) else (self.training or StageSpec(),)
        )

    def stage_paths(self, at: str) -> list[tuple[str, StageSpec]]:
        """Each stage, with its path in the spec."""
        if not isinstance(self.training, tuple):
            return [(f"{at}training", self.stages[0])]
        return [(f"{at}training.{index}", stage) for index, stage in enumerate(self.training)]


@attrs.frozen
class Transform:
    """A preprocessor. In JSON, `columns` stands among its parameters."""

    preprocessor: Preprocessor
    columns: Selector | None = param(default=None, min_items=1, doc="Apply it to these only.")


@attrs.frozen(kw_only=True)
class Preprocess:
    """Steps that are fitted on the training rows, in order."""

    inputs: tuple[Transform, ...] | None = param(
        default=None, max_items=100, doc="standard unless given; [] for none."
    )
    targets: tuple[Transform, ...] | None = param(
        default=None, max_items=100, doc="standard, or minmax within a bounded output's range."
    )
    at_least: dict[str, float] | None = param(
        default=None, doc="For some targets, the least value to predict."
    )
    at_most: dict[str, float] | None = param(
        default=None, doc="For some targets, the greatest value to predict."
    )


@attrs.frozen(kw_only=True)
class Ensemble:
    """Several networks in place of one."""

    folds: int | None = param(
        default=None,
        ge=2,
        le=MOST_REPEATS,
        doc="Average networks that each stop on their own fold.",
    )
    used_folds: int | None = param(
        default=None, ge=1, doc="Train networks for only this many of the folds, to save time."
    )
    restarts: int = param(
        default=1, ge=1, le=MOST_REPEATS, doc="Keep the best of this many starts, by validation."
    )
    blend: tuple[Design, ...] = param(
        default=(), max_items=20, doc="More designs to train on the folds, and weight by error."
    )
    refit: tuple[int, ...] = param(
        default=(),
        ge=0,
        doc="Designs, from 0, whose folds' networks give way to one trained on all the rows.",
    )
    calibrate: bool | None = param(
        default=None, doc="Whether to correct the classes' probabilities on the held-out rows."
    )


@attrs.frozen(kw_only=True)
class Search:
    """Every combination of some values, scored by cross-validation on the training rows."""

    grid: dict[str, tuple[Any, ...] | str] | None = param(
        default=None, min_items=1, doc='For each path, the values to try, or a range as in "3:12".'
    )
    eliminate: bool = param(default=False, doc="Whether to remove the inputs that do not help.")
    folds: int = param(default=5, ge=2, le=MOST_REPEATS, doc="Folds of the cross-validation.")

    @property
    def values(self) -> dict[str, tuple[Any, ...]]:
        """The grid, with its ranges written out."""
        grid = (self.grid or {}).items()
        return {path: range_values(own) if isinstance(own, str) else own for path, own in grid}


@attrs.frozen(kw_only=True)
class Spec:
    """A bpkit run. With neither `network` nor `training`, the automatic recipe chooses them."""

    version: Literal[1] = param(default=VERSION, doc="The version of the spec format.")
    seed: int = param(default=0, ge=0, doc="Decides the split, the weights and the shuffling.")
    data: Data = param(default=Data(), doc="The table, and the roles of its columns and rows.")
    start: str | None = param(default=None, doc="A saved model or a run folder, to go on from.")
    preprocess: Preprocess = param(default=Preprocess(), doc="Scaling of inputs and targets.")
    network: NetworkSpec | None = param(default=None, doc="The layers.")
    training: StageSpec | tuple[StageSpec, ...] | None = param(
        default=None, min_items=1, max_items=100, doc="One stage, or several in turn."
    )
    ensemble: Ensemble | None = param(default=None, doc="Several networks in place of one.")
    search: Search | None = param(default=None, doc="Values to choose among.")

    @property
    def bare(self) -> bool:
        return self.network is None and self.training is None and self.start is None

    @property
    def design(self) -> Design:
        return Design(network=self.network, training=self.training)

    @property
    def designs(self) -> dict[str, Design]:
        """The spec's own design, then those blended with it, by the start of their paths."""
        blend = enumerate(self.ensemble.blend if self.ensemble else ())
        return {"": self.design} | {f"ensemble.blend.{index}.": each for index, each in blend}
