"""What stands above the data: titles, details, the header, and rows of units."""

import re
from itertools import pairwise

import attrs
import numpy as np

from bpkit.data.parsing.column import clean_text
from bpkit.data.parsing.numerals import parse_number
from bpkit.data.reading.grid import COMMENT, Grid, Row
from bpkit.data.reading.shape import VALUE, WORD, Shape, has_value, kind
from bpkit.errors import DataError

_SEARCHED_ROWS = 300
_UNIT = re.compile(
    r"[(\[（【].*[)\]）】]|.{0,8}[/%‰°℃℉²³^·µμΩ\u3380-\u33df].{0,8}|:?[-=–—_]+:?|1"
    r"|[nmcdkMG]?(m[23]?|g|s|[lL]|Pa|N|J|Wh?|V|Ah?|Hz|mol|bar|M)|[KCFth]|deg ?[CF]?|min|sec|hr?s?|d"
    r"|ppm|ppb|rpm|psi|dB|pcs|lbs?|ft|in|mph|atm|rad|NTU|USD|EUR|[Uu]nits?|(day|hour|year)s|单位.*"
    r"|[万亿千毫厘]?(米|克|元|吨|升|人|瓦|帕|秒)|摄氏度|度|个|天|次|件|岁|公斤|公里|小时|分钟|无量纲"
)


@attrs.frozen
class Heading:
    """Where the data start, and their names."""

    start: int
    header: Row | None = None
    names: list[str] = attrs.field(factory=list)
    """One for each cell of the header; "" where it is blank."""


def find_heading(grid: Grid, shape: Shape, wanted: bool | None) -> Heading:
    """Find the header, unless it is not `wanted`, and note the rows left out."""
    rows = grid.rows
    first = _first_record(shape, _after_details(shape))
    found = None if wanted is False else _find_header(grid, shape, first, wanted)
    if found is None:
        start = _first_headless_row(shape, first)
        grid.leave_out(rows[:start], "above the table")
        return Heading(start)

    start = found + 1
    while start < len(rows) and _is_units(shape, rows[start]):
        start += 1
    header = _uncommented(rows[found])
    names, top = _names(header), found
    # Merged cells leave blanks, and groups of columns may use the same names.
    while top and not _names_all(shape, names) and _is_upper_header(rows[top - 1], rows[top]):
        top -= 1
        names = _joined(_names(rows[top]), names)
    if start > found + 1 and _repeats(names):
        names = _joined(_names(rows[found + 1]), names, upper_first=False)
    grid.leave_out(rows[:top], "above the table")
    grid.leave_out(rows[found + 1 : start], "units")
    return Heading(start, header, names)


def _after_details(shape: Shape) -> int:
    """Lines such as "Samples,20" look like data above a table of two columns."""
    for index, (row, below) in enumerate(pairwise(shape.rows[:20]), 1):
        if len(row.filled) > 2 or kind(row.lead) != WORD:
            break
        apart = below.line > row.line + 1 or row.lead.endswith((":", "："))
        is_names = shape.is_wide(below) and shape.count(below, WORD) and not has_value(below)
        if apart and is_names and any(map(shape.is_record, shape.rows[index:][1:3])):
            return 0 if below.cells == shape.rows[0].cells else index
    return 0


def _first_record(shape: Shape, start: int) -> int:
    rows = shape.rows[:_SEARCHED_ROWS]
    records = (
        index
        for index in range(start, len(rows))
        if shape.is_record(rows[index]) and not _is_comment(shape, rows[index])
    )
    return next(records, len(rows))


def _find_header(grid: Grid, shape: Shape, first: int, wanted: bool | None) -> int | None:
    rows, found = grid.rows, None
    for index, row in enumerate(rows[:first]):
        if not shape.is_wide(row) or _is_comment(shape, row):
            continue
        if found is None:
            if not (wanted or _could_name(shape, row)):
                if shape.fits(row) and not _is_rule(row):
                    return None
                continue
        elif not _takes_over(shape, rows[found], row):
            break
        found = index
    if found is not None:
        if shape.count(rows[found], VALUE) > shape.count(rows[found], WORD) and not wanted:
            _note_numeric_header(grid, rows[found])
        return found
    if first < len(rows) and not wanted and _is_numeric_header(grid, shape, first):
        _note_numeric_header(grid, rows[first])
        return first
    if 0 < first < len(rows):
        # numpy.savetxt writes the header as a comment, and people name only some columns.
        above = _uncommented(rows[first - 1])
        enough = len(above.filled) >= min(2, shape.filled) and not above.lead.endswith((":", "："))
        if enough and shape.fits(above) and shape.count(above, WORD) and not has_value(above):
            return first - 1
    return first if wanted and first < len(rows) else None


def _could_name(shape: Shape, row: Row) -> bool:
    if not shape.valued:
        return not shape.recurs(row, shape.rows[:_SEARCHED_ROWS]) or shape.filled > 1
    words, values = shape.count(row, WORD), shape.count(row, VALUE)
    if not values:
        return words > 1 or (words == 1 and not shape.recurs(row, shape.sample))
    if not shape.fits(row) or shape.recurs(row, shape.sample):
        return False
    steps = np.diff(_numbers(row, shape.valued))
    return words >= values or bool((steps > 0).all() or (steps < 0).all())


def _takes_over(shape: Shape, upper: Row, lower: Row) -> bool:
    """Whether `lower` is the header, which makes `upper` a title or a row of group names."""
    if _is_units(shape, lower) and shape.fits(upper) and lower.line == upper.line + 1:
        return False
    if not shape.valued:
        return not shape.fits(upper) and shape.fits(lower) and len(upper.cells) > shape.length
    if not _could_name(shape, lower):
        return False
    if lower.line > upper.line + 1 and not has_value(lower):
        return True
    if not (shape.fits(upper) and _names_all(shape, _names(upper), corner=True)):
        return not has_value(lower) or shape.count(lower, VALUE) > 1
    # One word among numbers is likelier to be a slip in the first data row.
    all_words = shape.count(lower, WORD) >= min(2, shape.filled) and not has_value(lower)
    if len(lower.filled) == 1 and re.search(r"\b\d", lower.lead):
        return False
    return all_words and _names_all(shape, _names(lower), corner=True)


def _is_numeric_header(grid: Grid, shape: Shape, first: int) -> bool:
    """Whether the first row of numbers is pandas' 0, 1, 2, or a run of wavelengths or years."""
    row = grid.rows[first]
    below = [other for other in shape.sample if other.line > row.line]
    columns = [column for column in shape.valued if kind(row.at(column)) == VALUE]
    numbers = _numbers(row, columns)
    if not below or len(numbers) < 2 or len(numbers) < len(columns):
        return False
    steps = np.diff(numbers)
    counts = [clean_text(cell) for cell in row.cells if cell != ""]
    counts_up = counts == [str(index) for index in range(len(counts))]
    if not (counts_up or (steps > 0).all() or (steps < 0).all()):
        return False
    ranges = [[n for other in below for n in _numbers(other, [column])] for column in columns]
    distances = [
        (max(min(seen) - number, number - max(seen)), max(seen) - min(seen))
        for number, seen in zip(numbers, ranges, strict=True)
        if seen
    ]
    far = len(below) > 1 and all(distance > 3 * spread for distance, spread in distances)
    wholes = [clean_text(o.at(column)).lstrip("-").isdigit() for o in below for column in columns]
    odd_one = all(count.isdigit() for count in counts) and not any(wholes)
    if counts_up and (
        odd_one or row.at(shape.used[0]) == "" or (len(counts) > 2 and not all(wholes))
    ):
        return True
    if len(steps) > 1 and np.allclose(steps, steps[0], rtol=0.02) and (far or odd_one):
        return True
    if (counts_up and len(counts) > 2) or (far and len(below) >= 5 and len(counts) > 2):
        raise DataError(
            f"{grid.unit.capitalize()} {row.line} of {grid.origin} ({', '.join(counts[:3])}, ...) "
            "could be the columns' names or data. Set `header` to true or false."
        )
    return False


def _note_numeric_header(grid: Grid, row: Row) -> None:
    grid.notes.append(
        f"The numbers in {grid.unit} {row.line} of {grid.origin} were taken as column names. "
        "Set `header` to false if they are data."
    )


def _first_headless_row(shape: Shape, first: int) -> int:
    for index, row in enumerate(shape.rows[:first]):
        if _is_comment(shape, row) or _is_rule(row) or row.lead.endswith((":", "：")):
            continue
        if shape.is_wide(row) and shape.fits(row):
            return index
        labelled = shape.count(row, VALUE) or kind(row.lead) != WORD
        if (labelled or shape.recurs(row, shape.sample)) and not shape.count(row, WORD):
            return index
    return first


def _is_comment(shape: Shape, row: Row) -> bool:
    """A column may be named "#" or "% ash", and a label may start that way."""
    if not COMMENT.match(row.lead):
        return False
    return row.lead.startswith("```") or not (shape.fits(row) and shape.is_wide(row))


def _uncommented(row: Row) -> Row:
    lead = row.cells[0]
    if not isinstance(lead, str) or not lead.startswith("# "):
        return row
    return Row(row.line, [lead[2:], *row.cells[1:]])


def _is_rule(row: Row) -> bool:
    return re.fullmatch(r"[-=_:+]*[-=_]{3}[-=_:+]*", "".join(map(str, row.cells))) is not None


def _is_units(shape: Shape, row: Row) -> bool:
    if _is_rule(row) or {*row.cells} - {""} in ({"-"}, {"/"}, {"—"}):
        return True
    cells = [clean_text(row.at(column)) for column in shape.valued if row.at(column) != ""]
    if any(kind(cell) == VALUE and not re.fullmatch(r"1|\(\d+\)", cell) for cell in cells):
        return False
    if not any(kind(cell) == WORD or cell == "(1)" for cell in cells):
        return False
    units = sum(_UNIT.fullmatch(cell) is not None for cell in cells)
    return 2 * units >= len(cells) and cells.count("1") < len(cells) / 2


def _is_upper_header(upper: Row, lower: Row) -> bool:
    beside = lower.line == upper.line + 1 and len(upper.cells) <= len(lower.cells)
    return beside and len(upper.filled) > 1 and not upper.lead.endswith((":", "："))


def _numbers(row: Row, columns: list[int]) -> list[float]:
    cells = (row.at(column) for column in columns)
    numbers = (parse_number(cell) or parse_number(cell, ",") for cell in cells)
    return [number for number in numbers if number is not None]


def _names(row: Row) -> list[str]:
    return [" ".join(clean_text(cell).split()) for cell in row.cells]


def _repeats(names: list[str]) -> bool:
    given = [name for name in names if name]
    return len(set(given)) < len(given)


def _names_all(shape: Shape, names: list[str], *, corner: bool = False) -> bool:
    """Whether each column has a name of its own; with `corner`, the first need not."""
    named = all(column < len(names) and names[column] for column in shape.used[corner:])
    return named and not _repeats(names)


def _joined(other: list[str], names: list[str], *, upper_first: bool = True) -> list[str]:
    """`names` with their blanks filled, and their repeats told apart, by the row `other`."""
    joined, group = [], ""
    for index, name in enumerate(names):
        own = other[index] if index < len(other) else ""
        group = own or group if upper_first else own
        if name and names.count(name) > 1 and group != name:
            name = f"{group} {name}" if upper_first else f"{name} {group}"
        joined.append(name.strip() or (own if upper_first else ""))
    return joined
