"""Solving the damped Gauss-Newton system, through whichever Gram matrix is smaller."""

import functools
from collections.abc import Callable
from typing import Any, TypeAlias

import numpy as np

from bpkit.engine import threads
from bpkit.engine.gram import ResidualGram, weight_gram
from bpkit.engine.problem import Problem
from bpkit.plugin import Array, Layout

Gram: TypeAlias = Callable[[Array, Array | None, str], Array]
"""From the weights, a sample of rows if any, and a dtype, to JᵀJ over those rows."""

SINGLE_PRECISION_WORK = 2e6
"""Residuals x weights² below which float32 saves no time."""
SINGLE_PRECISION_NOISE = 2e-8
"""The least damping, as a share of the largest diagonal entry, that hides float32's rounding."""
SINGLE_FACTOR_NOISE = 2e-6
"""Likewise for a Cholesky factor in float32."""


def bytes_needed(layout: Layout, rows: int) -> int:
    """About the most memory that a linearization holds at once."""
    side = min(layout.size, rows * layout.sizes[-1])
    return 4 * 8 * side**2


@functools.cache
def lapack() -> Any:
    """Imported when first needed, since that takes longer than a small run."""
    from scipy.linalg import lapack

    return lapack


class GaussNewton:
    """See `bpkit.plugin.Linearization`."""

    def __init__(
        self,
        problem: Problem,
        w: Array,
        loss: float,
        gradient: Array,
        sample: Array | None,
        shared: dict[str, Array],
        gram: Gram | None = None,
    ) -> None:
        self.loss = loss
        self.gradient = gradient
        self._problem = problem
        self._w = w
        self._sample = sample
        self._gram_of = gram or functools.partial(weight_gram, problem)
        self._dual = ResidualGram(problem, w, shared) if problem.rows.y.size < len(w) else None
        self._gram = self._dual.matrix if self._dual else None

    def solve(self, damping: float, decay: float = 0.0) -> tuple[Array, float]:
        shift, scale = damping + decay, self._problem.scale
        gradient = self.gradient / scale + decay * self._w
        factor = self._factor(shift)
        if factor is None:
            return np.zeros_like(self._w), 0.0
        if self._dual:
            # Shrinking the weights first leaves a plain damped problem, solved from the residuals:
            # applying Woodbury's identity to the gradient would cancel badly.
            shrink = -decay / shift * self._w if decay else None
            errors = self._dual.residuals_after(shrink)
            step = -self._dual.pull_back(self._call("potrs", factor, errors, lower=True)[0])
            step += 0 if shrink is None else shrink
        else:
            step = -self._call("potrs", factor, gradient, lower=True)[0].astype(np.float64)
        return step, 0.5 * scale * float(step @ (damping * step - gradient))

    def effective_parameters(self, decay: float) -> float:
        # γ = n − λ·trace((G + λI)⁻¹) costs one more factorisation, where eigenvalues cost ten.
        # It is trusted only while λ is well above the rounding in G.
        factor = self._factor(decay)
        gram = self._matrix(decay)
        if factor is not None and decay > 1e-10 * gram.diagonal().max():
            inverse = self._call("trtri", factor, lower=True, overwrite_c=True)[0].ravel("K")
            return max(0.0, len(gram) - decay * float(inverse @ inverse))
        if not np.isfinite(gram).all():
            return 0.0
        eigenvalues = np.linalg.eigvalsh(gram.astype(np.float64))
        eigenvalues = eigenvalues[eigenvalues > 1e-15 * eigenvalues[-1]]
        return float((eigenvalues / (eigenvalues + decay)).sum())

    def _matrix(self, shift: float) -> Array:
        """The Gram matrix. It only steers the step, so float32 does while `shift` hides that."""
        rows = self._problem.rows
        if self._gram is None:
            worthwhile = rows.y.size * len(self._w) ** 2 > SINGLE_PRECISION_WORK
            # An output's bias has a diagonal entry of about the number of rows.
            if worthwhile and shift > 4 * SINGLE_PRECISION_NOISE * len(rows):
                self._gram = self._built("float32")
        if self._gram is None or self._needs_float64(self._gram, shift, SINGLE_PRECISION_NOISE):
            self._gram = self._built("float64")
        return self._gram

    def _built(self, dtype: str) -> Array:
        gram = self._gram_of(self._w, self._sample, dtype)
        if self._sample is not None:
            gram *= len(self._problem.rows) / len(self._sample)
        return gram

    @staticmethod
    def _needs_float64(gram: Array, shift: float, noise: float) -> bool:
        return gram.dtype == np.float32 and not shift > noise * gram.diagonal().max()

    def _factor(self, shift: float) -> Array | None:
        gram = self._matrix(shift)
        widen = self._needs_float64(gram, shift, SINGLE_FACTOR_NOISE)
        shifted: Array = gram.astype(np.float64 if widen else gram.dtype)
        shifted.flat[:: len(gram) + 1] += shift
        factor, failed = self._call("potrf", shifted.T, lower=True, overwrite_a=True)
        if not failed and np.isfinite(factor.diagonal()).all():
            return factor  # type: ignore[no-any-return]
        if gram.dtype == np.float64:
            return None
        self._gram = self._built("float64")
        return self._factor(shift)

    @staticmethod
    def _call(routine: str, matrix: Array, *arguments: Array, **options: bool) -> Any:
        function = getattr(lapack(), ("s" if matrix.dtype == np.float32 else "d") + routine)
        with threads.one_blas_thread():
            return function(matrix, *arguments, **options)
