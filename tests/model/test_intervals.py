import numpy as np
import pytest
from numpy.testing import assert_allclose

from bpkit.model.intervals import half_widths, kept_residuals
from tests.using import arrays, fit, refusal, small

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
