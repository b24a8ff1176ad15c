"""Components' state as JSON values, exactly and without pickle."""

import base64
import math
import re
from typing import Any

import numpy as np

from bpkit.plugin.blame import Blame

_ARRAY, _FLOAT = "$array", "$float"
_DTYPE = re.compile(r"[<>|][biufcmMSU]\d+(\[\w+\])?")


def state_to_json(value: Any) -> Any:
    if isinstance(value, float):
        return float(value) if math.isfinite(value) else {_FLOAT: str(value)}
    if isinstance(value, np.ndarray | np.generic) and _DTYPE.fullmatch(value.dtype.str):
        content = base64.b64encode(value.tobytes()).decode()
        shape = value.shape if isinstance(value, np.ndarray) else None
        return {_ARRAY: content, "dtype": value.dtype.str, "shape": shape}
    if isinstance(value, dict) and all(isinstance(key, str) for key in value):
        return {key: state_to_json(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return list(map(state_to_json, value))
    if value is None or isinstance(value, int | str):
        return value
    raise TypeError(f"a state may hold only arrays and numbers, not {value!r:.60}.")


def require_plain(component: object, state: Any) -> None:
    """Refuse a state that cannot be saved."""
    with Blame(component):
        state_to_json(state)


def state_from_json(value: Any) -> Any:
    if isinstance(value, list):
        return list(map(state_from_json, value))
    if not isinstance(value, dict):
        return value
    if _FLOAT in value:
        return float(value[_FLOAT])
    if _ARRAY in value:
        if not _DTYPE.fullmatch(value["dtype"]):
            raise ValueError(f"{value['dtype']!r} is not a type of array")
        flat = np.frombuffer(base64.b64decode(value[_ARRAY]), value["dtype"]).copy()
        return flat[0] if value["shape"] is None else flat.reshape(value["shape"])
    return {key: state_from_json(item) for key, item in value.items()}
