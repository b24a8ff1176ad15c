"""Importance read from the weights alone. Each measure is inputs x outputs."""

from collections.abc import Callable, Iterator
from functools import reduce

import numpy as np

from bpkit.engine.activations import Softmax, alpha_of
from bpkit.errors import ModelError
from bpkit.model.model import Model
from bpkit.model.scaling import Scaling
from bpkit.plugin import Array


def olden(model: Model) -> Array:
    """Σ over the paths from an input to an output of the product of their weights: W₁W₂…Wₙ.

    A category gets the difference between its highest and its lowest level.
    """
    by_feature = sum(share * reduce(np.matmul, chain) for share, chain in _chains(model))
    return _by_input(model, np.asarray(by_feature), lambda levels: np.ptp(levels, axis=0))


def garson(model: Model) -> Array:
    """Each unit's weights as shares, |w_ij| / Σ_i |w_ij|, multiplied along the paths and summed."""
    by_feature = sum(
        share * _shares(reduce(np.matmul, map(_shares, chain))) for share, chain in _chains(model)
    )
    return _by_input(model, np.asarray(by_feature), lambda levels: levels.sum(axis=0))


def _shares(weights: Array) -> Array:
    totals = abs(weights).sum(axis=0)
    shares: Array = abs(weights) / np.where(totals, totals, 1)
    return shares


def _chains(model: Model) -> Iterator[tuple[float, list[Array]]]:
    """Each network's share, and its weight matrices from the features to the targets."""
    before = _mixing(model.input_scaling, model.columns.feature_names)
    after = _mixing(model.target_scaling, list(model.columns.targets))
    for network in model.networks:
        chain = [
            np.asarray(layer.weights, np.float64) * (alpha_of(layer.activation) or 1)
            for layer in network.layers
        ]
        if isinstance(network.layers[-1].activation, Softmax):
            # What is added to every class alike changes nothing.
            chain[-1] = chain[-1] - chain[-1].mean(axis=1, keepdims=True)
        chain[0] = before[:, None] * chain[0] if before.ndim == 1 else before @ chain[0]
        if after.ndim == 2:
            chain[-1] = chain[-1] @ np.linalg.pinv(after)
        yield network.share, chain


def _mixing(scaling: Scaling, names: list[str]) -> Array:
    """The matrix from scaled columns to what the network sees, or its diagonal if nothing mixes.

    Until a step mixes them, columns stay in scaled units, which is what makes their weights
    comparable. Only a scale's sign counts there, so a constant column counts for nothing.
    """
    mixing = np.ones(len(names))
    for step in scaling.steps:
        linear = step.affine and not step.affine.log
        renames = list(step.outputs) != [names[index] for index in step.taken]
        mixes = step.affine.scale.ndim == 2 if step.affine else renames
        if not linear and (mixes or mixing.ndim == 2):
            raise ModelError(f"Weights cannot be traced to columns through the {step.name} step.")
        names = step.names_after(names)
        if not step.affine:
            continue
        scale = step.affine.scale
        if not mixes and mixing.ndim == 1:
            mixing[step.taken] *= np.sign(scale)
            continue
        matrix = np.zeros((step.width, step.width_after))
        kept, given = step.places_after
        matrix[step.untouched, kept] = 1
        matrix[np.ix_(step.taken, given)] = scale if mixes else np.diag(scale)
        mixing = mixing[:, None] * matrix if mixing.ndim == 1 else mixing @ matrix
    return mixing


def _by_input(model: Model, by_feature: Array, join: Callable[[Array], Array]) -> Array:
    inputs = model.columns.inputs
    parts = np.split(by_feature, np.cumsum([column.width for column in inputs])[:-1])
    pairs = zip(inputs, parts, strict=True)
    return np.array([join(part) if column.categories else part[0] for column, part in pairs])
