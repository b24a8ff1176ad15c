import itertools

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from bpkit.fitting.ensemble import blend_shares
from tests.using import arrays, fit, small, stage, wave, weights

pytestmark = pytest.mark.filterwarnings("ignore::bpkit.BpkitWarning")
X, Y = arrays()


def by_hand(network, result, rows):
    """One tanh network's prediction, with standard scaling from the training rows."""
    train = result.dataset.train
    a = (X[rows] - X[train].mean(axis=0)) / X[train].std(axis=0)
    for layer in network.layers:
        z = a @ layer.weights + layer.biases
        a = np.tanh(z)
    return z[:, 0] * Y[train].std() + Y[train].mean()


def test_restarts_keep_the_best_on_validation():
    result = fit(X, Y, small(ensemble={"restarts": 5}))
    losses = [training.history["validation_loss"].min() for training in result.trainings]
    assert len(set(losses)) == 5
    assert [t.share for t in result.trainings] == [loss == min(losses) for loss in losses]
    variance = Y[result.dataset.train].var()
    assert_allclose(result.metrics["validation"]["target"]["mse"], min(losses) * variance)


def test_restarts_with_no_validation_rows_keep_the_best_in_training():
    result = fit(X, Y, small(ensemble={"restarts": 4}, data={"split": {"validation": 0}}))
    assert result.history["loss"][-1] == min(t.history["loss"][-1] for t in result.trainings)


def test_folds_average_networks_that_each_stop_on_their_own_rows():
    result = fit(X, Y, small(ensemble={"folds": 4}))
    networks, (rows, outputs) = result.model.networks, result.out_of_fold
    every = [by_hand(network, result, slice(None)) for network in networks]
    assert_allclose(result.model.predict(X), np.mean(every, axis=0))
    assert sorted(rows) == list(range(60))
    folds = zip(every, np.split(rows, 4), np.split(outputs, 4), result.trainings, strict=True)
    for predicted, held, kept, training in folds:
        scored = np.mean((kept[:, 0] - Y[held]) ** 2) / Y.var()
        assert np.isclose(scored, training.history["validation_loss"]).any()
        errors = (predicted - Y) ** 2 / Y.var()
        assert_allclose(errors[held].mean(), training.history["validation_loss"].min())
        loss = training.history["loss"][training.kept_epoch - 1]
        assert_allclose(np.delete(errors, held).mean(), loss)


def test_used_folds_are_the_latest():
    spec = small(ensemble={"folds": 6, "used_folds": 2}, data={"split": {"order": "sequential"}})
    result = fit(X, Y, spec)
    assert [network.share for network in result.model.networks] == [0.5, 0.5]
    assert_array_equal(result.out_of_fold[0], np.arange(40, 60))


def test_each_fold_keeps_its_best_restart():
    result = fit(X, Y, small(ensemble={"folds": 2, "restarts": 3}))
    for starts in (result.trainings[:3], result.trainings[3:]):
        best = min(starts, key=lambda training: training.history["validation_loss"].min())
        assert [t.share for t in starts] == [0.5 * (t is best) for t in starts]


def test_a_blend_weights_designs_and_drops_one_that_diverges():
    wild = small({"name": "gd", "rate": 1e6})
    result = fit(X, Y, small(ensemble={"folds": 3, "blend": [wild, small("lbfgs", 20, [4, 2])]}))
    networks = result.model.networks
    assert {str(network) for network in networks} == {"2-3-1", "2-4-2-1"}
    assert_allclose(sum(network.share for network in networks), 1)
    mean = sum(network.share * by_hand(network, result, slice(None)) for network in networks)
    assert_allclose(result.model.predict(X), mean)
    assert any("3 of 9 networks diverged" in note for note in result.notes)


@pytest.mark.parametrize("seed", range(5))
def test_blend_shares_come_near_the_best_of_all_shares(seed):
    rng = np.random.default_rng(seed)
    errors = rng.normal(size=(3, 2000, 2)) * rng.uniform(0.3, 2, (3, 1, 1))
    errors += rng.normal(size=(2000, 2))
    row_weights = rng.uniform(0, 3, 2000)

    def loss(shares):
        return row_weights @ (np.tensordot(shares, errors, 1) ** 2).sum(axis=1)

    grid = (p for p in itertools.product(range(51), repeat=2) if sum(p) <= 50)
    best = min(loss(np.array([p, q, 50 - p - q]) / 50) for p, q in grid)
    shares = blend_shares(errors, row_weights)
    assert_allclose(shares.sum(), 1)
    assert loss(shares) < 1.005 * best


def test_blend_shares_count_the_rows_weights():
    errors = np.tile([[[0.0], [1.0]], [[1.0], [0.0]]], (1, 500, 1))
    assert blend_shares(errors, None).tolist() == [0.5, 0.5]
    assert blend_shares(errors, np.tile([3.0, 1.0], 500)).tolist() == [0.75, 0.25]


def test_few_rows_favour_the_first_design_and_give_none_to_a_far_worse_one():
    errors = np.array([[1.3, -1.1] * 4, [1.0, -1.0] * 4, [20.0, -20.0] * 4])[:, :, None]
    few, many = blend_shares(errors, None), blend_shares(np.tile(errors, (1, 100, 1)), None)
    assert many.tolist() == [0, 1, 0]
    assert few[0] > few[1] > 0.25 > few[2] == 0


def test_one_wild_row_does_not_decide_the_shares():
    errors = np.array([[1.0, -1.0] * 100, [2.0, -2.0] * 100])[:, :, None]
    errors[:, 0] = [[60], [40]]
    assert blend_shares(errors, None)[0] > 0.9


def test_a_refitted_design_is_saved_as_one_network_that_saw_every_row():
    columns, linear = wave(), {"network": {"hidden": []}, "training": {"optimizer": "evidence"}}
    spec = linear | {"data": {"target": "y", "split": {"validation": 0}}}
    result = fit(columns, None, spec | {"ensemble": {"folds": 3, "refit": [0]}})
    assert weights(result.model) == weights(fit(columns, None, spec).model)
    assert result.metrics["out_of_fold"]["y"]["rmse"] > result.metrics["train"]["y"]["rmse"]


def test_a_stage_starts_from_the_weights_of_the_one_before():
    plain = small("gd", 7, data={"split": {"validation": 0}})
    staged = fit(X, Y, plain | {"training": [stage("gd", 3), stage("gd", 4)]})
    assert weights(staged.model) == weights(fit(X, Y, plain).model)
    assert staged.history["stage"].tolist() == [1] * 3 + [2] * 4
    assert staged.history["epoch"].tolist() == list(range(1, 8))


def test_row_weights_give_weighted_least_squares():
    w = np.arange(60) % 4
    data = {"target": "y", "weights": "w", "split": {"validation": 0}}
    result = fit({"a": X[:, 0], "b": X[:, 1], "w": w, "y": Y}, None, small(hidden=[], data=data))
    design = np.column_stack([X, np.ones(60)])
    oracle = np.linalg.lstsq(design * np.sqrt(w)[:, None], Y * np.sqrt(w))[0]
    assert_allclose(result.model.predict(X), design @ oracle, rtol=1e-8)


def test_rows_with_no_weight_change_nothing():
    w = np.arange(60) % 4
    spec = small(data={"target": "y", "weights": "w"})
    first, second = (
        fit({"a": X[:, 0], "w": w, "y": y}, None, spec).model for y in (Y, np.where(w, Y, 1e6))
    )
    assert weights(first) == weights(second)
    assert_array_equal(first.residuals, second.residuals)


@pytest.mark.parametrize("class_weights", ["balanced", {"rare": 5}])
def test_class_weights_give_scikit_learns_logistic_regression(class_weights):
    from sklearn.linear_model import LogisticRegression

    y = np.where(X[:, 0] + np.random.default_rng(1).normal(size=60) > 1, "rare", "usual")
    data = {"class_weights": class_weights, "split": {"validation": 0}}
    model = fit(X, y, small(hidden=[], epochs=30, data=data)).model
    oracle = LogisticRegression(C=np.inf, class_weight=class_weights, tol=1e-10).fit(X, y)
    assert_allclose(model.predict_proba(X), oracle.predict_proba(X), atol=1e-5)


def test_on_epoch_sees_every_epoch_of_every_network():
    seen = []
    spec = small(ensemble={"folds": 3})
    result = fit(X, Y, spec, jobs=2, on_epoch=lambda progress: seen.append(progress.loss[-1]))
    assert seen == [loss for training in result.trainings for loss in training.history["loss"]]


def test_an_error_in_on_epoch_comes_out_as_it_is():
    with pytest.raises(ZeroDivisionError):
        fit(X, Y, on_epoch=lambda progress: 1 / 0)
