"""bpkit as a contender: the whole of `bpkit.fit`, set-up included."""

from typing import Any

import bpkit
from bpkit.plugin import Array
from races.tables import Shape
from races.timing import Contender


def spec_for(network: dict[str, Any], training: dict[str, Any], classes: bool = False) -> dict:
    """The rows come scaled, and all are trained on, as the peers have them."""
    task = "classification" if classes else "regression"
    return {
        "data": {"task": task, "split": {"validation": 0}},
        "preprocess": {"inputs": [], "targets": []},
        "network": network,
        "training": training,
    }


def epochs_of(
    shape: Shape, table: tuple[Array, Array], epochs: int, dtype: str = "float64", **training: Any
) -> Contender:
    network = training.pop("network", {"hidden": shape.hidden}) | {"dtype": dtype}
    training["stop"] = [{"name": "epochs", "limit": epochs}]
    spec = spec_for(network, training, shape.classes)
    return lambda: len(bpkit.fit(*table, spec).history["loss"])
