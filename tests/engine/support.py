"""Short ways to build networks, synthetic rows and plans."""

import numpy as np

from bpkit.engine.activations import Linear, Relu, Sigmoid, Softmax, Tanh
from bpkit.engine.losses import LOSSES
from bpkit.engine.network import Architecture, outputs
from bpkit.engine.objective import BatchObjective
from bpkit.engine.plan import Plan, Stage
from bpkit.engine.problem import Problem
from bpkit.engine.rows import Rows
from bpkit.plugin import Context, Layout
from bpkit.plugin.optimizer import Traits
from bpkit.plugin.registry import OPTIMIZER, installed
from bpkit_initializers import Glorot
from bpkit_stopping import Epochs

OPTIMIZERS = {
    entry.name: entry.component
    for entry in installed().entries
    if entry.kind == OPTIMIZER and entry.package.startswith("bpkit-mlp ")
}
XOR = Rows(np.array([[0.0, 0], [0, 1], [1, 0], [1, 1]]), np.array([[0.0], [1], [1], [0]]))

# Zero to three hidden layers, with every activation in every place that it may take.
HIDDEN = {
    "none": (),
    "sigmoid": (Sigmoid(alpha=0.7),),
    "relu-tanh": (Relu(), Tanh(alpha=1.3)),
    "tanh-linear-sigmoid": (Tanh(), Linear(), Sigmoid()),
}
HEADS = {
    "linear-mse-1": (Linear(), "mse", 1),
    "linear-sse-3": (Linear(), "sse", 3),
    "sigmoid-sse-2": (Sigmoid(alpha=1.5), "sse", 2),
    "tanh-mse-2": (Tanh(alpha=0.6), "mse", 2),
    "relu-mse-2": (Relu(), "mse", 2),
    "softmax-mse-3": (Softmax(), "mse", 3),
    "softmax-cross_entropy-3": (Softmax(), "cross_entropy", 3),
    "sigmoid-cross_entropy-1": (Sigmoid(), "cross_entropy", 1),
    "sigmoid-cross_entropy-2": (Sigmoid(alpha=0.8), "cross_entropy", 2),
}


def network(*sizes, hidden=None, output=None, dtype="float64"):
    activations = (*[hidden or Tanh()] * (len(sizes) - 2), output or Linear())
    return Architecture(Layout(sizes), activations, dtype)


def random_problem(hidden, head, rows, weighted=False, dtype="float64", widths=(4, 6, 3, 5)):
    """A problem from the two tables above, and weights for it."""
    rng = np.random.default_rng(0)
    output, loss, units = HEADS[head]
    sizes = (*widths[: len(HIDDEN[hidden]) + 1], units)
    architecture = Architecture(Layout(sizes), (*HIDDEN[hidden], output), dtype)
    y = rng.uniform(size=(rows, units))
    if loss == "cross_entropy":
        y = np.eye(units)[y.argmax(axis=1)] if output == Softmax() else y.round()
    weights = rng.uniform(0.2, 2, rows) if weighted else None
    data = Rows(rng.normal(size=(rows, sizes[0])), y, weights).astype(dtype)
    return Problem(architecture, LOSSES[loss], data), rng.normal(0, 0.5, architecture.layout.size)


def wave(rows, seed=0, noise=0.0):
    """A smooth function of two inputs."""
    rng = np.random.default_rng(seed)
    x = rng.uniform(-1, 1, (rows, 2))
    return Rows(x, np.sin(2 * x[:, :1]) * x[:, 1:] + noise * rng.normal(size=(rows, 1)))


def objective_for(architecture, rows, loss="mse", weight_decay=0.0):
    return BatchObjective(Problem(architecture, LOSSES[loss], rows), weight_decay)


def stage(optimizer, epochs, *stop, loss="mse", **options):
    batch = Traits.of(optimizer).default_batch
    options.setdefault("batch", None if batch == "full" else batch)
    stop = (Epochs(), *stop)
    return Stage(optimizer=optimizer, loss=LOSSES[loss], stop=stop, epoch_limit=epochs, **options)


def plan(architecture, *stages, seed=0, init=None):
    initializers = (init or Glorot(),) * len(architecture.activations)
    return Plan(architecture=architecture, initializers=initializers, stages=stages, seed=(seed,))


def context(epoch, size=0):
    return Context(
        epoch=epoch,
        epoch_limit=1000,
        rate_multiplier=1.0,
        seed=(0,),
        initializer=lambda rng: rng.normal(size=size),
    )


def take_steps(optimizer, objective, w, count):
    """Each `Step` of an optimizer on one objective."""
    state, steps = optimizer.init(objective, w, context(0, len(w))), []
    for epoch in range(1, count + 1):
        steps.append(optimizer.step(objective, w, state, context(epoch, len(w))))
        w, state = steps[-1].weights, steps[-1].state
    return steps


def weights_of(outcome):
    return Layout.join([(layer.weights, layer.biases) for layer in outcome.layers])


def mse(outcome, rows):
    return float(((outputs(outcome.layers, rows.x.T).T - rows.y) ** 2).mean())


def assert_close(got, expected, tolerance):
    """Within `tolerance` of the largest expected entry."""
    np.testing.assert_allclose(got, expected, rtol=0, atol=tolerance * np.abs(expected).max())
