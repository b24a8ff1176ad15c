"""From a path, a dict or a Spec to a checked Spec."""

import os
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any, TypeAlias

import attrs

from bpkit.engine.activations import ACTIVATIONS
from bpkit.errors import SpecError
from bpkit.plugin.params import parameter_types
from bpkit.plugin.registry import Registry, installed
from bpkit.spec.building import Builder
from bpkit.spec.data import Data, Source
from bpkit.spec.defaults import Facts, filled_design, task_hint
from bpkit.spec.documents import Document, Flattener, read_json
from bpkit.spec.models import Spec
from bpkit.spec.overrides import overridden
from bpkit.spec.rules import design_problems, spec_problems
from bpkit.spec.validation import schema_problems

SpecLike: TypeAlias = Spec | Mapping[str, Any] | str | os.PathLike[str]

SOURCE_KEYS = ("path", "target_path", "validation_path", "test_path")
MOST_PROBLEMS_SHOWN = 50


@attrs.frozen(kw_only=True, eq=False)
class Loaded:
    """A checked spec, with what it takes to make variations of it."""

    spec: Spec
    """Its paths are absolute."""
    document: Document
    registry: Registry
    file: Path | None
    folder: Path

    def varied(self, values: Mapping[str, Any]) -> "Loaded":
        """The spec with each dotted path set to its value."""
        return _checked(overridden(self.document, values), self.registry, self.file, self.folder)


def load_spec(
    source: SpecLike | None,
    plugins: Iterable[object] = (),
    overrides: Mapping[str, Any] | None = None,
) -> Loaded:
    file = Path(source) if isinstance(source, str | os.PathLike) else None
    given = read_json(file) if file else {} if source is None else source
    folder = file.absolute().parent if file else Path.cwd()
    flatten = Flattener()
    document = flatten(given)
    if overrides and isinstance(document, dict):
        values = {path: flatten(value, tuple(path.split("."))) for path, value in overrides.items()}
        document = overridden(document, values)
    registry = installed().including(plugins)
    known = {*ACTIVATIONS.values(), *(entry.component for entry in registry.entries)}
    registry = registry.including(dict.fromkeys(c for c in flatten.classes if c not in known))
    return _checked(document, registry, file, folder, flatten)


def sources_of(data: Data) -> Iterator[Source]:
    for key in SOURCE_KEYS:
        sources = getattr(data, key) or ()
        yield from sources if isinstance(sources, tuple) else (sources,)


def _checked(
    document: Any,
    registry: Registry,
    file: Path | None,
    folder: Path,
    flatten: Flattener | None = None,
) -> Loaded:
    found = list(flatten.problems) if flatten else []
    reported = {problem.place for problem in found}
    found += [p for p in schema_problems(document, registry) if p.place not in reported]
    if not isinstance(document, dict):
        raise SpecError(*map(str, found))

    # The sound sections are still checked against each other, so that one look shows everything.
    build, types = Builder(registry), parameter_types(Spec)
    faulty = {problem.place[0] for problem in found}
    sections = {
        k: build(types[k], v, (k,)) for k, v in document.items() if k in types.keys() - faulty
    }
    faulty |= {problem.place[0] for problem in build.problems}
    spec = Spec(**{key: value for key, value in sections.items() if key not in faulty})
    problems = [*map(str, found + build.problems), *spec_problems(spec)]
    if not faulty & {"network", "training"} and not spec.search:
        for at, design in spec.designs.items():
            if design.network or design.training:
                task = spec.data.task or task_hint(design)
                facts = Facts(classes=3 if task == "classification" else 0)
                problems += design_problems(filled_design(design, facts, registry), at)
    if problems:
        problems = list(dict.fromkeys(problems))
        hidden = len(problems) - MOST_PROBLEMS_SHOWN
        more = [f"... and {hidden:,} more."] if hidden > 0 else []
        raise SpecError(*problems[:MOST_PROBLEMS_SHOWN], *more)
    spec = attrs.evolve(spec, data=_anchored(spec.data, folder))
    return Loaded(spec=spec, document=document, registry=registry, file=file, folder=folder)


def _anchored(data: Data, folder: Path) -> Data:
    def anchor(sources: Any) -> Any:
        if isinstance(sources, tuple):
            return tuple(map(anchor, sources))
        if "\0" in sources.path:
            raise SpecError(f"data: {sources.path!r} is not a file's name.")
        return attrs.evolve(sources, path=str(folder / os.path.expanduser(sources.path)))  # noqa: PTH111

    given = {key: getattr(data, key) for key in SOURCE_KEYS}
    return attrs.evolve(data, **{key: anchor(value) for key, value in given.items() if value})
