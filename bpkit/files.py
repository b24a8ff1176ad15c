"""Writing a file so that it is either whole or absent."""

import json
import math
import os
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from bpkit.errors import OutputError


@contextmanager
def writing(path: Path) -> Iterator[None]:
    """Report a failure to write as the user's own `path`."""
    try:
        yield
    except OSError as error:
        raise OutputError(f"Cannot write {path}: {error.strerror or error}.") from error


@contextmanager
def replacing(path: Path, scratch: Path | None = None) -> Iterator[Path]:
    """Yield a temporary path, in `scratch` or beside `path`, that replaces `path` on success."""
    writer = f"{os.getpid()}-{threading.get_native_id()}"
    partial = (scratch or path.parent) / f".bpkit-{writer}-{path.name}"
    with writing(path):
        path.parent.mkdir(parents=True, exist_ok=True)
        try:
            yield partial
            partial.replace(path)
        finally:
            partial.unlink(missing_ok=True)


def write_text(path: Path, text: str, scratch: Path | None = None) -> None:
    with replacing(path, scratch) as partial:
        partial.write_text(text, encoding="utf-8", errors="backslashreplace", newline="")


def write_json(path: Path, value: Any, scratch: Path | None = None) -> None:
    write_text(path, json_text(value) + "\n", scratch)


def json_text(value: Any, indent: str = "") -> str:
    """JSON for people to read: short objects, and lists of plain values, stay on one line."""
    inner = indent + "  "
    kinds = set(map(type, value)) if isinstance(value, list | tuple) else set()
    if isinstance(value, dict):
        parts = [f"{json_text(key)}: {json_text(item, inner)}" for key, item in value.items()]
    elif kinds & {dict, list, tuple}:
        parts = [json_text(item, inner) for item in value]
    elif kinds == {float} and len(value) > 20 and math.isfinite(sum(value)):
        import orjson  # As exact as json, and far quicker on the weights of a large model.

        return orjson.dumps(value).decode().replace(",", ", ")
    else:
        return json.dumps(value, ensure_ascii=False, allow_nan=False)
    opening, closing = "{}" if isinstance(value, dict) else "[]"
    if indent and sum(map(len, parts)) < 70 and not any("\n" in part for part in parts):
        return opening + ", ".join(parts) + closing
    return f"{opening}\n{inner}" + f",\n{inner}".join(parts) + f"\n{indent}{closing}"
