"""The contract between the engine and an optimizer."""

import functools
from collections.abc import Callable, Mapping
from typing import Any, ClassVar, Protocol, TypeAlias

import attrs
import numpy as np

from bpkit.plugin.layout import Array, Layout

State: TypeAlias = dict[str, Any]
"""What a component remembers: arrays and numbers only, so that it can be saved."""


class Linearization(Protocol):
    """The Gauss-Newton model of the loss around one weight vector.

    J is the Jacobian of the residuals e. `damping` μ and `decay` λ are added to the summed JᵀJ,
    whatever the scale of the loss.
    """

    @property
    def loss(self) -> float:
        """The loss without any penalty."""

    @property
    def gradient(self) -> Array:
        """The gradient of `loss`."""

    def solve(self, damping: float, decay: float = 0.0) -> tuple[Array, float]:
        """The step of (JᵀJ + (μ + λ)I) step = −(Jᵀe + λw), and the fall in loss that it predicts.

        The fall includes that of the penalty, scale·λ|w|²/2. If the system cannot be factorised,
        the step and the fall are zero.
        """

    def effective_parameters(self, decay: float) -> float:
        """Σ s/(s + λ) over the eigenvalues s of JᵀJ."""


class Objective(Protocol):
    """The loss on one batch, as a function of the flat weight vector `w`.

    Results for the latest vectors are remembered, and `gradient` works out the loss too, so ask
    for the gradient first when both are needed.
    """

    @property
    def layout(self) -> Layout: ...

    @property
    def rows(self) -> int:
        """The number of rows in the batch."""

    @property
    def residuals(self) -> int:
        """Rows times outputs."""

    @property
    def scale(self) -> float:
        """The loss divided by its summed form, such as ½Σe²."""

    @property
    def squared(self) -> bool:
        """Whether the loss is a squared error, and not a cross-entropy."""

    @property
    def weight_decay(self) -> float:
        """`loss`, `losses` and `gradient` include the penalty weight_decay·|w|²/2."""

    def loss(self, w: Array) -> float: ...

    def losses(self, population: Array) -> Array:
        """The loss of each row of `population`, evaluated together."""

    def gradient(self, w: Array) -> Array: ...

    def linearize(self, w: Array, rows: Array | None = None) -> Linearization:
        """The gradient is exact; JᵀJ is estimated from the row numbers `rows`, if given."""


@attrs.frozen(kw_only=True, eq=False)
class Context:
    """What an optimizer may know about the run."""

    epoch: int
    """The epoch under way, from 1; 0 during `init`."""
    epoch_limit: int
    rate_multiplier: float
    """What the schedules multiply the rate by."""
    seed: tuple[int, ...]
    initializer: Callable[[np.random.Generator], Array]

    @functools.cached_property
    def rng(self) -> np.random.Generator:
        """A generator that depends only on the seed and the epoch."""
        return np.random.default_rng((*self.seed, self.epoch))

    def draw_weights(self) -> Array:
        """Fresh starting weights from the spec's initializers."""
        return self.initializer(self.rng)


@attrs.frozen(eq=False)
class Step:
    """The outcome of one update."""

    weights: Array
    state: State
    log: Mapping[str, float] = attrs.field(factory=dict)
    """Values for the history, such as the rate."""
    stop: str | None = None
    """Why the optimizer cannot go on, with value and threshold."""


class Optimizer(Protocol):
    """Turns weights into better weights. It must not change its arguments.

    Optional class attributes are listed in `Traits`.
    """

    name: ClassVar[str]

    def init(self, objective: Objective, w: Array, context: Context) -> State: ...

    def step(self, objective: Objective, w: Array, state: State, context: Context) -> Step: ...


@attrs.frozen(kw_only=True)
class Traits:
    """What an optimizer may declare as class attributes, and what holds if it does not."""

    needs: frozenset[str] = attrs.field(default=frozenset(), converter=frozenset)
    """Any of "full_batch", "curvature", "no_weight_decay" and "perceptron"."""
    default_epochs: int = 1000
    default_batch: int | str = "full"
    patience: int | None = 100
    """Epochs to wait for a better validation loss; None never stops on validation."""

    @classmethod
    def of(cls, optimizer: object) -> "Traits":
        declared = (name for name in attrs.fields_dict(cls) if hasattr(optimizer, name))
        return cls(**{name: getattr(optimizer, name) for name in declared})
