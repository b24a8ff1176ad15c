"""Scaling and transforming columns."""

from bpkit.plugin import hookimpl
from bpkit_preprocess.differences import Differences
from bpkit_preprocess.log import Log
from bpkit_preprocess.pca import PCA
from bpkit_preprocess.scaling import MinMax, Relative, Robust, Standard
from bpkit_preprocess.tails import Tails


@hookimpl
def bpkit_preprocessors() -> list[type]:
    return [MinMax, Standard, Robust, Relative, Log, Tails, Differences, PCA]
