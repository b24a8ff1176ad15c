"""A folder of figure files. Each carries its own name as a mark, which tells it from the user's."""

import contextlib
from collections.abc import Sequence
from pathlib import Path

import attrs

from bpkit.errors import OutputError, SpecError, suggestion
from bpkit.files import replacing

FORMATS = ("svg", "png", "pdf")


def checked_formats(formats: str | Sequence[str] | None) -> tuple[str, ...]:
    names = formats.replace(",", " ").split() if isinstance(formats, str) else formats or ()
    names = [str(name).lower().lstrip(".") for name in names]
    for name in names:
        if name not in FORMATS:
            raise SpecError(f"Figures cannot be saved as {name!r}. {suggestion(name, FORMATS)}")
    return tuple(dict.fromkeys(names)) or FORMATS[:1]


def mark(file_name: str) -> str:
    """Goes in a file's metadata. A copy under another name no longer matches it."""
    return f"bpkit figure {file_name}"


@attrs.frozen
class FigureFolder:
    path: Path
    formats: Sequence[str]
    scratch: Path | None = None

    def clear(self, pattern: str = "*") -> None:
        """Remove the figures that bpkit saved here, and nothing else."""
        own = [file for kind in FORMATS for file in self.path.glob(f"{pattern}.{kind}")]
        for file in filter(_is_ours, own):
            file.unlink()
        with contextlib.suppress(OSError):
            self.path.rmdir()

    def write(self, file_name: str, content: bytes) -> None:
        file = self.path / file_name
        if file.exists() and not _is_ours(file):
            raise OutputError(f"{file} is not bpkit's own, so it was left as it is.")
        with replacing(file, self.scratch) as partial:
            partial.write_bytes(content)


def _is_ours(file: Path) -> bool:
    try:
        return mark(file.name).encode(errors="replace") in file.read_bytes()
    except OSError:
        return False
