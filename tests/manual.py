"""Reading the manual's Markdown."""

import re
from pathlib import Path
from typing import NamedTuple

ROOT = Path(__file__).parents[1]
FENCE = re.compile(r"(?ms)^( *)```(\w*)[^\n]*\n(.*?)^\1```$")


class Block(NamedTuple):
    language: str
    code: str
    line: int
    """That of the opening fence."""
    introduction: str
    """The last line of text above it."""


def read(name):
    return (ROOT / name).read_text("utf-8")


def blocks(text):
    for match in FENCE.finditer(text):
        indent, language, code = match.groups()
        above = text[: match.start()]
        code = re.sub(rf"(?m)^{indent}", "", code)
        yield Block(language, code, above.count("\n") + 1, above.rstrip().rpartition("\n")[2])


def prose(text):
    return FENCE.sub("", text)


def section(text, heading):
    """From a second-level heading to the next."""
    return text.split(f"\n## {heading}\n")[1].split("\n## ")[0]
