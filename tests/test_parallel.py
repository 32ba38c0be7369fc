import itertools
import os

import pytest

from manyhead.parallel import in_background, thread_map, usable_cores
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


# Forks again and again while a thread makes the first prediction, and prints how each child ended.
FORKING = """
import os, signal, sys, threading, time, manyhead
model = manyhead.load(sys.argv[1])
def work():
    return model.annotate(["a text"] * 3000), model.annotate([("a", "b")]), model.embed(["a"])
first, children = threading.Thread(target=work), []
first.start()
while first.is_alive() and len(children) < 8:
    if not (child := os.fork()):
        signal.alarm(60)
        os._exit(0 if work() else 1)
    children.append(child)
    time.sleep(0.01 * len(children))
print({os.waitpid(child, 0)[1] for child in children})
"""


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
def test_a_child_forked_during_the_first_prediction_answers(desk_folder):
    assert python("-c", FORKING, desk_folder).stdout == "{0}\n"


@pytest.mark.parametrize("wait", [False, True])
def test_calls_in_the_background_keep_their_order_and_their_errors(wait):
    done = []

    def work(items):
        with in_background(lambda item: done.append(1 / item)) as call:
            for item in items:
                call(item, wait)

    for items in [1, 2, 0], [4, 0, 5]:
        with pytest.raises(ZeroDivisionError):
            work(items)
    assert done == [1, 0.5, 0.25]
