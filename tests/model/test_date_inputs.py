import numpy as np
import pytest

import bpkit
from tests.using import fit, small

DAYS = np.datetime64("2024-01-01T06:00") + np.arange(41) * np.timedelta64(1, "D")
TABLE = {"day": DAYS, "heat": np.sin(np.arange(41)), "y": np.sqrt(np.arange(41))}


def model(table=TABLE, **data):
    data = {"target": "y", "inputs": ["day", "heat"], "split": {"validation": 0}, **data}
    return fit(table, None, small(data=data)).model


def test_a_saved_model_knows_which_inputs_are_dates(tmp_path):
    model().save(tmp_path / "model.json")
    assert [column.date for column in bpkit.load(tmp_path).columns.inputs] == [True, False]


def test_dates_taken_as_categories_are_not_dates():
    assert (
        not model(TABLE | {"day": DAYS[np.arange(41) % 3]}, categories=["day"])
        .columns.inputs[0]
        .date
    )


def test_warnings_give_dates_and_not_counts_of_days():
    trained = model()
    with pytest.warns(bpkit.BpkitWarning) as caught:
        trained.predict({"day": np.array(["2030-01-01", "NaT"], "datetime64[D]"), "heat": [0, 0]})
    gap, beyond = (str(warning.message) for warning in caught)
    assert "median, 2024-01-21 06:00:00." in gap
    assert "range, 2024-01-01 06:00:00 to 2024-02-10 06:00:00," in beyond
