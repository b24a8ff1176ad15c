import json

import numpy as np
import pytest
from scipy.stats import skew

import bpkit
from bpkit.testing import check_preprocessor
from bpkit_preprocess import Tails, tails
from tests.using import fit, small

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")

RNG = np.random.default_rng(0)
EVEN, LONG = RNG.uniform(size=300), RNG.lognormal(size=300)
X = np.column_stack([LONG, EVEN, 7 - LONG])
STEPS = {"inputs": ["tails", "standard"]}


def transformed(table, **parameters):
    step = Tails(**parameters)
    return step.transform(table, step.fit(table, table[:, :1]))


def test_passes_the_checks():
    check_preprocessor(Tails())


@pytest.mark.parametrize("power", [0.5, 1, 2])
def test_appends_the_least_skewed_copy_and_mirrors_a_left_tail(power):
    long = LONG**power
    table = np.column_stack([long, EVEN, 7 - long])
    copies = [np.arcsinh(k * (long - long.min()) / np.ptp(long)) for k in (3, 10, 30, 100, 300)]
    best = min(copies, key=lambda copy: abs(skew(copy)))
    np.testing.assert_allclose(
        transformed(table), np.column_stack([table, best, -best]), atol=1e-12
    )


def test_the_limit_is_on_the_skewness():
    assert transformed(X, skew=skew(LONG) - 0.01).shape[1] == 5
    np.testing.assert_array_equal(transformed(X, skew=skew(LONG) + 0.01), X)


@pytest.mark.parametrize(("values", "width"), [(1, 1), (2, 1), (4, 1), (5, 2)])
def test_a_column_needs_five_values(values, width):
    assert transformed(np.r_[np.zeros(100), np.arange(values)][:, None]).shape[1] == width


@pytest.mark.parametrize("unit", [1e-290, 1e-18, 1e18, 1e300])
def test_the_unit_makes_no_difference(unit):
    np.testing.assert_allclose(transformed(X * unit)[:, 3:], transformed(X)[:, 3:], atol=1e-12)


@pytest.mark.parametrize(
    "column", [1 + 1e-15 * LONG, 1e-310 * LONG, np.r_[-1e308, np.full(20, 1e308), LONG]]
)
def test_leaves_a_range_that_is_rounding_or_beyond_floats(column):
    np.testing.assert_array_equal(transformed(column[:, None]), column[:, None])


def test_a_sampled_table_repeats_and_keeps_its_whole_range(monkeypatch):
    monkeypatch.setattr(tails, "MOST_ROWS", 100)
    copy = transformed(X)[:, 3]
    np.testing.assert_array_equal(copy, transformed(X)[:, 3])
    assert copy.min() == 0 and round(np.sinh(copy.max()), 9) in tails.STRENGTHS


def test_names_stay_distinct():
    names = Tails().output_names(["a", "asinh(a)", "b"], Tails().fit(X, X))
    assert names == ["a", "asinh(a)", "b", "asinh(a)'", "asinh(b)"]


def test_is_refused_on_targets():
    with pytest.raises(bpkit.SpecError, match=r"preprocess\.targets\.0: tails has no inverse"):
        fit(X, LONG, small(preprocess={"targets": ["tails"]}))


def test_a_later_step_finds_copies_and_categories_by_their_column():
    table = {"dose": LONG, "kind": np.array(["p", "q"] * 150), "even": EVEN, "y": EVEN + LONG}
    steps = ["tails", {"name": "standard", "columns": ["dose", "kind"]}]
    model = fit(table, None, small(data={"target": "y"}, preprocess={"inputs": steps})).model
    assert model.input_scaling.steps[1].outputs == ("dose", "kind=p", "kind=q", "asinh(dose)")


@pytest.mark.parametrize("damage", [{"copies": [0, 3]}, {"copies": [0]}, {"log": True}])
def test_damaged_copies_are_refused(damage, tmp_path):
    path = tmp_path / "model.json"
    fit(X, EVEN, small(preprocess=STEPS)).model.save(path)
    document = json.loads(path.read_text())
    document["input_scaling"][0] |= damage
    path.write_text(json.dumps(document))
    with pytest.raises(bpkit.ModelError, match="damaged"):
        bpkit.load(path)
