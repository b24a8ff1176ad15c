"""A plain network with explicit Jacobians, which shares no code with the engine."""

from itertools import combinations_with_replacement

import numpy as np

FUNCTIONS = {
    "sigmoid": lambda z: 1 / (1 + np.exp(-z)),
    "tanh": np.tanh,
    "linear": lambda z: z,
    "relu": lambda z: np.where(z.real > 0, z, 0),
    "clipped": lambda z: np.where(abs(z.real) < 1, z, np.sign(z.real)),
    "softmax": lambda z: np.exp(z) / np.exp(z).sum(axis=1, keepdims=True),
    "softplus": lambda z: np.log(1 + np.exp(z)),
    "silu": lambda z: z / (1 + np.exp(-z)),
    "exp": np.exp,
    "sine": np.sin,
    "gaussian": lambda z: np.exp(-z),
    "matern": lambda z: (1 + np.sqrt(5 * z) + 5 * z / 3) * np.exp(-np.sqrt(5 * z)),
}


def size(e):
    """|e|, for complex steps."""
    return np.where(e.real < 0, -e, e)


class Textbook:
    def __init__(self, objective, rows=slice(None)):
        self.architecture, self.name = objective.problem.architecture, objective.problem.loss.name
        self.loss_parameters, samples = objective.problem.loss, objective.samples[rows]
        self.x, self.y, known = samples.x, np.nan_to_num(samples.y), ~np.isnan(samples.y)
        self.counts = known * (1.0 if samples.weights is None else samples.weights[:, None])
        self.frozen = objective.frozen[0]
        scales = {"sse": 1, "mse": 2 / known.sum(), "cross_entropy": 1 / len(self.x)}
        self.scale = scales.get(self.name, 1 / known.sum())

    def forward(self, w, x=None):
        """The last layer's net input times α, and the outputs."""
        values, frozen = [self.x if x is None else x], self.frozen
        for index, layer in enumerate(self.architecture.operations):
            a, f = np.hstack([values[k] for k in layer.reads]), layer.activation
            after = {"rbf": len(a.T), "bins": 2 * layer.units, "products": 0}
            after = after.get(layer.kind, layer.units)
            cuts = np.cumsum([a.shape[1] * layer.units, after]) * (layer.kind != "quadratic")
            matrix, vector, _ = np.split(frozen if index in self.architecture.frozen else w, cuts)
            w = w if index in self.architecture.frozen else w[cuts[1] :]
            matrix, frozen = matrix.reshape(-1, layer.units), frozen[cuts[1] :]
            if layer.radial:
                z = ((vector[:, None] * (a[:, :, None] - matrix)) ** 2).sum(axis=1)
            elif layer.kind in ("quadratic", "products"):
                a = a @ matrix if layer.kind == "products" else a
                z = np.column_stack([u * v for u, v in combinations_with_replacement(a.T, 2)])
            elif layer.kind == "bins":
                lines, ramp = a @ matrix + vector[: layer.units], FUNCTIONS["relu"]
                z = np.hstack([a, ramp(lines) - ramp(lines - 1.5) - vector[layer.units :]])
            else:
                z = a @ matrix + vector
            if f.name == "elu":
                values.append(np.where(z.real > 0, z, f.alpha * (np.exp(z) - 1)))
            elif getattr(f, "halves", None) == 1:
                values.append(np.exp(-np.sqrt(z)))
            elif getattr(f, "halves", None) == 3:
                values.append((1 + np.sqrt(3 * z)) * np.exp(-np.sqrt(3 * z)))
            else:
                z = getattr(f, "alpha", 1) * z
                values.append(FUNCTIONS[f.name](z))
        return z, values[-1]

    def loss(self, w):
        out, y = self.forward(w)[1], self.y
        e, terms = out - y, (out - y) ** 2 / 2
        if self.name == "huber":
            d = self.loss_parameters.threshold
            terms = np.where(abs(e.real) <= d, terms, d * (size(e) - d / 2))
        elif self.name == "quantile":
            level = self.loss_parameters.level
            terms = size(e) * np.where(e.real < 0, level, 1 - level)
        elif self.name == "poisson":
            terms = e + y * np.log(np.where(y > 0, y, 1) / out)
        elif self.name == "cross_entropy":
            terms = -y * np.log(out)
            terms = terms if self.softmax else terms - (1 - y) * np.log(1 - out)
        return self.scale * (self.counts * terms).sum()

    @property
    def softmax(self):
        return self.architecture.operations[-1].activation.name == "softmax"

    def gradient(self, w):
        return derivative(self.loss, w)

    def curvature(self, w):
        """The summed JᵀHJ, where H is the loss's curvature: in the net input, for cross-entropy."""
        out, classes = self.forward(w)[1], self.name == "cross_entropy"
        jacobian = derivative(lambda v: self.forward(v)[0 if classes else 1], w)
        diagonal = np.ones_like(out)
        if self.name == "huber":
            diagonal = np.minimum(1, self.loss_parameters.threshold / abs(out - self.y))
        elif self.name == "poisson":
            diagonal = 1 / out
        elif classes:
            diagonal = out if self.softmax else out * (1 - out)
        hessians = np.eye(out.shape[1]) * diagonal[:, None]
        if classes and self.softmax:
            hessians = hessians - out[:, None] * out[:, :, None]
        weighted = (self.counts[:, :, None] * hessians) @ jacobian
        return jacobian.reshape(-1, len(w)).T @ weighted.reshape(-1, len(w))

    def damped_step(self, w, damping, decay=0.0):
        matrix = self.curvature(w) + (damping + decay) * np.eye(len(w))
        return -np.linalg.solve(matrix, self.gradient(w) / self.scale + decay * w)


def derivative(function, w):
    """By complex steps, which are exact to rounding. The weights are the last axis."""
    return np.stack([function(w + 1e-30j * unit).imag * 1e30 for unit in np.eye(len(w))], axis=-1)
