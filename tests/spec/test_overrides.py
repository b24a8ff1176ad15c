import copy

import pytest

from bpkit.spec.loading import load_spec
from bpkit.spec.overrides import overridden, parse_override
from tests.using import refusal


def after(document, *texts):
    before = copy.deepcopy(document)
    result = overridden(document, dict(map(parse_override, texts)))
    assert document == before
    return result


@pytest.mark.parametrize(
    ("text", "value"),
    [
        ("a=1", 1),
        ("a=1e-3", 0.001),
        ("a=lm", "lm"),
        ('a="7"', "7"),
        ("a=[1, 2]", [1, 2]),
        ("a=false", False),
        ('a={"b": 1}', {"b": 1}),
        ("a=x=y", "x=y"),
        (" a =强度", "强度"),
    ],
)
def test_a_value_is_json_or_else_text(text, value):
    assert after({}, text) == {"a": value}


def test_a_bare_name_grows_into_an_object():
    document = {"data": {"path": ["a.xlsx"]}, "training": {"optimizer": "gd"}}
    assert after(document, "data.path.0.sheet=2", "training.optimizer.rate=0.5") == {
        "data": {"path": [{"path": "a.xlsx", "sheet": 2}]},
        "training": {"optimizer": {"name": "gd", "rate": 0.5}},
    }


def test_lists_take_positions_and_components_their_names():
    document = {"training": [{}, {"stop": ["stall"]}]}
    changed = after(document, "training.1.stop.stall.patience=3", "training.0.stop.epochs.limit=5")
    assert changed["training"] == [
        {"stop": [{"name": "epochs", "limit": 5}]},
        {"stop": [{"name": "stall", "patience": 3}]},
    ]
    assert after({"training": {}}, "training.0.batch=4") == {"training": {"batch": 4}}


def test_null_removes_and_leaves_a_bare_spec_bare():
    assert after({"seed": 1, "training": [{}, {"batch": 1}]}, "seed=null", "training.0=null") == {
        "training": [{"batch": 1}]
    }
    assert after({}, "training.batch=null", "network.hidden=null") == {}


def test_a_whole_is_set_before_its_parts():
    changed = after({}, "training.optimizer.rate=0.5", "training.optimizer=gd")
    assert changed == {"training": {"optimizer": {"name": "gd", "rate": 0.5}}}


def test_hidden_resizes_layers_and_keeps_their_activations():
    document = {"network": {"layers": [{"units": 2, "activation": "relu"}, {"init": "he"}]}}
    assert after(document, "network.hidden=[5, 4]")["network"]["layers"] == [
        {"units": 5, "activation": "relu"},
        {"units": 4, "activation": "relu"},
        {"init": "he"},
    ]
    assert after(document, "network.hidden=[]")["network"] == {"layers": [{"init": "he"}]}
    assert after({"network": {"hidden": 2}}, "network.layers=[{}]") == {"network": {"layers": [{}]}}


def test_the_keys_of_a_grid_and_of_lags_may_hold_dots():
    assert after({}, "search.grid.network.hidden=[2, 3]", "data.lags.t.max=[1]") == {
        "search": {"grid": {"network.hidden": [2, 3]}},
        "data": {"lags": {"t.max": [1]}},
    }


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("seed", "PATH=VALUE"),
        ("network..hidden=1", "is not a path"),
        ("seed.a=1", "seed is a single value"),
        ("training.2.batch=1", "give a position from 0 to 1"),
        ("training.batch=1", "give a position from 0 to 1"),
        ("netwrok.hidden=1", "Did you mean 'network'?"),
        ("seed=NaN", "finite"),
        ('ensemble={"folds": 2, "folds": 3}', "given twice"),
        ("network.hidden=4", "Set search.grid.network.hidden"),
    ],
)
def test_a_setting_that_cannot_hold_is_refused(text, message):
    spec = {"seed": 1, "training": [{}, {}], "search": {"grid": {"network.hidden": [1, 2]}}}
    assert message in refusal(lambda: load_spec(spec, overrides=dict([parse_override(text)])))
