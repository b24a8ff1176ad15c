import jax


def outputs(layers: list, x: jax.Array) -> jax.Array:
    """Tanh layers, then a linear one."""
    for weights, biases in layers[:-1]:
        x = jax.numpy.tanh(x @ weights + biases)
    return x @ layers[-1][0] + layers[-1][1]
