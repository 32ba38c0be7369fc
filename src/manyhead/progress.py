"""Progress and notes, which go to standard error."""

import logging
import re
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from datetime import timedelta
from typing import TypeAlias

log = logging.getLogger("manyhead")

# Told a stage's name and the share of it that is done, from any thread.
Report: TypeAlias = Callable[[str, float], None]

_SECONDS_BETWEEN_LINES = 60

# C0 and C1 controls, and the marks that reorder what follows them.
_CONTROL = re.compile("[\x00-\x1f\x7f-\x9f\u2028\u2029\u202a-\u202e\u2066-\u2069\ud800-\udfff]")


def escape_controls(text: str, keep: str = "") -> str:
    """Spell out the characters that could control a terminal, except those in `keep`."""
    return _CONTROL.sub(lambda m: m[0] if m[0] in keep else ascii(m[0])[1:-1], text)


def silent(stage: str, share: float) -> None:
    """Report nothing."""


@contextmanager
def reporting(shown: bool) -> Iterator[Report]:
    """Show bars on a terminal, and elsewhere a line as each stage begins and each minute after."""
    if not shown:
        yield silent
    elif sys.stderr.isatty():
        with _bars() as report:
            yield report
    else:
        yield _Lines()


class _Lines:
    def __init__(self) -> None:
        self._begun: dict[str, tuple[float, float]] = {}
        self._last = 0.0

    def __call__(self, stage: str, share: float) -> None:
        now = time.monotonic()
        if stage not in self._begun:
            self._begun[stage], note = (now, share), "..."
        elif now - self._last >= _SECONDS_BETWEEN_LINES and share > self._begun[stage][1]:
            start, first = self._begun[stage]
            left = timedelta(seconds=round((now - start) * (1 - share) / (share - first)))
            note = f"... {share:.0%}, at most {left} left"
        else:
            return
        self._last = now
        print(escape_controls(stage), note, file=sys.stderr, flush=True)


@contextmanager
def _bars() -> Iterator[Report]:
    from rich import progress
    from rich.console import Console

    columns = (
        progress.TextColumn("{task.description}", markup=False),
        progress.BarColumn(),
        progress.TaskProgressColumn(),
        progress.TimeRemainingColumn(elapsed_when_finished=True),
    )
    stages: dict[str, progress.TaskID] = {}
    with progress.Progress(*columns, console=Console(stderr=True), redirect_stdout=False) as bars:

        def report(stage: str, share: float) -> None:
            if stage not in stages:
                stages[stage] = bars.add_task(escape_controls(stage), total=1)
            bars.update(stages[stage], completed=share)

        yield report
