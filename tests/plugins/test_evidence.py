"""The closed forms of `evidence`, against scikit-learn and against doing it the slow way."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.linalg import block_diag
from scipy.optimize import minimize
from scipy.stats import multivariate_normal
from sklearn.gaussian_process import GaussianProcessRegressor, kernels
from sklearn.linear_model import BayesianRidge

import bpkit
from bpkit_activations import Matern
from bpkit_evidence.covariance import Basis, Hyperparameters
from bpkit_evidence.likelihood import Block, Likelihood
from bpkit_evidence.posterior import Posterior
from bpkit_evidence.process import Process
from bpkit_evidence.ridge import ridge
from bpkit_evidence.targets import target_groups
from tests.using import fit, refusal

pytestmark = pytest.mark.filterwarnings("ignore::bpkit.BpkitWarning")
RNG = np.random.default_rng(0)
X, NEW = RNG.normal(size=(2, 40, 3))
Y = np.sin(2 * X[:, :1]) + X[:, 1:2] + RNG.normal(0, 0.1, (40, 1))
COUNTS = RNG.uniform(0.5, 2, 40)
SCALES, VARIANCES = np.array([0.8, 0.3, 0.1]), np.array([1.5, 0.4, 0.05])
(GROUP,) = target_groups(Y, COUNTS, classes=False)
AT = Hyperparameters(np.zeros(3), SCALES, VARIANCES)
INPUTS = Basis(X, np.zeros(3), np.ones(3), np.arange(3), np.eye(3))
PROCESS = Process(Matern(halves=3), X, np.ones(3), [INPUTS])
# Two products of inputs, and one feature that is not.
MIXED = Basis(
    np.column_stack([X[:, 0] * X[:, 1], X[:, 2] ** 2, np.tanh(X[:, 0])]),
    *(np.zeros(3), np.ones(3), np.arange(2), np.array([[1, 1, 0], [0, 0, 2]])),
)
BLOCK = Block.of(PROCESS.profile, X, [MIXED], GROUP)
LOGS = np.r_[0.3, -0.5, 0.2, 0.1, np.log(VARIANCES)]


def kernel(scales, variances):
    radial = variances[0] * kernels.Matern(1 / scales, nu=1.5)
    return radial + variances[1] * kernels.DotProduct(1e-9) + 1


def fitted(X, y, network, preprocess=None, **parameters):
    spec = {"network": network, "training": {"optimizer": {"name": "evidence", **parameters}}}
    spec |= {"data": {"split": {"validation": 0}}, "preprocess": preprocess or {}}
    return fit(X, y, spec).model


def radial(units):
    layer = {"kind": "rbf", "units": units, "activation": "matern"}
    return {"layers": [layer, {}], "connections": "skip"}


def hyperparameters(logs):
    return Hyperparameters(logs[:3], SCALES * np.exp(logs[:3] + logs[3]), np.exp(logs[4:]))


def covariance(logs):
    at, (r0, r1, r2) = hyperparameters(logs), np.exp(logs[:3])
    features = MIXED.features * [r0 * r1, r2**2, 1]
    units = kernels.Matern(1 / at.scales, nu=1.5)(X)
    terms = [units, features @ features.T, np.diag(1 / COUNTS)]
    return np.tensordot(at.variances, terms, 1) + 1


def slopes(function, at):
    return np.array([(function(at + h) - function(at - h)) / 2e-5 for h in 1e-5 * np.eye(len(at))])


def test_the_gradient_is_that_of_the_evidence():
    def cost(logs):
        return -multivariate_normal(cov=covariance(logs)).logpdf(GROUP.y[:, 0])

    likelihood = Likelihood(BLOCK, hyperparameters(LOGS))
    assert_allclose(likelihood.cost + 20 * np.log(2 * np.pi), cost(LOGS), rtol=1e-4)
    assert_allclose(likelihood.derivatives()[0], slopes(cost, LOGS), rtol=1e-3)


def test_the_curvature_is_the_average_information():
    k = covariance(LOGS)
    moves = slopes(covariance, LOGS) @ np.linalg.solve(k, GROUP.y[:, 0])
    curvature = Likelihood(BLOCK, hyperparameters(LOGS)).derivatives()[1]
    assert_allclose(curvature, moves @ np.linalg.solve(k, moves.T) / 2, rtol=1e-3)


def test_the_search_ends_near_the_peak_that_scipy_finds():
    posterior = Posterior([[BLOCK]], np.eye(3), 0.5, SCALES, VARIANCES)
    best = minimize(lambda p: posterior.peak(0, p)[0], np.zeros(7)).fun
    assert posterior.peak(0)[0] - 5 > best + 0.5 > posterior.peak(20)[0]


def test_a_row_is_judged_by_what_the_others_predict_for_it():
    k, others = covariance(LOGS), np.arange(1, 40)
    weights = np.linalg.solve(k[1:, 1:], k[others, 0])
    error, variance = GROUP.y[0, 0] - weights @ GROUP.y[1:, 0], k[0, 0] - weights @ k[others, 0]
    squares, expected = Likelihood(BLOCK, hyperparameters(LOGS)).left_out()
    assert_allclose([squares[0], expected[0]], [error**2, variance], rtol=1e-3)


def test_the_weights_give_the_mean_of_a_gaussian_process():
    solution = PROCESS.solved(GROUP, np.arange(40), AT, classes=False)
    read = np.hstack([kernels.Matern(1 / SCALES, nu=1.5)(NEW, X), NEW])
    peer = GaussianProcessRegressor(kernel(SCALES, VARIANCES), alpha=0.05 / COUNTS, optimizer=None)
    expected = peer.fit(X, GROUP.y).predict(NEW)
    assert_allclose((read @ solution.weights + solution.biases)[:, 0], expected, atol=1e-4)


@pytest.mark.parametrize("count", [12, 38])
def test_fewer_units_than_rows_are_penalised_by_their_own_kernel(count):
    solution = PROCESS.solved(GROUP, np.arange(count), AT, classes=False)
    units = kernels.Matern(1 / SCALES, nu=1.5)(X, X[:count])
    read = np.column_stack([units, X, np.ones(40)])
    penalty = 0.05 * block_diag(units[:count] / 1.5, np.eye(3) / 0.4, 1)
    expected = np.linalg.solve(read.T * COUNTS @ read + penalty, read.T * COUNTS @ GROUP.y)
    assert_allclose(np.vstack([solution.weights, solution.biases]), expected, atol=1e-2)


@pytest.mark.parametrize("units", [40, 12])
def test_a_row_left_out_gets_the_output_that_it_would_with_no_weight(units):
    arguments = np.arange(units), AT
    left_out = PROCESS.solved(GROUP, *arguments, classes=True).left_out
    (lighter,) = target_groups(Y, COUNTS.copy(), classes=False)
    lighter.weights[5] = 1e-12
    without = PROCESS.solved(lighter, *arguments, classes=False)
    read = np.hstack([kernels.Matern(1 / SCALES, nu=1.5)(X[5:6], X[:units]), X[5:6]])
    assert_allclose(left_out[5:6], read @ without.weights + without.biases, rtol=1e-6)


@pytest.mark.parametrize("inputs", [20, 150])
def test_ridge_agrees_with_bayesian_ridge(inputs):
    rng = np.random.default_rng(1)
    x = rng.normal(size=(100, 5)) @ rng.normal(size=(5, inputs)) + rng.normal(0, 0.3, (100, inputs))
    y = x[:, :5].sum(axis=1) + rng.normal(0, 2, 100)
    (group,) = target_groups(y[:, None], np.ones(100), classes=False)
    got = ridge(x, group, classes=False).weights[:, 0] * group.spread
    expected = BayesianRidge().fit(x, y).coef_
    assert np.linalg.norm(got - expected) < 0.05 * np.linalg.norm(expected)


@pytest.mark.parametrize("units", [25, 40, 60])
def test_an_input_that_does_not_bend_the_target_gets_a_wide_unit(units):
    model = fitted(X, Y, radial(units))
    scales = model.networks[0].layers[0].parameters["scales"]
    assert scales[0] > 2 * scales[1:].max()
    errors = model.predict(NEW).ravel() - np.sin(2 * NEW[:, 0]) - NEW[:, 1]
    assert np.median(abs(errors)) < 0.15


@pytest.mark.parametrize("network", [{"hidden": []}, radial(40)])
def test_each_target_has_its_own_rows_and_noise(network):
    y = np.column_stack([X[:, 0] - X[:, 2], np.random.default_rng(1).normal(size=40)])
    y[::3, 0] = np.nan
    predicted = fitted(X, y, network).predict(NEW)
    assert_allclose(predicted[:, 0], NEW[:, 0] - NEW[:, 2], atol=0.02)
    assert predicted[:, 1].std() < 0.4


@pytest.mark.parametrize("network", [{"hidden": []}, radial(400)])
@pytest.mark.parametrize("classes", [2, 3])
def test_probabilities_come_near_the_true_ones(network, classes):
    rng = np.random.default_rng(0)
    x = rng.normal(size=(400, 3))
    true = np.exp(1.5 * x[:, :classes] + np.arange(classes) / 2)
    true /= true.sum(axis=1, keepdims=True)
    y = np.array(["abc"[rng.choice(classes, p=p)] for p in true])
    assert abs(fitted(x, y, network).predict_proba(x) - true).mean() < 0.05


def test_of_very_many_inputs_the_units_read_those_related_to_the_target():
    x = np.random.default_rng(0).normal(size=(100, 700))
    model = fitted(x, x[:, 650] ** 2 + x[:, 660], radial(100))
    scales = model.networks[0].layers[0].parameters["scales"]
    assert scales[[650, 660]].all() and not scales.all()


def test_a_squashed_output_is_refused():
    network = {"layers": [{"activation": "tanh"}]}
    assert "must be linear" in refusal(fitted, X, Y, network, kind=bpkit.SpecError)


UNSCALED = {"inputs": [], "targets": []}


def test_outliers_count_for_less_but_the_mean_is_kept():
    rng = np.random.default_rng(0)
    x = rng.uniform(-2, 2, (150, 2))
    truth = np.sin(2 * x[:, 0]) + x[:, 1]
    y = truth + rng.normal(0, 0.05, 150) + 6 * (np.arange(150) < 4)
    plain, robust = (fitted(x, y, radial(150), **own).predict(x) for own in ({}, {"outlying": 2.5}))
    assert np.std(robust - truth) < 0.5 * np.std(plain - truth)
    assert abs(robust.mean() - y.mean()) < 0.2 * (y - truth).mean()


def test_a_signed_square_output_learns_the_root_and_predicts_the_mean():
    rng = np.random.default_rng(0)
    x = rng.uniform(0, 2, (2000, 2))
    root = 1 + x @ [1, 0.5]
    y = (root + rng.normal(0, 0.5, 2000)) ** 2 - 3
    network = {"layers": [{"activation": {"name": "signed_square", "offset": 3}}]}
    model = fitted(x, y, network, UNSCALED)
    assert_allclose(model.networks[0].layers[0].weights[:, 0], [1, 0.5], atol=0.05)
    assert abs(model.predict(x).mean() - y.mean()) < 0.01


@pytest.mark.parametrize("network", [{"hidden": []}, radial(40)])
def test_a_baseline_is_corrected_by_all_but_the_unread_inputs(network):
    y = 1.5 * X[:, 0] + X[:, 1]
    corrected, kept = (
        fitted(X, y, network, UNSCALED, baseline=[[1]], unread=unread).jacobian(10 * NEW)
        for unread in ([], [0])
    )
    assert_allclose(corrected[:, 0], np.tile([1.5, 1, 0], (40, 1)), atol=1e-3)
    assert_allclose(kept[:, 0, 0], 1)


@pytest.mark.parametrize(
    ("network", "baseline", "words"),
    [({"hidden": [3]}, [[1]], "reads the inputs"), ({"hidden": []}, [[1] * 4], "room for 1 x 3")],
)
def test_a_baseline_that_does_not_fit_the_network_is_refused(network, baseline, words):
    assert words in refusal(fitted, X, Y, network, baseline=baseline, kind=bpkit.SpecError)


@pytest.mark.parametrize("own", [{"unread": [0]}, {"baseline": [[1]], "unread": [3]}])
def test_unread_inputs_need_a_baseline_and_must_exist(own):
    assert "unread needs" in refusal(fitted, X, Y, {"hidden": []}, kind=bpkit.SpecError, **own)


def test_the_flags_of_a_category_have_nearly_one_width():
    rng = np.random.default_rng(0)
    kind, x = np.arange(90) % 6, rng.normal(size=(90, 2))
    y = np.sin(2 * x[:, 0] + 2 * (kind == 0)) + rng.normal(0, 0.3, 90)
    flags, scattered = np.eye(6)[kind], [0, 6, 1, 7, 2, 8, 3, 9, 4, 10, 5]
    table = np.hstack([flags, x, rng.normal(size=(90, 3))])

    def spread(order):
        scales = fitted(table[:, order], y, radial(90)).networks[0].layers[0].parameters["scales"]
        return np.ptp(np.log(scales[np.argsort(order)][:6]))

    assert spread(list(range(11))) < spread(scattered)
