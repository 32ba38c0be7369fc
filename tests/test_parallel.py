import itertools
import os

import pytest

from manyhead.parallel import thread_map, usable_cores
from tests.samples import python


def test_results_come_in_order_and_work_stays_near_the_reader():
    numbers = itertools.count()
    assert list(itertools.islice(thread_map(str, numbers), 3)) == ["0", "1", "2"]
    assert next(numbers) <= 3 + 2 * usable_cores()


@pytest.mark.skipif(not hasattr(os, "sched_setaffinity"), reason="needs an affinity mask")
def test_one_allowed_core_starts_no_thread():
    script = (
        "import os, threading; os.sched_setaffinity(0, {min(os.sched_getaffinity(0))})\n"
        "from manyhead.parallel import thread_map\n"
        "print(set(thread_map(lambda _: threading.current_thread().name, range(9))))"
    )
    assert python("-c", script).stdout == "{'MainThread'}\n"
