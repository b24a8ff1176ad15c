import numpy as np
import pytest
from sklearn import decomposition, preprocessing

from bpkit.errors import DataError
from bpkit_preprocess import PCA, Log, MinMax, Robust, Standard
from tests.engine.support import assert_close

RNG = np.random.default_rng(0)
X = RNG.normal(size=(50, 4)) @ RNG.normal(size=(4, 4)) + [5, -300, 0, 1]
SCALERS = [MinMax(), Standard(), Robust()]


def fitted(step, table):
    """The transformed table, and the state."""
    table = np.array(table, float).reshape(len(table), -1)
    state = step.fit(table, np.zeros((len(table), 1)))
    return step.transform(table, state), state


@pytest.mark.parametrize(
    ("ours", "theirs"),
    [
        (MinMax(low=0.1, high=0.9), preprocessing.MinMaxScaler((0.1, 0.9))),
        (Standard(), preprocessing.StandardScaler()),
        (Robust(), preprocessing.RobustScaler()),
        (PCA(components=2), decomposition.PCA(2, svd_solver="full")),
        (PCA(), decomposition.PCA(0.95)),
        (PCA(variance=0.5), decomposition.PCA(0.5)),
    ],
)
def test_new_rows_and_their_way_back_match_scikit_learn(ours, theirs):
    state, new = fitted(ours, X)[1], 3 * X[:5]
    expected = theirs.fit(X).transform(new)
    assert_close(ours.transform(new, state), expected, 1e-12)
    assert_close(ours.inverse(expected, state), theirs.inverse_transform(expected), 1e-12)


@pytest.mark.parametrize("unit", [1e-18, 1e-160, 1e-170, 1e200])
@pytest.mark.parametrize("scaler", SCALERS)
def test_the_unit_makes_no_difference(scaler, unit):
    values, state = fitted(scaler, X * unit)
    assert_close(values, fitted(scaler, X)[0], 1e-12)
    assert_close(scaler.inverse(values, state), X * unit, 1e-14)


@pytest.mark.parametrize("column", [[5] * 6, [0] * 6, [1e200] * 6, [1000.3, 1000.1 + 0.2] * 3])
@pytest.mark.parametrize("scaler", SCALERS)
def test_a_constant_column_becomes_zero_and_comes_back(scaler, column):
    values, state = fitted(scaler, column)
    assert not values.any()
    np.testing.assert_allclose(scaler.inverse(values + 1, state)[:, 0], column, rtol=1e-15)


@pytest.mark.parametrize("scaler", SCALERS)
def test_a_small_spread_around_a_large_value_is_kept(scaler):
    assert_close(fitted(scaler, 1e9 + np.arange(9))[0], fitted(scaler, np.arange(9))[0], 1e-12)


@pytest.mark.parametrize("usual", [[0] * 18, [0, 0.1 + 0.2 - 0.3] * 9])
def test_robust_keeps_a_column_whose_quartiles_coincide(usual):
    assert_close(fitted(Robust(), [*usual, 200, 600])[0][:, 0], [0] * 18 + [0.5, 1.5], 1e-12)


def test_log_shifts_and_comes_back():
    values, state = fitted(Log(shift=1), [0, 9, 999])
    assert_close(values[:, 0], np.log([1, 10, 1000]), 1e-15)
    assert_close(Log(shift=1).inverse(values, state)[:, 0], [0, 9, 999], 1e-15)


def test_log_refuses_what_it_cannot_take_also_from_its_affine_form():
    with pytest.raises(DataError, match=r"0 or less in 2 of 3 values, down to -4\. .*`shift`"):
        fitted(Log(), [0, 1, -4])
    with pytest.raises(DataError, match="log step"):
        Log().affine(fitted(Log(), [1, 2])[1]).apply(np.zeros((1, 1)))


def test_pca_signs_do_not_depend_on_the_order_of_the_rows():
    # Two standardised columns have loadings that tie but for rounding.
    table = fitted(Standard(), X[:, :2])[0]
    for seed in range(10):
        axes = fitted(PCA(components=2), np.random.default_rng(seed).permutation(table))[1]["axes"]
        assert_close(axes[0], [0.5**0.5] * 2, 1e-12)


@pytest.mark.parametrize(("table", "rank"), [(X[:, [0, 1, 0, 1]], 2), (X[:3], 2), (X * 1e-170, 4)])
def test_pca_keeps_no_direction_that_is_only_rounding(table, rank):
    state = fitted(PCA(variance=1), table)[1]
    assert PCA().output_names(list("abcd"), state) == ["pc1", "pc2", "pc3", "pc4"][:rank]
    with pytest.raises(DataError, match=f"cannot keep 5 components.*in {rank} independent"):
        fitted(PCA(components=5), table)


def test_settings_and_tables_that_make_no_sense_are_refused():
    with pytest.raises(ValueError, match="not both"):
        PCA(components=2, variance=0.9)
    with pytest.raises(ValueError, match="must be below"):
        MinMax(low=1, high=1)
    with pytest.raises(DataError, match="cannot keep any"):
        fitted(PCA(), [1000.3, 1000.1 + 0.2])
