"""From networks to one model: the best of restarts, the mean of folds, a blend of designs."""

from collections.abc import Mapping
from typing import TypeAlias

import attrs
import numpy as np

from bpkit.engine.training import Outcome
from bpkit.errors import TrainingError
from bpkit.fitting.calibration import calibrated
from bpkit.fitting.held_out import held_out_outputs
from bpkit.fitting.job import Job
from bpkit.model.model import Model
from bpkit.model.networks import Network
from bpkit.plugin import Array

BLEND_STEPS = 20
SHRINKAGE_ROWS = 20
"""With about this many rows, the usual shares count as much as what the errors say."""
OUTLYING = 0.1
"""A row counts half if it has this share of all the designs' squared errors."""

Starts: TypeAlias = list[list[int]]
"""A design's members, by their indices: folds x starts."""


@attrs.frozen(kw_only=True, eq=False)
class Combined:
    model: Model
    shares: dict[int, float]
    """Of each member that was kept, by its index."""
    out_of_fold: tuple[Array, Array] | None


def combined(job: Job, outcomes: Mapping[int, Outcome]) -> Combined:
    if job.start:
        return _continued(job.start, outcomes)
    grid, refitted = _starts(job, outcomes)
    by_design, out_of_fold = np.ones(1), None
    folds = [held for fold in grid[0] if (held := job.members[fold[0]].held_out) is not None]
    if folds:
        held = np.concatenate(folds)
        # A fold chose among its restarts, so only the first of them is scored on it.
        outputs = np.array(
            [held_out_outputs(job, {f[0]: outcomes[f[0]] for f in row}) for row in grid]
        )
        rows = job.rows.train[held]
        by_design = blend_shares(outputs - rows.y, rows.weights)
        owners = np.repeat(np.arange(len(folds)), list(map(len, folds)))
        blended = _blended_by_others(outputs, rows.y, rows.weights, owners)
        predicted = job.target_scaling.invert(blended)
        out_of_fold = (
            job.train[held],
            predicted if job.bounds is None else predicted.clip(*job.bounds),
        )
    shares = {
        min(starts, key=lambda index: outcomes[index].loss): float(share / len(kept))
        for share, row in zip(by_design, grid, strict=True)
        for kept in [refitted.get(job.members[row[0][0]].design, row)]
        for starts in kept
        if share
    }
    model = Model(
        columns=job.dataset.columns,
        input_scaling=job.input_scaling,
        target_scaling=job.target_scaling,
        networks=tuple(Network(tuple(outcomes[i].layers), share) for i, share in shares.items()),
        bounds=job.bounds,
        flat=len(job.dataset.columns.targets) == 1,
    )
    if out_of_fold and job.spec.ensemble and job.spec.ensemble.calibrate:
        model = calibrated(model, job.dataset, *out_of_fold)
    return Combined(model=model, shares=shares, out_of_fold=out_of_fold)


def _continued(start: Model, outcomes: Mapping[int, Outcome]) -> Combined:
    """A network that diverged, or had not begun at Ctrl-C, stays as it was."""
    trained = {index: each for index, each in outcomes.items() if each.status != "diverged"}
    if not trained:
        raise TrainingError(outcomes[min(outcomes)].reason)
    networks = [
        attrs.evolve(network, layers=tuple(trained[index].layers)) if index in trained else network
        for index, network in enumerate(start.networks)
    ]
    model = attrs.evolve(start, networks=networks, residuals=None, intervals=None)
    shares = {index: networks[index].share for index in trained}
    return Combined(model=model, shares=shares, out_of_fold=None)


def _blended_by_others(outputs: Array, y: Array, weights: Array | None, owners: Array) -> Array:
    """Each fold's outputs, blended in the shares that the other folds' errors give."""
    blended = outputs.mean(axis=0)
    for fold in np.unique(owners) if len(outputs) > 1 and owners.any() else ():
        own = owners == fold
        shares = blend_shares((outputs - y)[:, ~own], None if weights is None else weights[~own])
        blended[own] = np.einsum("d,dro->ro", shares, outputs[:, own])
    return blended  # type: ignore[no-any-return]


def blend_shares(errors: Array, weights: Array | None) -> Array:
    """Shares for the designs, from their errors: designs x rows x outputs.

    The shares are given out in twentieths, each to the design that most lowers the squared error
    of the mean. Where the rows are few, a penalty draws them to the usual shares: half for the
    first design, and the other half spread evenly.
    """
    errors = np.where(np.isnan(errors).all(axis=0), 0, errors)  # A blank target has no error.
    designs, rows, _ = errors.shape
    # Otherwise one wild row would give the blend to whichever design came nearest to it by luck.
    squares = np.square(errors).mean(axis=(0, 2))
    counts = 1 / (1 + squares / (OUTLYING * squares.sum() or 1))
    weighted = errors * (counts if weights is None else counts * weights)[:, None]
    products = np.einsum("dro,ero->de", errors, weighted)
    departures = np.eye(designs) - (np.eye(designs)[0] + 1 / designs) / 2
    products += departures @ departures.T * products.diagonal().min() * SHRINKAGE_ROWS / rows
    steps = np.zeros(designs)
    for _ in range(BLEND_STEPS):
        steps[np.argmin(2 * products @ steps + products.diagonal())] += 1
    return steps / BLEND_STEPS


def _starts(job: Job, outcomes: Mapping[int, Outcome]) -> tuple[list[Starts], dict[int, Starts]]:
    """Each design's members, and apart from them those that were refitted on all the rows.

    A design that lacks a fold which another has is left out.
    """
    usable = [index for index in sorted(outcomes) if outcomes[index].status != "diverged"]
    if not usable:
        raise TrainingError(outcomes[min(outcomes)].reason)
    # A network that was cut short would only drag a mean of finished ones down.
    finished = [index for index in usable if outcomes[index].status == "stopped"]
    if finished and job.members[0].held_out is not None:
        usable = finished
    found: dict[int, dict[int, list[int]]] = {}
    refitted: dict[int, Starts] = {}
    folded = any(job.members[index].held_out is not None for index in usable)
    for index in usable:
        member = job.members[index]
        if folded and member.held_out is None:
            refitted.setdefault(member.design, [[]])[0].append(index)
        elif folded or member.design == job.members[usable[0]].design:
            found.setdefault(member.design, {}).setdefault(member.fold, []).append(index)
    fullest = max(found.values(), key=len)
    whole = [list(folds.values()) for folds in found.values() if folds.keys() == fullest.keys()]
    return whole, refitted
