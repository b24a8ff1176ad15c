"""How likely a block of rows is under a Gaussian process."""

import functools
from collections.abc import Sequence
from typing import Any, Self

import attrs
import numpy as np
from scipy.linalg import lapack

from bpkit.plugin import Activation, Array
from bpkit_evidence.covariance import Basis, Hyperparameters, squared_distances
from bpkit_evidence.targets import TargetGroup

SINGLE_ROWS, SINGLE_NOISE = 60, 1e-4
SAME_PLACE = 1e-6
"""A squared distance. Two rows that are nearer say nothing about the widths."""
MOST_PROBES = 2
"""The targets from which the curvature is estimated."""


@attrs.frozen(eq=False)
class Block:
    profile: Activation
    x: Array
    terms: Sequence[Basis]
    products: Sequence[Array]
    """Each term's products of inputs."""
    fixed_grams: Sequence[Array | None]
    """Φ Φᵀ of each term's other features."""
    group: TargetGroup

    @classmethod
    def of(cls, profile: Activation, x: Array, terms: Sequence[Basis], group: TargetGroup) -> Self:
        features = [(term.features[group.rows], term.products) for term in terms]
        others = (np.delete(own, products, axis=1) for own, products in features)
        grams = [each @ each.T if each.size else None for each in others]
        return cls(profile, x[group.rows], terms, [own[:, p] for own, p in features], grams, group)


class Likelihood:
    """`cost` is ½·yᵀK⁻¹y + ½·ln|K|, and α is K⁻¹y."""

    def __init__(self, block: Block, at: Hyperparameters) -> None:
        self.block, self.variances, group = block, at.variances.tolist(), block.group
        z, noise = block.x * at.scales, at.noise(group)
        products = [
            np.exp(term.powers @ at.relevances) * own
            for term, own in zip(block.terms, block.products, strict=True)
        ]
        peaks = [1, *(np.vecdot(own, own).max() + 1 for own in products), 0]
        # Single precision is twice as quick, and will do while the noise hides its rounding.
        single = len(z) > SINGLE_ROWS and noise.min() > SINGLE_NOISE * (1 + at.variances @ peaks)
        dtype: Any = np.float32 if single else np.float64
        self.z, self.squares = z.astype(dtype), squared_distances(z, z).astype(dtype, copy=False)
        self.products = [own.astype(dtype, copy=False) for own in products]
        self.grams = [block.profile.apply(self.squares)]
        k = self.variances[0] * self.grams[0] + 1
        for number, (own, fixed) in enumerate(zip(self.products, block.fixed_grams, strict=True)):
            self.grams.append(own @ own.T.copy())
            if fixed is not None:
                self.grams[-1] += fixed
            k += self.variances[number + 1] * self.grams[-1]
        k.flat[:: len(k) + 1] += noise
        factorise, solve, self._invert = lapack.get_lapack_funcs(("potrf", "potrs", "potri"), (k,))
        self._factor, singular = factorise(k.T, lower=True, overwrite_a=True)
        self.alpha, self.cost = solve(self._factor, group.y, lower=True)[0], np.inf
        if not singular:
            volume = np.log(self._factor.diagonal()).sum(dtype=np.float64)
            self.cost = np.vdot(self.alpha, group.y) / 2 + group.freedom * volume

    @functools.cached_property
    def inverse(self) -> Array:
        half = self._invert(self._factor, lower=True, overwrite_c=True)[0]
        half.flat[:: len(half) + 1] /= 2
        return half + half.T  # type: ignore[no-any-return]

    def left_out(self) -> tuple[Array, Array]:
        """Each row's squared error when the others predict it, and the one that they expect."""
        expected = 1 / self.inverse.diagonal()
        return np.vecdot(self.alpha, self.alpha) / self.block.group.freedom * expected**2, expected

    def derivatives(self) -> tuple[Array, Array]:
        """The cost's gradient and curvature, by the logarithms of the hyperparameters.

        Their order is the relevances, the scales' common factor, then the variances. The gradient
        is ½·Σ W∘∂K, where W = K⁻¹ − ααᵀ. The curvature is ½·(∂K·α)ᵀK⁻¹(∂K·α), the average
        information of Gilmour, Thompson and Cullis (1995).
        """
        block, z, sizes = self.block, self.z, np.vecdot(self.alpha.T, self.alpha.T)
        w = block.group.freedom * self.inverse
        w -= np.dot(self.alpha, self.alpha.T)
        probes = np.argsort(sizes)[-MOST_PROBES:]
        a = self.alpha.T[probes, :, None]

        # `sums` are Σ W∘∂K, and `moves` are ∂K·α.
        radial = np.asarray(2 * self.variances[0] * (self.squares > SAME_PLACE), z.dtype)
        slopes = block.profile.backward(self.squares, self.grams[0], radial)
        both = w * slopes
        input_sums = 2 * (both.sum(axis=1) @ (z * z) - (z * (both @ z)).sum(axis=0))
        input_moves = z * (z * (slopes @ a) - 2 * (slopes @ (a * z))) + slopes @ (a * z * z)
        sums, moves = [input_sums.sum()], [input_moves.sum(axis=-1, keepdims=True)]
        for variance, gram in zip(self.variances[:-1], self.grams, strict=True):
            sums.append(variance * np.vdot(w, gram))
            moves.append(variance * (gram @ a))
        for v, own, term in zip(self.variances[1:-1], self.products, block.terms, strict=True):
            input_sums += 2 * v * (own * (w @ own)).sum(axis=0) @ term.powers
            input_moves += 2 * v * (own * (a.mT @ own)) @ term.powers
        noise = self.variances[-1] / block.group.weights
        moved = np.concatenate([input_moves, *moves, noise[:, None] * a], axis=-1, dtype=z.dtype)
        curvature = (moved.mT @ (self.inverse @ moved)).sum(axis=0)
        curvature *= sizes.sum() / (sizes[probes].sum() or 1)
        return np.r_[input_sums, sums, w.diagonal() @ noise] / 2, curvature / 2
