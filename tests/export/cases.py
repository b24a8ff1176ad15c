"""Small models on synthetic data that between them use all that an export has to hold."""

import functools
import shutil
import warnings
from typing import ClassVar

import attrs
import numpy as np
import pytest

import bpkit
from bpkit.model.networks import Network
from bpkit.model.scaling import Scaling
from bpkit.network.architecture import OPERATIONS, Architecture
from bpkit.plugin import Activation
from bpkit.plugin.registry import ACTIVATION, installed
from bpkit_activations import Linear, Relu, Sigmoid, Softmax, Tanh
from tests.engine.support import dense_layer

ROWS = 60
HOSTILE = [
    '*/ x"',
    "=1+1",
    'it\'s \\ """ {row} {{ 1 }}',
    "two\nlines\\",
    "what??/",
    "%}",
    "/* %d",
    "抗压强度",
    "a*",
    "ab",
    "<r>&\x01_x0041_</r>",
    "\u202eright",
]
"""`a*` matches `ab` wherever it is taken for a pattern."""


@attrs.frozen
class Case:
    model: bpkit.Model
    rows: list
    """In input order, with None for a gap."""
    predictions: np.ndarray
    """Rows x targets."""
    probabilities: np.ndarray | None
    refused: list
    """Rows that bpkit refuses to predict."""

    @property
    def inputs(self):
        return self.model.columns.inputs

    def with_dates(self, spell):
        return [
            [
                spell(v) if c.date and v is not None else v
                for c, v in zip(self.inputs, row, strict=True)
            ]
            for row in self.rows
        ]

    def check(self, predictions, probabilities=None):
        predictions = np.array(predictions, object).reshape(self.predictions.shape)
        if self.probabilities is None:
            np.testing.assert_allclose(predictions.astype(float), self.predictions, rtol=1e-9)
        else:
            assert predictions.tolist() == self.predictions.tolist()
            np.testing.assert_allclose(probabilities, self.probabilities, rtol=1e-9, atol=1e-14)


def needs(program):
    return pytest.mark.skipif(not shutil.which(program), reason=f"{program} is not installed")


def numbers():
    random = np.random.default_rng(0)
    return {
        "load": random.uniform(1, 500, ROWS),
        "heat": random.normal(20, 5, ROWS),
        "wear": random.uniform(0, 1e-4, ROWS),
    }


def cycled(labels):
    return [labels[row % len(labels)] for row in range(ROWS)]


def amount():
    table = numbers()
    return 1000 + table["load"] * table["heat"]


def graded(labels):
    """Classes that follow `load`."""
    return [labels[rank * len(labels) // ROWS] for rank in numbers()["load"].argsort().argsort()]


def fitted(table, data=None, **spec):
    training = {"optimizer": "lm", "stop": [{"name": "epochs", "limit": 5}]}
    spec = {"data": {"target": "y", **(data or {})}, "training": training, **spec}
    return bpkit.fit(table, spec={"network": {"hidden": [3]}} | spec, jobs=1).model


def drawn(sizes, activations, share=1.0, dtype=np.float64):
    random = np.random.default_rng(sizes)
    layers = [
        dense_layer(
            random.normal(0, inputs**-0.5, (inputs, units)).astype(dtype),
            random.normal(0, 0.3, units).astype(dtype),
            activation,
            reads,
        )
        for reads, (inputs, units, activation) in enumerate(
            zip(sizes, sizes[1:], activations, strict=False)
        )
    ]
    return Network(layers, share)


def case(model, table, changes=(), refusals=()):
    """Rows of `table`, then its first row with each of `changes`."""
    names = [column.name for column in model.columns.inputs]
    records = [{name: table[name][row] for name in names} for row in range(0, ROWS, 7)]
    records = [{k: v if isinstance(v, str) else float(v) for k, v in r.items()} for r in records]
    records += [records[0] | change for change in changes]
    refused = [records[0] | change for change in refusals]
    with warnings.catch_warnings(action="ignore", category=bpkit.BpkitWarning):
        for record in refused:
            with pytest.raises(bpkit.DataError):
                model.predict([record])
        predictions = model.predict(records).reshape(len(records), -1)
        probabilities = model.predict_proba(records) if model.columns.classes else None
    rows, refused = ([list(r.values()) for r in group] for group in (records, refused))
    return Case(model, rows, predictions, probabilities, refused)


def plain():
    table = numbers() | {"fixed": np.full(ROWS, 5.0), "y": amount()}
    return case(fitted(table), table, [{"heat": None}, {"load": -900.0, "fixed": 7.0}])


def constant_target():
    table = numbers() | {"y": amount(), "z": np.full(ROWS, 2.5)}
    return case(fitted(table, {"target": ["y", "z"]}), table)


def single_input():
    # A center that needs all 17 digits.
    table = {"clock": 1.7e9 + numbers()["load"] / 700, "y": amount()}
    return case(fitted(table, preprocess={"targets": []}), table)


def activations():
    table = numbers() | {"y": amount()}
    layers = [
        {"units": 4, "activation": {"name": "sigmoid", "alpha": 2.5}},
        {"units": 5, "activation": "relu"},
        {"units": 3, "activation": {"name": "tanh", "alpha": 0.3}},
        {"activation": {"name": "sigmoid", "alpha": 0.7}},
    ]
    saturating = [{"heat": 1e6}, {"heat": -1e6}]
    return case(fitted(table, network={"layers": layers}), table, saturating)


def connected(layers, connections, share=1.0):
    """Drawn weights for three inputs, from each layer's kind, units and activation."""
    architecture = Architecture.connected(3, layers, connections)
    weights = np.random.default_rng(1).normal(0, 0.5, architecture.layout.size)
    return Network(architecture.layers(weights), share)


def every_component():
    """Each operation and each activation for hidden layers, so that new ones are tried too."""
    known = installed().components(ACTIVATION)
    layers = [(kind, 4, known[each.default_activation]()) for kind, each in OPERATIONS.items()]
    layers += [
        ("rbf" if each.role == "radial" else "dense", 3, each())
        for each in known.values()
        if each.role in ("any", "radial")
    ]
    networks = [connected([x, ("dense", 1, Linear())], "skip", 1 / len(layers)) for x in layers]
    # As on a wide table, where the units read few of the inputs.
    networks[list(OPERATIONS).index("rbf")].layers[0].parameters["scales"][::2] = 0
    table = numbers() | {"y": amount()}
    return case(attrs.evolve(fitted(table), networks=networks), table, [{"heat": 300.0}])


def cascade():
    table = numbers() | {"metal": cycled(["steel", "brass"]), "y": graded(["a", "b", "c"])}
    layers = [{"kind": "rbf", "units": 5, "activation": "matern"}, {"units": 1}, {"units": 3}, {}]
    return case(fitted(table, network={"layers": layers, "connections": "cascade"}), table)


def bounded():
    table = numbers() | {"y": amount(), "z": numbers()["heat"]}
    bounds = np.array([[4000, -np.inf], [9000, 21]])
    result = case(attrs.evolve(fitted(table, {"target": ["y", "z"]}), bounds=bounds), table)
    assert {4000, 9000, 21} < set(result.predictions.ravel())
    return result


@attrs.frozen
class Medley(Activation):
    """A stranger's activation, written in as many ways as possible."""

    name: ClassVar[str] = "medley"

    def apply(self, z):
        out = np.where((z > -0.5) & ~(z >= 0.7), z**3, np.sign(z) * np.sqrt(abs(z)))
        out += z * np.tanh(np.logaddexp(0, z)) - np.clip(-z, -0.2, None) / -(2 + np.cos(z))
        out[:1] = 1 - np.expm1(np.minimum(out[:1], 1)) + np.floor(z[:1])
        return out - (z - z.mean(axis=-2, keepdims=True)) + ((z != 0) + (z < 0)).astype(float)

    def backward(self, z, out, upstream):
        raise NotImplementedError


def stranger():
    table = numbers() | {"y": amount()}
    network = drawn([3, 4, 1], [Medley(), Linear()])
    return case(attrs.evolve(fitted(table), networks=(network,)), table)


def categories():
    table = {"metal": cycled(["steel", "Brass", "cast iron", "steel"]), **numbers()}
    table |= {"lot": cycled(["01", "02", "10"]), "last": numbers()["heat"] ** 2, "y": amount()}
    changes = [{"metal": "STEEL"}, {"metal": "brass"}, {"metal": None}, {"lot": "2"}]
    changes += [{"lot": None, "last": None}]
    changes += [{"metal": "tin"}, {"metal": "br*"}, {"metal": "0"}, {"lot": "3"}]
    return case(fitted(table, {"categories": ["lot"]}), table, changes)


def ticked():
    table = {"tick": cycled(["Y", "", "", "", ""]), "lot": cycled(["0", "", "1", "1"]), **numbers()}
    table |= {"heat": np.where(np.arange(ROWS) % 3, table["heat"], np.nan), "y": amount()}
    model = fitted(table, {"categories": ["lot"]})
    assert model.columns.inputs[0].categories == ("Y", "")
    result = case(model, table, [{"tick": "yes", "lot": "7"}, {"tick": None, "heat": None}])
    return attrs.evolve(result, rows=[[v if v == v else None for v in row] for row in result.rows])


def clocked():
    times = [f"{row * 7 % 24:02}:{row % 2 * 30:02}" for row in range(ROWS)]
    model = fitted({"at": times, "heat": numbers()["heat"], "y": amount()})
    assert model.columns.inputs[0].clock
    with warnings.catch_warnings(action="ignore", category=bpkit.BpkitWarning):
        predictions = model.predict({"at": ["00:00", "06:00", "22:30", ""], "heat": [20] * 4})
    rows = [[share, 20.0] for share in (0.0, 0.25, 0.9375, None)]
    return Case(model, rows, predictions[:, None], None, [[18.0, 20.0]])


def only_categories():
    table = {"metal": cycled(["steel", "brass", "tin"]), "y": cycled(["hard", "soft", "soft"])}
    return case(fitted(table), table, [{"metal": "lead"}])


def scaled():
    table = numbers() | {"metal": cycled(["steel", "brass"]), "y": amount(), "z": 1 / amount()}
    inputs = [
        {"name": "log", "columns": ["load", "wear"], "shift": 0.5},
        {"name": "robust", "columns": ["heat"]},
        "standard",
        {"name": "pca", "columns": ["load", "heat", "metal"], "components": 2},
        {"name": "minmax", "low": 0, "high": 1},
    ]
    targets = [{"name": "log", "columns": ["y"]}, "standard", {"name": "pca", "components": 2}]
    model = fitted(table, {"target": ["y", "z"]}, preprocess={"inputs": inputs, "targets": targets})
    return case(model, table, [{"load": None}], [{"load": -0.5}, {"load": -3.0}])


def skewed():
    heat = numbers()["heat"]
    return numbers() | {"dose": np.exp(heat / 3), "purity": 100 - np.exp(numbers()["load"] / 60)}


def tails():
    table = {"metal": cycled(["steel", "brass"]), **skewed(), "y": amount()}
    model = fitted(table, preprocess={"inputs": ["tails", "standard"]})
    assert model.input_scaling.steps[0].outputs[-2:] == ("asinh(dose)", "asinh(purity)")
    return case(model, table, [{"dose": None}, {"dose": -5e4, "purity": 900.0}, {"dose": 1e200}])


def some_tails():
    table = skewed() | {"last": numbers()["heat"] ** 2, "y": amount()}
    inputs = [{"name": "tails", "columns": ["heat", "purity"]}, "standard", "pca"]
    model = fitted(table, preprocess={"inputs": inputs})
    assert model.input_scaling.steps[0].outputs == ("heat", "purity", "asinh(purity)")
    return case(model, table)


def rotated():
    table = numbers() | {"y": amount()}
    inputs = ["standard", {"name": "pca", "columns": ["load", "wear"], "components": 2}]
    return case(fitted(table, preprocess={"inputs": inputs, "targets": ["log"]}), table)


def folds():
    table = numbers() | {"y": amount()}
    return case(fitted(table, ensemble={"folds": 3}), table)


def mixed_ensemble():
    table = numbers() | {"y": amount(), "z": numbers()["heat"] ** 2}
    networks = (
        drawn([3, 4, 2], [Tanh(alpha=1.5), Linear()], 0.5),
        drawn([3, 9, 6, 2], [Relu(), Relu(), Linear()], 0.35, np.float32),
        drawn([3, 2], [Linear()], 0.15),
    )
    return case(attrs.evolve(fitted(table, {"target": ["y", "z"]}), networks=networks), table)


def float32():
    table = numbers() | {"y": amount()}
    return case(fitted(table, network={"hidden": [4], "dtype": "float32"}), table)


def classifier(labels, **spec):
    table = numbers() | {"y": graded(labels)}
    model = fitted(table, {"task": "classification"}, **spec)
    return case(model, table, [{"load": None}, {"load": 1e7}, {"load": -1e7}])


def class_ensemble():
    table = numbers() | {"y": graded(["a", "b", "c"])}
    networks = (
        drawn([3, 8, 3], [Relu(), Softmax()], 0.75, np.float32),
        drawn([3, 2, 3], [Tanh(), Sigmoid()], 0.25),
    )
    return case(attrs.evolve(fitted(table), networks=networks), table, [{"heat": 1e6}])


def negative_scores():
    table = numbers() | {"y": graded(["a", "b", "c"])}
    layer = dense_layer(
        np.array([[1.0, 2.0, 0.5], [0.3, 0, 0], [0, 0, 0.2]]), np.zeros(3), Linear()
    )
    model = attrs.evolve(fitted(table), networks=(Network([layer]),))
    return case(model, table, [{"load": -1e4}])


def one_hot():
    grades = np.array(graded([0, 1, 2]))
    table = numbers() | {name: (grades == i) * 1.0 for i, name in enumerate(["p", "q", "r"])}
    return case(fitted(table, {"target": ["p", "q", "r"], "task": "classification"}), table)


def lagged():
    table = {"sky": cycled(["sun", "rain", "sun"]), "heat": numbers()["heat"], "y": amount()}
    model = fitted(table, {"lags": {"y": [1, 2], "sky": [0, 1], "heat": [0]}})
    sky, heat, y = table["sky"], table["heat"].tolist(), table["y"].tolist()
    rows = [[sky[t], sky[t - 1], heat[t], y[t - 1], y[t - 2]] for t in range(2, 10)]
    with warnings.catch_warnings(action="ignore", category=bpkit.BpkitWarning):
        return Case(model, rows, model.predict(table)[2:10, None], None, [])


DATES = np.datetime64("2024-01-01") + 3 * np.arange(ROWS)


def dated():
    """Its rows hold days since 1970, which `with_dates` spells as a format takes them."""
    table = {"day": DATES, "heat": numbers()["heat"], "y": np.arange(ROWS) + numbers()["heat"]}
    model = fitted(table, {"inputs": ["day", "heat"], "split": {"order": "random"}})
    days = np.array(["2024-01-01T12:00", "2024-03-01", "NaT", "1969-12-31"], "datetime64[s]")
    with warnings.catch_warnings(action="ignore", category=bpkit.BpkitWarning):
        predictions = model.predict({"day": days, "heat": np.full(4, 20.0)})
    rows = [[day, 20.0] for day in (19723.5, 19783.0, None, -1.0)]
    return Case(model, rows, predictions[:, None], None, [])


def seasonal():
    table = {"day": DATES, "paid": DATES + 40, "y": amount()}
    model = fitted(table, {"inputs": ["day", "paid"]})
    day, paid = model.columns.inputs
    inputs = (
        attrs.evolve(day, cycles=("time_of_day", "weekday", "month"), amount=False),
        attrs.evolve(paid, cycles=("month",), marks_gaps=True),
    )
    network = drawn([20, 4, 1], [Tanh(), Linear()])
    network.layers[0].weights[14] /= 20_000
    columns = attrs.evolve(model.columns, inputs=inputs)
    model = attrs.evolve(model, columns=columns, input_scaling=Scaling(()), networks=(network,))
    edges = ["2024-02-29T18", "2024-03-01", "2023-12-31T21", "2000-02-29", "2100-03-01", "NaT"]
    edges += ["1969-12-28T06", *(f"2025-{month:02}-01" for month in range(1, 13))]
    dates = np.array(edges, "datetime64[s]")
    table = {"day": dates, "paid": dates[::-1]}
    with warnings.catch_warnings(action="ignore", category=bpkit.BpkitWarning):
        predictions = model.predict(table)
    days = ((dates - np.datetime64("1970-01-01")) / np.timedelta64(1, "D")).tolist()
    days = [day if day == day else None for day in days]
    rows = [list(row) for row in zip(days, days[::-1], strict=True)]
    return Case(model, rows, predictions[:, None], None, [])


def hostile():
    table = {name: numbers()["heat"] ** (1 / (i + 1)) for i, name in enumerate(HOSTILE[2:])}
    table |= {HOSTILE[0]: cycled(HOSTILE), HOSTILE[1]: cycled(HOSTILE)}
    model = fitted(table, {"target": HOSTILE[1], "inputs": "1:11"}, network={"hidden": []})
    result = case(model, table, [{HOSTILE[0]: label} for label in HOSTILE])
    assert set(result.predictions[:, 0]) == set(HOSTILE)
    return result


CASES = {
    make.__name__: make
    for make in (
        *(every_component, cascade, bounded, stranger),
        *(constant_target, tails, some_tails, dated, ticked, clocked, seasonal),
        *(plain, single_input, activations, categories, only_categories, scaled, rotated, folds),
        *(mixed_ensemble, float32, class_ensemble, negative_scores, one_hot, lagged, hostile),
    )
} | {
    "two_classes": lambda: classifier(["合格", "不合格"]),
    "whole_labels": lambda: classifier([1, 2, 10]),
    "fraction_labels": lambda: classifier([-0.5, 2.5]),
    "truth_labels": lambda: classifier([False, True]),
    "perceptron": lambda: classifier(
        ["low", "high"],
        network={"layers": [{"activation": "step"}]},
        training={"optimizer": "perceptron", "stop": [{"name": "epochs", "limit": 5}]},
    ),
}
each_case = pytest.mark.parametrize("name", CASES)


@functools.cache
def made(name):
    return CASES[name]()
