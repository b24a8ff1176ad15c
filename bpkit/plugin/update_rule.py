"""The base of optimizers that change each weight from its own gradient alone."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from typing import Any, ClassVar, Self

import attrs
import numpy as np

from bpkit.plugin.layout import Array
from bpkit.plugin.optimizer import Context, Objective, State, Step
from bpkit.plugin.params import PerLayer, is_single, per_layer_values


class UpdateRule(ABC):
    """Write `update`, and get `init`, `step`, per-layer values, schedules and the compiled loop."""

    remembers: ClassVar[tuple[str, ...]] = ()
    """The arrays in `memory`. Each has one entry for each weight, and starts at zero."""

    @abstractmethod
    def update(self, w: Array, g: Array, memory: State, t: float) -> tuple[Array, State]:
        """The next weights and memory, from the gradient `g` at update number `t`, from 1.

        Here each `PerLayer` parameter is lined up with `w`, and `rate` includes the schedules.
        """

    def init(self, objective: Objective, w: Array, context: Context) -> State:
        return {"updates": 0} | {name: np.zeros_like(w) for name in self.remembers}

    def step(self, objective: Objective, w: Array, state: State, context: Context) -> Step:
        values = self.scheduled(context)
        rule = self.having({name: objective.layout.spread(value) for name, value in values.items()})
        t = state["updates"] + 1
        memory = {name: state[name] for name in self.remembers}
        w, memory = rule.update(w, objective.gradient(w), memory, t)
        return Step(w, {"updates": t, **memory}, self.log(values))

    def scheduled(self, context: Context) -> dict[str, PerLayer]:
        """The per-layer parameters, and the rate as the schedules have it now."""
        values = per_layer_values(self)
        if (rate := getattr(self, "rate", None)) is not None:
            by = context.rate_multiplier
            values["rate"] = tuple(r * by for r in rate) if isinstance(rate, tuple) else rate * by
        return values

    def having(self, values: Mapping[str, Any]) -> Self:
        return attrs.evolve(self, **values)  # type: ignore[misc]

    @staticmethod
    def log(values: Mapping[str, PerLayer]) -> dict[str, float]:
        return per_layer_log("rate", values["rate"]) if "rate" in values else {}


def per_layer_log(name: str, value: PerLayer) -> dict[str, float]:
    """History entries for a per-layer value: `name`, or `name_1`, `name_2` and so on."""
    if is_single(value):
        return {name: float(value)}
    return {f"{name}_{layer}": float(each) for layer, each in enumerate(value, 1)}
