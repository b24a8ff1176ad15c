import numpy as np
import pytest

from bpkit_initializers import Given, Glorot, He, NguyenWidrow, Uniform


def draw(initializer, inputs=100, units=200):
    weights, biases = initializer.draw(inputs, units, np.random.default_rng(0))
    assert (weights.shape, biases.shape) == ((inputs, units), (units,))
    return weights, biases


def test_uniform_fills_its_range():
    for values in draw(Uniform(low=0.1, high=0.3)):
        assert 0.1 <= values.min() < 0.11
        assert 0.29 < values.max() <= 0.3
    with pytest.raises(ValueError, match="must not be above"):
        Uniform(low=1, high=0)


@pytest.mark.parametrize(
    ("initializer", "variance", "largest_bias"),
    [(Glorot(), 2 / 300, (6 / 300) ** 0.5), (He(), 2 / 100, 0.1)],
)
def test_the_variance_follows_the_layers_size(initializer, variance, largest_bias):
    weights, biases = draw(initializer)
    assert (weights**2).mean() == pytest.approx(variance, rel=0.03)
    assert 0.95 * largest_bias < abs(biases).max() <= largest_bias


def test_nguyen_widrow_gives_each_unit_the_same_length():
    weights, biases = draw(NguyenWidrow(), 2, 100)
    np.testing.assert_allclose(np.linalg.norm(weights, axis=0), 7)
    assert -7 < biases.min() < -6 < 6 < biases.max() < 7


def test_given_values_are_used_or_refused_with_the_shape():
    given = Given(weights=((1, 2, 3), (4, 5, 6)), biases=(7, 8, 9))
    np.testing.assert_equal(draw(given, 2, 3), ([[1, 2, 3], [4, 5, 6]], [7, 8, 9]))
    with pytest.raises(ValueError, match="3 x 2"):
        draw(given, 3, 2)
