"""A run folder's `checkpoint/`: what `--resume` goes on from."""

import hashlib
import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import attrs
import numpy as np

from bpkit.data.dataset import Dataset
from bpkit.engine.plan import Plan
from bpkit.engine.snapshot import Snapshot
from bpkit.errors import OutputError
from bpkit.files import write_text
from bpkit.model.state import state_from_json, state_to_json
from bpkit.spec.documents import to_document
from bpkit.spec.models import Spec

VERSION = 1
_MAY_CHANGE = ("epochs", "time")


@attrs.frozen
class Checkpoints:
    folder: Path
    scratch: Path | None = None

    def claim(self, spec: Spec, dataset: Dataset) -> None:
        """Record whose checkpoints these are, and refuse those of another run."""
        own = {"spec": _identity(spec), "data": _digest(dataset)}
        earlier = self.read("run")
        if earlier is None:
            self.write("run", own)
        elif earlier != own:
            path = next(_differences(earlier.get("spec"), own["spec"]), "the data")
            raise OutputError(
                f"Cannot resume from {self.folder}: {path} has changed. Only the limits on epochs "
                "and time, and a search's grid, may. To start again, use --force."
            )

    def within(self, name: str) -> "Checkpoints":
        return attrs.evolve(self, folder=self.folder / name)

    def read(self, name: str) -> Any:
        path = self.folder / f"{name}.json"
        if not path.exists():
            return None
        try:
            document = json.loads(path.read_bytes())
            if document["version"] != VERSION:
                raise OutputError(f"{path} is from a later bpkit. Upgrade to resume from it.")
            return state_from_json(document["content"])
        except (OSError, ValueError, KeyError, TypeError) as error:
            raise OutputError(f"{path} is damaged. Delete it, and resume without it.") from error

    def write(self, name: str, content: Any) -> None:
        text = json.dumps({"version": VERSION, "content": state_to_json(content)})
        write_text(self.folder / f"{name}.json", text, self.scratch)

    def save_network(self, name: str, plan: Plan, snapshots: list[Snapshot]) -> None:
        limits = [stage.epoch_limit for stage in plan.stages]
        self.write(name, {"limits": limits, "stages": [each.to_plain() for each in snapshots]})

    def load_network(self, name: str, plan: Plan) -> list[Snapshot]:
        """The stages that an unbroken run with the present limits would have passed through."""
        saved = self.read(name) or {"limits": [], "stages": []}
        snapshots = []
        for stage, limit, plain in zip(plan.stages, saved["limits"], saved["stages"], strict=False):
            snapshot = Snapshot.from_plain(plain)
            needs = [getattr(part, "needs", ()) for part in (stage.optimizer, *stage.schedules)]
            paced = any("epoch_limit" in each for each in needs)
            if snapshot.now.epoch > stage.epoch_limit or (paced and limit != stage.epoch_limit):
                break
            snapshots.append(snapshot)
        return snapshots


def _identity(spec: Spec) -> Any:
    def fixed(node: Any, key: str) -> Any:
        if isinstance(node, list):
            kept = [item for item in node if key != "stop" or item["name"] not in _MAY_CHANGE]
            return [fixed(item, key) for item in kept]
        if isinstance(node, dict):
            return {k: fixed(item, k) for k, item in node.items() if k not in ("data", "grid")}
        return node

    return fixed(to_document(spec), "")


def _digest(dataset: Dataset) -> str:
    digest = hashlib.sha256()
    for array in (dataset.x, dataset.y, dataset.train, dataset.validation, dataset.weights):
        digest.update(b"" if array is None else np.ascontiguousarray(array).data)
    return digest.hexdigest()


def _differences(old: Any, new: Any, path: str = "") -> Iterator[str]:
    if isinstance(old, list) and isinstance(new, list):
        old, new = dict(enumerate(old)), dict(enumerate(new))
    if isinstance(old, dict) and isinstance(new, dict):
        for key in old | new:
            yield from _differences(old.get(key), new.get(key), f"{path}.{key}".lstrip("."))
    elif old != new:
        yield path
