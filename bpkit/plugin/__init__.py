"""All that a plugin author imports."""

from bpkit.errors import DataError, SpecError
from bpkit.plugin.control import Adjustment, Progress, Schedule, StoppingCriterion
from bpkit.plugin.hooks import hookimpl
from bpkit.plugin.initializer import Initializer
from bpkit.plugin.layout import Array, Layout
from bpkit.plugin.optimizer import Context, Linearization, Objective, Optimizer, State, Step
from bpkit.plugin.params import PerLayer, param
from bpkit.plugin.preprocessor import Affine, AffinePreprocessor, Preprocessor
from bpkit.plugin.update_rule import UpdateRule, per_layer_log

__all__ = [
    "Adjustment",
    "Affine",
    "AffinePreprocessor",
    "Array",
    "Context",
    "DataError",
    "Initializer",
    "Layout",
    "Linearization",
    "Objective",
    "Optimizer",
    "PerLayer",
    "Preprocessor",
    "Progress",
    "Schedule",
    "SpecError",
    "State",
    "Step",
    "StoppingCriterion",
    "UpdateRule",
    "hookimpl",
    "param",
    "per_layer_log",
]
