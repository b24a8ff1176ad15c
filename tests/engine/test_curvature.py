import attrs
import numpy as np
import pytest

from bpkit.engine import curvature, gram
from bpkit.engine.objective import BatchObjective
from tests.engine.support import HEADS, HIDDEN, assert_close, random_problem
from tests.engine.textbook import Textbook


@pytest.fixture
def built(monkeypatch):
    """The precision of each JᵀJ that is built."""
    dtypes = []

    def recording(*arguments):
        dtypes.append(arguments[-1])
        return gram.weight_gram(*arguments)

    monkeypatch.setattr(curvature, "weight_gram", recording)
    return dtypes


def exact_gamma(matrix, decay):
    eigenvalues = np.linalg.eigvalsh(matrix)
    eigenvalues = eigenvalues[eigenvalues > 1e-14 * eigenvalues[-1]]
    return (eigenvalues / (eigenvalues + decay)).sum()


@pytest.mark.parametrize(("rows", "primal"), [(90, True), (4, False)], ids=["primal", "dual"])
@pytest.mark.parametrize("head", HEADS)
@pytest.mark.parametrize("hidden", HIDDEN)
def test_the_solve_matches_an_explicit_jacobian(monkeypatch, built, hidden, head, rows, primal):
    monkeypatch.setattr(curvature, "SINGLE_PRECISION_WORK", np.inf)
    problem, w = random_problem(hidden, head, rows, weighted=True)
    model, textbook = BatchObjective(problem).linearize(w), Textbook(problem)
    matrix, gradient = textbook.curvature(w), textbook.gradient(w)
    for damping, decay in (0.01, 0.0), (0.2, 0.3):
        step, fall = model.solve(damping, decay)
        shifted = matrix + (damping + decay) * np.eye(len(w))
        assert_close(step, -np.linalg.solve(shifted, gradient / textbook.scale + decay * w), 1e-10)
        penalty = decay * ((w + step) @ (w + step) - w @ w)
        rise = gradient @ step + textbook.scale * (step @ matrix @ step + penalty) / 2
        assert_close(fall, -rise, 1e-10)
    assert_close(model.effective_parameters(0.05), exact_gamma(matrix, 0.05), 1e-10)
    assert built == ["float64"] * primal


@pytest.mark.parametrize("head", ["linear-mse-1", "softmax-cross_entropy-3"])
def test_float32_curvature_gives_way_when_the_damping_is_small(built, head):
    problem, w = random_problem("relu-tanh", head, 1500)
    model, textbook = BatchObjective(problem).linearize(w), Textbook(problem)
    assert_close(model.solve(1.0)[0], textbook.damped_step(w, 1.0), 1e-3)
    assert_close(model.effective_parameters(1.0), exact_gamma(textbook.curvature(w), 1.0), 1e-3)
    assert built == ["float32"]
    assert_close(model.solve(1e-5)[0], textbook.damped_step(w, 1e-5), 1e-6)
    assert built == ["float32", "float64"]


@pytest.mark.parametrize("rows", [1500, 20])
@pytest.mark.parametrize("decay", [1e-3, 1e-6, 1e-9, 1e-30])
def test_effective_parameters_hold_at_tiny_decay(rows, decay):
    # The linear layer makes JᵀJ singular.
    problem, w = random_problem("tanh-linear-sigmoid", "linear-mse-1", rows)
    gamma = BatchObjective(problem).linearize(w).effective_parameters(decay)
    assert gamma == pytest.approx(exact_gamma(Textbook(problem).curvature(w), decay), rel=0.02)


@pytest.mark.parametrize("head", ["linear-mse-1", "sigmoid-sse-2"])
def test_sampled_rows_give_the_curvature_and_all_rows_the_gradient(head):
    problem, w = random_problem("sigmoid", head, 200, weighted=True)
    sample = np.arange(0, 200, 4)
    matrix = 4 * Textbook(attrs.evolve(problem, rows=problem.rows[sample])).curvature(w)
    gradient = Textbook(problem).gradient(w) / problem.scale
    step, _ = BatchObjective(problem).linearize(w, sample).solve(0.1)
    assert_close(step, -np.linalg.solve(matrix + 0.1 * np.eye(len(w)), gradient), 1e-10)


@pytest.mark.parametrize("head", ["linear-mse-1", "softmax-cross_entropy-3"])
def test_blocks_and_stripes_add_up_to_the_whole_matrix(monkeypatch, head):
    for name in "BLOCK_VALUES", "STRIPE_WORK", "LEAST_BLOCK":
        monkeypatch.setattr(gram, name, 16)
    problem, w = random_problem("relu-tanh", head, 301, weighted=True)
    expected = Textbook(problem).curvature(w)
    assert_close(gram.weight_gram(problem, w, None, "float64"), expected, 1e-13)


@pytest.mark.parametrize("rows", [90, 4])
def test_a_float32_network_and_layers_of_one_unit_are_solved(rows):
    problem, w = random_problem("relu-tanh", "tanh-mse-2", rows, True, "float32", widths=(1, 5, 1))
    step, _ = BatchObjective(problem).linearize(w).solve(0.1)
    assert_close(step, Textbook(problem).damped_step(w, 0.1), 1e-4)


@pytest.mark.parametrize("rows", [90, 4])
def test_a_system_that_cannot_be_factorised_gives_no_step(rows):
    problem, w = random_problem("sigmoid", "linear-mse-1", rows)
    w[0] = np.nan
    model = BatchObjective(problem).linearize(w)
    step, fall = model.solve(0.1)
    assert not step.any()
    assert fall == model.effective_parameters(0.1) == 0
