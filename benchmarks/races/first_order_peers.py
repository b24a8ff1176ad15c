"""FANN, scikit-learn and JAX, each training for some epochs."""

import ctypes
import ctypes.util
import functools
import tempfile
import warnings

import jax
import numpy as np
import optax
from sklearn.neural_network import MLPRegressor

from bpkit.plugin import Array
from races.jax_network import outputs
from races.tables import Shape
from races.timing import Contender

FANN_INCREMENTAL, FANN_RPROP = 0, 2
FANN_LINEAR = 0


@functools.cache
def _fann() -> ctypes.CDLL:
    path = ctypes.util.find_library("floatfann")
    if path is None:
        raise SystemExit("FANN is not installed. On Debian, install libfann-dev.")
    fann = ctypes.CDLL(path)
    fann.fann_create_standard_array.restype = ctypes.c_void_p
    fann.fann_read_train_from_file.restype = ctypes.c_void_p
    return fann


def with_fann(shape: Shape, x: Array, y: Array, epochs: int, algorithm: int) -> Contender:
    """In float32, with its default sigmoid, which is a fast piecewise-linear stand-in."""
    fann = _fann()
    with tempfile.NamedTemporaryFile() as file:
        header = f"{len(x)} {x.shape[1]} {y.shape[1]}"
        np.savetxt(file.name, np.hstack([x, y]), "%.9g", header=header, comments="")
        rows = ctypes.c_void_p(fann.fann_read_train_from_file(file.name.encode()))
    sizes = np.array(shape.sizes, np.uintc)

    def run() -> int:
        network = ctypes.c_void_p(fann.fann_create_standard_array(len(sizes), sizes.ctypes))
        fann.fann_set_training_algorithm(network, algorithm)
        fann.fann_set_train_error_function(network, FANN_LINEAR)
        fann.fann_set_learning_rate(network, ctypes.c_float(0.1))
        for _ in range(epochs):
            fann.fann_train_epoch(network, rows)
        fann.fann_destroy(network)
        return epochs

    return run


def fitted_mlp(x: Array, y: Array, hidden: list[int], epochs: int, **options) -> MLPRegressor:
    """Tanh units, no penalty and no early stop."""
    mlp = MLPRegressor(
        hidden_layer_sizes=hidden,
        activation="tanh",
        alpha=0,
        tol=0,
        max_iter=epochs,
        n_iter_no_change=epochs,
        **options,
    )
    with warnings.catch_warnings(action="ignore"):
        return mlp.fit(x, y.squeeze())


def adam_with_sklearn(shape: Shape, x: Array, y: Array, epochs: int, batch: int) -> Contender:
    x, y = x.astype(np.float32), y.astype(np.float32)
    return lambda: fitted_mlp(x, y, shape.hidden, epochs, batch_size=batch).n_iter_


def adam_with_jax(shape: Shape, x: Array, y: Array, epochs: int, batch: int) -> Contender:
    """Each epoch is one compiled `lax.scan` over shuffled batches."""
    adam = optax.adam(1e-3)
    start, x, y = jax.tree.map(lambda a: jax.numpy.array(a, "float32"), (shape.weights(), x, y))

    def update(carry: tuple, rows: tuple) -> tuple[tuple, None]:
        layers, state = carry
        gradient = jax.grad(lambda at: ((outputs(at, rows[0]) - rows[1]) ** 2).mean())(layers)
        changes, state = adam.update(gradient, state)
        return (optax.apply_updates(layers, changes), state), None

    @jax.jit
    def epoch(carry: tuple, order: jax.Array) -> tuple:
        return jax.lax.scan(update, carry, (x[order], y[order]))[0]

    def run() -> int:
        rng, carry = np.random.default_rng(0), (start, adam.init(start))
        for _ in range(epochs):
            carry = epoch(carry, rng.permutation(len(x))[len(x) % batch :].reshape(-1, batch))
        jax.block_until_ready(carry)
        return epochs

    return run
