"""The recipe's care of the data: absurd cells, logarithms, bounds and rare classes."""

import numpy as np
import pandas as pd
import pytest

import bpkit
from bpkit.commands.run import prepared
from bpkit.data.joined import from_arrays
from bpkit.fitting.source import DataSource
from bpkit.spec.loading import load_spec
from tests.using import cli, fit, on_file, refusal, small, stage, wave

pytestmark = pytest.mark.filterwarnings("ignore::bpkit.BpkitWarning")
RNG = np.random.default_rng


def job(columns):
    """What the recipe settles before training."""
    source = DataSource(from_arrays(pd.DataFrame(columns), None, "y"))
    return prepared(load_spec({"data": {"target": "y"}}), source)


@pytest.mark.parametrize("rows", [30, 300])
@pytest.mark.parametrize(
    ("column", "value", "places"),
    [
        ("y", -9999, range(3, 9)),
        ("y", 1100, [5]),
        ("y", 1.1, [5]),
        ("a", 1e7, [5]),
        ("b", 999.9, [2, 4]),
    ],
)
def test_absurd_cells_are_set_aside_and_named(rows, column, value, places):
    columns = wave(rows)
    columns[column][list(places)] = value
    data = job(columns).dataset
    assert data.set_aside.tolist() == list(places) and len(data.train) == rows - len(places)
    (note,) = [note for note in data.notes if note.kind == "set_aside"]
    assert repr(column) in note and ", ".join(str(place + 1) for place in places) in note


@pytest.mark.parametrize("seed", range(3))
def test_long_tails_and_real_events_are_learned_from(seed):
    rng = RNG(seed)
    a, b = rng.lognormal(0, 3, 200), rng.normal(size=200)
    assert not len(job({"a": a, "b": b, "y": rng.standard_t(1.5, 200)}).dataset.set_aside)
    b[7] = 500
    assert not len(job({"b": b, "y": b + rng.normal(size=200)}).dataset.set_aside)


def test_scores_count_an_extreme_that_may_be_real_but_not_a_code():
    columns = wave(200)
    columns["y"][[3, 9]] = 35, -9999
    data = {"target": "y", "set_aside": True, "split": {"cross_validate": 3}}
    result = fit(columns, None, small(data=data, ensemble={"folds": 3}))
    for split in ("out_of_fold", "test"):
        scores = result.metrics[split]["y"]
        assert scores["rows"] == 199 and 1.5 < scores["rmse"] < 2
    assert result.metrics["train"]["y"]["rmse"] < 0.3
    assert result.predictions["split"][[3, 9]].tolist() == ["set_aside"] * 2


def test_with_a_network_of_the_users_own_the_cell_is_named_before_training(here):
    columns = wave()
    columns["a"][4] = 1e7
    with pytest.warns(bpkit.BpkitWarning, match="'a' has 10000000 in row 5") as caught:
        seen = []
        spec = small(data={"target": "y"})
        result = fit(columns, None, spec, on_epoch=lambda _: seen.append(len(caught)))
    assert seen[0] == 1 and not len(result.dataset.set_aside)
    assert cli("run", on_file(columns), "--out", "run").stderr.count("in row 6") == 1


@pytest.mark.parametrize(
    ("target", "steps"),
    [
        (lambda a, b, e: np.exp(3 * a + b + e / 10), ["log", "standard"]),
        (lambda a, b, e: 1e-9 * (a + 2.1) ** 3 * np.exp(e / 10), ["log", "standard"]),
        (lambda a, b, e: abs(np.exp(a) + e / 10), ["standard"]),
        (lambda a, b, e: 2.3 + a + e / 20, ["standard"]),
    ],
)
def test_a_logarithm_is_learned_only_where_errors_are_proportional(target, steps):
    a, b, _ = wave(100).values()
    made = job({"a": a, "b": b, "y": target(a, b, RNG(1).normal(size=100))})
    assert [step.preprocessor.name for step in made.spec.preprocess.targets] == steps


def test_a_target_that_presses_against_a_bound_is_never_predicted_beyond_it(tmp_path):
    a, b, y = wave(60).values()
    assert job({"a": a, "b": b, "y": y}).bounds is None
    fit(a[:, None], np.clip(50 + 40 * a, 0, 100), {}).model.save(tmp_path / "model.json")
    model, wide = bpkit.load(tmp_path / "model.json"), np.linspace(-9, 9, 200)[:, None]
    assert model.bounds.tolist() == [[0], [100]]
    for values in (model.predict(wide), *model.predict_interval(wide)):
        assert values.min() >= 0 and values.max() <= 100


def test_a_bound_must_name_a_target():
    spec = small(data={"target": "y"}, preprocess={"at_least": {"a": 0}})
    assert "'a' is not a target" in refusal(fit, wave(), None, spec)


@pytest.mark.parametrize("count", [2, 3])
def test_calibration_undoes_a_lack_of_confidence(count):
    X = RNG(0).normal(size=(1500, count))
    y = (1.5 * X + RNG(1).gumbel(size=X.shape)).argmax(axis=1)
    true = np.exp(1.5 * X) / np.exp(1.5 * X).sum(axis=1, keepdims=True)
    spec = small(hidden=[], data={"task": "classification"}, training=stage(label_smoothing=0.3))
    plain, calibrated = (
        fit(X, y, spec | {"ensemble": {"folds": 3, "calibrate": on}}).model.predict_proba(X)
        for on in (False, True)
    )
    assert abs(plain - true).mean() > 0.06 and abs(calibrated - true).mean() < 0.025


@pytest.mark.parametrize("shares", [[0.97, 0.03], [0.6, 0.37, 0.03]])
def test_calibration_gives_a_rare_class_its_share(shares):
    X, y = RNG(0).normal(size=(400, 2)), RNG(1).choice(len(shares), 400, p=shares)
    spec = small(hidden=[], data={"task": "classification"}, training=stage(label_smoothing=0.1))
    rare = np.mean(y == len(shares) - 1)
    plain, calibrated = (
        fit(X, y, spec | {"ensemble": {"folds": 3, "calibrate": on}}).model.predict_proba(X)
        for on in (False, True)
    )
    assert plain[:, -1].mean() > 1.5 * rare
    assert calibrated[:, -1].mean() == pytest.approx(rare, rel=0.1)
    assert job({"a": X[:, 0], "y": y.astype(str).astype(object) + "!"}).spec.ensemble.calibrate
