"""Which encoding a text file has."""

import re
from pathlib import Path

from bpkit.errors import DataError

_LIKELY = ("utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "gb18030", "cp1252")
_POSSIBLE = ("big5", "cp932", "cp949", "cp1251")
# Numbers and plain words say nothing of the encoding, and mislead the detector. In GB18030 a
# digit may be the second or fourth byte of a character.
_TELLING_WORD = re.compile(rb"(?<![A-Za-z])[A-Za-z]*(?:[\x80-\xff][\d@-~]?[A-Za-z]*)+")
_BLOCK = 1 << 16
_ENOUGH = 2000


def detect_encoding(path: Path) -> str:
    words: list[bytes] = []
    with path.open("rb") as file:
        start = file.read(_ENOUGH)
        file.seek(0)
        while len(words) < _ENOUGH and (block := file.read(_BLOCK) + file.readline(_BLOCK)):
            if not block.isascii():
                lines = [line for line in block.splitlines() if not line.isascii()]
                words += _TELLING_WORD.findall(b"\n".join(lines))
    # UTF-16 and binary files show by their zero bytes, which only make sense in place.
    evidence = start if start.count(0) > len(start) / 10 else b" ".join(dict.fromkeys(words))
    if not evidence:
        return "utf-8"
    import chardet

    found = chardet.detect(evidence, include_encodings=_LIKELY + _POSSIBLE, compat_names=False)
    if found["encoding"] is None:
        raise DataError(
            f"{path.name} is not a text file, a workbook (.xlsx, .xls, .ods), a .mat or a .npy "
            "file. If it is text, set `encoding`."
        )
    return found["encoding"]
