"""Timing, memory, scores and tables."""

import os
import subprocess
import sys
import time
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

from joblib import Parallel, delayed
from sklearn.metrics import f1_score
from sklearn.preprocessing import MultiLabelBinarizer


class Cost(NamedTuple):
    seconds: float
    gigabytes: float


def seconds(work: Callable[[], Any]) -> float:
    start = time.perf_counter()
    result = work()  # Kept, so that freeing it is not timed.
    elapsed = time.perf_counter() - start
    del result
    return elapsed


def best_times(trials: Mapping[str, Callable[[], float]], rounds: int) -> dict[str, float]:
    """Take turns and keep each one's best, so that a noisy spell favours nobody."""
    times: dict[str, list[float]] = {name: [] for name in trials}
    for _ in range(rounds):
        for name, trial in trials.items():
            times[name].append(trial())
    return {name: min(values) for name, values in times.items()}


# A child's peak memory starts at its parent's, so a small process stands between.
_WATCHER = """
import resource, subprocess, sys, time
start = time.perf_counter()
subprocess.run(sys.argv[1:], check=True, stdout=subprocess.DEVNULL)
print(time.perf_counter() - start, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)
"""


def process(*arguments: Any, stdin: bytes = b"") -> Cost:
    """Run Python with these arguments; return its wall time and peak resident memory."""
    command = [sys.executable, "-c", _WATCHER, sys.executable, *map(str, arguments)]
    done = subprocess.run(command, check=True, input=stdin, stdout=subprocess.PIPE)
    elapsed, kilobytes = map(float, done.stdout.split())
    return Cost(elapsed, kilobytes * 1024 / 1e9)


def command(*arguments: Any, stdin: bytes = b"") -> Cost:
    return process("-m", "manyhead", *arguments, stdin=stdin)


def megabytes(path: Path) -> float:
    return sum(file.stat().st_size for file in [path, *path.rglob("*")] if file.is_file()) / 1e6


def use_cores(count: int) -> None:
    from manyhead.parallel import usable_cores

    cores = sorted(os.sched_getaffinity(0))[:count]
    for thread in Path("/proc/self/task").iterdir():  # Pools that are running keep their own mask.
        with suppress(ProcessLookupError):
            os.sched_setaffinity(int(thread.name), cores)
    usable_cores.cache_clear()


def each(work: Callable[[Any], Any], cases: Iterable[Any]) -> list[Any]:
    """Work on the cases in several processes, which share out the cores."""
    from manyhead.parallel import usable_cores

    cases, cores = list(cases), usable_cores()
    jobs = min(cores, len(cases))

    def limited(case: Any) -> Any:
        os.environ["LOKY_MAX_CPU_COUNT"] = str(cores // jobs)
        usable_cores.cache_clear()
        return work(case)

    return Parallel(jobs)(map(delayed(limited), cases))


def macro_f1(gold: Sequence[Any], predicted: Sequence[Any]) -> float:
    if isinstance(gold[0], list):  # Several labels a row.
        gold, predicted = map(MultiLabelBinarizer().fit(gold).transform, (gold, predicted))
    return 100 * f1_score(gold, predicted, average="macro")


def accuracy(gold: Sequence[Any], predicted: Sequence[Any]) -> float:
    return 100 * sum(a == b for a, b in zip(gold, predicted, strict=True)) / len(gold)


def table(header: Sequence[str], rows: Iterable[Sequence[Any]]) -> str:
    lines = [header, ["---"] * len(header)]
    lines += [[f"{cell:.1f}" if isinstance(cell, float) else str(cell) for cell in r] for r in rows]
    return "\n".join(f"| {' | '.join(line)} |" for line in lines)
