from typing import ClassVar, Literal

import attrs
import numpy as np

from bpkit.plugin import Array, Context, Linearization, Objective, State, Step, param

SMALLEST_MU = 1e-20
FIRST_SAMPLE = 2
"""Residuals for each weight in the first sample of rows."""
LEAST_SAMPLE = 1000
POOR_GAIN = 0.5
"""A step that gives less than this share of its predicted fall may be the sample's fault."""
SAMPLE_GROWTH = 1.2
"""What the sample is multiplied by after a poor or a rejected step."""


@attrs.frozen(kw_only=True)
class LevenbergMarquardt:
    """Damped Gauss-Newton steps: the quickest way to a low error for small networks.

    (JᵀJ + μI) Δw = −Jᵀe

    A step that lowers the error is kept and μ shrinks. Otherwise μ grows and the system is solved
    again. "classic" multiplies μ by 0.1 or 10. "nielsen" multiplies it by max(1/3, 1 − (2ρ − 1)³),
    where ρ is the actual fall over the predicted one, and by 2, 4, 8... after failures.
    """

    name: ClassVar[str] = "lm"
    needs: ClassVar[frozenset[str]] = frozenset({"full_batch", "curvature"})
    patience: ClassVar[int] = 15
    mu_per_row: ClassVar[float] = 0.1
    """Short first steps give validation stopping some simple networks to choose from."""

    damping: Literal["nielsen", "classic"] = param(default="nielsen", doc="The rule for μ.")
    mu: float | None = param(
        default=None,
        gt=0,
        doc="Starting μ: 0.001 if classic, else 0.1 (bayesian_lm: 0.01) for each training row.",
    )
    max_mu: float = param(default=1e10, gt=0, doc="Training stops when μ passes this.")
    curvature: Literal["sampled", "exact"] | None = param(
        default=None,
        doc="On tall tables, build JᵀJ from a growing sample of rows. Exact if classic.",
    )

    def init(self, objective: Objective, w: Array, context: Context) -> State:
        classic = self.damping == "classic"
        sample = objective.rows
        if (self.curvature or ("exact" if classic else "sampled")) == "sampled":
            sample = max(
                LEAST_SAMPLE, FIRST_SAMPLE * len(w) * objective.rows // objective.residuals
            )
        mu = self.mu or (1e-3 if classic else self.mu_per_row * objective.rows)
        return {"mu": mu, "sample": sample}

    def step(self, objective: Objective, w: Array, state: State, context: Context) -> Step:
        model = self.linearize(objective, w, state, context)
        return self.descend(objective, model, w, state, 0.0)

    def linearize(
        self, objective: Objective, w: Array, state: State, context: Context
    ) -> Linearization:
        if 2 * state["sample"] > objective.rows:
            return objective.linearize(w)
        rows = context.rng.choice(objective.rows, int(state["sample"]), replace=False)
        return objective.linearize(w, rows)

    def descend(
        self, objective: Objective, model: Linearization, w: Array, state: State, decay: float
    ) -> Step:
        """One accepted step on the objective plus scale·decay·|w|²/2."""

        def error(v: Array) -> float:
            return objective.loss(v) + 0.5 * objective.scale * decay * float(v @ v)

        before, mu, growth = error(w), state["mu"], 2.0
        while mu <= self.max_mu:
            change, predicted = model.solve(mu, decay + objective.weight_decay / objective.scale)
            objective.gradient(w + change)  # Most trials are kept, and the loss comes with it.
            fall = before - error(w + change)
            if fall > 0 and predicted > 0:
                gain = min(fall / predicted, 1.0)
                poor = gain < POOR_GAIN or mu > state["mu"]
                mu *= 0.1 if self.damping == "classic" else max(1 / 3, 1 - (2 * gain - 1) ** 3)
                sample = state["sample"] * (SAMPLE_GROWTH if poor else 1)
                following = {"mu": max(mu, SMALLEST_MU), "sample": min(sample, objective.rows)}
                return Step(w + change, state | following, {"mu": following["mu"]})
            mu *= 10 if self.damping == "classic" else growth
            growth *= 2
        reason = f"no step lowers the error; μ reached {mu:.3g}, above the limit {self.max_mu:g}"
        return Step(np.array(w), state, {"mu": mu}, reason)
