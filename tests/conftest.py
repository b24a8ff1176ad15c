import gc
import os

import pytest


def pytest_addoption(parser):
    parser.addoption("--no-skips", action="store_true", help="fail if any test is skipped")


def pytest_collection_finish():
    # Every full collection would otherwise walk all the imported libraries and all the tests.
    gc.freeze()


def pytest_sessionfinish(session):
    reporter = session.config.pluginmanager.get_plugin("terminalreporter")
    if session.config.getoption("--no-skips") and reporter and reporter.stats.get("skipped"):
        session.exitstatus = pytest.ExitCode.TESTS_FAILED


@pytest.fixture(scope="session", autouse=True)
def compiled_code_cache(tmp_path_factory):
    """Keeps the tests, and the processes that they start, out of the user's own cache."""
    own = tmp_path_factory.getbasetemp()
    shared = own.parent if "PYTEST_XDIST_WORKER" in os.environ else own
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("BPKIT_CACHE", str(shared / "compiled"))
        yield


@pytest.fixture(scope="session", autouse=True)
def english_commands():
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("BPKIT_LANG", "en")
        yield


@pytest.fixture
def always_compiled(monkeypatch):
    monkeypatch.setattr("bpkit.engine.epoch.COMPILED_UPDATES", -1)


@pytest.fixture(params=["tape", "compiled"])
def either_loop(request, monkeypatch):
    compiled = request.param == "compiled"
    monkeypatch.setattr("bpkit.engine.epoch.COMPILED_UPDATES", -1 if compiled else float("inf"))
    return compiled


@pytest.fixture
def here(tmp_path, monkeypatch):
    """An empty working folder."""
    monkeypatch.chdir(tmp_path)
    return tmp_path
