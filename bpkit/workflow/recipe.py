"""The automatic recipe."""

import attrs

from bpkit.data.dataset import Dataset
from bpkit.plugin.registry import Registry
from bpkit.spec.models import Ensemble, Network, Spec


def with_recipe(spec: Spec, dataset: Dataset, registry: Registry) -> Spec:
    ensemble = spec.ensemble or Ensemble(folds=min(8, len(dataset.train)))
    return attrs.evolve(spec, network=Network(hidden=(20,)), ensemble=ensemble)
