"""Scaling and transforming columns."""

from bpkit.plugin import hookimpl
from bpkit_preprocess.scaling import MinMax, Standard


@hookimpl
def bpkit_preprocessors() -> list[type]:
    return [MinMax, Standard]
