"""One table from the places where a spec or a caller keeps inputs, targets and held-out rows."""

from collections.abc import Mapping
from typing import Any

import attrs
import numpy as np

from bpkit.errors import DataError
from bpkit.plugin import Array
from bpkit.spec.data import Selector
from bpkit.tables.alignment import locate_columns, match_columns, renamed, unused_name
from bpkit.tables.cells import Floats, equal
from bpkit.tables.frames import as_table
from bpkit.tables.selection import Header, counted
from bpkit.tables.stack import stacked
from bpkit.tables.table import Table

_LABELS = (str, int, float, np.number, np.bool_)


@attrs.frozen(kw_only=True, eq=False)
class Joined:
    """All the rows and columns of a run, and where they came from."""

    table: Table
    targets: tuple[str, ...] = ()
    """The targets, if they came apart from the inputs."""
    appended: int = 0
    """How many trailing columns came apart from the inputs."""
    given: Mapping[str, range] = attrs.field(factory=dict)
    """The "validation" and "test" rows that came from files of their own."""
    lacking: Mapping[str, str] = attrs.field(factory=dict)
    """For each column that one of those files lacks, the file."""
    plain: bool = False
    """True for an array, whose columns get no guessed roles."""
    label_kind: type | None = None
    """The type of the targets, if they came from Python."""
    matrix: Floats | None = None
    """The leading columns side by side, if the caller had them so."""

    @property
    def own_rows(self) -> int:
        """The number of rows before those that were given for validation or testing."""
        return min((rows.start for rows in self.given.values()), default=len(self.table))

    def with_targets(self, targets: Table, selector: Selector | None) -> "Joined":
        table = self.table
        if len(targets) != len(table):
            turned = len(table.names) in (len(targets), len(targets.names)) or (
                len(table) == len(targets.names)
            )
            hint = " If samples are stored in columns, set `transpose` to true." * turned
            raise DataError(
                f"There are {counted(len(table), 'row')} of inputs in {table.origin} but "
                f"{counted(len(targets), 'row')} of targets in {targets.origin}.{hint}"
            )
        chosen = Header.of(targets).select(selector, "data.target")
        chosen = chosen or targets.names
        for name in targets.names if targets.has_header else ():
            if (
                name in table.names
                and name not in chosen
                and _is_reordered(table[name], targets[name])
            ):
                raise DataError(
                    f"Column {name!r} has one order in {table.origin} and another in "
                    f"{targets.origin}. Rows are paired by their places, so sort both alike."
                )
        names: dict[str, str] = {}
        shared: dict[str, str] = {}
        for number, own in enumerate(chosen, 1):
            if targets.has_header and own in table.names and equal(table[own], targets[own]):
                shared[own] = own
                continue
            named = targets.has_header or not (own.startswith("column") or targets.origin == "y")
            name = own if named else f"target{number if len(chosen) > 1 else ''}"
            names[unused_name(name, table.names, names)] = own
        new = renamed(targets, names)
        table = attrs.evolve(
            table,
            names=table.names + new.names,
            columns=table.columns + new.columns,
            spellings={**table.spellings, **new.spellings},
            stray_text={**table.stray_text, **new.stray_text},
            notes=table.notes + new.notes,
        )
        called = shared | {own: name for name, own in names.items()}
        ordered = tuple(called[own] for own in chosen)
        return attrs.evolve(self, table=table, targets=ordered, appended=len(names))

    def completed(self, inputs: Table, targets: Table, selector: Selector | None) -> Table:
        """Further rows whose targets came apart, with the names that the columns have here."""
        table = self.table
        wanted = self.targets or Header.of(table).select(selector, "data.target")
        own = [name for name in table.names if name not in wanted]
        found = locate_columns(inputs, own, (own, table.names), named=table.has_header)
        if self.targets and selector is not None and len(targets.names) > len(wanted):
            chosen = Header.of(targets).select(selector, "data.target")
            targets = renamed(targets, dict(zip(wanted, chosen, strict=True)))
        else:
            targets = match_columns(targets, wanted, (wanted,), named=False)
        named = (attrs.evolve(each, has_header=True) for each in (renamed(inputs, found), targets))
        return Joined(table=next(named)).with_targets(next(named), None).table

    def with_rows(self, part: str, extra: Table) -> "Joined":
        """Append the rows of `extra` as the "validation" or "test" rows."""
        table = self.table
        layouts = (table.names, table.names[: len(table.names) - self.appended])
        found = locate_columns(extra, table.names, layouts, named=table.has_header)
        if self.appended and len(extra.names) == len(table.names):
            # Targets that were kept apart may have no name of their own to be found by.
            pairs = list(zip(table.names, extra.names, strict=True))[-self.appended :]
            found = {name: own for name, own in pairs if own not in found.values()} | found
        extra = renamed(extra, found)
        lacking = {name: extra.origin for name in table.names if name not in found}
        return attrs.evolve(
            self,
            table=stacked([table, extra], f"{table.origin} or {extra.origin}") if found else table,
            given={**self.given, part: range(len(table), len(table) + len(extra))},
            lacking={**self.lacking, **lacking},
            matrix=None,
        )


def _is_reordered(first: Array, second: Array) -> bool:
    return not equal(first, second) and equal(np.sort(first), np.sort(second))


def from_arrays(inputs: Any, targets: Any, selector: Selector | None) -> Joined:
    """Join the `X` and `y` of a call to `fit`. With no `y`, the targets are columns of `X`."""
    ready = type(inputs) is np.ndarray and inputs.ndim == 2 and inputs.dtype.kind in "fiu"
    matrix = np.ascontiguousarray(inputs, np.float64) if ready else None
    if not isinstance(inputs, Table):
        table = as_table(inputs if matrix is None else matrix)
        joined = Joined(table=table, plain=not (table.has_header or hasattr(inputs, "columns")))
    else:
        joined = Joined(table=inputs)
    if targets is None:
        return attrs.evolve(joined, matrix=matrix)
    table, kind = _target_table(targets)
    return attrs.evolve(joined.with_targets(table, selector), label_kind=kind, matrix=matrix)


def _target_table(y: Any) -> tuple[Table, type | None]:
    """Labels keep their type: the strings "1" and "NA" are neither a number nor a gap."""
    if isinstance(y, Table):
        return y, None
    values = np.asarray(y, object if isinstance(y, list | tuple) else None)
    if values.ndim == 0 or values.size != len(values):
        return attrs.evolve(as_table(y), origin="y"), None
    values = values.reshape(-1)
    kind = {"b": bool, "i": int, "u": int, "U": str, "f": float}.get(values.dtype.kind)
    if values.dtype.kind in "OT":
        kind = _kind_of(set(map(type, values)))
    if kind in (str, bool):
        cells = [str(c) if isinstance(c, _LABELS) and c == c else "" for c in values.tolist()]
        table = Table(names=["y"], columns=[np.array(cells, object)])
    else:
        table = as_table(values.reshape(-1, 1))
    name = next(iter(y.columns)) if hasattr(y, "columns") else getattr(y, "name", None)
    named = isinstance(name, str) and bool(name)
    table = renamed(table, {str(name) if named else "y": table.names[0]})
    return attrs.evolve(table, has_header=named, origin="y"), kind


def _kind_of(types: set[type]) -> type | None:
    for kind, family in (
        (str, str),
        (bool, bool | np.bool_),
        (float, float | np.floating),
        (int, int | np.integer),
    ):
        if any(issubclass(found, family) for found in types):
            return kind
    return None
