import logging
import os
from pathlib import Path

import pytest
from hypothesis import settings

settings.register_profile("quick", derandomize=True, max_examples=60, deadline=None, database=None)
settings.load_profile("quick")

SHARED = Path(__file__).resolve().parents[2] / "shared"


@pytest.fixture(scope="session", autouse=True)
def session_cache(tmp_path_factory):
    """Tests never touch the user's cache. They share one, so that a model is converted once."""
    base = tmp_path_factory.getbasetemp()
    base = base.parent if "PYTEST_XDIST_WORKER" in os.environ else base
    with pytest.MonkeyPatch.context() as patch:
        folder = os.environ.get("ERISML_AES_TEST_CACHE") or base / "cache"
        patch.setenv("ERISML_AES_CACHE", str(folder))
        yield


@pytest.fixture
def empty_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("ERISML_AES_CACHE", str(tmp_path / "cache"))
    return tmp_path / "cache"


@pytest.fixture(scope="session")
def shared():
    """The folder of real works and contract specs beside the checkout."""
    if not (SHARED / "data").is_dir():
        pytest.skip("needs the real works in ../shared/data")
    return SHARED


@pytest.fixture(autouse=True)
def scratch_directory(tmp_path, monkeypatch):
    """Logs, builds and results go to the current directory by default."""
    monkeypatch.chdir(tmp_path)


@pytest.fixture(autouse=True)
def plain_logging():
    """A command that was run in this process leaves its own handler on the runtime's messages."""
    messages = logging.getLogger("aesml_runtime")
    messages.handlers, messages.propagate = [], True
    messages.setLevel(logging.NOTSET)
