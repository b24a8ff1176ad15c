"""Faults that users reported against other tools, each on the smallest input that shows it."""

import json

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import bpkit
from tests.using import (
    cli,
    fit,
    on_file,
    read_csv,
    read_json,
    refusal,
    run,
    small,
    stage,
    wave,
    weights,
    write_csv,
)

X = np.linspace(0, 10, 20)[:, None]
LINE = X[:, 0]
ALL_ROWS = {"split": {"validation": 0, "test": 0}}
SIGMOID = {"layers": [{"units": 3}, {"activation": "sigmoid"}]}


def test_a_constant_column_or_target_gives_finite_results_and_a_note(here):
    result = run(on_file(wave() | {"five": [5] * 60}))
    assert result.metrics["test"]["y"]["r2"] > 0.5
    assert "Constant in the training rows: 'five'." in result.notes
    result = run(on_file(wave() | {"y": [5] * 60}), out="run")
    assert set(read_csv("run/predictions.csv")["predicted_y"]) == {"5"}
    assert "Constant in the training rows: 'y'." in result.notes


@pytest.mark.parametrize("scaler", ["standard", "minmax", "robust"])
def test_rounding_noise_is_no_signal_and_tiny_units_are(scaler):
    spec = small(epochs=20, preprocess={"inputs": [scaler]}, data=ALL_ROWS)
    noise = np.array([[1000.3], [1000.1 + 0.2]] * 10)
    assert noise[0] != noise[1]
    assert_allclose(fit(noise, [0.5, 1.5] * 10, spec).model.predict(noise), 1)
    assert fit(X * 1e-18, LINE, spec).metrics["train"]["target"]["r2"] > 0.999


def test_results_are_in_the_users_units(here):
    y = np.linspace(1000, 20_000, 20)
    result = run(on_file({"x": LINE, "y": y}, ALL_ROWS, epochs=20), out="run")
    predicted = np.array(read_csv("run/predictions.csv")["predicted_y"], float)
    assert_allclose(predicted, y, atol=500)
    assert_allclose(result.metrics["train"]["y"]["mae"], abs(predicted - y).mean())


@pytest.mark.filterwarnings("ignore::bpkit.BpkitWarning")
def test_scaling_is_fitted_on_training_rows_alone():
    x, split = np.vstack([X, [[1000]]]), {"validation": 0, "test": 1, "order": "sequential"}
    model = fit(x, x[:, 0], small(data={"split": split})).model
    assert weights(model) == weights(fit(X, LINE, small(data=ALL_ROWS)).model)
    assert_allclose([model.predict([row])[0] for row in x], model.predict(x), rtol=1e-13)


def test_the_weights_in_the_file_reproduce_the_predictions(here):
    model = fit(X, np.sin(LINE), small(hidden=2, data=ALL_ROWS)).model
    model.save("model.json")
    saved = read_json("model.json")
    (inputs,), (targets,) = saved["input_scaling"], saved["target_scaling"]
    hidden, output = saved["networks"][0]["layers"]
    a = (X - inputs["center"]) * inputs["scale"] + inputs["offset"]
    a = np.tanh(hidden["activation"]["alpha"] * (a @ hidden["weights"] + hidden["biases"]))
    a = a @ output["weights"] + output["biases"]
    y = (a - targets["offset"]) / targets["scale"] + targets["center"]
    assert_allclose(y[:, 0], model.predict(X), rtol=0, atol=1e-12)


def test_a_bounded_output_reaches_every_target_or_is_refused():
    y, spec = np.linspace(-20, 20, 20), small(epochs=30, network=SIGMOID, data=ALL_ROWS)
    assert_allclose(fit(X, y, spec).model.predict(X), y, atol=3)
    message = refusal(fit, X, y, spec | {"preprocess": {"targets": []}})
    assert "between 0 and 1" in message and "from -20 to 20" in message


def test_extrapolation_is_not_clipped_and_gets_a_warning(here):
    spec = on_file({"year": range(2000, 2010), "y": np.arange(10) + 0.5}, ALL_ROWS, hidden=[])
    cli("run", spec, "--out", "run")
    result = cli("predict", "run", write_csv("new.csv", {"year": [2005, 2030]}))
    assert float(read_csv(result)["predicted_y"][1]) == pytest.approx(30.5)
    warning = "'year' is outside its training range, 2000 to 2009, in 1 row"
    assert warning in result.stderr
    with pytest.warns(bpkit.BpkitWarning, match=warning):
        bpkit.load("run").predict([2030])


def test_a_large_target_does_not_swamp_a_small_one():
    result = fit(X, {"large": 1000 * LINE, "small": 0.001 * LINE**2}, small(epochs=30))
    assert [scores["r2"] > 0.999 for scores in result.metrics["train"].values()] == [True, True]


def test_columns_are_matched_by_name(here):
    a, b, y = wave().values()
    cli("run", on_file({"année": a, "b": b, "y": y}), "--out", "run")
    write_csv("new.csv", {" Ｂ ": b, "id": range(60), "ANNE\u0301E": a})
    expected = read_csv("run/predictions.csv")["predicted_y"]
    assert read_csv(cli("predict", "run", "new.csv"))["predicted_y"] == expected
    assert "année" in cli("predict", "run", write_csv("new.csv", {"b": b}), code=2).stderr


def test_an_unseen_category_is_flagged_and_another_spelling_is_not(here):
    columns = {"material": ["steel", "brass"] * 5, "y": [1.5, 2.5] * 5}
    cli("run", on_file(columns, ALL_ROWS), "--out", "run")
    assert bpkit.load("run").predict({"material": ["Steel"]}) == pytest.approx(1.5)
    new = write_csv("new.csv", {"material": ["Steel", "tin"], "n": [1, 2]})
    done = cli("predict", "run", new)
    assert "'tin' in 1 row, first in row 3" in done.stderr
    assert [int(flag) for flag in read_csv(done)["predicted_with_gaps"]] == [0, 1]


def test_categories_are_one_hot_and_identifiers_are_left_out(here):
    columns = {
        "n": range(1, 21),
        "name": [f"specimen {letter}" for letter in "abcdefghijklmnopqrst"],
        "material": ["steel", "brass"] * 10,
        "empty": [""] * 20,
        "y": LINE,
    }
    result = run(spec := on_file(columns))
    assert result.model.columns.feature_names == ["material=brass", "material=steel"]
    assert all(f"Left out {name!r}" in " ".join(result.notes) for name in ("n", "name", "empty"))
    listed = run(spec, overrides={"data.inputs": ["n", "material"]})
    assert listed.model.columns.feature_names[0] == "n"


def test_the_only_input_and_the_columns_of_an_array_are_never_left_out(here):
    assert run(on_file({"n": range(1, 21), "y": LINE})).model.describe().startswith("1-")
    assert fit(np.column_stack([range(1, 21), LINE]), LINE).model.describe().startswith("2-")


def test_the_dates_and_row_numbers_of_a_dict_are_known_as_those_of_a_file_are():
    days = np.arange("2024-01-01", 60, dtype="datetime64[D]")
    result = fit(wave() | {"id": range(1, 61), "date": days}, None, small(data={"target": "y"}))
    assert result.model.columns.feature_names == ["a", "b"]
    assert result.dataset.train.max() < result.dataset.validation.min()


def test_a_target_that_could_be_class_codes_needs_a_task(here):
    spec = on_file({"x": [0.1, 0.5, 0.9, 0.2, 0.6, 0.8], "y": [1, 2, 3, 1, 2, 3]})
    assert "Set data.task" in cli("run", spec, code=2).stderr
    for settled in ({"data.task": "classification"}, {"training.loss": "cross_entropy"}):
        assert run(spec, overrides=settled).model.classes.tolist() == [1, 2, 3]
    softmax = {"network.layers": [{"activation": "softmax"}]}
    assert run(spec, overrides=softmax).spec.data.task == "classification"
    cli("init", "table.csv", "--target", "y", "-o", "guessed.json")
    assert read_json("guessed.json")["data"]["task"] == "classification"


def test_gaps_are_filled_counted_and_flagged_and_a_blank_target_is_predicted(here):
    columns = {"a": [1, "", 3, 2, 9], "b": [0.5, 0.1, 0.7, 0.1, 0.3], "y": [1.5, 2.5, 3.5, 2.5, ""]}
    notes = cli("run", on_file(columns), "--out", "run").stderr
    assert "'a' is blank in 1 row, filled with the training median, 2." in notes
    saved, again = read_csv("run/predictions.csv"), read_csv(cli("predict", "run", "table.csv"))
    assert saved["split"] == ["train"] * 4 + ["unlabelled"]
    assert saved["predicted_y"][1] == saved["predicted_y"][3] and saved["predicted_y"][4]
    assert again["predicted_with_gaps"] == ["0", "1", "0", "0", "0"]


@pytest.mark.parametrize("y", [[1, 2, 3], [[1], [2], [3]]])
def test_a_perfect_fit_has_no_error_whatever_the_shape_of_y(y):
    spec = {
        "preprocess": {"inputs": [], "targets": []},
        "network": {"hidden": [], "init": {"name": "given", "weights": [[1]], "biases": [0]}},
        "training": stage("gd", 1),
    }
    result = fit([[1], [2], [3]], y, spec)
    assert result.history["loss"][-1] == result.metrics["train"]["target"]["mse"] == 0
    assert_array_equal(result.model.predict([[1], [2], [3]]), np.array(y, float), strict=True)


def test_old_predictions_and_repeated_rows_do_not_pass_unseen(here):
    columns = {name: np.tile(column, 3) for name, column in wave(20).items()}
    columns |= {"ks_predict": columns["y"] + 0.01, "predicted_y": columns["y"] - 0.01}
    spec = on_file(columns, {"split": {"order": "random"}})
    printed = json.loads(cli("run", spec, "--out", "run", "--json").stdout)
    assert bpkit.load("run").columns.feature_names == ["a", "b", "ks_predict"]
    notes = " ".join(printed["notes"])
    assert "'ks_predict' all but equals the target 'y'" in notes
    splits = np.array(read_csv("run/predictions.csv")["split"])
    repeats = np.isin(columns["y"][splits == "test"], columns["y"][splits == "train"]).sum()
    assert f"repeated in {repeats} of the 9 test rows" in notes
