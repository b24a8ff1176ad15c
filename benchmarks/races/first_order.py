"""One epoch of standard BP, Rprop and Adam. Each of bpkit's includes the loss over all rows."""

from collections.abc import Iterator

from bpkit.plugin import Array
from races.ours import epochs_of
from races.tables import Shape
from races.timing import Finding, Settings, medians, versus

SHAPES = [Shape(8000, (8, 10, 1)), Shape(8000, (8, 50, 1)), Shape(8000, (16, 64, 10))]
EPOCHS = 1000
"""bpkit's default limit."""
PEER_EPOCHS = 30


def _for_sigmoids(shape: Shape) -> tuple[tuple[Array, Array], dict]:
    x, y = shape.table()
    layers = [{"units": units, "activation": "sigmoid"} for units in shape.sizes[1:]]
    return (x, 0.1 + 0.8 * (y - y.min()) / (y.max() - y.min())), {"layers": layers}


def per_sample(settings: Settings) -> Iterator[Finding]:
    from races.first_order_peers import FANN_INCREMENTAL, with_fann

    for shape in settings.shapes or SHAPES:
        table, network = _for_sigmoids(shape)
        options = {"network": network, "optimizer": "gd", "batch": 1, "loss": "sse"}
        targets = {"float32": 2, "float64": 1}
        ours = {f"bpkit {d}": epochs_of(shape, table, EPOCHS // 5, d, **options) for d in targets}
        fann = with_fann(shape, *table, PEER_EPOCHS, FANN_INCREMENTAL)
        seconds = medians(ours | {"FANN": fann}, settings.repeats)
        for dtype, target in targets.items():
            fann = {"FANN": seconds["FANN"]}
            yield versus(f"{shape}, {dtype}", seconds[f"bpkit {dtype}"], fann, target)


def rprop(settings: Settings) -> Iterator[Finding]:
    from races.first_order_peers import FANN_RPROP, with_fann

    for shape in settings.shapes or SHAPES:
        table, network = _for_sigmoids(shape)
        contenders = {
            "bpkit": epochs_of(shape, table, EPOCHS, "float32", network=network, optimizer="rprop"),
            "FANN": with_fann(shape, *table, PEER_EPOCHS, FANN_RPROP),
        }
        seconds = medians(contenders, settings.repeats)
        yield versus(str(shape), seconds.pop("bpkit"), seconds, target=5)


def adam(settings: Settings) -> Iterator[Finding]:
    from races.first_order_peers import adam_with_jax, adam_with_sklearn

    for shape in settings.shapes or SHAPES:
        table = shape.table()
        contenders = {
            "bpkit": epochs_of(shape, table, EPOCHS // 5, "float32", optimizer="adam", batch=32),
            "scikit-learn": adam_with_sklearn(shape, *table, PEER_EPOCHS, batch=32),
            "JAX": adam_with_jax(shape, *table, EPOCHS // 5, batch=32),
        }
        seconds = medians(contenders, settings.repeats)
        for peer, target in (("scikit-learn", 20), ("JAX", 1.5)):
            yield versus(str(shape), seconds["bpkit"], {peer: seconds[peer]}, target)
