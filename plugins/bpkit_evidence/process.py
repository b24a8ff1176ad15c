"""A radial-basis network as a Gaussian process (Rasmussen and Williams, 2006, chapters 5 and 8)."""

from collections.abc import Sequence

import attrs
import numpy as np
from scipy.linalg import cho_factor, cho_solve, cholesky, solve_triangular

from bpkit.plugin import Activation, Array
from bpkit_evidence.covariance import JITTER, Basis, Hyperparameters
from bpkit_evidence.likelihood import Block, Likelihood
from bpkit_evidence.matrices import lower_inverse, squared_distances
from bpkit_evidence.posterior import Posterior
from bpkit_evidence.targets import Solution, TargetGroup

BLOCK_ROWS, MOST_BLOCKS = 600, 2
"""The evidence is summed over separate blocks of rows, since its cost is cubic in a block's."""
KERNEL_ROWS = 64
FEW_ROWS = 120
NUMBER_SPREAD, CLASS_SPREAD = 0.5, 0.25
"""Of a factor of relevance. Classes are fitted as numbers, and tell less than those would."""
WITHIN_CATEGORY = 0.3
"""How much the flags of one category may differ in relevance, beside how much two inputs may."""


@attrs.frozen(eq=False)
class Process:
    profile: Activation
    x: Array
    """Rows x inputs: what the radial units read."""
    reaches: Array
    """How far apart each input's values lie."""
    terms: Sequence[Basis]

    def tuned(
        self,
        groups: Sequence[TargetGroup],
        steps: int,
        outlying: float | None,
        classes: bool,
        rng: np.random.Generator,
    ) -> list[tuple[TargetGroup, Hyperparameters]]:
        """Each group, with less weight on its outliers, and its most probable hyperparameters.

        With few rows the evidence has two peaks: the radial units explain the targets, or the
        other terms do. So each is tried as the prior.
        """
        orders = [rng.permutation(len(group.rows)) for group in groups]
        blocks = [
            self._blocks(group, order[: BLOCK_ROWS * MOST_BLOCKS])
            for group, order in zip(groups, orders, strict=True)
        ]
        scales, terms = 1 / (np.sqrt(self.x.shape[1]) * self.reaches), len(self.terms)
        usual = [np.r_[0.1 ** np.arange(terms + 1), 0.1]]
        if terms and len({row.tobytes() for row in self.x[: 10 * FEW_ROWS]}) <= FEW_ROWS:
            usual.append(np.r_[0.002, [0.4] * terms, 0.02])
        factors, spread = _factors(self.x), CLASS_SPREAD if classes else NUMBER_SPREAD
        posteriors = [Posterior(blocks, factors, spread, scales, variances) for variances in usual]
        # A rough fit is enough to tell the outliers.
        first_steps = steps // 5 if outlying else steps
        peaks = ((*posterior.peak(first_steps), posterior) for posterior in posteriors)
        _, p, posterior = min(peaks, key=lambda peak: peak[0])
        if outlying:
            found = zip(groups, orders, blocks, posterior.hyperparameters(p), strict=True)
            groups, lighter = zip(
                *(self._discounted(*each, outlying) for each in found), strict=True
            )
            p = attrs.evolve(posterior, blocks=lighter).peak(steps, p)[1]
        return list(zip(groups, posterior.hyperparameters(p), strict=True))

    def solved(
        self, group: TargetGroup, centres: Array, at: Hyperparameters, classes: bool
    ) -> Solution:
        """The weights of the units on the rows `centres`, then those of each term's values."""
        rows, radial, z = group.rows, at.variances[0], self.x * at.scales
        terms = [
            (term, term.spreads(at.relevances, variance))
            for term, variance in zip(self.terms, at.variances[1:-1], strict=True)
        ]
        others = np.hstack([*(term.features for term in self.terms), np.ones((len(z), 1))])
        others = others if len(rows) == len(z) else others[rows]
        others *= np.concatenate([*(spreads for _, spreads in terms), [1]])
        noise = at.noise(group)
        exact, left_out = len(centres) == len(z), None
        if not exact:
            # With fewer units than rows, the units' own K is the prior precision of their weights.
            among = self._kernel(z[centres], z[centres], radial)
            root = cholesky(among + JITTER * radial * np.eye(len(among)), lower=True)
            units = solve_triangular(root, self._kernel(z[rows], z[centres], radial).T, lower=True)
            others = np.hstack([units.T, others])
        # The system has an equation for each row, or else for each weight if those are fewer.
        if exact or len(rows) <= others.shape[1]:
            # Only one triangle is read.
            k, own = np.zeros((len(rows), len(rows))), z[rows]
            for start in range(0, len(k), KERNEL_ROWS):
                part = slice(start, start + KERNEL_ROWS)
                k[part, start:] = others[part] @ others[start:].T
                if exact:
                    k[part, start:] += self._kernel(own[part], own[start:], radial)
            k.flat[:: len(k) + 1] += noise
            factor = cho_factor(k.T, lower=True, overwrite_a=True, check_finite=False)[0]
            alpha = cho_solve((factor, True), group.y, check_finite=False)
            rest, errors = others.T @ alpha, noise[:, None] * alpha
            if classes:
                inverse = lower_inverse(np.triu(factor.T).T)
                left_out = group.y - alpha / np.vecdot(inverse.T, inverse.T)[:, None]
        else:
            a, y = others.T / np.sqrt(noise), group.y / np.sqrt(noise)[:, None]
            factor = cholesky(a @ a.T + np.eye(len(a)), lower=True)
            rest = cho_solve((factor, True), a @ y)
            errors = group.y - others @ rest
            if classes:
                leverage = np.square(solve_triangular(factor, a, lower=True)).sum(axis=0)
                left_out = group.y - errors / (1 - leverage)[:, None]
        by_row = np.zeros((len(z), group.y.shape[1]))
        if exact:
            by_row[rows] = alpha
        else:
            by_row[centres], rest = solve_triangular(root.T, rest[: len(root)]), rest[len(root) :]
        factors = np.concatenate([[], *(spreads / term.divisors for term, spreads in terms)])
        means = np.concatenate([[], *(term.means for term in self.terms)])
        by_values = factors[:, None] * rest[:-1]
        weights = np.vstack([radial * by_row[centres], by_values])
        return Solution(weights, rest[-1] - means @ by_values, errors, left_out)

    def _kernel(self, z: Array, centres: Array, variance: float) -> Array:
        """A few rows at a time, so that the profile works in the cache."""
        k = squared_distances(z, centres)
        for start in range(0, len(k), KERNEL_ROWS):
            part = k[start : start + KERNEL_ROWS]
            np.multiply(self.profile.apply(part), variance, out=part)
        return k

    def _blocks(self, group: TargetGroup, order: Array) -> list[Block]:
        parts = np.array_split(order, -(-len(order) // BLOCK_ROWS))
        return [Block.of(self.profile, self.x, self.terms, group.take(part)) for part in parts]

    def _discounted(
        self,
        group: TargetGroup,
        order: Array,
        blocks: Sequence[Block],
        at: Hyperparameters,
        outlying: float,
    ) -> tuple[TargetGroup, list[Block]]:
        """A row gets as much more noise as brings it within `outlying` standard deviations."""
        extra, all_rows = np.zeros(len(self.x)), len(order) <= BLOCK_ROWS * MOST_BLOCKS
        for block in blocks if all_rows else self._blocks(group, order):
            squares, expected = Likelihood(block, at).left_out()
            extra[block.group.rows] = np.maximum(squares / outlying**2 - expected, 0)

        def lighter(own: TargetGroup) -> TargetGroup:
            noise = 1 / own.weights + extra[own.rows] / at.variances[-1]
            return attrs.evolve(own, weights=1 / noise)

        return lighter(group), [attrs.evolve(each, group=lighter(each.group)) for each in blocks]


def _factors(x: Array) -> Array:
    """Inputs x factors of relevance. Neighbouring flags that are never up together share one.

    Those are a category's. Alone, a rare flag would gain relevance just to fit its few rows.
    """
    up = x > x.min(axis=0)
    flags = (~up | (x == x.max(axis=0))).all(axis=0)
    joins, taken = np.zeros(x.shape[1], np.bool_), up[:, 0]
    for place in np.flatnonzero(flags[:-1] & flags[1:]) + 1:
        taken = up[:, place - 1] | (taken & joins[place - 1])
        joins[place] = not (taken & up[:, place]).any()
    owners = np.cumsum(~joins) - 1
    shared = np.bincount(owners)[owners] > 1
    own = WITHIN_CATEGORY * np.eye(len(owners))[:, shared]
    return np.hstack([np.eye(owners[-1] + 1)[owners], own])
