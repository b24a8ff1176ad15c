"""What the engine is asked to train."""

import enum

import attrs
import numpy as np

from bpkit.engine.losses import Loss
from bpkit.engine.network import Architecture
from bpkit.errors import PluginError
from bpkit.plugin import Array, Initializer, Layout, Optimizer, Schedule, StoppingCriterion
from bpkit.plugin.blame import Blame
from bpkit.plugin.optimizer import Traits


class Purpose(enum.IntEnum):
    """Randomness derives from (seed, purpose, epoch), so a resumed run equals an unbroken one."""

    WEIGHTS = 1
    SHUFFLE = 2
    OPTIMIZER = 3


@attrs.frozen(kw_only=True)
class Stage:
    optimizer: Optimizer
    loss: Loss
    stop: tuple[StoppingCriterion, ...]
    epoch_limit: int
    batch: int | None = None
    """Rows for each update; None is all of them."""
    shuffle: bool = True
    weight_decay: float = 0.0
    label_smoothing: float = 0.0
    schedules: tuple[Schedule, ...] = ()

    @property
    def uses_curvature(self) -> bool:
        return "curvature" in Traits.of(self.optimizer).needs


@attrs.frozen(kw_only=True)
class Plan:
    architecture: Architecture
    initializers: tuple[Initializer, ...]
    stages: tuple[Stage, ...]
    seed: tuple[int, ...]
    alike: int = 1
    """How many networks of this design are trained, and so share one compilation."""

    def draw_weights(self, rng: np.random.Generator) -> Array:
        layers = []
        for init, shape in zip(self.initializers, self.architecture.layout.shapes, strict=True):
            with Blame(init):
                weights, biases = (np.asarray(part, np.float64) for part in init.draw(*shape, rng))
            if (weights.shape, biases.shape) != (shape, shape[1:]):
                raise PluginError(
                    f"The initializer {init.name!r} gave shapes {weights.shape} and "
                    f"{biases.shape}, not {shape} and {shape[1:]}."
                )
            layers.append((weights, biases))
        return Layout.join(layers)
