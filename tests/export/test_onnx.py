import numpy as np
import pytest

from bpkit.export import rendered
from tests.export.cases import HOSTILE, each_case, made

onnx = pytest.importorskip("onnx", reason="onnx is not installed")
onnxruntime = pytest.importorskip("onnxruntime", reason="onnxruntime is not installed")


def outputs(case, rows):
    content = rendered(case.model, "onnx")
    onnx.checker.check_model(onnx.load_from_string(content), full_check=True)
    table, coded = np.array(rows, object), np.array([bool(c.categories) for c in case.inputs])
    texts = np.where(np.equal(table[:, coded], None), "", table[:, coded])
    feed = {"numbers": table[:, ~coded].astype(float), "categories": texts}
    session = onnxruntime.InferenceSession(content)
    return session.run(None, {name: values for name, values in feed.items() if values.size})


@each_case
def test_matches_predict(name):
    case = made(name)
    results, count = outputs(case, case.rows + case.refused), len(case.rows)
    assert results[0][:count].shape == case.predictions.shape
    case.check(*(result[:count] for result in results))
    for result in results:
        assert (result[count:] == "" if result.dtype == object else np.isnan(result[count:])).all()


def test_an_infinite_input_gives_no_class():
    label, probabilities = outputs(made("whole_labels"), [[np.inf, 1, 0]])
    assert np.isnan(label).all() and np.isnan(probabilities).all()


def test_says_how_to_give_a_date():
    text = onnx.load_from_string(rendered(made("dated").model, "onnx")).doc_string
    assert "'day': a date, trained on 2024-01-" in text and "days since 1970-01-01" in text


def test_is_conservative_and_describes_its_inputs():
    model = onnx.load_from_string(rendered(made("hostile").model, "onnx"))
    assert model.ir_version == 7
    assert {o.domain: o.version for o in model.opset_import} == {"": 13, "ai.onnx.ml": 2}
    assert all(repr(text) in model.doc_string for text in HOSTILE)
