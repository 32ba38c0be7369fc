import io
import os
import re
import shutil
import sys
from types import SimpleNamespace

import pytest
from hypothesis import settings

import manyhead
from manyhead.cli import app
from tests.samples import EXAMPLES

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")


def pytest_configure(config):
    """Most tests count on a CPU's float32 and repeatable sums."""
    if not re.search(r"(?<!not )gpu", config.option.markexpr):
        os.environ["CUDA_VISIBLE_DEVICES"] = ""


@pytest.fixture(scope="session")
def desk():
    """The example model: topic and urgency on texts, duplicates on pairs."""
    return manyhead.train([EXAMPLES / "tickets.csv", EXAMPLES / "duplicates.csv"])


@pytest.fixture(scope="session")
def desk_folder(desk, tmp_path_factory):
    folder = tmp_path_factory.mktemp("models") / "desk"
    desk.save(folder)
    return folder


@pytest.fixture(autouse=True)
def cache(tmp_path_factory, monkeypatch):
    folder = tmp_path_factory.mktemp("cache")
    monkeypatch.setenv("MANYHEAD_CACHE", str(folder))
    return folder


@pytest.fixture
def browser():
    from playwright.sync_api import sync_playwright

    if not (program := shutil.which("chromium")):
        pytest.skip("needs chromium on PATH")
    quiet = "--disable-background-networking", "--disable-component-update", "--disable-quic"
    quiet += ("--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",)  # No other host.
    with sync_playwright() as driver:
        yield driver.chromium.launch(executable_path=program, args=quiet)


@pytest.fixture
def write(tmp_path):
    def write(name, content, encoding="utf-8"):
        path = tmp_path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content if isinstance(content, bytes) else content.encode(encoding))
        return path

    return write


@pytest.fixture
def run(capsys, monkeypatch):
    """Run the command line in this process."""

    def run(*arguments, stdin="", status=0):
        monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(stdin.encode())))
        capsys.readouterr()
        code = app.run([str(argument) for argument in arguments])
        out, err = capsys.readouterr()
        assert code == status, err
        return SimpleNamespace(out=out, err=err)

    return run
