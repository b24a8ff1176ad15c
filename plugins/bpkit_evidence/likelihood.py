"""How likely a block of rows is under a Gaussian process."""

import functools
from collections.abc import Sequence
from typing import Any, Self

import attrs
import numpy as np
from scipy.linalg import lapack

from bpkit.plugin import Activation, Array
from bpkit_evidence.covariance import Basis, Hyperparameters
from bpkit_evidence.matrices import lower_inverse, squared_distances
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
        products, grams = [], []
        for term in terms:
            features = term.features[group.rows]
            products.append(features[:, term.products])
            features[:, term.products] = 0
            grams.append(features @ features.T if len(term.products) < len(term.means) else None)
        return cls(profile, x[group.rows], terms, products, grams, group)


class Likelihood:
    """`cost` is ½·yᵀK⁻¹y + ½·ln|K|, and α is K⁻¹y."""

    def __init__(self, block: Block, at: Hyperparameters) -> None:
        self.block, self.variances, group = block, at.variances.tolist(), block.group
        z, noise = block.x * at.scales, at.noise(group)
        products = [
            np.exp(term.powers @ at.relevances) * own
            for term, own in zip(block.terms, block.products, strict=True)
        ]
        sizes = [1, *(np.vdot(own, own) / len(z) + 1 for own in products), 0]
        # Single precision is twice as quick, and will do while the noise hides its rounding.
        single = len(z) > SINGLE_ROWS and noise.min() > SINGLE_NOISE * (1 + at.variances @ sizes)
        dtype: Any = np.float32 if single else np.float64
        self.z, self.squares = z.astype(dtype), squared_distances(z, z).astype(dtype, copy=False)
        self.products = [own.astype(dtype, copy=False) for own in products]
        self.units = block.profile.apply(self.squares)
        # One product gives every basis's part of K, and the 1.
        scaled = (own * v**0.5 for own, v in zip(self.products, self.variances[1:], strict=False))
        features = np.hstack([*scaled, np.ones((len(z), 1), dtype)])
        k = features @ features.T.copy()
        k += self.variances[0] * self.units
        for variance, fixed in zip(self.variances[1:], block.fixed_grams, strict=False):
            if fixed is not None:
                k += variance * fixed
        k.flat[:: len(k) + 1] += noise
        factorise, solve = lapack.get_lapack_funcs(("potrf", "potrs"), (k,))
        self._factor, singular = factorise(k.T, lower=True, overwrite_a=True)
        self.alpha, self.cost = solve(self._factor, group.y, lower=True)[0], np.inf
        if not singular:
            volume = np.log(self._factor.diagonal()).sum(dtype=np.float64)
            self.cost = np.vdot(self.alpha, group.y) / 2 + group.freedom * volume

    @functools.cached_property
    def inverse(self) -> Array:
        multiply = lapack.get_lapack_funcs("lauum", (self._factor,))
        half = multiply(lower_inverse(self._factor), lower=True, overwrite_c=True)[0]
        half.flat[:: len(half) + 1] /= 2
        return half.T + half  # type: ignore[no-any-return]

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
        w = np.dot(-self.alpha, self.alpha.T)
        w += self.inverse if block.group.freedom == 1 else block.group.freedom * self.inverse
        probes = np.argsort(sizes)[-MOST_PROBES:]
        a, radial = self.alpha.T[probes, :, None], self.variances[0]

        # `sums` are Σ W∘∂K, and `moves` are ∂K·α.
        apart = (self.squares > SAME_PLACE).astype(z.dtype)
        slopes = block.profile.backward(self.squares, self.units, apart)
        input_moves = z * (z * (slopes @ a) - 2 * (slopes @ (a * z))) + slopes @ (a * z * z)
        input_moves *= 2 * radial
        both = np.multiply(w, slopes, out=slopes)
        input_sums = 4 * radial * (both.sum(axis=1) @ (z * z) - (z * (both @ z)).sum(axis=0))
        sums = [input_sums.sum(), radial * np.vdot(w, self.units)]
        moves = [input_moves.sum(axis=-1, keepdims=True), radial * (self.units @ a)]
        for v, own, term, fixed in zip(
            self.variances[1:-1], self.products, block.terms, block.fixed_grams, strict=True
        ):
            own_sums, own_moves = v * np.einsum("rf,rf->f", own, w @ own), own * (v * (a.mT @ own))
            powers = 2 * term.powers.astype(z.dtype)
            input_sums += own_sums @ powers
            input_moves += own_moves @ powers
            sums.append(own_sums.sum())
            moves.append(own_moves.sum(axis=-1, keepdims=True))
            if fixed is not None:
                sums[-1] += v * np.vdot(w, fixed)
                moves[-1] += v * (fixed @ a)
        noise = self.variances[-1] / block.group.weights
        moved = np.concatenate([input_moves, *moves, noise[:, None] * a], axis=-1, dtype=z.dtype)
        curvature = (moved.mT @ (self.inverse @ moved)).sum(axis=0)
        curvature *= sizes.sum() / (sizes[probes].sum() or 1)
        return np.concatenate([input_sums, sums, [w.diagonal() @ noise]]) / 2, curvature / 2
