"""The automatic recipe: designs and an ensemble, from the shape of the training rows alone."""

from typing import Any

import attrs
import numpy as np

from bpkit.data.dataset import Dataset
from bpkit.errors import DataError
from bpkit.fitting.series import differenced, last_value_weights
from bpkit.fitting.targets import root_offset
from bpkit.network.bins import bin_edges
from bpkit.plugin import Array, Layout
from bpkit.plugin.registry import PREPROCESSOR, Registry
from bpkit.spec.building import Builder
from bpkit.spec.documents import Document
from bpkit.spec.models import Design, Ensemble, Preprocess, Spec

FEW, SMALL, MEDIUM, MANY, LARGE, HUGE = 30, 100, 3000, 5000, 20_000, 150_000
"""Training rows at which the recipe changes."""
WIDE = 2000
"""With more features, only designs that are solved find the few that matter."""
QUADRATIC_FEATURES, ROOT_ROWS = 20, 1000
MOST_FACTORS, MOST_LEVELS, SETTINGS_PER_TERM = 10, 5, 3
RADIAL_WEIGHTS, FEWEST_UNITS = 1_000_000, 500
MOST_BINS, BINS_EACH, ROWS_PER_BIN = 640, 32, 8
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
    root_offset: float | None

    def weights(self, hidden: list[int]) -> int:
        return Layout((self.features, *hidden, self.outputs)).size

    def suits_lm(self, hidden: list[int]) -> bool:
        side = min(self.weights(hidden), self.rows * self.outputs)
        return self.rows < LARGE and side <= LM_SIDE and self.weights(hidden) <= 4 * LM_SIDE


def with_recipe(spec: Spec, dataset: Dataset, train: Array, registry: Registry) -> Spec:
    """An `ensemble` in the spec is kept. Without folds to weigh them by, one design is trained."""
    columns, build, preprocess = dataset.columns, Builder(registry), spec.preprocess
    classes, features, last_values = len(columns.classes), len(columns.feature_names), None
    steps: list[Any] = []
    if preprocess.inputs is None and columns.lagged:
        steps = [{"name": "differences", "columns": [name]} for name in differenced(columns)]
    elif preprocess.inputs is None and (copies := _skewed_features(dataset, train, registry)):
        steps, features = ["tails"], features + copies
    if columns.lagged and not classes:
        standard = preprocess.inputs is None and preprocess.targets is None
        last_values = last_value_weights(dataset, train) if standard else []
    if steps:
        inputs = build(Preprocess, {"inputs": [*steps, "standard"]}, ()).inputs
        preprocess = attrs.evolve(preprocess, inputs=inputs)
    shape = Shape(
        rows=len(train),
        features=features,
        bins=_bins(dataset, train),
        outputs=1 if classes == 2 else classes or len(columns.targets),
        classify=classes > 0,
        lagged=columns.lagged,
        designed=not (classes or columns.lagged) and _is_designed(dataset.x, train),
        last_values=last_values,
        root_offset=None
        if classes or preprocess.targets is not None
        else root_offset(dataset.y[train]),
    )
    ensemble = spec.ensemble or _ensemble(shape, dataset, train, spec.seed)
    documents = _designs(shape)
    if not (ensemble.folds or len(dataset.validation)):
        for document in documents:
            del document["training"].get("stop", [])[1:]
    if not ensemble.folds or ensemble.blend:
        del documents[1:]
    first, *others = (build(Design, document, ()) for document in documents)
    if ensemble.folds:
        # Their folds only measure them: with no chance in their fit, a mean would gain nothing.
        solved = (n for n, each in enumerate(documents) if "stop" not in each["training"])
        blend, refit = ensemble.blend or tuple(others), ensemble.refit or tuple(solved)
        ensemble = attrs.evolve(ensemble, blend=blend, refit=refit)
    network, training = first.network, first.training
    return attrs.evolve(
        spec, preprocess=preprocess, network=network, training=training, ensemble=ensemble
    )


def _skewed_features(dataset: Dataset, train: Array, registry: Registry) -> int:
    """How many copies `tails` would add, if there are rows enough to pay for them."""
    names = dataset.columns.feature_names
    if len(train) < max(FEW, 2 * len(names)):
        return 0
    tails = registry.get(PREPROCESSOR, "tails")()
    state = tails.fit(dataset.x[train], dataset.y[train])
    return len(tails.output_names(names, state)) - len(names)


def _is_designed(x: Array, train: Array) -> bool:
    factors: int = x.shape[1]
    if factors > MOST_FACTORS or any(len(np.unique(c[train])) > MOST_LEVELS for c in x.T):
        return False
    terms = (factors + 1) * (factors + 2) // 2
    return len(np.unique(x[train], axis=0)) <= SETTINGS_PER_TERM * terms


def _bins(dataset: Dataset, train: Array) -> int:
    if not FEW <= len(train) < LARGE or dataset.x.shape[1] > MOST_BINS // 4:
        return 0
    x = dataset.x[train].T
    numbers = len({place for place, _, _ in bin_edges(x, len(x))})
    most = min(MOST_BINS, numbers * min(BINS_EACH, len(train) // ROWS_PER_BIN))
    # Rounded up, so that the outer folds are likely to share one shape.
    return 16 * int(np.ceil(len(bin_edges(x, most)) / 16))


def _ensemble(shape: Shape, dataset: Dataset, train: Array, seed: int) -> Ensemble:
    # With many rows, a few networks that each see nearly all are enough.
    folds = 5 if shape.rows < MANY else 8 if shape.rows < LARGE else 16
    if shape.lagged and shape.rows < MEDIUM:
        # A design may follow a trend between known stretches, so most folds should lie at an end.
        folds = 3
    used = None if shape.rows < LARGE else 4 if shape.rows < HUGE else 2
    try:
        # There may be fewer groups than folds.
        count = len(dataset.folds(folds, seed, train))
    except DataError:
        return Ensemble()
    return Ensemble(folds=count, used_folds=used and min(used, count))


def _designs(shape: Shape) -> list[Document]:
    """The one that does best alone comes first."""
    if shape.rows >= LARGE:
        return [_relu(shape, [96, 96, 96]), _linear(shape)]
    # A fold takes away settings that a quadratic needs, so only the evidence can weigh its terms.
    if shape.designed:
        return [_smooth(shape)]
    designs = [_smooth(shape)]
    if shape.last_values and shape.features <= WIDE:
        designs.append(_smooth(shape, differenced=True))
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


def _smooth(shape: Shape, differenced: bool = False) -> Document:
    """The best for few rows, and for smooth functions."""
    surface: Document = {"kind": "quadratic"}
    if shape.features > QUADRATIC_FEATURES:
        surface = {"kind": "products", "units": QUADRATIC_FEATURES}
    curved = not shape.lagged and shape.features <= WIDE
    layers = [_radial(shape, halves=5), *[surface] * curved, {}]
    return _solved(layers, baseline=shape.last_values, differenced=differenced)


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
    return _solved([{}], baseline=shape.last_values, differenced=bool(shape.last_values))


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
    epochs = 40 if shape.classify else 100 if shape.rows < MEDIUM else 150
    stop = _stop(epochs, 5 if shape.classify else 35 if shape.rows < 500 else 12)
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
    epochs = max(45, min(200, 80_000 / shape.rows, USUAL_WORK / work))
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
