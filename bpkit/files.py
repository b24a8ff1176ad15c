"""Writing a file so that it is either whole or absent."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from bpkit.errors import OutputError


@contextmanager
def replacing(path: Path, scratch: Path | None = None) -> Iterator[Path]:
    """Yield a temporary path, in `scratch` or beside `path`, that replaces `path` on success."""
    partial = (scratch or path.parent) / f".bpkit-{os.getpid()}-{path.name}"
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        try:
            yield partial
            partial.replace(path)
        finally:
            partial.unlink(missing_ok=True)
    except OSError as error:
        raise OutputError(f"Cannot write {path}: {error.strerror or error}.") from error


def write_text(path: Path, text: str, scratch: Path | None = None) -> None:
    with replacing(path, scratch) as partial:
        partial.write_text(text, encoding="utf-8", newline="")
