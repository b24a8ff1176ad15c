"""Two matrix computations that a Gaussian process repeats often."""

import numpy as np
from scipy.linalg import blas, lapack

from bpkit.plugin import Array


def squared_distances(z: Array, centres: Array) -> Array:
    left, right = np.ones((len(z), z.shape[1] + 2)), np.ones((len(centres), z.shape[1] + 2))
    left[:, :-2], left[:, -2] = -2 * z, np.vecdot(z, z)
    right[:, :-2], right[:, -1] = centres, np.vecdot(centres, centres)
    return left @ right.T


def lower_inverse(lower: Array) -> Array:
    """Of a triangular matrix, by halves, which is twice as quick as OpenBLAS on its own."""
    half = len(lower) // 2
    if half < 32:
        return lapack.get_lapack_funcs("trtri", (lower,))(lower, lower=True)[0]  # type: ignore[no-any-return]
    inverse = np.zeros_like(lower)
    first = inverse[:half, :half] = lower_inverse(lower[:half, :half])
    second = inverse[half:, half:] = lower_inverse(lower[half:, half:])
    multiply = blas.get_blas_funcs("trmm", (lower,))
    corner = multiply(-1, first, lower[half:, :half], side=1, lower=True)
    inverse[half:, :half] = multiply(1, second, corner, lower=True, overwrite_b=True)
    return inverse
