import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.signal import lfilter

import bpkit
from bpkit.model.intervals import half_widths, kept_residuals
from tests.using import arrays, fit, refusal, small, wave

pytestmark = pytest.mark.filterwarnings("ignore::bpkit.BpkitWarning")


def test_the_half_width_is_the_conformal_quantile_of_the_validation_errors():
    X, y = arrays(100)
    y = np.column_stack([y, 1000 * y**2])
    result = fit(X, y, small(data={"split": {"validation": 19}}))
    held = result.dataset.validation
    errors = np.sort(abs(result.model.predict(X[held]) - y[held]), axis=0)
    for level, rank in ((0.9, 18), (0.5, 10), (0.51, 11), (0.95, 19)):
        low, high = result.model.predict_interval(X[:1], level)
        assert_allclose((high - low)[0] / 2, errors[rank - 1])
        assert_allclose((high + low) / 2, result.model.predict(X[:1]))
    assert "up to 0.95, not 0.96" in refusal(result.model.predict_interval, X, 0.96)
    assert "between 0 and 1" in refusal(result.model.predict_interval, X, 90)


@pytest.mark.parametrize(
    "section", [{"ensemble": {"folds": 4}}, {"data": {"split": {"validation": 0.5}}}]
)
def test_intervals_cover_new_rows(section):
    model = fit(*arrays(1500, noise=0.3), small(**section)).model
    X, y = arrays(5000, seed=1, noise=0.3)
    low, high = model.predict_interval(X, 0.9)
    assert 0.87 < np.mean((low <= y) & (y <= high)) < 0.94


def test_intervals_from_folds_of_two_rows_are_not_flattered_by_early_stopping():
    X, y = arrays(2000, seed=99, noise=0.3)
    spec = small(epochs=30, hidden=8, ensemble={"folds": 10})
    covered = []
    for seed in range(20):
        low, high = fit(*arrays(20, seed=seed, noise=0.3), spec).model.predict_interval(X, 0.9)
        covered.append(np.mean((low <= y) & (y <= high)))
    assert 0.87 < np.mean(covered) < 0.95


@pytest.mark.parametrize(("rows", "epochs", "used"), [(80, 30, 4), (20, 30, 1), (20, 0, 4)])
def test_errors_that_need_or_allow_no_widening_are_kept_as_they_are(rows, epochs, used):
    X, y = arrays(rows, noise=0.3)
    result = fit(X, y, small(epochs=epochs, hidden=8, ensemble={"folds": 4, "used_folds": used}))
    held, predicted = result.out_of_fold
    assert_allclose(result.model.residuals[:, 0], np.sort(abs(predicted[:, 0] - y[held])))


def narrowing(columns, **data):
    """The intervals' scores, over the held-out errors. They are too few for any noise curve."""
    model = fit(columns, None, {"data": {"target": "y", **data}}).model
    return model.intervals.targets[0].scores / model.residuals[:, 0]


@pytest.mark.parametrize(("noise", "least", "most"), [(0, 0.8**0.5, 0.91), (3, 0.95, 1)])
def test_the_recipes_intervals_narrow_by_what_its_last_fifth_of_rows_can_teach(noise, least, most):
    ratios = narrowing(wave(35, noise=noise))
    assert_allclose(ratios, ratios[0])
    assert least <= ratios[0] <= most


@pytest.mark.parametrize(
    ("more", "split"),
    [
        ({"date": np.arange("2024-01-01", 35, dtype="datetime64[D]").astype(str)}, {}),
        ({}, {"order": "sequential"}),
        ({"batch": np.arange(35) // 5}, {"group": "batch"}),
    ],
    ids=["dated", "sequential", "grouped"],
)
def test_no_interval_narrows_for_a_later_time_or_a_new_group(more, split):
    assert_allclose(narrowing(wave(35, noise=0) | more, split=split), 1)


@pytest.mark.parametrize("count", [1000, 1001, 12_345])
def test_thinning_narrows_no_interval_and_widens_none_by_much(count):
    errors = np.arange(count, dtype=float)[:, None]
    kept = kept_residuals(errors)
    assert len(kept) == 999
    for level in (0.1, 0.6827, 0.9, 0.9545, 0.999):
        assert 0 <= half_widths(kept, level) - half_widths(errors, level) <= 1 + count / 1000


def test_with_no_held_out_rows_there_are_no_intervals():
    X, y = arrays()
    model = fit(X, y, small(data={"split": {"validation": 0, "test": 20}})).model
    assert "validation rows or ensemble.folds" in refusal(model.predict_interval, X)


def covered(model, X, y):
    low, high = model.predict_interval(X)
    return (low <= y) & (y <= high)


LINEAR = small(hidden=[], ensemble={"folds": 4})


@pytest.mark.parametrize(
    "noise",
    [
        lambda X: 0.2 + 2 * X[:, 0],
        lambda X: 0.2 + 4 * abs(X[:, 0] - 0.5),
        lambda X: 3 ** X[:, 0] ** 2,
    ],
    ids=["rising", "at both ends", "late"],
)
def test_intervals_follow_noise_that_does_not_move_the_mean(noise):
    rng = np.random.default_rng(0)
    X = rng.uniform(size=(6000, 3))
    y = 10 * X[:, 1] + rng.normal(size=6000) * noise(X)
    inside = covered(fit(X[:1000], y[:1000], LINEAR).model, X[1000:], y[1000:])
    fifths = [inside[(X[1000:, 0] * 5).astype(int) == k].mean() for k in range(5)]
    assert min(fifths) > 0.82 and max(fifths) < 0.97


def test_intervals_widen_beyond_the_rows_and_in_a_gap_between_them():
    rng = np.random.default_rng(0)
    x = np.concatenate([rng.uniform(0, 1, 100), rng.uniform(4, 5, 100)])
    model = fit(x[:, None], np.sin(2 * x) + rng.normal(0, 0.05, 200), small(epochs=30)).model
    low, high = model.predict_interval([[0.5], [2.5], [6], [9]])
    among, between, beyond, far = high - low
    assert between > 2 * among and far > 2 * beyond > 2 * 1.5 * among


def test_intervals_of_a_logarithm_are_ratios_and_survive_saving(tmp_path):
    rng = np.random.default_rng(0)
    X = rng.uniform(-1, 1, (2300, 2))
    y = np.exp(X @ [5, 2] + rng.normal(0, 0.1, 2300))
    spec = LINEAR | {"preprocess": {"targets": ["log", "standard"]}}
    fit(X[:300], y[:300], spec).model.save(tmp_path / "model.json")
    model = bpkit.load(tmp_path / "model.json")
    low, high = model.predict_interval(X)
    assert_allclose(low * high, model.predict(X) ** 2)
    assert covered(model, X, y)[y > np.quantile(y, 0.9)].mean() > 0.82


def test_no_interval_of_a_positive_prediction_goes_below_a_natural_floor():
    X, _ = arrays(300)
    y = np.maximum(X[:, 0] + np.random.default_rng(1).normal(size=300), 0)
    model = fit(X, y, LINEAR).model
    assert model.predict_interval(X)[0][model.predict(X) > 0].min() == 0


@pytest.mark.parametrize("noise", [0.01, 0.3])
def test_forecast_intervals_after_a_leap_stay_near_the_size_of_the_leap(noise):
    y = np.random.default_rng(1).normal(5, noise, 80) + 10 * (np.arange(80) >= 77)
    model = fit({"y": y}, None, {"data": {"target": "y", "lags": {"y": [1, 2, 3]}}}).model
    low, high = model.forecast_interval({"y": y}, 5)
    assert (low < y[-1]).all() and (high - low < 300).all()


def test_forecast_intervals_grow_as_an_autoregressions_do():
    y = lfilter([1], [1, -0.9], np.random.default_rng(0).normal(size=3000))
    model = fit({"y": y}, None, LINEAR | {"data": {"target": "y", "lags": {"y": [1]}}}).model
    low, high = model.forecast_interval({"y": y}, 12)
    assert_allclose((high - low) / 2, 1.645 * np.sqrt(np.cumsum(0.81 ** np.arange(12))), rtol=0.12)
    next_step = [end[-1] for end in model.predict_interval({"y": [*y, np.nan]})]
    assert_allclose([low[0], high[0]], next_step, atol=0.02)
