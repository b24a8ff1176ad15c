"""The search for the most probable hyperparameters of a Gaussian process."""

import functools
from collections.abc import Sequence

import attrs
import numpy as np

from bpkit.plugin import Array
from bpkit_evidence.covariance import Hyperparameters
from bpkit_evidence.likelihood import Block, Likelihood

RELEVANCE_FREEDOM = 2
"""A factor of relevance follows Student's t: most inputs are alike, and a few stand far apart."""
LONGEST_STEP, LEAST_GAIN = 1.5, 0.001
"""In a logarithm, and in the logarithm of the posterior for each row."""
LAST_STEP = 3
"""A step that promises less than this many times the least gain ends the search."""


@attrs.frozen(eq=False)
class Posterior:
    """Its point p is 0 where all hyperparameters have their usual values.

    It holds logarithms: of the factors of relevance, of the scales' common factor, then of each
    group's variances.
    """

    blocks: Sequence[Sequence[Block]]
    """Of each group of targets."""
    factors: Array
    """Inputs x factors: what each adds to the logarithm of an input's relevance."""
    factor_spread: float
    usual_scales: Array
    usual_variances: Array

    def hyperparameters(self, p: Array) -> list[Hyperparameters]:
        """For each group."""
        count = self.factors.shape[1]
        relevances, common, logs = self.factors @ p[:count], p[count], p[count + 1 :]
        scales = self.usual_scales * np.exp(relevances + common)
        variances = self.usual_variances * np.exp(logs).reshape(len(self.blocks), -1)
        return [Hyperparameters(relevances, scales, own) for own in variances]

    def peak(self, steps: int, start: Array | None = None) -> tuple[float, Array]:
        """−ln(posterior) and its point, by Newton's method within a trust region."""
        p, radius = np.zeros(self._chains.shape[2]) if start is None else start, LONGEST_STEP
        cost, precisions, likelihoods = self._cost(p)
        moved, rows = True, sum(len(block.x) for group in self.blocks for block in group)
        least = LEAST_GAIN * max(rows, 200)
        for _ in range(steps):
            if moved:
                gradient, curvature = self._derivatives(p, precisions, likelihoods)
            step = _bounded_step(gradient, curvature, radius)
            if not (promised := -gradient @ step) > least:
                break
            tried = self._cost(p + step)
            if moved := tried[0] < cost:
                p, (cost, precisions, likelihoods) = p + step, tried
                if promised < LAST_STEP * least and radius == LONGEST_STEP:
                    break
            radius = min(2 * radius, LONGEST_STEP) if moved else abs(step).max() / 3
        return cost, p

    def _cost(self, p: Array) -> tuple[float, Array, list[list[Likelihood]]]:
        """With the precisions of the normal prior that has the same slope at p."""
        factors, rest = p[: self.factors.shape[1]], p[self.factors.shape[1] :]
        spreads = np.array([1] + [2, *[3] * (len(self.usual_variances) - 1)] * len(self.blocks))
        room = RELEVANCE_FREEDOM * self.factor_spread**2 + factors**2
        cost = ((RELEVANCE_FREEDOM + 1) * np.log(room).sum() + np.square(rest / spreads).sum()) / 2
        likelihoods = [
            [Likelihood(block, at) for block in blocks]
            for blocks, at in zip(self.blocks, self.hyperparameters(p), strict=True)
        ]
        cost += sum(each.cost for group in likelihoods for each in group)
        return cost, np.concatenate([(RELEVANCE_FREEDOM + 1) / room, spreads**-2.0]), likelihoods

    def _derivatives(
        self, p: Array, precisions: Array, likelihoods: list[list[Likelihood]]
    ) -> tuple[Array, Array]:
        gradient, curvature = precisions * p, np.diag(precisions)
        for chain, group in zip(self._chains, likelihoods, strict=True):
            first, second = map(sum, zip(*(own.derivatives() for own in group), strict=True))
            gradient += first @ chain
            curvature += chain.T @ second @ chain
        return gradient, curvature

    @functools.cached_property
    def _chains(self) -> Array:
        """For each group, the derivatives of its log hyperparameters by p."""
        (inputs, count), each = self.factors.shape, len(self.usual_variances)
        groups = len(self.blocks)
        chains = np.zeros((groups, inputs + 1 + each, count + 1 + groups * each))
        chains[:, :inputs, :count], chains[:, inputs, count] = self.factors, 1
        chains[:, inputs + 1 :, count + 1 :] = np.eye(groups * each).reshape(groups, each, -1)
        return chains


def _bounded_step(gradient: Array, curvature: Array, radius: float) -> Array:
    """Newton's step, damped until no coordinate moves by more than `radius`."""
    damping, identity = 0.1, np.eye(len(gradient))
    while abs(step := np.linalg.solve(curvature + damping * identity, -gradient)).max() > radius:
        damping *= 3
    return step
