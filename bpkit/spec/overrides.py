"""Setting one value of a document by its dotted path, for `--set` and for searches."""

import copy
import json
from collections.abc import Mapping
from typing import Any

from bpkit.errors import SpecError
from bpkit.spec.documents import Document, to_document

_COMPONENT_LISTS = ("stop", "schedules", "inputs", "targets")


def parse_override(text: str) -> tuple[str, Any]:
    """PATH=VALUE. A value that is not JSON is text, so names need no quotes."""
    path, equals, value = text.partition("=")
    if not (path.strip() and equals):
        raise SpecError(f"--set takes PATH=VALUE, such as network.hidden=[20], not {text!r}.")
    try:
        return path.strip(), json.loads(value)
    except (ValueError, RecursionError):
        return path.strip(), value


def overridden(document: Document, values: Mapping[str, Any]) -> Document:
    """A copy with each path set to its value. None removes the key."""
    result: Document = to_document(document)
    for path, value in values.items():
        result = _set(result, path.split("."), copy.deepcopy(value), [])
    if "network.hidden" in values and "network.layers" not in values:
        result["network"].pop("layers", None)
    return result


def _set(node: Any, keys: list[str], value: Any, done: list[str]) -> Any:
    if not keys:
        return value
    key, parent = keys[0], done[-1] if done else ""
    if node is None:
        node = [] if parent in _COMPONENT_LISTS else {}
    elif isinstance(node, str):
        node = {"path" if parent.endswith("path") else "name": node}
    if isinstance(node, dict):
        if done == ["training"] and key == "0":
            return _set(node, keys[1:], value, [*done, key])
        node[key] = _set(node.get(key), keys[1:], value, [*done, key])
        return {name: item for name, item in node.items() if name != key or item is not None}
    path, here = ".".join([*done, *keys]), ".".join(done)
    if not isinstance(node, list):
        raise SpecError(f"{path}: {here} is a single value, with nothing inside to set.")
    index = _index(node, key, by_name=parent in _COMPONENT_LISTS)
    if index is None:
        span = f"give a position from 0 to {len(node) - 1}" if node else "it is empty"
        raise SpecError(f"{path}: {here} is a list; {span}.")
    item = _set(node[index], keys[1:], value, [*done, key])
    return [*node[:index], *([] if item is None else [item]), *node[index + 1 :]]


def _index(items: list[Any], key: str, by_name: bool) -> int | None:
    """The position of `key`, a number or a component's name. A new name is added to the list."""
    if key.isdecimal():
        return int(key) if len(key) < 10 and int(key) < len(items) else None
    if not by_name:
        return None
    names = [item.get("name") if isinstance(item, dict) else item for item in items]
    if key not in names:
        items.append(key)
    return [*names, key].index(key)
