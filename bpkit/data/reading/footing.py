"""What stands below the data: totals, other statistics, and notes."""

import re
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from bpkit.data.parsing.column import Piece
from bpkit.data.parsing.numerals import Cell, parse_number, plain_numbers
from bpkit.data.reading.grid import COMMENT, Row
from bpkit.data.reading.shape import WORD, Shape, has_value, kind

_SEARCHED_ROWS = 50
_TOTAL = r"(grand |sub-?)?totals?|sum|summe|gesamt|[合总總共小累] *[计計]|总和|求和|汇总|합계|итого"
_STATISTICS: dict[str, Callable[[NDArray[np.float64]], Any]] = {
    _TOTAL: np.sum,
    "mean|average|avg|平均[值数]?|均值": np.mean,
    "median|中位数": np.median,
    "max(imum)?|最大值?": np.max,
    "min(imum)?|最小值?": np.min,
    r"sd|std?\.? ?(dev)?|standard deviation|标准偏?差": np.std,
    "var(iance)?|方差": np.var,
    "count|计数|样本数": len,
}
_PROSE = re.compile(
    r"(notes?|sources?|remarks?|exported|generated|printed)\b|[备附]?注|说明|(数据|资料)?来源|制表"
    r"|[*※]|\(\d+ rows?.*\)|end( of .*)?$|[^\d]+[:：](\s|$)|.*[：。]",
    re.IGNORECASE,
)


def count_footer(rows: list[Row], shape: Shape, bulk: list[list[Piece]], mark: str | None) -> int:
    """How many of the last `rows` are not data. `bulk` holds the data that `rows` lack."""
    top = len(rows)
    while top > max(1, len(rows) - _SEARCHED_ROWS) and _is_doubtful(shape, rows[top - 1]):
        top -= 1
    for index in range(max(1, top - 1), len(rows)):
        above, row = rows[:index], rows[index]

        def amounts(column: int, above: list[Row] = above) -> NDArray[np.float64]:
            pieces = [[row.at(column) for row in above], *(bulk[column] if bulk else ())]
            values: NDArray[np.float64] = np.concatenate(
                [_amounts(piece, mark) for piece in pieces]
            )
            return values[~np.isnan(values)]

        numbers = {c: n for c in shape.valued if (n := parse_number(row.at(c), mark)) is not None}
        with np.errstate(all="ignore"):
            if _adds_up(numbers, amounts):
                return len(rows) - index
            if index >= top and (
                _is_summary(shape, row, above, numbers, amounts) or _is_note(shape, row, above)
            ):
                return len(rows) - index
    return 0


def _is_doubtful(shape: Shape, row: Row) -> bool:
    if _statistic(row) or COMMENT.match(row.lead) or not row.filled:
        return bool(row.filled)
    usual = shape.is_wide(row) and shape.fits(row) and not shape.count(row, WORD)
    return kind(row.lead) == WORD and not usual


def _statistic(row: Row) -> tuple[int, str] | None:
    """The column in which `row` names a statistic, and its key in the table of them."""
    for column, cell in enumerate(row.cells):
        if kind(cell) == WORD:
            word = str(cell).rstrip(":： ")
            keys = (key for key in _STATISTICS if re.fullmatch(key, word, re.IGNORECASE))
            return next(((column, key) for key in keys), None)
    return None


def _is_summary(
    shape: Shape,
    row: Row,
    above: list[Row],
    numbers: dict[int, float],
    amounts: Callable[[int], NDArray[np.float64]],
) -> bool:
    if (found := _statistic(row)) is None or shape.recurs(row, above):
        return False
    column, key = found
    unlabelled = all(other.at(column) == "" for other in shape.sample if other is not row)
    if column in shape.valued or unlabelled or (key == _TOTAL and column == row.filled[0]):
        return bool(numbers) or shape.filled > 1
    # "Average" or "Max" may be a label, so the arithmetic has to agree.
    agreeing = sum(
        len(values := amounts(column)) > 1
        and np.isclose(
            number, _STATISTICS[key](values), rtol=0.02 + 1 / len(values) * ("dev" in key)
        )
        for column, number in numbers.items()
    )
    return 2 * agreeing > len(numbers)


def _adds_up(numbers: dict[int, float], amounts: Callable[[int], NDArray[np.float64]]) -> bool:
    """Whether `numbers` are the columns' sums, of too many terms for that to be chance."""
    terms = 0
    for column, number in numbers.items():
        values = amounts(column)
        if not np.isclose(number, values.sum(), rtol=1e-9, atol=0):
            return False
        count = int(np.count_nonzero(values))
        terms += count if count > 2 and abs(number) > np.abs(values).max() * 1.05 else 0
    return terms >= 6


def _is_note(shape: Shape, row: Row, above: list[Row]) -> bool:
    if shape.recurs(row, above):
        return False
    marked = bool(COMMENT.match(row.lead) or _PROSE.match(row.lead))
    apart = row.line > above[-1].line + 1 and above[-1].line == above[-2:][0].line + 1
    misplaced = row.filled[0] in shape.valued and kind(row.lead) == WORD
    if shape.is_wide(row) and shape.fits(row):
        return misplaced and (marked or (apart and not has_value(row)))
    if marked or has_value(row):
        return marked or (apart and (misplaced or not shape.fits(row)))
    longest = max(len(str(other.at(row.filled[0]))) for other in shape.sample)
    return apart or misplaced or not shape.fits(row) or len(row.lead) > 2 * longest + 8


def _amounts(piece: Piece, mark: str | None) -> NDArray[np.float64]:
    if isinstance(piece, np.ndarray):
        return piece
    cells: list[Cell] = list(piece)
    if (values := plain_numbers(cells, mark)) is not None:
        return values
    return np.array([parse_number(cell, mark) for cell in cells], np.float64)
