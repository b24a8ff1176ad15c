"""The checks of an activation and of a loss: each derivative against finite differences."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from bpkit.engine.objective import BatchObjective
from bpkit.engine.problem import Problem
from bpkit.engine.samples import Samples
from bpkit.network.architecture import Architecture
from bpkit.network.passes import picks
from bpkit.plugin import Activation, Array, Loss, Output
from bpkit.plugin.registry import ACTIVATION, LOSS, installed
from bpkit.testing.subject import Subject, close, same

STEP, TOLERANCE = 1e-6, 1e-5
UNITS, ROWS = 3, 40


def check_activation(activation: object) -> None:
    """It must have a valid schema, leave its arguments alone, treat each row by itself, keep to its
    bounds, stay finite, give the derivative of its own curve, and agree with its compiled form."""
    subject = Subject(activation, ACTIVATION)
    f, rng = subject.fresh(), np.random.default_rng(0)
    z, upstream = rng.normal(0, 2, (UNITS, ROWS)), rng.normal(size=(UNITS, ROWS))
    z = abs(z) if f.role == "radial" else z
    for size in 1, 1000:
        out = subject.call(f.apply, z=size * z)
        subject.require(np.shape(out) == z.shape, f"gave shape {np.shape(out)}, not {z.shape}.")
        low, high = f.bounds
        subject.require(
            ((low <= out) & (out <= high)).all(),
            f"gave values that are NaN or outside its bounds {f.bounds}, for net inputs up to "
            f"{abs(size * z).max():.0f}.",
        )
    out = subject.call(f.apply, z=z)
    subject.require(same(out, f.apply(z)), "is not deterministic.")
    subject.require(close(out[:, :5], f.apply(z[:, :5]), 1e-12), "must treat each row by itself.")
    subject.require(
        close(f.apply(np.array([z, z]))[1], out, 1e-12),
        "must take a stack of matrices too: the units are axis -2.",
    )
    got = subject.call(f.backward, z=z, out=out, upstream=upstream)
    subject.require(
        f.role == "threshold" or close(got, _slopes(lambda v: f.apply(v) * upstream, z), TOLERANCE),
        "has a `backward` that is not `upstream` times the derivative of `apply`.",
    )
    back = subject.call(f.inverse, out=out)
    subject.require(back is None or close(back, z, 1e-6), "has an `inverse` that is not one.")
    if f.alpha_is_slope:
        subject.require(
            hasattr(f, "alpha")
            and all(map(math.isfinite, f.bounds))
            and close(f.with_slope(2 * f.slope).apply(z), f.apply(2 * z), 1e-12),
            "declares `alpha_is_slope`, so it must be f(αx), with finite bounds.",
        )
    _check_compiled(subject, f, installed().get(LOSS, "sse")(), rng.uniform(size=(ROWS, UNITS)))


def check_loss(loss: object) -> None:
    """It must have a valid schema, leave its arguments alone, never be negative, give the
    derivative of its value and, for LM, a curvature, and agree with its compiled form."""
    subject = Subject(loss, LOSS)
    own, rng = subject.fresh(), np.random.default_rng(0)
    usual = "sigmoid" if own.needs_probabilities or own.bounds[0] > -math.inf else "linear"
    f = installed().get(ACTIVATION, own.default_output or usual)()
    z, y = rng.normal(size=(UNITS, ROWS)), f.apply(rng.normal(size=(UNITS, ROWS)))
    weights = rng.uniform(0.5, 2, (1, ROWS))

    def call(method: Any, z: Array, **arguments: Array) -> Any:
        output = Output(z.copy(), f, out := np.array(f.apply(z)))
        result = subject.call(method, output=output, y=y, **arguments)
        subject.require(same([output.z, out], [z, f.apply(z)]), "changed its argument `out`.")
        return result

    terms = call(own.terms, z)
    subject.require(np.shape(terms) == z.shape, f"gave shape {np.shape(terms)}, not {z.shape}.")
    subject.require((terms >= -1e-12).all(), "gave a value that is negative or NaN.")
    delta = call(own.delta, z, weights=weights)
    subject.require(
        close(delta, _slopes(lambda v: call(own.terms, v) * weights, z), TOLERANCE),
        "has a derivative that is not that of its value.",
    )
    if own.gauss_newton:
        roots = call(own.sensitivity, z, pick=picks(UNITS, float))
        rebuilt = (roots * call(own.residuals, z)[:, None]).sum(axis=0) * weights
        subject.require(
            close(rebuilt, delta, 1e-9) and abs(call(own.residuals, z)).max() < 1e6,
            "declares `gauss_newton`, so its curvature must be positive and finite.",
        )
        plain = Output(z, f, f.apply(z)).backward(picks(UNITS, float) * np.ones_like(z))
        subject.require(
            not own.quadratic or close(roots, plain, 1e-12),
            "has a curvature other than 1, so it must declare `quadratic = False`.",
        )
    _check_compiled(subject, f, own, y.T)


def _slopes(function: Callable[[Array], Array], z: Array) -> Array:
    """The derivative of each row's sum by each of its net inputs."""
    changes = (
        function(z + STEP * pick) - function(z - STEP * pick) for pick in picks(UNITS, float)
    )
    return np.array([change.sum(axis=0) for change in changes]) / (2 * STEP)  # type: ignore[no-any-return]


def _check_compiled(subject: Subject, f: Activation, loss: Loss, y: Array) -> None:
    rng = np.random.default_rng(1)
    layer = "rbf" if f.role == "radial" else "dense", UNITS, f
    problem, x = Problem(Architecture.connected(2, [layer]), loss), rng.normal(size=(ROWS, 2))
    w = rng.normal(size=problem.architecture.layout.size)
    objective, block = BatchObjective(problem, Samples(x, y)), np.hstack([x, y, x[:, :1] ** 0]).T
    value, gradient = problem.gradient_sweep(w, w, block)
    subject.require(
        close(objective.summed_gradient(w), gradient, 1e-9)
        and close(objective.loss(w), objective.scale * value[0], 1e-9),
        "gives other values when it is compiled. Its methods must depend on their arguments alone.",
    )
