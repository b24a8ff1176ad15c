"""Saying which component failed, when one raises or returns what its contract does not allow."""

import traceback
from types import TracebackType
from typing import Any

from bpkit.errors import BpkitError, PluginError


class Blame:
    """Around a call to a component and the unpacking of its result."""

    def __init__(self, component: Any) -> None:
        self._component = component

    def __enter__(self) -> None:
        pass

    def __exit__(self, _: object, error: BaseException | None, trace: TracebackType | None) -> None:
        if not isinstance(error, Exception) or isinstance(error, BpkitError | MemoryError):
            return
        component, where = self._component, "did not keep to its contract"
        for frame, line in traceback.walk_tb(trace):
            if type(frame.f_locals.get("self")) is type(component):
                where = f"failed in {frame.f_code.co_name} ({frame.f_code.co_filename}:{line})"
        raise PluginError(
            f"The component {component.name!r} {where}: {type(error).__name__}: {error}"
        ) from error
