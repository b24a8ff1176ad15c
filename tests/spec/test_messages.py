import numpy as np
import pytest

from bpkit import SpecError
from bpkit.spec.loading import load_spec
from tests.using import arrays, fit, refusal, small


def problems(spec):
    with pytest.raises(SpecError) as caught:
        load_spec(spec)
    return dict(problem.split(": ", 1) for problem in caught.value.problems)


def test_every_problem_is_listed_at_once_with_its_path():
    found = problems(
        {
            "sede": 1,
            "data": {"split": {"test": -1}, "path": {"shet": 2}},
            "network": {"layers": [{"units": 2.5, "activation": "tanhh"}, {}]},
            "training": [{"optimizer": {"name": "momentum", "momentun": 0.5, "rate": [1, 0]}}],
            "ensemble": {"used_folds": 2},
        }
    )
    assert found == {
        "sede": "unknown key. Did you mean 'seed'?",
        "data.split.test": "must be at least 0, not -1.",
        "data.path.shet": "unknown key. Did you mean 'sheet'?",
        "data.path.path": "this is needed. The file, relative to the spec's folder.",
        "network.layers.0.units": "must be a whole number, not 2.5.",
        "network.layers.0.activation": "There is no activation 'tanhh'. Did you mean 'tanh'?",
        "training.0.optimizer.momentun": "momentum has no such parameter. Did you mean 'momentum'?",
        "training.0.optimizer.rate.1": "must be above 0, not 0.",
        "ensemble.used_folds": "this needs ensemble.folds.",
    }


@pytest.mark.parametrize(
    ("training", "path", "hint"),
    [
        ({"optimizer": "trainbr"}, "optimizer", "Did you mean 'bayesian_lm'?"),
        ({"optimizer": {"name": "gd", "lr": 0.1}}, "optimizer.lr", "Did you mean 'rate'?"),
        ({"optimizer": {"rate": 0.1}}, "optimizer.name", "this is needed"),
        ({"epochs": 5}, "epochs", '"limit"'),
        ({"rate": 5}, "rate", 'belongs in "optimizer"'),
        ({"stop": ["goal"]}, "stop.0", '{"name": "goal", "error": ...}'),
        ({"batch": "all"}, "batch", "full"),
        ({"shuffle": 1}, "shuffle", "true or false"),
    ],
)
def test_a_usual_slip_is_told_what_to_write(training, path, hint):
    assert hint in problems({"training": training})[f"training.{path}"]


RELU = {"layers": [{"units": 2, "activation": "relu"}, {"activation": "linear"}]}


@pytest.mark.parametrize(
    ("spec", "path"),
    [
        ({"training": {"optimizer": "lm", "batch": 8}}, "training.batch"),
        ({"training": {"optimizer": "lm", "schedules": ["cosine"]}}, "training.schedules.0"),
        ({"training": {"schedules": ["cosine"]}}, "training.schedules.0"),
        ({"training": {"optimizer": "bayesian_lm", "weight_decay": 1}}, "training.weight_decay"),
        ({"training": {"stop": ["stall", "stall"]}}, "training.stop"),
        ({"training": {"optimizer": {"name": "gd", "rate": [1, 1, 1]}}}, "training.optimizer.rate"),
        ({"network": RELU, "training": {"schedules": ["flat_region"]}}, "training.schedules.0"),
        ({"network": RELU, "training": {"loss": "cross_entropy"}}, "training.loss"),
        ({"network": RELU, "training": {"optimizer": "perceptron"}}, "training.optimizer"),
        ({"network": RELU | {"hidden": 2}}, "network"),
        ({"network": {"layers": [{"init": "he"}], "init": "uniform"}}, "network.init"),
        ({"network": {"layers": [{}, {}]}}, "network.layers.0.units"),
        ({"network": {"init": {"name": "uniform", "low": 2}}}, "network.init"),
        (
            {"network": {"layers": [{"activation": "step"}]}, "training": {"weight_decay": 1}},
            "training.weight_decay",
        ),
        ({"ensemble": {"folds": 3, "used_folds": 4}}, "ensemble.used_folds"),
        ({"ensemble": {"blend": [{}]}}, "ensemble.blend"),
        ({"search": {"grid": {"data.split.test": [1, 2]}}}, "search.grid"),
        ({"version": 2}, "version"),
    ],
)
def test_an_option_that_cannot_take_effect_is_refused(spec, path):
    assert list(problems(spec)) == [path]


def test_a_problem_that_depends_on_the_data_waits_for_it():
    spec = small("gd", hidden=[])
    spec["training"]["schedules"] = ["flat_region"]
    X, y = arrays()
    assert fit(X, np.where(y > 10, "high", "low"), spec).model.describe() == "2-1 (sigmoid)"
    assert "flat_region needs a sigmoid or tanh layer" in refusal(fit, X, y, spec)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"network": {"layers": [{"units": 5}]}}, "the targets need 1 unit, not 5"),
        ({"network": {"layers": [{"activation": "softmax"}]}}, "softmax of one target"),
        ({"training": {"stop": ["validation"]}}, "needs validation rows"),
        ({"network": {"init": {"name": "given", "weights": [[1]], "biases": [0]}}}, "2 x 10"),
        ({"preprocess": {"inputs": [{"name": "log", "columns": "c"}]}}, "inputs.0.columns"),
        ({"ensemble": {"folds": 100}}, "fill only 60 folds"),
        ({"data": {"path": "table.csv"}}, "call bpkit.run"),
    ],
)
def test_a_spec_that_does_not_suit_the_data_is_refused(changes, message):
    spec = small(data={"split": {"validation": 0}}) | changes
    assert message in refusal(fit, *arrays(), spec)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b'{"seed": 1,}', "no comma after the last item"),
        (b'{\n// a note\n"seed": 1}', "line 2, column 1"),
        ('{"seed"： 1}'.encode(), "full-width"),
        (rb'{"data": {"path": "C:\data.csv"}}', "in a path"),
        ('{"data": {"target": "强度"}}'.encode("gb18030"), "Save the spec as UTF-8"),
        (b"[1]", "must be an object"),
        (b"", "not valid JSON"),
    ],
)
def test_a_file_that_is_not_a_spec_says_why(tmp_path, content, message):
    (tmp_path / "spec.json").write_bytes(content)
    assert message in refusal(load_spec, tmp_path / "spec.json", kind=SpecError)
