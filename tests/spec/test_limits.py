import json

import pytest

from bpkit import SpecError
from bpkit.spec.loading import load_spec
from tests.using import arrays, fit, on_file, posix_only, process, refusal, small, wave


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (" " * 5_000_000 + "{}", "over 4 MB"),
        ("[" * 40 + "]" * 40, "32 levels"),
        ("[" * 1_000_000, "32 levels"),
        ('{"seed": ' + "9" * 5000 + "}", "too many digits"),
        ('{"seed": 1e300}', "ordinary size"),
        (json.dumps({"data": {"ignore": [1] * 300_000}}), "200,000 values"),
        (json.dumps({"training": {"stop": [1] * 100_000}}), "... and more."),
        (json.dumps({"network": {"hidden": [1] * 100}}), "at most 99"),
        ('{"network": {"hidden": 100001}}', "at most 100,000"),
        ('{"ensemble": {"folds": 1000, "restarts": 1000}}', "1,000,000 networks"),
        (json.dumps({"search": {"grid": dict.fromkeys("abcde", [1] * 7)}}), "10,000 combinations"),
    ],
    ids=lambda value: value[:20],
)
def test_a_spec_past_a_limit_is_refused(tmp_path, text, message):
    (tmp_path / "spec.json").write_text(text)
    assert message in refusal(load_spec, tmp_path / "spec.json", kind=SpecError)


def test_endless_python_values_are_refused():
    circular = {}
    circular["data"] = circular
    assert "32 levels" in refusal(load_spec, circular)
    assert "200,000 values" in refusal(load_spec, {"data": {"inputs": range(10**15)}})


def test_an_ensemble_has_a_limit_on_its_weights():
    spec = small("adam", hidden=[500, 500], ensemble={"restarts": 1000})
    assert "the limit is 50,000,000" in refusal(fit, *arrays(), spec)


@posix_only
@pytest.mark.parametrize(
    ("hidden", "message"), [([100_000] * 3, "the limit is 5,000,000"), ([200, 200], "GB of memory")]
)
def test_a_huge_network_is_refused_within_2_gb(here, hidden, message):
    import resource

    def cap():
        resource.setrlimit(resource.RLIMIT_AS, (2**31, 2**31))

    spec = on_file(wave(15_000), hidden=hidden)
    assert message in process("run", spec, code=2, preexec_fn=cap).stderr
    assert not (here / "runs").exists()
