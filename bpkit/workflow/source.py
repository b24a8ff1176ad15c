"""Where a run's rows come from: the files that its spec names, or the arguments of `fit`."""

from typing import Any

import attrs

from bpkit.data.dataset import Dataset, prepare, read_joined
from bpkit.data.joining import Joined
from bpkit.spec.defaults import task_hint
from bpkit.spec.models import Spec

HELD_OUT = 0.15


@attrs.define
class DataSource:
    arrays: Joined | None = None
    column: bool = False
    """Whether `y` came as a column, which predictions should then be too."""
    _read: dict[object, Joined] = attrs.field(factory=dict)

    def dataset(self, spec: Spec) -> Dataset:
        """Each file is read once, however many specs use it."""
        data = spec.data
        key = data.path, data.target_path, data.target_path and data.target
        if self.arrays is None and key not in self._read:
            self._read[key] = read_joined(data)
        return prepare(self.arrays or self._read[key], data, **self._choices(spec))

    def key(self, spec: Spec) -> str:
        """Equal for specs that get the same dataset."""
        return repr((spec.data, self._choices(spec)))

    def _choices(self, spec: Spec) -> dict[str, Any]:
        folds = spec.ensemble.folds if spec.ensemble else spec.bare
        return {
            "seed": spec.seed,
            "task_hint": task_hint(spec.design),
            # Folds do the work of validation rows.
            "validation_default": 0 if folds else HELD_OUT,
            "test_default": 0 if self.arrays else HELD_OUT,
        }
