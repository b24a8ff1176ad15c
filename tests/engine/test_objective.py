import numpy as np
import pytest

from bpkit.engine import problem as problems
from bpkit.engine.activations import Sigmoid, Softmax
from bpkit.engine.objective import BatchObjective
from bpkit.engine.rows import Rows
from bpkit.errors import PluginError
from tests.engine.support import HEADS, HIDDEN, assert_close, network, objective_for, random_problem
from tests.engine.textbook import Textbook


@pytest.mark.parametrize("head", HEADS)
@pytest.mark.parametrize("hidden", HIDDEN)
def test_loss_and_gradient_match_the_textbook_and_finite_differences(hidden, head):
    problem, w = random_problem(hidden, head, 11, weighted=True)
    objective, textbook = BatchObjective(problem, weight_decay=0.03), Textbook(problem)
    assert_close(objective.loss(w), textbook.loss(w) + 0.015 * w @ w, 1e-13)
    assert_close(objective.gradient(w), textbook.gradient(w) + 0.03 * w, 1e-13)
    differences = [objective.loss(w + h) - objective.loss(w - h) for h in 1e-6 * np.eye(len(w))]
    assert_close(objective.gradient(w), np.array(differences) / 2e-6, 1e-7)


@pytest.mark.parametrize("head", HEADS)
@pytest.mark.parametrize("hidden", HIDDEN)
def test_a_population_gets_each_members_loss(hidden, head):
    problem, w = random_problem(hidden, head, 11, weighted=True)
    objective = BatchObjective(problem, weight_decay=0.03)
    population = np.random.default_rng(1).normal(size=(5, len(w)))
    assert_close(objective.losses(population), list(map(objective.loss, population)), 1e-13)


@pytest.mark.parametrize(("dtype", "tolerance"), [("float64", 1e-13), ("float32", 1e-5)])
def test_blocks_and_stripes_cover_every_row_once(monkeypatch, dtype, tolerance):
    monkeypatch.setattr(problems, "BLOCK_VALUES", 64)
    monkeypatch.setattr(problems, "STRIPE_VALUES", 2000)
    problem, w = random_problem("relu-tanh", "tanh-mse-2", 1001, weighted=True, dtype=dtype)
    objective, textbook = BatchObjective(problem), Textbook(problem)
    assert_close(objective.gradient(w), textbook.gradient(w), tolerance)
    population = np.array([w, 2 * w, -w])
    assert_close(objective.losses(population), list(map(textbook.loss, population)), tolerance)


@pytest.mark.parametrize("output", [Softmax(), Sigmoid()])
def test_cross_entropy_is_finite_when_an_output_rounds_to_zero(output):
    rows = Rows(np.ones((1, 1)), np.array([[0.0, 1.0]]))
    objective = objective_for(network(1, 2, output=output), rows, "cross_entropy")
    w = np.array([1000.0, -1000, 0, 0])
    with np.errstate(over="ignore"):
        assert objective.loss(w) == 2000
        assert objective.gradient(w).tolist() == [1, -1, 1, -1]


def test_what_is_remembered_cannot_be_changed_from_outside():
    problem, w = random_problem("sigmoid", "linear-mse-1", 11)
    objective, textbook = BatchObjective(problem), Textbook(problem)
    objective.gradient(w)[:] = 0
    assert_close(objective.gradient(w), textbook.gradient(w), 1e-13)
    w *= 2
    assert_close(objective.loss(w), textbook.loss(w), 1e-13)


def test_weights_of_the_wrong_shape_are_refused():
    problem, w = random_problem("none", "linear-mse-1", 11)
    with pytest.raises(PluginError, match=r"shape \(5, 1\), not \(5,\)"):
        BatchObjective(problem).loss(w[:, None])
