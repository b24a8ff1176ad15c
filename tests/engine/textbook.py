"""A plain network with explicit Jacobians, which shares no code with the engine."""

import numpy as np

FUNCTIONS = {
    "sigmoid": lambda z: 1 / (1 + np.exp(-z)),
    "tanh": np.tanh,
    "linear": lambda z: z,
    "relu": lambda z: np.where(z.real > 0, z, 0),
    "softmax": lambda z: np.exp(z) / np.exp(z).sum(axis=1, keepdims=True),
}


class Textbook:
    def __init__(self, problem):
        self.sizes = problem.architecture.layout.sizes
        self.activations = problem.architecture.activations
        self.x, self.y = problem.rows.x.astype(float), problem.rows.y.astype(float)
        weights = problem.rows.weights
        self.counts = np.ones(len(self.x)) if weights is None else weights.astype(float)
        self.squared = hasattr(problem.loss, "mean")
        self.scale = 1 / len(self.x)
        if self.squared:
            self.scale = 2 / self.y.size if problem.loss.mean else 1

    def forward(self, w):
        """The last layer's net input times α, and the outputs."""
        a = self.x
        for units, f in zip(self.sizes[1:], self.activations, strict=True):
            matrix, biases, w = np.split(w, [a.shape[1] * units, (a.shape[1] + 1) * units])
            z = getattr(f, "alpha", 1) * (a @ matrix.reshape(-1, units) + biases)
            a = FUNCTIONS[f.name](z)
        return z, a

    def loss(self, w):
        out, y = self.forward(w)[1], self.y
        if self.squared:
            terms = (out - y) ** 2 / 2
        elif self.activations[-1].name == "softmax":
            terms = -y * np.log(out)
        else:
            terms = -y * np.log(out) - (1 - y) * np.log(1 - out)
        return self.scale * (self.counts @ terms).sum()

    def gradient(self, w):
        return derivative(self.loss, w)

    def curvature(self, w):
        """The summed JᵀJ, or JᵀHJ with cross-entropy's Hessian H in the net input."""
        out = self.forward(w)[1]
        jacobian = derivative(lambda v: self.forward(v)[1 if self.squared else 0], w)
        hessians = np.eye(out.shape[1]) * np.ones_like(out)[:, None]
        if not self.squared and self.activations[-1].name == "softmax":
            hessians = out[:, None] * (hessians - out[:, :, None])
        elif not self.squared:
            hessians = hessians * (out * (1 - out))[:, None]
        weighted = (self.counts[:, None, None] * hessians) @ jacobian
        return jacobian.reshape(-1, len(w)).T @ weighted.reshape(-1, len(w))

    def damped_step(self, w, damping, decay=0.0):
        matrix = self.curvature(w) + (damping + decay) * np.eye(len(w))
        return -np.linalg.solve(matrix, self.gradient(w) / self.scale + decay * w)


def derivative(function, w):
    """By complex steps, which are exact to rounding. The weights are the last axis."""
    return np.stack([function(w + 1e-30j * unit).imag * 1e30 for unit in np.eye(len(w))], axis=-1)
