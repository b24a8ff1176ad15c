"""Quickprop for bpkit."""

from typing import ClassVar

import attrs
import numpy as np

from bpkit.plugin import Array, PerLayer, State, UpdateRule, hookimpl, param


@attrs.frozen(kw_only=True)
class Quickprop(UpdateRule):
    """Jumps to the minimum of a parabola through each weight's last two slopes.

    Δw(t) = g(t) / (g(t−1) − g(t)) · Δw(t−1) − rate·g(t)

    The factor is at most `max_growth`, which also stands in when the parabola has no minimum
    ahead. The gradient term is left out once the slope has changed sign (Fahlman, 1988).
    """

    name: ClassVar[str] = "quickprop"
    needs: ClassVar[frozenset[str]] = frozenset({"full_batch"})
    remembers: ClassVar[tuple[str, ...]] = ("gradient", "change")

    rate: PerLayer = param(default=0.1, gt=0, doc="Step size of the gradient term.")
    max_growth: float = param(default=1.75, gt=0, doc="Largest ratio of a change to the last.")

    def update(self, w: Array, g: Array, memory: State, t: float) -> tuple[Array, State]:
        last = memory["change"]
        # The slopes along the last change, now and before it. Negative is downhill.
        now, before = g * last, memory["gradient"] * last
        curves_up = now > before
        jump = now / np.where(curves_up, before - now, 1)
        factor = np.where(curves_up, jump, np.where(now < 0, self.max_growth, -1))
        factor = np.clip(factor, -self.max_growth, self.max_growth)
        change = factor * last - self.rate * np.where(now > 0, 0, g)
        return w + change, {"gradient": g, "change": change}


@hookimpl
def bpkit_optimizers() -> list[type]:
    return [Quickprop]
