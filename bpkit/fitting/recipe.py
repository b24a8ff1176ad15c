"""The automatic recipe: designs and an ensemble, from the shape of the training rows alone."""

from typing import Any

import attrs
import numpy as np

from bpkit.data.dataset import Dataset
from bpkit.errors import DataError
from bpkit.fitting.designs import FEW, HUGE, LARGE, MANY, MEDIUM, Shape, designs_for
from bpkit.fitting.series import differenced, last_value_weights, runaway_features
from bpkit.fitting.targets import root_offset
from bpkit.network.bins import bin_edges
from bpkit.plugin import Array
from bpkit.plugin.registry import PREPROCESSOR, Registry
from bpkit.spec.building import Builder
from bpkit.spec.models import Design, Ensemble, Preprocess, Spec

MOST_FACTORS, MOST_LEVELS, SETTINGS_PER_TERM = 10, 5, 3
MOST_BINS, BINS_EACH, ROWS_PER_BIN = 640, 32, 8


def with_recipe(spec: Spec, dataset: Dataset, train: Array, registry: Registry) -> Spec:
    """An `ensemble` in the spec is kept. Without folds to weigh them by, one design is trained."""
    columns, build, preprocess = dataset.columns, Builder(registry), spec.preprocess
    classes, features, last_values = len(columns.classes), len(columns.feature_names), None
    steps: list[Any] = []
    if preprocess.inputs is None and columns.lagged:
        steps = [{"name": "differences", "columns": [name]} for name in differenced(columns)]
    elif preprocess.inputs is None and (copies := _skewed_features(dataset, train, registry)):
        steps, features = ["tails"], features + copies
    # The recipe knows where a value lies after scaling only if it chose that scaling.
    standard_numbers = not classes and preprocess.targets is None
    if columns.lagged and not classes:
        standard = standard_numbers and preprocess.inputs is None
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
        runaway=runaway_features(dataset, train) if last_values else [],
        root_offset=root_offset(dataset.y[train]) if standard_numbers else None,
    )
    ensemble = spec.ensemble or _ensemble(shape, dataset, train, spec.seed)
    documents = designs_for(shape)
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
