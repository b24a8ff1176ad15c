"""The designs that the automatic recipe tries on training rows of a given shape."""

from typing import Any

import attrs

from bpkit.plugin import Layout
from bpkit.spec.documents import Document

FEW, SMALL, MEDIUM, MANY, LARGE, HUGE = 30, 100, 3000, 5000, 20_000, 150_000
"""Training rows at which the recipe changes."""
WIDE = 2000
"""With more features, only designs that are solved find the few that matter."""
QUADRATIC_FEATURES, ROOT_ROWS = 20, 1000
LARGEST_PRODUCT = 12
"""Of two standardised inputs."""
RADIAL_WEIGHTS, FEWEST_UNITS = 1_000_000, 500
LM_SIDE = 450
"""The largest system, in weights or else residuals, that an ensemble solves at every step."""
USUAL_WORK, MOST_WORK = 2e8, 1e11
"""Rows x weights x epochs for one network that Adam trains."""


@attrs.frozen(kw_only=True)
class Shape:
    rows: int
    features: int
    bins: int
    outputs: int
    classify: bool
    lagged: bool
    designed: bool
    """Whether the rows are the few settings of a designed experiment."""
    last_values: list[list[float]] | None
    """For a series of numbers, the weights that repeat each target's last value."""
    runaway: list[int]
    """The features from which a linear law would make a forecast explode."""
    root_offset: float | None
    """For skewed targets that are never negative, the offset of `signed_square`."""

    @property
    def levels(self) -> list[int] | None:
        """The features that hold the targets' last values."""
        return [len(row) - 1 for row in self.last_values or () if row] or None

    def weights(self, hidden: list[int]) -> int:
        return Layout((self.features, *hidden, self.outputs)).size

    def suits_lm(self, hidden: list[int]) -> bool:
        side = min(self.weights(hidden), self.rows * self.outputs)
        return self.rows < LARGE and side <= LM_SIDE and self.weights(hidden) <= 4 * LM_SIDE


def designs_for(shape: Shape) -> list[Document]:
    """The one that does best alone comes first."""
    if shape.runaway:
        return [_solved([{}], baseline=shape.last_values, unread=shape.runaway)]
    if shape.rows >= LARGE:
        return [_relu(shape, [96, 96, 96]), _linear(shape)]
    # A fold takes away settings that a quadratic needs, so only the evidence can weigh its terms.
    if shape.designed:
        return [_smooth(shape)]
    designs = [_smooth(shape)]
    if shape.last_values and shape.features <= WIDE:
        designs.append(_smooth(shape, unread=shape.levels))
    # A series leaves the range of its past, where only a linear term goes on.
    if shape.lagged and shape.rows < MEDIUM:
        return [*designs, _linear(shape)]
    if not (shape.classify or shape.lagged):
        designs += [_root(shape)] * (shape.root_offset is not None and shape.rows < ROOT_ROWS)
        designs += [_rough(shape)] * (SMALL <= shape.rows < MANY)
    if shape.features > WIDE:
        return [*designs, _linear(shape)]
    if shape.rows >= (FEW if shape.classify else SMALL):
        designs.append(_sparse(shape))
    sizes = [[20, 12]] * (shape.rows >= MEDIUM) + [[22], [16]] * (shape.rows >= SMALL) + [[10], [6]]
    smooth = next((hidden for hidden in sizes if shape.suits_lm(hidden)), None)
    if smooth and not shape.classify:
        designs.append(_bayesian(shape, smooth))
    if shape.rows >= MEDIUM:
        designs.append(_relu(shape, [64, 64]))
    return [*designs, _linear(shape)]


def _smooth(shape: Shape, unread: list[int] | None = None) -> Document:
    """The best for few rows, and for smooth functions."""
    surface: Document = {"kind": "quadratic"}
    if shape.features > QUADRATIC_FEATURES:
        surface = {"kind": "products", "units": QUADRATIC_FEATURES}
    # A product would otherwise throw a prediction far off for one unusual input.
    surface["activation"] = {"name": "clipped", "limit": LARGEST_PRODUCT}
    curved = not shape.lagged and shape.features <= WIDE
    layers = [_radial(shape, halves=5), *[surface] * curved, {}]
    return _solved(layers, baseline=shape.last_values, unread=unread)


def _root(shape: Shape) -> Document:
    """On a square root, effects that multiply are nearer to effects that add."""
    output = {"activation": {"name": "signed_square", "offset": shape.root_offset}}
    return _solved([_radial(shape, halves=5), output])


def _rough(shape: Shape) -> Document:
    """Units with a sharp peak follow kinks and recall rows that come again, but not outliers."""
    return _solved([_radial(shape, halves=1), {}], outlying=2.5)


def _linear(shape: Shape) -> Document:
    """Ridge regression, or logistic regression where LM can afford it."""
    if shape.classify and shape.suits_lm([]):
        return _bayesian(shape, [])
    return _solved([{}], baseline=shape.last_values, unread=shape.levels)


def _radial(shape: Shape, halves: int) -> Document:
    affordable = max(FEWEST_UNITS, MEDIUM**3 // shape.rows**2)
    units = min(shape.rows, affordable, RADIAL_WEIGHTS // shape.features + 1)
    return {"kind": "rbf", "units": units, "activation": {"name": "matern", "halves": halves}}


def _solved(layers: list[Document], **parameters: object) -> Document:
    network = {"layers": layers, "connections": "parallel" if len(layers) > 1 else "chain"}
    given = {key: value for key, value in parameters.items() if value is not None}
    return {"network": network, "training": {"optimizer": {"name": "evidence", **given}}}


def _bayesian(shape: Shape, hidden: list[int]) -> Document:
    """Tanh units find the few directions along which a smooth function varies."""
    # Classes that can be separated would go on gaining confidence, and nothing else.
    stop = _stop(40, 5) if shape.classify else _stop(min(30 + shape.rows // 25, 150), 12)
    return {"network": {"hidden": hidden}, "training": {"optimizer": "bayesian_lm", "stop": stop}}


def _sparse(shape: Shape) -> Document:
    """The best for thresholds and codes, and among inputs that do not matter."""
    design = _relu(shape, [32, 48], shape.bins)
    layers, training = design["network"]["layers"], design["training"]
    shrinkage = [0.13, 0, 0]
    if shape.bins:
        layers.insert(0, {"kind": "bins", "units": shape.bins})
        training["freeze"], shrinkage = [0], [0, *shrinkage]
    training["optimizer"] |= {"name": "sparse_adam", "shrinkage": shrinkage}
    training["optimizer"] |= {"rate": 0.02, "beta2": 0.95, "weight_decay": 0.1}
    return design


def _relu(shape: Shape, hidden: list[int], bins: int = 0) -> Document:
    """Deeper and wider than LM can afford: the best for kinks, and for many rows."""
    large, brief = shape.rows >= LARGE, shape.rows < MEDIUM or bins > 0
    batch = 64 if brief else 32 if not large else 128 if shape.rows < HUGE else 256
    work = shape.rows * (shape.weights(hidden) + bins * hidden[0])
    # Where epochs are cheap and the rows few, enough of them for about a thousand updates.
    epochs = max(45, min(150, 80_000 / shape.rows, USUAL_WORK / work))
    epochs = round(max(12, min(epochs if brief else 100, MOST_WORK / work)))
    rate, decay = (0.005, 0.02) if large else (0.01, 0.05)
    layers: list[Any] = [{"units": units, "activation": "relu"} for units in hidden]
    return {
        "network": {"layers": [*layers, {}], "dtype": "float32"},
        "training": {
            "optimizer": {"name": "adam", "rate": rate, "beta2": 0.99, "weight_decay": decay},
            "batch": batch,
            "label_smoothing": 0.01 * shape.classify,
            "schedules": ["cosine"],
            # The lowest errors come as the rate runs out, so only the limit ends it.
            "stop": _stop(epochs, patience=epochs),
        },
    }


def _stop(epochs: int, patience: int) -> list[Document]:
    return [{"name": "epochs", "limit": epochs}, {"name": "validation", "patience": patience}]
