"""Levenberg-Marquardt, plain and with Bayesian regularisation."""

from bpkit.plugin import hookimpl
from bpkit_lm.bayesian import BayesianLM
from bpkit_lm.lm import LevenbergMarquardt


@hookimpl
def bpkit_optimizers() -> list[type]:
    return [LevenbergMarquardt, BayesianLM]
