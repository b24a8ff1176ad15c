"""What a spec with neither network nor training gets."""

import re
from itertools import combinations

import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.preprocessing import PolynomialFeatures

import bpkit
from bpkit.commands.run import prepared
from bpkit.data.joined import from_arrays
from bpkit.fitting.source import DataSource
from bpkit.spec.loading import load_spec
from tests.using import (
    REPEATABLE,
    XOR,
    contents,
    fit,
    read_json,
    refusal,
    run,
    small,
    wave,
    weights,
    write_csv,
)

pytestmark = pytest.mark.filterwarnings("ignore::bpkit.BpkitWarning")


def noise(rows, inputs=2, targets=1):
    rng = np.random.default_rng(0)
    return rng.uniform(size=(rows, inputs)), rng.normal(size=(rows, targets))


def job(X, y=None, data=None, **sections):
    """All that `fit` settles, with no training."""
    loaded = load_spec({"data": data or {}, **sections})
    return prepared(loaded, DataSource(from_arrays(X, y, loaded.spec.data.target)))


def designs(spec):
    return [
        (design.training.optimizer.name, [layer.units for layer in design.network.layers[:-1]])
        for design in spec.designs.values()
    ]


def steps(spec):
    return [step.preprocessor.name for step in spec.preprocess.inputs]


def skewed(rows):
    rng = np.random.default_rng(0)
    return np.column_stack([rng.uniform(size=rows), rng.uniform(size=rows) ** 8]), noise(rows)[1]


def error(model, X, y):
    return np.sqrt(np.mean((model.predict(X) - y) ** 2))


@pytest.mark.parametrize(
    ("rows", "inputs", "targets"),
    [(8, 2, 1), (9, 400, 300), (60, 2, 20), (500, 500, 1), (40, 5000, 1), (30_000, 2, 1)],
)
def test_every_shape_gets_a_linear_design_and_a_model_of_modest_size(rows, inputs, targets):
    work = job(*noise(rows, inputs, targets))
    assert ("evidence", []) in designs(work.spec)
    assert max(member.plan.architecture.layout.size for member in work.members) < 300_000


@pytest.mark.parametrize("factors", [3, 5])
def test_a_designed_experiment_is_fitted_as_well_as_by_its_response_surface(factors):
    rng, axes = np.random.default_rng(0), np.eye(factors)
    edges = [a * u + b * v for u, v in combinations(axes, 2) for a in (-1, 1) for b in (-1, 1)]
    X, new = np.vstack([edges, np.zeros((3, factors))]), rng.uniform(-1, 1, (200, factors))
    terms = PolynomialFeatures().fit(X).transform
    truth = rng.normal(0, 3, terms(X).shape[1])
    y, expected = terms(X) @ truth + rng.normal(0, 0.2, len(X)), terms(new) @ truth
    surface = terms(new) @ np.linalg.lstsq(terms(X), y)[0]
    assert error(fit(X, y, {}).model, new, expected) < 1.3 * np.sqrt(
        np.mean((surface - expected) ** 2)
    )


def test_a_threshold_and_a_curve_are_found_among_idle_inputs():
    X = np.random.default_rng(0).uniform(-1, 1, (600, 12))
    y = 2.0 * (X[:, 0] > 0.3) + np.sin(3 * X[:, 1])
    model = fit(X[:300], y[:300], {}).model
    assert np.median(abs(model.predict(X[300:]) - y[300:])) < 0.05


def test_a_rising_series_is_followed_beyond_its_past():
    y = 100 + np.cumsum(np.random.default_rng(0).normal(0.5, 1, 200))
    data = {"target": "y", "lags": {"y": [1, 2, 3]}, "split": {"test": 50}}
    scores = fit({"y": y}, None, {"data": data}).metrics["test"]["y"]
    assert scores["rmse"] < 1.05 * np.sqrt(np.mean(np.diff(y)[-50:] ** 2))


def forecast(y, steps):
    data = {"target": "y", "lags": {"y": [1, 2, 3]}}
    return fit({"y": y}, None, {"data": data}).model.forecast({"y": y}, steps)


@pytest.mark.parametrize("leap", [[10, 10, 10], [1, 4, 10], [1, 10]], ids=str)
@pytest.mark.parametrize("seed", range(3))
def test_a_leap_in_the_last_rows_does_not_make_the_forecast_explode(leap, seed):
    y = np.random.default_rng(seed).normal(5, 0.01, 80)
    y[-len(leap) :] += leap
    assert abs(forecast(y, 20) - y[-1]).max() < 2 * np.ptp(y)


def test_growth_that_the_whole_series_shows_goes_on():
    y = 1.5 ** np.arange(35)
    assert_allclose(forecast(y[:30], 5), y[30:], rtol=0.05)


def one_step_errors(y, lags):
    """On the last 30%: of the recipe, of the last value, and of least squares on the same lags."""
    count = round(0.3 * len(y))
    data = {"target": "y", "lags": {"y": list(range(1, lags + 1))}, "split": {"test": count}}
    ours = fit({"y": y}, None, {"data": data}).metrics["test"]["y"]["rmse"]
    windows = np.lib.stride_tricks.sliding_window_view(y, lags + 1)
    x, y = np.column_stack([windows[:, :-1], np.ones(len(windows))]), windows[:, -1]
    linear = x[-count:] @ np.linalg.lstsq(x[:-count], y[:-count])[0]
    return ours, *(np.sqrt(np.mean((p - y[-count:]) ** 2)) for p in (x[-count:, -2], linear))


def test_short_walks_are_followed_more_closely_than_by_a_linear_autoregression():
    walks = np.random.default_rng(0).normal(size=(8, 70)).cumsum(axis=1)
    ours, last, linear = np.mean([one_step_errors(y, 4) for y in walks], axis=0)
    assert ours < min(linear, 1.1 * last)


def test_changes_that_follow_a_curve_are_learned_as_the_level_drifts_away():
    rng, changes = np.random.default_rng(0), [0.0]
    for _ in range(250):
        changes.append(1.5 - 1.2 * abs(changes[-1]) + rng.normal(0, 0.3))
    ours, last, linear = one_step_errors(np.cumsum(changes), 3)
    assert ours < 0.9 * min(last, linear)


def test_each_target_of_a_series_starts_from_its_own_last_value():
    rng = np.random.default_rng(0)
    table = {"kind": rng.choice(["a", "b", "c"], 80), "u": rng.normal(size=80)}
    table |= {"y": 1e6 * rng.normal(1, 1, 80).cumsum(), "z": rng.normal(size=80).cumsum()}
    lags = {"kind": [0, 1], "u": [0, 1], "z": [1], "y": [1, 2]}
    work = job(table, data={"target": ["y", "z"], "lags": lags})
    assert steps(work.spec) == ["differences", "differences", "standard"]
    x, rows = work.rows.train.x, work.rows.train.y
    for guess, target in zip(work.spec.training.optimizer.baseline, rows.T, strict=True):
        assert_allclose(np.diff(x[1:, : len(guess)] @ guess), np.diff(target[:-1]), atol=1e-9)


def test_one_wild_input_moves_a_prediction_in_step_with_it_and_not_with_its_square():
    X = np.random.default_rng(0).uniform(-1, 1, (40, 3))
    model = fit(X, X[:, 0] ** 2 + X[:, 1], {}).model
    near, far, farther = model.predict([[0.9, 0, 0], [50, 0, 0], [500, 0, 0]])
    assert near == pytest.approx(0.81, abs=0.01)
    assert abs(far) < 50 and abs(farther) < 500


def test_a_product_of_two_inputs_is_found_among_many():
    X = np.random.default_rng(0).normal(size=(400, 40))
    y = X[:, 25] * X[:, 33] + X[:, 2]
    assert error(fit(X[:90], y[:90], {}).model, X[90:], y[90:]) < 0.1


@pytest.mark.parametrize(("power", "shift", "tried"), [(3, 0, True), (1, 0, False), (3, -1, False)])
def test_only_a_skewed_target_that_is_never_negative_is_tried_by_its_root(power, shift, tried):
    X, _ = noise(60)
    spec = job(X, (np.random.default_rng(1).permutation(60) / 30) ** power + shift).spec
    outputs = [design.network.layers[-1].activation.name for design in spec.designs.values()]
    assert ("signed_square" in outputs) == tried


def test_the_summary_tells_a_blend_in_words_and_shares():
    result = fit(wave(noise=1), None, {"data": {"target": "y"}})
    (line,) = (line for line in result.summary().splitlines() if line.startswith("Model:"))
    assert "a blend of" in line and "a radial-basis network" in line
    assert sum(map(int, re.findall(r"(\d+)%", line))) == 100


def test_only_skewed_inputs_get_tails():
    assert steps(job(*noise(100)).spec) == ["standard"]
    assert job(*skewed(100)).rows.train.x.shape == (100, 3)


@pytest.mark.parametrize("own", [[], ["standard"], ["minmax"]])
def test_the_users_preprocessing_is_kept(own):
    assert steps(job(*skewed(100), preprocess={"inputs": own}).spec) == own


def test_the_users_target_scaling_is_kept_beside_tails():
    spec = job(*skewed(100), preprocess={"targets": []}).spec
    assert (steps(spec), spec.preprocess.targets) == (["tails", "standard"], ())


def test_skewed_test_rows_bring_no_tails():
    X, y = noise(100)
    X[-5:] *= 1000
    split = {"test": 5, "order": "sequential"}
    assert steps(job(X, y).spec) == ["tails", "standard"]
    assert steps(job(X, y, {"split": split}).spec) == ["standard"]


def test_the_saved_spec_shows_the_choice_and_repeats_the_run(here):
    columns = wave(50)
    columns["b"] **= 8
    data = {"path": write_csv("table.csv", columns), "target": "y", "split": {"cross_validate": 2}}
    run({"data": data}, out="first")
    saved = read_json("first/spec.json")
    assert [step["name"] for step in saved["preprocess"]["inputs"]] == ["tails", "standard"]
    assert saved["training"]["optimizer"]["name"] == "evidence"
    assert saved["ensemble"]["blend"]
    run("first/spec.json", out="second")
    assert contents("second", REPEATABLE) == contents("first", REPEATABLE)


@pytest.mark.parametrize("section", ["network", "training"])
def test_a_network_or_a_training_turns_it_off(section):
    work = job(*skewed(100), **{section: {}})
    assert (designs(work.spec), steps(work.spec)) == ([("lm", [10])], ["standard"])
    assert len(work.members) == 1


def test_the_users_folds_get_the_recipes_designs():
    work = job(*noise(60), ensemble={"folds": 5, "used_folds": 2, "restarts": 3})
    assert designs(work.spec) == designs(job(*noise(60)).spec)
    on_folds = [member for member in work.members if member.held_out is not None]
    assert (work.spec.ensemble.folds, len(on_folds)) == (5, len(work.spec.designs) * 2 * 3)


def test_the_users_blend_follows_the_recipes_first_design():
    spec = job(*noise(60), ensemble={"folds": 3, "blend": [small("scg")]}).spec
    assert designs(spec) == [designs(job(*noise(60)).spec)[0], ("scg", [3])]


@pytest.mark.parametrize("rows", [60, 30_000])
@pytest.mark.parametrize("split", [{}, {"validation": 0}])
def test_the_users_restarts_get_one_design(rows, split):
    work = job(*noise(rows), {"split": split}, ensemble={"restarts": 2})
    assert (len(work.spec.designs), len(work.members)) == (1, 2)


def test_it_makes_no_ensemble_that_the_saved_spec_could_not_ask_for():
    ensemble = {"folds": 30, "restarts": 20}
    message = refusal(job, *noise(60), ensemble=ensemble, kind=bpkit.SpecError)
    assert "the limit is 1,000" in message


@pytest.mark.parametrize(("groups", "folds"), [(3, 3), (20, 5)])
def test_folds_keep_groups_whole(groups, folds):
    group = np.arange(60) % groups
    work = job(wave() | {"g": group}, data={"target": "y", "split": {"group": "g"}})
    assert work.spec.ensemble.folds == folds
    for member in work.members[:folds]:
        held = work.train[member.held_out]
        assert set(group[held]).isdisjoint(np.delete(group, held))


def test_one_group_gets_one_network_that_fits_it():
    data = {"target": "y", "split": {"group": "g"}}
    result = fit(wave() | {"g": np.zeros(60)}, None, {"data": data})
    assert len(result.model.networks) == 1
    assert result.metrics["train"]["y"]["r2"] > 0.98


def test_rows_with_no_weight_do_not_count():
    columns = wave(600) | {"w": 1.0 * (np.arange(600) < 8)}
    columns["b"][8:] **= 8
    spec = {"data": {"target": "y", "weights": "w"}}
    padded = fit(columns, None, spec)
    alone = fit({name: values[:8] for name, values in columns.items()}, None, spec)
    assert weights(padded.model) == weights(alone.model)


def test_xor_is_learned():
    model = fit(*XOR, {"data": {"task": "classification"}}).model
    assert model.predict(XOR[0]).tolist() == XOR[1].tolist()


def test_ten_rows_teach_400_correlated_inputs():
    rng = np.random.default_rng(0)
    factors = rng.normal(size=(60, 2))
    X = factors @ rng.normal(size=(2, 400)) + rng.normal(0, 0.1, (60, 400))
    result = fit(X, {"y": factors[:, 0]}, {"data": {"split": {"test": 50}}})
    assert result.metrics["test"]["y"]["r2"] > 0.9


def test_a_class_of_one_row_is_known_and_harms_no_other():
    X, _ = noise(24)
    X[:, 0] += np.arange(24) % 2 * 2
    y = np.array(["rare", *["b", "a"] * 11, "b"])
    model = fit(X, y, {}).model
    assert model.predict_proba(X).shape == (24, 3)
    assert model.predict(X)[1:].tolist() == y[1:].tolist()


def test_targets_of_any_size_are_all_learned():
    columns = wave(50, noise=0.01)
    columns |= {"y": 1e6 * columns["y"], "z": 1e-6 * columns["a"] * columns["b"]}
    scores = fit(columns, None, {"data": {"target": ["y", "z"], "split": {"test": 10}}}).metrics
    assert min(scores["test"]["y"]["r2"], scores["test"]["z"]["r2"]) > 0.95


def test_a_series_gets_folds_in_time_order_and_is_continued():
    data = {"target": "y", "lags": {"y": [1, 2]}, "split": {"test": 10}}
    series = {"y": np.sin(np.arange(60) / 3)}
    work = job(series, data=data)
    held = [work.train[member.held_out] for member in work.members[: work.spec.ensemble.folds]]
    assert np.concatenate(held).tolist() == list(range(2, 50))
    assert fit(series, None, {"data": data}).metrics["test"]["y"]["r2"] > 0.999
