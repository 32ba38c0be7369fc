import os
import shutil

import pytest

import manyhead
from tests.samples import EXAMPLES, python

pytestmark = pytest.mark.skipif(os.name != "posix", reason="needs signals")

# The program signals itself when it imports a module, in a place that mishandles the exception.
SCRIPT = """
import runpy, signal, sys, time
name, module, place = sys.argv[1:4]
del sys.argv[1:4]
signal.signal(signal.SIGINT, signal.default_int_handler)
signal.signal(signal.SIGHUP, signal.SIG_IGN if place == "nohup" else signal.SIG_DFL)

def plain(*_):
    signal.raise_signal(getattr(signal, name))
nohup = plain

def finaliser():
    type("Dropped", (), {"__del__": plain})()

def swallowed():
    try:
        plain()
    except BaseException:
        pass

def converted():
    try:
        plain()
    except BaseException:
        raise RuntimeError from None

def cleaning():
    try:
        plain()
    finally:
        time.sleep(0.3)
        print("cleaned")

once = [globals()[place]]
sys.addaudithook(lambda event, a: event == "import" and a[0] == module and once and once.pop()())
runpy.run_module("manyhead", run_name="__main__")
"""


@pytest.mark.parametrize(
    ("name", "module", "place", "status"),
    [
        ("SIGINT", "typer", "plain", 130),
        ("SIGINT", "numpy", "finaliser", 130),
        ("SIGTERM", "numpy", "swallowed", 143),
        ("SIGTERM", "numpy", "converted", 143),
        ("SIGHUP", "numpy", "cleaning", 129),
    ],
)
def test_a_signal_always_stops_training(desk_folder, tmp_path, name, module, place, status):
    folder = shutil.copytree(desk_folder, tmp_path / "m")
    done = python(
        "-c", SCRIPT, name, module, place, "train", EXAMPLES / "tickets.csv", "-o", folder
    )
    assert (done.returncode, done.stderr.strip()) == (status, "")
    assert ("cleaned" in done.stdout) == (place == "cleaning")
    assert len(manyhead.load(folder).tasks) == 3


def test_nohup_is_obeyed():
    done = python("-c", SCRIPT, "SIGHUP", "typer", "nohup", "--version")
    assert (done.returncode, done.stdout.split()[0]) == (0, "manyhead")
