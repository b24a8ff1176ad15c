import pickle

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import bpkit
from tests.using import arrays, fit, refusal, small, wave, write_csv

pytestmark = pytest.mark.filterwarnings("ignore::bpkit.BpkitWarning")
X, Y = arrays()
CODES = np.digitize(Y, np.quantile(Y, [1 / 3, 2 / 3]))
CLASSES = small(data={"task": "classification"})


@pytest.mark.parametrize(
    "y",
    [
        *(Y, Y[:, None], Y.tolist(), Y[:, None].tolist(), np.column_stack([Y, -Y]), pd.Series(Y)),
        *(pd.DataFrame({"t": Y}), pl.Series("t", Y), pl.DataFrame({"t": Y, "u": -Y})),
    ],
)
def test_predictions_have_the_shape_of_y(y, tmp_path):
    model = fit(X, y).model
    model.save(tmp_path / "model.json")
    for each in (model, bpkit.load(tmp_path)):
        assert each.predict(X).shape == np.shape(y)
        assert [end.shape for end in each.predict_interval(X, 0.5)] == [np.shape(y)] * 2
        assert each.predict(X[:0]).shape == (0, *np.shape(y)[1:])


def test_x_and_y_may_be_tables_or_dicts(here):
    a, b, y = wave().values()
    inputs = bpkit.read_table(write_csv("x.csv", {"a": a, "b": b}))
    targets = bpkit.read_table(write_csv("y.csv", {"y": y}))
    expected = fit(X, Y).model.predict(X)
    for given in ((inputs, targets), ({"a": a, "b": b}, {"y": y})):
        assert_array_equal(fit(*given).model.predict(inputs).ravel(), expected)
    assert_array_equal(fit(wave(), None, small(data={"target": "y"})).model.predict(X), expected)


@pytest.mark.parametrize(
    "labels",
    [[7, -1, 10], ["1", "2", "10"], [0.5, 2.0, 1.0], [True, False, False], ["None", "NA", "合格"]],
)
@pytest.mark.parametrize("holder", [list, np.array, pd.Series, pd.Categorical, pl.Series])
def test_labels_keep_their_type(labels, holder, tmp_path):
    y = [labels[code] for code in CODES]
    fit(X, holder(y), CLASSES).model.save(tmp_path / "model.json")
    model = bpkit.load(tmp_path)
    predicted = model.predict(X)
    assert {type(label) for label in predicted.tolist()} == {type(labels[0])}
    assert np.mean(predicted == np.array(y)) > 0.75
    probabilities = model.predict_proba(X)
    assert_allclose(probabilities.sum(axis=1), 1)
    assert_array_equal(model.classes[probabilities.argmax(axis=1)], predicted)


def test_one_hot_targets_come_back_one_hot():
    predicted = fit(X, np.eye(3)[CODES], CLASSES).model.predict(X)
    assert_array_equal(predicted.sum(axis=1), np.ones(60))
    assert np.mean(predicted.argmax(axis=1) == CODES) > 0.75


def test_many_rows_predict_as_few_do():
    blend = {"folds": 2, "blend": [small(hidden=[4, 2])]}
    model, many = fit(X, Y, small(ensemble=blend)).model, np.tile(X, (500, 1))
    assert_allclose(model.predict(many), np.tile(model.predict(X), 500), rtol=1e-13)
    assert_allclose(model.predict(X[0]), model.predict(X)[:1], rtol=1e-13)


def test_a_model_can_be_pickled():
    model = fit(X, Y).model
    assert_array_equal(pickle.loads(pickle.dumps(model)).predict(X), model.predict(X))


def test_a_value_with_no_logarithm_is_named():
    columns, steps = wave(), [{"name": "log", "shift": 3, "columns": "b"}, "standard"]
    spec = small(data={"target": "y"}, preprocess={"inputs": steps})
    model = fit(columns, None, spec).model
    assert "'b' in row 2" in refusal(model.predict, {"a": [0, 0], "b": [0, -3]})
    columns["b"][4] = -5
    assert "'b' in row 5" in refusal(fit, columns, None, spec)


def test_a_request_that_does_not_suit_the_model_is_refused():
    regression, classes = fit(X, Y).model, fit(X, CODES, CLASSES).model
    assert "needs a classification" in refusal(regression.predict_proba, X)
    assert "no intervals" in refusal(classes.predict_interval, X)
    assert "but it has 3" in refusal(regression.predict, np.zeros((2, 3)))


def test_a_ragged_y_is_refused():
    assert "list" in refusal(fit, [[1, 2], [3, 4]], [[1, 2], [3]])
