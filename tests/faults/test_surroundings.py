"""Faults that come from around a run: processes, locales, other plugins and JSON itself."""

import json
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from tests.using import REPEATABLE, cli, contents, on_file, process, small, stage, wave


def test_two_processes_with_one_and_two_jobs_write_the_same_files(here):
    blend = [small(hidden=20, training=stage("adam", 150, batch=2))]
    spec = on_file(wave(400), hidden=40, epochs=15, ensemble={"folds": 6, "blend": blend})
    for jobs in ("1", "2"):
        env = {"PYTHONHASHSEED": jobs}
        process("run", spec, "--no-report", "--jobs", jobs, "--out", jobs, env=env)
    assert contents("1", REPEATABLE) == contents("2", REPEATABLE)


def german(folder):
    command = ["localedef", "-i", "de_DE", "-f", "ISO-8859-1", folder / "de_DE"]
    if not shutil.which("localedef") or subprocess.run(command, capture_output=True).returncode:
        pytest.skip("localedef cannot make a German locale here")
    env = {"LOCPATH": str(folder), "LC_ALL": "de_DE"}
    check = "import locale as l; l.setlocale(l.LC_ALL, ''); print(l.str(0.5))"
    assert process("-c", check, program=[sys.executable], env=env).stdout == "0,5\n"
    return env


def ascii_only(folder):
    return {"LC_ALL": "C", "PYTHONCOERCECLOCALE": "0", "PYTHONUTF8": "0"}


@pytest.mark.parametrize("locale", [german, ascii_only])
def test_a_locale_changes_no_file_and_no_output(here, locale):
    a, _, y = wave().values()
    columns = {"温度": a, "材料": ["钢", "铜"] * 30, "强度": y}
    spec, env = on_file(columns, {"target": "强度"}), locale(here)
    cli("run", spec, "--out", "usual")
    script = "import locale as l, bpkit.cli as c; l.setlocale(l.LC_ALL, ''); c.main()"
    options = {"program": [sys.executable, "-c", script], "env": env}
    assert "强度" in process("run", spec, "--no-report", "--out", "local", **options).stdout
    assert contents("local", REPEATABLE) == contents("usual", REPEATABLE)
    predict = ["predict", "local", "table.csv"]
    assert process(*predict, **options).stdout == cli(*predict).stdout


COMPONENT = '''
import attrs
from bpkit.plugin import UpdateRule, hookimpl, param

@attrs.frozen(kw_only=True)
class Rule(UpdateRule):
    """A stranger's rule."""
    name = "NAME"
    stride: float = param(default=0.1, gt=0, doc="How far to go.")
    def update(self, w, g, memory, t):
        return w - self.stride * g, memory

@hookimpl
def bpkit_optimizers():
    return [Rule]
'''


@pytest.fixture
def strangers(here):
    """The environment of a machine with four more plugins: one sound, one broken, two alike."""
    sources = {
        "sound": COMPONENT.replace("NAME", "strider"),
        "broken": "raise RuntimeError('no luck')",
        "twin_a": COMPONENT.replace("NAME", "twin"),
        "twin_b": COMPONENT.replace("NAME", "twin"),
    }
    for name, source in sources.items():
        (info := here / "site" / f"{name}-1.0.dist-info").mkdir(parents=True)
        (info / "METADATA").write_text(f"Metadata-Version: 2.1\nName: {name}\nVersion: 1.0\n")
        (info / "entry_points.txt").write_text(f"[bpkit]\n{name} = {name}\n")
        (here / "site" / f"{name}.py").write_text(source)
    return {"PYTHONPATH": str(here / "site")}


def test_a_broken_or_clashing_plugin_fails_only_the_specs_that_need_it(strangers):
    spec = on_file(training=[stage("strider"), stage("twin"), stage("lucky")])
    message = process("run", spec, code=2, env=strangers).stderr
    assert message.startswith("Error: 2 problems")
    clash, missing = message.splitlines()[1:]
    assert "twin_a" in clash and "twin_b" in clash
    assert "broken" in missing and "no luck" in missing
    spec = on_file(optimizer={"name": "strider", "stride": 0.2})
    assert process("run", spec, "--no-report", env=strangers).stderr == ""


def test_a_third_partys_components_are_in_the_list_and_the_schema(strangers):
    listed = process("plugins", env=strangers)
    assert "A stranger's rule." in listed.stdout and "no luck" in listed.stderr
    from jsonschema import Draft202012Validator

    schema = Draft202012Validator(json.loads(process("schema", env=strangers).stdout))
    assert schema.is_valid(small({"name": "strider", "stride": 1}))
    assert not schema.is_valid(small({"name": "strider", "stride": -1}))


@pytest.mark.parametrize(
    ("seed", "message"),
    [("NaN", "finite number"), ("1e999", "finite number"), ('1, "seed": 2', "given twice")],
)
def test_what_json_lets_through_is_refused(here, seed, message):
    spec = Path(on_file(seed=0))
    spec.write_text(spec.read_text().replace('"seed": 0', f'"seed": {seed}'))
    error = cli("run", spec, code=2).stderr
    assert error.startswith("Error: seed: ") and message in error


def test_a_byte_order_mark_and_3_point_0_for_an_integer_work(here):
    cli("run", on_file(hidden=3), "--out", "plain")
    spec = Path(on_file(hidden=3.0, epochs=8.0))
    spec.write_text(spec.read_text(), "utf-8-sig")
    cli("run", spec, "--out", "marked")
    assert contents("marked", REPEATABLE) == contents("plain", REPEATABLE)
