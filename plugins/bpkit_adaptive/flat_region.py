from typing import ClassVar

import attrs

from bpkit.plugin import Adjustment, Progress, State, param


@attrs.frozen(kw_only=True)
class FlatRegion:
    """Lowers α when the error has stalled and units are saturated, to give them slope again.

    A stall alone is no reason: a network that starts small stalls too, and a lower α would only
    flatten it further.
    """

    name: ClassVar[str] = "flat_region"
    needs: ClassVar[frozenset[str]] = frozenset({"alpha"})

    window: int = param(default=50, ge=1, doc="Epochs between looks, and so between changes.")
    tolerance: float = param(default=0.01, gt=0, doc="A smaller relative fall is a stall.")
    saturated: float = param(default=0.25, ge=0, lt=1, doc="Share of flat outputs that it takes.")
    factor: float = param(default=0.5, gt=0, lt=1, doc="What α is multiplied by.")
    floor: float = param(default=0.05, gt=0, doc="Lowest α.")

    def adjust(self, progress: Progress, state: State) -> tuple[State, Adjustment]:
        if progress.epoch == 0 or progress.epoch % self.window:
            return state, Adjustment()
        stalled = progress.loss[-1] > (1 - self.tolerance) * progress.loss[-1 - self.window]
        if not (stalled and progress.saturation() > self.saturated):
            return state, Adjustment()
        lowered = (a and min(a, max(a * self.factor, self.floor)) for a in progress.alphas)
        return state, Adjustment(alphas=tuple(lowered))
