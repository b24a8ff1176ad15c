"""JᵀJ and JJᵀ, without ever holding the Jacobian J.

The part of a row of J that belongs to layer l is the outer product of the layer's input a_l and
the residual's derivative δ_l.
"""

import functools
import itertools
from collections.abc import Callable, Iterator, Sequence
from typing import TypeVar

import numpy as np

from bpkit.engine import threads
from bpkit.engine.losses import Loss
from bpkit.engine.network import Layer, backward, forward, gradients
from bpkit.engine.problem import Problem
from bpkit.engine.rows import Rows
from bpkit.plugin import Array, Layout

Factor = TypeVar("Factor")
Paired = TypeVar("Paired")

BLOCK_VALUES = 200_000
LEAST_BLOCK = 256
STRIPE_WORK = 1e8
"""Multiplications that repay handing work to another thread."""
STRIPE_BYTES = 2**28
"""The most that the stripes' partial matrices may take together."""


def residual_deltas(
    layers: Sequence[Layer],
    loss: Loss,
    inputs: Sequence[Array],
    out: Array,
    pick: Array,
    weights: Array | None,
) -> list[Array]:
    """Each layer's δ for the residuals in `pick`."""
    sensitivity = loss.sensitivity(out, layers[-1].activation, pick)
    if weights is not None:
        sensitivity *= np.sqrt(weights)
    return backward(layers, inputs, sensitivity)


def _factors(
    problem: Problem, layers: Sequence[Layer], rows: Rows
) -> tuple[list[Array], list[Array], Array]:
    """Each layer's a (inputs x rows) and δ (residuals x units x rows), and the outputs."""
    inputs, z = forward(layers, rows.x.T.astype(layers[0].weights.dtype, order="C"))
    out = layers[-1].activation.apply(z)
    every = np.eye(len(out), dtype=out.dtype)[:, :, None]
    return inputs, residual_deltas(layers, problem.loss, inputs, out, every, rows.weights), out


def weight_gram(problem: Problem, w: Array, sample: Array | None, dtype: str) -> Array:
    """JᵀJ, weights x weights, over the rows in `sample` if there is one."""
    layout = problem.architecture.layout
    layers = problem.architecture.layers(w, dtype)
    rows = problem.rows if sample is None else problem.rows[sample]
    single_output = layout.sizes[-1] == 1
    products = _jacobian_products if single_output else _pair_products

    def over(blocks: list[slice]) -> list[Array]:
        totals: list[Array] = []
        for block in blocks:
            inputs, deltas, _ = _factors(problem, layers, rows[block])
            totals = _add(totals, products(layout, inputs, deltas))
        return totals

    stripes = threads.stripes(
        len(rows),
        block=max(LEAST_BLOCK, BLOCK_VALUES // layout.size),
        least=int(STRIPE_WORK / layout.size**2) + LEAST_BLOCK,
        most=max(2, min(threads.MOST_STRIPES, STRIPE_BYTES // (8 * layout.size**2))),
    )
    totals = functools.reduce(_add, threads.in_parallel(over, stripes))
    return totals[0] if single_output else assemble(layout, totals)


def _add(totals: list[Array], parts: list[Array]) -> list[Array]:
    for total, part in zip(totals, parts, strict=False):
        total += part
    return totals or parts


def _jacobian_products(layout: Layout, inputs: list[Array], deltas: list[Array]) -> list[Array]:
    """With one residual to a row, a block of Jᵀ times its own transpose is quickest."""
    block = np.empty((layout.size, inputs[0].shape[1]), inputs[0].dtype)
    for part, a, (delta,) in zip(layout.slices, inputs, deltas, strict=True):
        layer = block[part].reshape(len(a) + 1, *delta.shape)
        np.multiply(a[:, None], delta, out=layer[:-1])
        layer[-1] = delta
    return [block @ block.T]


def _pair_products(layout: Layout, inputs: list[Array], deltas: list[Array]) -> list[Array]:
    ones = np.ones_like(inputs[0][:1])
    inputs = [np.concatenate([a, ones])[None] for a in inputs]
    return [a @ delta.T for a, delta in paired_factors(inputs, deltas, pairs)]


def paired_factors(
    inputs: Sequence[Factor], deltas: Sequence[Factor], pairs: Callable[[Factor, Factor], Paired]
) -> Iterator[tuple[Paired, Paired]]:
    """Block (l, m) of JᵀJ is Σ_rows (a_l a_mᵀ) ⊗ (Σ_outputs δ_l δ_mᵀ).

    Summing over the outputs first makes the large product independent of their number. Where
    l = m both factors are symmetric, so only one triangle of each is formed.
    """
    for low, high in _layer_pairs(len(inputs)):
        yield pairs(inputs[low], inputs[high]), pairs(deltas[low], deltas[high])


def _layer_pairs(depth: int) -> Iterator[tuple[int, int]]:
    return itertools.combinations_with_replacement(range(depth), 2)


def pairs(left: Array, right: Array) -> Array:
    """Σ_o left[o, i]·right[o, j] for each pair (i, j), or each with i ≤ j if they are one array."""
    _, count, rows = left.shape
    if left is not right:
        return np.einsum("oir,ojr->ijr", left, right).reshape(-1, rows)  # type: ignore[no-any-return]
    # Pairing each i with (i + k) mod count, for k up to half of it, reaches every pair in one call.
    twice = np.concatenate([left, left], axis=1)
    outer, middle, inner = twice.strides
    shape = (len(left), count // 2 + 1, count, rows)
    shifted = np.ndarray(shape, twice.dtype, twice, strides=(outer, middle, middle, inner))
    return np.einsum("oir,okir->kir", left, shifted).reshape(-1, rows)  # type: ignore[no-any-return]


@functools.lru_cache(maxsize=64)
def _pair_positions(left: int, right: int, symmetric: bool) -> Array:
    """Where `pairs` put the pair (i, j)."""
    i, j = np.indices((left, right))
    if not symmetric:
        return i * right + j
    ahead, behind = (j - i) % left * left + i, (i - j) % left * left + j
    return np.minimum(ahead, behind)  # type: ignore[no-any-return]


def assemble(layout: Layout, products: list[Array]) -> Array:
    """JᵀJ, from the product of each of the `paired_factors`."""
    gram = np.empty((layout.size, layout.size), products[0].dtype)
    for (low, high), product in zip(_layer_pairs(len(layout.shapes)), products, strict=True):
        (inputs, units), (other_inputs, other_units) = layout.shapes[low], layout.shapes[high]
        by_units = product.take(_pair_positions(units, other_units, low == high), axis=1)
        both = by_units.take(_pair_positions(inputs + 1, other_inputs + 1, low == high), axis=0)
        block = both.transpose(0, 2, 1, 3).reshape((inputs + 1) * units, -1)
        gram[layout.slices[low], layout.slices[high]] = block
        if low != high:
            gram[layout.slices[high], layout.slices[low]] = block.T
    return gram


class ResidualGram:
    """JJᵀ = Σ_l (Δ_lᵀΔ_l) ⊙ (A_lᵀA_l + 1), for when residuals are fewer than weights."""

    def __init__(self, problem: Problem, w: Array, shared: dict[str, Array]) -> None:
        rows, layers = problem.rows, problem.architecture.layers(w, "float64")
        self._layout = problem.architecture.layout
        self._inputs, self._deltas, out = _factors(problem, layers, rows)
        self._residuals = problem.loss.residuals(out, rows.y.T, layers[-1].activation)
        if rows.weights is not None:
            self._residuals *= np.sqrt(rows.weights)
        if "first layer" not in shared:
            shared["first layer"] = _inner_products(self._inputs[0]) + 1
        overlaps = [shared["first layer"], *(_inner_products(a) + 1 for a in self._inputs[1:])]
        terms = map(self._term, self._deltas, overlaps)
        self.matrix: Array = functools.reduce(lambda total, term: total.__iadd__(term), terms)

    @staticmethod
    def _term(delta: Array, overlap: Array) -> Array:
        outputs, units, rows = delta.shape
        term = _inner_products(delta.transpose(1, 0, 2).reshape(units, -1))
        by_row = term.reshape(outputs, rows, outputs, rows)
        by_row *= overlap[:, None]
        return term

    def residuals_after(self, step: Array | None) -> Array:
        """e + J·step."""
        residuals = self._residuals.copy()
        if step is not None:
            changes = self._layout.split(step)
            for (weights, biases), a, delta in zip(
                changes, self._inputs, self._deltas, strict=True
            ):
                residuals += (delta * (weights.T @ a + biases[:, None])).sum(axis=1)
        return residuals.ravel()

    def pull_back(self, vector: Array) -> Array:
        """Jᵀ·vector."""
        by_output = vector.reshape(self._residuals.shape)
        deltas = [np.einsum("our,or->ur", delta, by_output) for delta in self._deltas]
        return Layout.join(gradients(self._inputs, deltas))


def _inner_products(columns: Array) -> Array:
    # With so few terms in each sum, a general product beats the symmetric one that NumPy picks.
    return np.dot(columns.T.copy(), columns)  # type: ignore[no-any-return]
