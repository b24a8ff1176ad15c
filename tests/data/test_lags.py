import numpy as np
import pytest

from bpkit.errors import DataError

LAGS = {"y": (1, 2), "u": (0,)}


@pytest.fixture
def series(noise):
    return {"t": np.arange(2000, 2040), "u": noise(size=40), "y": noise(size=40)}


def test_a_file_that_runs_newest_first(dataset, table, series):
    backwards = {name: cells[::-1] for name, cells in series.items()}
    found = dataset(backwards, lags=LAGS, time="t")
    assert found.columns.feature_names == ["u", "y(t-1)", "y(t-2)"]
    rows = np.concatenate([found.train, found.validation, found.test])
    assert rows.tolist() == list(range(37, -1, -1))
    u, y = series["u"], series["y"]
    np.testing.assert_array_equal(found.x[rows], np.c_[u[2:], y[1:-1], y[:-2]])

    encoded = found.columns.encode(table(series))
    assert encoded.usable.tolist() == [False] * 2 + [True] * 38
    assert np.isfinite(encoded.x).all() and not encoded.filled.any()
    np.testing.assert_array_equal(encoded.x[2:], found.x[rows])


def test_no_row_sees_the_future_even_through_a_gap(dataset, series):
    series["u"][[0, 1, 2, 10, 11]] = series["y"][9] = np.nan
    before = dataset(series, lags=LAGS)
    assert before.train[0] == 3
    assert before.x[11].tolist() == [series["u"][9], series["y"][10], series["y"][8]]
    assert np.flatnonzero(before.filled).tolist() == [10, 11]
    for now in range(3, 39):
        changed = {name: cells.copy() for name, cells in series.items()}
        changed["u"][now + 1 :] += 100
        changed["y"][now:] += 100
        after = dataset(changed, lags=LAGS)
        np.testing.assert_array_equal(after.x[3 : now + 1], before.x[3 : now + 1])


def test_lags_stay_within_a_group(dataset):
    columns = {"site": list("ababab"), "t": [1, 1, 2, 2, 3, 3], "y": [10, 20, 11, 21, 12, 22]}
    found = dataset(columns, {"group": "site"}, lags={"y": (1,)}, time="t")
    assert found.train.tolist() == [2, 3, 4, 5]
    assert found.x[2:, 0].tolist() == [10, 20, 11, 21]
    with pytest.raises(DataError, match="repeats 1 in row 2"):
        dataset(columns, lags={"y": (1,)}, time="t")


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"lags": {"y": (0, 1)}}, "lag 0 of the target"),
        ({"lags": {"y": (10**30,)}}, "steps back"),
        ({"lags": LAGS, "split": {"order": "random"}}, "future"),
        ({"lags": LAGS, "inputs": "u"}, "leave out"),
    ],
)
def test_lags_that_cannot_work(dataset, series, keys, message):
    with pytest.raises(DataError, match=message):
        dataset(series, **keys)


def test_a_trend_gets_one_range_note_for_all_its_lags(dataset):
    found = dataset({"y": np.arange(100) * 1.5}, lags={"y": tuple(range(1, 9))})
    (note,) = [note for note in found.notes if "range" in note]
    assert "'y(t-1)' is outside its training range" in note
