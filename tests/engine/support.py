"""Short ways to build networks, synthetic rows and plans."""

import attrs
import numpy as np

from bpkit.engine import training
from bpkit.engine.objective import BatchObjective
from bpkit.engine.plan import Plan, Stage, Trainee
from bpkit.engine.problem import Problem
from bpkit.engine.samples import Samples
from bpkit.network import architecture
from bpkit.network.architecture import Architecture
from bpkit.network.dense import Dense
from bpkit.network.operation import Layer
from bpkit.network.passes import outputs
from bpkit.plugin import Context
from bpkit.plugin.optimizer import Traits
from bpkit.plugin.registry import OPTIMIZER, installed
from bpkit_activations import (
    Clipped,
    Elu,
    Exp,
    Gaussian,
    Linear,
    Matern,
    Relu,
    Sigmoid,
    Silu,
    Sine,
    Softmax,
    Softplus,
    Tanh,
)
from bpkit_initializers import Glorot
from bpkit_losses import bpkit_losses
from bpkit_stopping import Epochs

LOSSES = {loss.name: loss() for loss in bpkit_losses()}
OPTIMIZERS = {
    entry.name: entry.component
    for entry in installed().entries
    if entry.kind == OPTIMIZER and entry.package.startswith("bpkit-mlp ")
}
XOR = Samples(np.array([[0.0, 0], [0, 1], [1, 0], [1, 1]]), np.array([[0.0], [1], [1], [0]]))

# Zero to three hidden layers, with every activation, kind of layer and kind of connection.
HIDDEN = {
    "none": ("chain", ()),
    "sigmoid": ("chain", (Sigmoid(alpha=0.7),)),
    "relu-tanh": ("chain", (Relu(), Tanh(alpha=1.3))),
    "tanh-linear-sigmoid": ("chain", (Tanh(), Linear(), Sigmoid())),
    "clipped": ("chain", (Clipped(),)),
    "skip-softplus-elu": ("skip", (Softplus(), Elu(alpha=0.8))),
    "cascade-silu-sine": ("cascade", (Silu(), Sine(alpha=1.2))),
    "skip-linear": ("skip", (Linear(),)),
    "cascade-tanh": ("cascade", (Tanh(),)),
    "skip-gaussian": ("skip", (Gaussian(),)),
    "tanh-matern": ("chain", (Tanh(), Matern())),
    "parallel-matern-bins": ("parallel", (Matern(halves=3), "bins")),
    "matern-quadratic": ("chain", (Matern(halves=1), "quadratic")),
    "tanh-products": ("chain", (Tanh(), "products")),
}
HEADS = {
    "linear-mse-1": (Linear(), "mse", 1),
    "linear-sse-3": (Linear(), "sse", 3),
    "sigmoid-sse-2": (Sigmoid(alpha=1.5), "sse", 2),
    "tanh-mse-2": (Tanh(alpha=0.6), "mse", 2),
    "relu-mse-2": (Relu(), "mse", 2),
    "linear-huber-2": (Linear(), "huber", 2),
    "exp-poisson-1": (Exp(), "poisson", 1),
    "softmax-mse-3": (Softmax(), "mse", 3),
    "softmax-cross_entropy-3": (Softmax(), "cross_entropy", 3),
    "sigmoid-cross_entropy-1": (Sigmoid(), "cross_entropy", 1),
    "sigmoid-cross_entropy-2": (Sigmoid(alpha=0.8), "cross_entropy", 2),
}


def connected(sizes, activations, connections="chain", dtype="float64"):
    """A kind of layer may stand in place of an activation."""
    layers = [
        (f, units, Linear())
        if isinstance(f, str)
        else ("rbf" if f.role == "radial" else "dense", units, f)
        for units, f in zip(sizes[1:], activations, strict=True)
    ]
    return Architecture.connected(sizes[0], layers, connections, dtype)


def network(*sizes, hidden=None, output=None, dtype="float64"):
    activations = (*[hidden or Tanh()] * (len(sizes) - 2), output or Linear())
    return connected(sizes, activations, dtype=dtype)


def random_objective(
    hidden, head, rows, weighted=False, dtype="float64", widths=(4, 6, 3, 5), **options
):
    """An objective from the two tables above, and weights for it."""
    rng = np.random.default_rng(0)
    (connections, activations), (output, loss, units) = HIDDEN[hidden], HEADS[head]
    sizes = (*widths[: len(activations) + 1], units)
    shape = connected(sizes, (*activations, output), connections, dtype)
    y = rng.uniform(size=(rows, units))
    if loss == "cross_entropy":
        y = np.eye(units)[y.argmax(axis=1)] if output == Softmax() else y.round()
    if options.pop("blanks", False):
        y[::3, 0] = np.nan
    weights = rng.uniform(0.2, 2, rows) if weighted else None
    data = Samples(rng.normal(size=(rows, sizes[0])), y, weights)
    w = rng.normal(0, 0.5, shape.layout.size)
    shape = attrs.evolve(shape, frozen=frozenset(options.pop("frozen", ())))
    return objective_for(shape, data, loss, start=w, **options), w[shape.free]


def wave(rows, seed=0, noise=0.0):
    """A smooth function of two inputs."""
    rng = np.random.default_rng(seed)
    x = rng.uniform(-1, 1, (rows, 2))
    return Samples(x, np.sin(2 * x[:, :1]) * x[:, 1:] + noise * rng.normal(size=(rows, 1)))


def objective_for(architecture, rows, loss="mse", weight_decay=0.0, start=None):
    problem = Problem(architecture, LOSSES[loss], bool(np.isnan(rows.y).any()))
    return BatchObjective(problem, rows, weight_decay, start)


def stage(optimizer, epochs, *stop, loss="mse", **options):
    batch = Traits.of(optimizer).default_batch
    options.setdefault("batch", None if batch == "full" else batch)
    stop = (Epochs(), *stop)
    return Stage(optimizer=optimizer, loss=LOSSES[loss], stop=stop, epoch_limit=epochs, **options)


def plan(architecture, *stages, seed=0, init=None):
    initializers = (init or Glorot(),) * len(architecture.operations)
    return Plan(
        architecture=architecture, initializers=initializers, stages=stages, order_seed=(seed,)
    )


def train(plan, rows, validation=None, resume=(), watch=None):
    """One network. `watch` gets the progress and the snapshots after each epoch."""
    trainee = Trainee(plan, plan.order_seed, rows, validation, resume)
    watcher = watch and (lambda progress, snapshots: watch(progress, snapshots()[0]))
    return training.train([trainee], watcher)[0]


def context(epoch, size=0):
    return Context(
        epoch=epoch,
        epoch_limit=1000,
        rate_multiplier=1.0,
        seed=(0,),
        initializer=lambda rng: rng.normal(size=size),
        trained=None,
    )


def take_steps(optimizer, objective, w, count):
    """Each `Step` of an optimizer on one objective."""
    state, steps = optimizer.init(objective, w, context(0, len(w))), []
    for epoch in range(1, count + 1):
        steps.append(optimizer.step(objective, w, state, context(epoch, len(w))))
        w, state = steps[-1].weights, steps[-1].state
    return steps


def weights_of(outcome):
    return architecture.weights_of(outcome.layers)


def mse(outcome, rows):
    return float(((outputs(outcome.layers, rows.x.T).T - rows.y) ** 2).mean())


def assert_close(got, expected, tolerance):
    """Within `tolerance` of the largest expected entry."""
    np.testing.assert_allclose(got, expected, rtol=0, atol=tolerance * np.abs(expected).max())


def dense_layer(weights, biases, activation, reads=0):
    """One that reads a single earlier value, as in a chain."""
    inputs, units = weights.shape
    operation = Dense(reads=(reads,), inputs=inputs, units=units, activation=activation)
    return Layer(operation, {"weights": weights, "biases": biases})
