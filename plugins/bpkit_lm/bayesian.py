from typing import ClassVar

import attrs

from bpkit.plugin import Array, Context, Objective, State, Step, param
from bpkit_lm.lm import LevenbergMarquardt


@attrs.frozen(kw_only=True)
class BayesianLM(LevenbergMarquardt):
    """LM on Σe² + λΣw², with λ set from the data, so that a large network does not overfit.

    γ = Σ s/(s + λ)          λ = γ·Σe² / ((N − γ)·Σw²)

    The s are the eigenvalues of JᵀJ, N is the number of residuals, and γ counts the weights that
    the data determine (MacKay, 1992; Foresee and Hagan, 1997).
    """

    name: ClassVar[str] = "bayesian_lm"
    needs: ClassVar[frozenset[str]] = LevenbergMarquardt.needs | {"no_weight_decay"}
    patience: ClassVar[int] = 25

    decay: float = param(default=0.01, gt=0, doc="Starting λ.")

    def init(self, objective: Objective, w: Array, context: Context) -> State:
        return super().init(objective, w, context) | {"decay": self.decay}

    def step(self, objective: Objective, w: Array, state: State, context: Context) -> Step:
        model = self.linearize(objective, w, state, context)
        step = self.descend(objective, model, w, state, state["decay"])
        gamma = model.effective_parameters(state["decay"])
        errors = 2 * objective.loss(step.weights) / objective.scale
        spread = (objective.residuals - gamma) * float(step.weights @ step.weights)
        decay = gamma * errors / spread if spread > 0 and gamma * errors > 0 else state["decay"]
        log = {**step.log, "decay": decay, "effective_parameters": gamma}
        return Step(step.weights, step.state | {"decay": decay}, log, step.stop)
