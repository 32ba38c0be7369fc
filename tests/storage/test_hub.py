"""Every hub here is a server that the test itself runs on loopback."""

import pytest

from tests.samples import python
from tests.servers import hub

READ = """
import time
from manyhead.storage.hub import FetchError, Repository
pauses = []
time.sleep = pauses.append
try:
    print([Repository("maker/tiny").read("weights", at, at + 3) for at in (0, 3, 6)], len(pauses))
except FetchError as error:
    print("failed", len(pauses))
"""


@pytest.mark.parametrize(
    ("faults", "printed"),
    [
        (["reset", "cut", None, 429, 503, 522, None, "whole"], "[b'012', b'345', b'678'] 5"),
        ([500] * 9, "failed 4"),
        ([403], "failed 0"),
    ],
)
def test_a_range_is_tried_again_after_a_passing_fault(write, tmp_path, faults, printed):
    write("maker/tiny/weights", "0123456789")
    with hub(tmp_path, faults) as (variables, _):
        done = python("-c", READ, env=variables)
    assert done.stdout.strip() == printed, done.stderr


FILES = """
from manyhead.storage.hub import FetchError, Repository
try:
    print([Repository("maker/tiny").json(name) for name in ("config.json", "optional.json")])
except FetchError as error:
    print(error)
"""


@pytest.mark.parametrize(("offline", "printed"), [("0", "[7, None]"), ("1", "it is not cached")])
def test_a_file_that_cannot_be_had(write, tmp_path, offline, printed):
    write("maker/tiny/config.json", "7")
    with hub(tmp_path) as (variables, _):
        done = python("-c", FILES, env=variables | {"HF_HUB_OFFLINE": offline})
    assert done.stdout.startswith(printed), done.stderr
