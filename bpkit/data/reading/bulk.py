"""The middle of a long text file, read straight into columns."""

from collections import deque
from collections.abc import Iterable, Sequence

import attrs
import numpy as np
from numpy.typing import NDArray

from bpkit.data.parsing.column import MAX_SPELLINGS, Piece
from bpkit.data.parsing.numerals import NUMERAL_BYTES, Cell, json_numbers, plain_numbers
from bpkit.data.reading.blocks import Block, Splitter
from bpkit.data.reading.dialect import BLANKS
from bpkit.data.reading.grid import Bulk, Frame


def read_bulk(splitter: Splitter, blocks: Iterable[Block], frame: Frame, mark: str | None) -> Bulk:
    """The last two blocks stay rows, for totals and notes to be found among them."""
    columns = _Columns(splitter, frame, mark)
    waiting: deque[Block] = deque()
    for block in blocks:
        if block.text[:200].strip(",;\t \n") or block.text.strip(",;\t \n"):
            waiting.append(block)
        if len(waiting) > 2:
            columns.add(waiting.popleft())
    after = [row for block in waiting for row in splitter.rows(block)]
    return Bulk(np.concatenate(columns.lines), columns.pieces, after)


@attrs.define(eq=False)
class _Columns:
    splitter: Splitter
    frame: Frame
    mark: str | None
    lines: list[NDArray[np.int64]] = attrs.field(factory=lambda: [np.empty(0, np.int64)])
    pieces: list[list[Piece]] = attrs.field(init=False)
    seen: dict[int, set[float]] = attrs.field(init=False)
    """The values of each column that has few: it may hold labels, whose spelling matters."""
    texts: dict[Cell, Cell] = attrs.field(factory=dict)
    """One copy of each label."""

    def __attrs_post_init__(self) -> None:
        self.pieces = [[] for _ in range(self.frame.width)]
        self.seen = {column: set() for column in range(self.frame.width)}

    def add(self, block: Block) -> None:
        lines = np.arange(block.line, block.line + block.count)
        numbers: list[NDArray[np.float64] | None]
        cells: Sequence[Sequence[Cell]] = ()
        if (matrix := self._matrix(block)) is not None:
            numbers = list(matrix.T)
        else:
            cells = self._plain_cells(block)
            numbers = [plain_numbers(column, self.mark) for column in cells]
            if not _rules_out_other_rows(numbers):
                rows = self.frame.fitted(self.splitter.rows(block))
                if not rows:
                    return
                lines = np.array([row.line for row in rows], np.int64)
                cells = list(zip(*(row.cells for row in rows), strict=True))
                numbers = [plain_numbers(column, self.mark) for column in cells]
        self.lines.append(lines)
        for column, values in enumerate(numbers):
            if values is None or self._needs_spelling(column, values):
                cells = cells or list(
                    zip(*(r.cells for r in self.splitter.rows(block)), strict=True)
                )
                texts = cells[column]
                self.pieces[column].append(list(map(self.texts.setdefault, texts, texts)))
            else:
                self.pieces[column].append(values.copy())
        if len(self.texts) > 100 * MAX_SPELLINGS:
            self.texts.clear()

    def _matrix(self, block: Block) -> NDArray[np.float64] | None:
        """The block as numbers, if it holds nothing but bare numerals and blanks."""
        delimiter, width = self.splitter.delimiter.encode(), self.frame.width
        if self.mark is None or block.records is not None or not block.text.isascii():
            return None
        text = block.text.encode()
        if self.mark == "," and delimiter != b",":
            if b"." in text:
                return None
            text = text.replace(b",", b".")
        elif self.mark != ".":
            return None
        if delimiter == BLANKS.encode():
            text = b"\n".join([b" ".join(line.split()) for line in text.split(b"\n")])
        padding = b"" if delimiter == b" " else b" "
        skeleton = text.translate(None, NUMERAL_BYTES + padding)
        if skeleton != (delimiter * (width - 1) + b"\n") * block.count:
            return None
        text = text.replace(b"\n", b",") if delimiter == b"," else _with_commas(text, delimiter)
        if (values := json_numbers(text[:-1])) is None:
            text = (b"," + text).replace(b",,", b",null,").replace(b",,", b",null,")
            values = json_numbers(text[1:-1])
            if values is None or np.isnan(values).reshape(-1, width).all(axis=1).any():
                return None
        return values.reshape(-1, width) if len(values) == width * block.count else None

    def _plain_cells(self, block: Block) -> Sequence[Sequence[Cell]]:
        """The block's columns, if each line has the right number of cells and nothing to undo."""
        delimiter, width, text = self.splitter.delimiter, self.frame.width, block.text
        if not delimiter.isascii() or " " in delimiter or any(c in text for c in "\"'#计总"):
            return ()
        # With a cell of its own for each line end, every row's length shows.
        cells = text.replace("\n", f"{delimiter}\n{delimiter}").split(delimiter)
        if cells[width :: width + 1] != ["\n"] * block.count:
            return ()
        return [cells[column : -1 : width + 1] for column in range(width)]

    def _needs_spelling(self, column: int, values: NDArray[np.float64]) -> bool:
        if (seen := self.seen.get(column)) is None:
            return False
        distinct = np.unique(values)
        fresh = set(np.where(np.isnan(distinct), np.inf, distinct).tolist()) - seen
        seen |= fresh
        if len(seen) > MAX_SPELLINGS:
            del self.seen[column]
        # A column with no number yet may be one of labels such as NA.
        return bool(fresh) or seen == {np.inf}


def _with_commas(text: bytes, delimiter: bytes) -> bytes:
    return text.translate(bytes.maketrans(delimiter + b"\n", b",,"))


def _rules_out_other_rows(numbers: Sequence[NDArray[np.float64] | None]) -> bool:
    """Whether every row has a number, so that none is blank or a repeat of the header."""
    blank = [np.isnan(values) for values in numbers if values is not None]
    return bool(blank) and not np.logical_and.reduce(blank).any()
