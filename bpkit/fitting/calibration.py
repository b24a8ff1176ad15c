"""Probabilities that are as sure as the held-out rows allow, and true for rare classes."""

import attrs
import numpy as np

from bpkit.data.dataset import Dataset
from bpkit.model import classes
from bpkit.model.model import Model
from bpkit.model.networks import Network
from bpkit.plugin import Array
from bpkit.spec.models import Spec

SHIFT_PENALTY, GAIN_SPREAD = 0.1, 0.5
LOG_GAINS = np.linspace(-0.7, 1, 35)


def with_calibration(spec: Spec, dataset: Dataset) -> Spec:
    """Weights for the classes are a request for other probabilities than the true ones."""
    ensemble = spec.ensemble
    open_to_it = ensemble and ensemble.folds and ensemble.calibrate is None
    if ensemble and open_to_it and not spec.data.class_weights and dataset.columns.classes:
        return attrs.evolve(spec, ensemble=attrs.evolve(ensemble, calibrate=True))
    return spec


def calibrated(model: Model, dataset: Dataset, rows: Array, held_out: Array) -> Model:
    """Scale the networks' log-odds, then shift them, to lower the held-out cross-entropy.

    Decay, smoothing, early stopping and blending all pull probabilities towards even.
    """
    if not dataset.columns.classes or not np.isfinite(held_out).all():
        return model
    logs = np.log(classes.probabilities(held_out) + 1e-12)
    weights = np.ones(len(rows)) if dataset.weights is None else dataset.weights[rows]
    weights, members = weights / weights.mean(), classes.coded(dataset.y[rows, 0], logs.shape[1])
    gain = _gain(logs, members, weights)
    shifts = _shifts(gain * logs, members, weights)
    networks = tuple(_adjusted(each, gain, shifts) for each in model.networks)
    return attrs.evolve(model, networks=networks)


def _gain(logs: Array, members: Array, weights: Array) -> float:
    """Temperature scaling (Guo et al., 2017), with a prior that keeps few rows from deciding it."""
    own = (members * logs).sum(axis=1)
    costs = [weights @ (np.log(np.exp(g * logs).sum(axis=1)) - g * own) for g in np.exp(LOG_GAINS)]
    return float(np.exp(LOG_GAINS[np.argmin(costs + (LOG_GAINS / GAIN_SPREAD) ** 2 / 2)]))


def _shifts(logits: Array, members: Array, weights: Array) -> Array:
    """By Newton's method, until elusive classes' mean probabilities are their shares."""
    shifts, counts = np.zeros(logits.shape[1]), weights @ members
    # A class that the model picks out well is off by a lack of confidence, which no shift mends.
    elusive = np.flatnonzero(weights @ (members * classes.softmax(logits)) < counts / 2)
    for _ in range(20):
        p = classes.softmax(logits + shifts)
        curvature = np.diag(weights @ p + SHIFT_PENALTY) - (p.T * weights) @ p
        slope = counts - weights @ p - SHIFT_PENALTY * shifts
        step = np.linalg.solve(curvature[np.ix_(elusive, elusive)], slope[elusive])
        shifts[elusive] += step / abs(step).max(initial=1)
    return shifts


def _adjusted(network: Network, gain: float, shifts: Array) -> Network:
    *hidden, last = network.layers
    activation = last.operation.activation
    if last.operation.kind != "dense" or not activation.gives_probabilities:
        return network
    shifts = shifts if len(last.biases) > 1 else np.diff(shifts)
    biases = (gain * last.biases + shifts / (activation.slope or 1)).astype(last.biases.dtype)
    adjusted = attrs.evolve(last, parameters={"weights": gain * last.weights, "biases": biases})
    return attrs.evolve(network, layers=(*hidden, adjusted))
