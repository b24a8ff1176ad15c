"""Other Levenberg-Marquardt trainers, each on a tanh network of the given shape."""

import contextlib
import io

import jax
import numpy as np
import optimistix
import pyrenn
import torch
import torch_levenberg_marquardt as tlm

from bpkit.plugin import Array, Layout
from races.jax_network import outputs
from races.tables import Shape
from races.timing import Contender


def textbook(shape: Shape, x: Array, y: Array, steps: int, dtype: str) -> Contender:
    """An explicit Jacobian, J.T @ J and np.linalg.solve."""
    x, y, layout = x.astype(dtype), y.astype(dtype), Layout(shape.sizes)
    identity = np.eye(y.shape[1], dtype=dtype)

    def forward(w: Array) -> tuple[list[Array], Array, float]:
        *hidden, (weights, biases) = layout.split(w)
        inputs = [x]
        for layer in hidden:
            inputs.append(np.tanh(inputs[-1] @ layer[0] + layer[1]))
        out = inputs[-1] @ weights + biases
        if not shape.classes:
            return inputs, out, ((out - y) ** 2).sum()
        out = np.exp(out - out.max(axis=1, keepdims=True))
        out = out / out.sum(axis=1, keepdims=True) + 1e-12
        return inputs, out, -(y * np.log(out)).sum()

    def linearized(w: Array, inputs: list[Array], out: Array) -> tuple[Array, Array]:
        errors, delta = out - y, np.broadcast_to(identity, (len(x), *identity.shape))
        if shape.classes:
            errors, delta = errors / out**0.5, (delta - out[:, None]) * out[..., None] ** 0.5
        parts = []
        for a, (weights, _) in zip(inputs[::-1], layout.split(w)[::-1], strict=True):
            parts[:0] = (a[:, None, :, None] * delta[:, :, None]).reshape(y.size, -1), delta
            if a is not x:
                delta = delta @ weights.T * (1 - a**2)[:, None]
        return np.hstack([part.reshape(y.size, -1) for part in parts]), errors.ravel()

    def run() -> int:
        w, mu = Layout.join(shape.weights()).astype(dtype), 0.01 * len(x)
        inputs, out, error = forward(w)
        for _ in range(steps):
            jacobian, errors = linearized(w, inputs, out)
            gram, gradient = jacobian.T @ jacobian, jacobian.T @ errors
            while mu < 1e10:
                trial = w - np.linalg.solve(gram + mu * np.eye(len(w), dtype=dtype), gradient)
                if (there := forward(trial))[2] < error:
                    w, mu, (inputs, out, error) = trial, mu / 3, there
                    break
                mu *= 10
        return steps

    return run


def with_torch(shape: Shape, x: Array, y: Array, steps: int, dtype: str) -> Contender:
    kind = getattr(torch, dtype)
    inputs = torch.tensor(x, dtype=kind)
    targets = torch.tensor(y.argmax(axis=1)) if shape.classes else torch.tensor(y, dtype=kind)

    def run() -> int:
        torch.manual_seed(0)
        layers = [torch.nn.Linear(*size, dtype=kind) for size in Layout(shape.sizes).shapes]
        parts = [part for layer in layers for part in (layer, torch.nn.Tanh())]
        module = tlm.training.LevenbergMarquardtModule(
            model=torch.nn.Sequential(*parts[:-1]),
            loss_fn=tlm.loss.CrossEntropyLoss() if shape.classes else tlm.loss.MSELoss(),
            solve_method="solve",
        )
        for _ in range(steps):
            module.training_step(inputs, targets)
        return steps

    return run


def with_optimistix(shape: Shape, x: Array, y: Array, steps: int, dtype: str) -> Contender:
    """Its rejected steps count as iterations, which only flatters it."""
    solver = optimistix.LevenbergMarquardt(rtol=0, atol=0)

    def residuals(layers: list, table: tuple) -> jax.Array:
        return outputs(layers, table[0]) - table[1]

    def run() -> int:
        with jax.enable_x64(dtype == "float64"):
            start, table = jax.tree.map(lambda a: jax.numpy.array(a, dtype), (layers, (x, y)))
            solution = optimistix.least_squares(
                residuals, solver, start, table, max_steps=steps, throw=False
            )
            return int(jax.block_until_ready(solution).stats["num_steps"])

    layers = shape.weights()
    return run


def with_pyrenn(shape: Shape, x: Array, y: Array) -> Contender:
    def run() -> int:
        with contextlib.redirect_stdout(io.StringIO()):
            net = pyrenn.train_LM(x.T, y.T, pyrenn.CreateNN(list(shape.sizes)), k_max=1)
        return len(net["ErrorHistory"]) + 1

    return run
