"""Running many trainings in parallel, and keeping their results until all are done."""

import json
import shutil
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, NamedTuple
from zipfile import BadZipFile

import numpy as np
from joblib import Parallel, delayed

from manyhead.arrays import Array
from manyhead.data.dataset import Dataset
from manyhead.inputs import Inputs
from manyhead.model.family import Refitter
from manyhead.model.head import Head
from manyhead.model.job import Job
from manyhead.parallel import usable_cores
from manyhead.progress import Report, log
from manyhead.storage.files import atomic_write, cache_folder
from manyhead.training.recipe import digest_of
from manyhead.training.refit import refitter_for
from manyhead.version import __version__

_MOST_WORKERS = 8  # Each holds a model, so more must be asked for.


class Refit(NamedTuple):
    name: Any  # JSON that tells it from all others of the job.
    main: Dataset
    others: Sequence[Dataset]
    inputs: Inputs
    seed: int


class Outcome(NamedTuple):
    head: Head
    scores: Array


class TrialRunner:
    def __init__(self, trials: Refitter, folder: Path, workers: int | None, report: Report) -> None:
        self._trials, self._folder, self._report = trials, folder, report
        self._workers = workers or min(usable_cores(), _MOST_WORKERS)
        self.forget = trials.forget

    def run(self, trials: Sequence[Refit], stage: str) -> list[Outcome]:
        paths = [self._folder / f"{digest_of(trial.name)}.npz" for trial in trials]
        done = {number: kept for number, path in enumerate(paths) if (kept := _read(path))}
        self._report(stage, len(done) / max(len(trials), 1))
        parallel = Parallel(
            self._workers,
            require="sharedmem" if self._trials.shares_memory else None,
            return_as="generator_unordered",
            batch_size=1,
            max_nbytes=None,
        )
        left = [(number, trial) for number, trial in enumerate(trials) if number not in done]
        for number, outcome in parallel(delayed(_run)(self._trials, *job) for job in left):
            done[number] = outcome
            with suppress(OSError):  # Without a cache, only resuming is lost.
                self._folder.mkdir(parents=True, exist_ok=True)
                with atomic_write(paths[number]) as file:
                    head = json.dumps(outcome.head.model_dump(mode="json"))
                    np.savez(file, head=head, scores=outcome.scores)
            self._report(stage, len(done) / len(trials))
        return [done[number] for number in range(len(trials))]


@contextmanager
def runner_for(job: Job, workers: int | None, report: Report) -> Iterator[TrialRunner]:
    """The results stay in the cache if the work is cut off, and are removed when it is done."""
    trials, folder = refitter_for(job), cache_folder() / "trials" / _job_digest(job)
    with suppress(OSError):
        if kept := len([*folder.glob("*.npz")]):
            log.info(f"Going on from {kept} finished trials in {folder}")
    with trials.running():
        yield TrialRunner(trials, folder, workers, report)
    shutil.rmtree(folder, ignore_errors=True)


def _run(trials: Refitter, number: int, trial: Refit) -> tuple[int, Outcome]:
    return number, Outcome(*trials.run(*trial[1:]))


def _read(path: Path) -> Outcome | None:
    try:
        with path.open("rb") as file, np.load(file) as saved:
            return Outcome(Head.model_validate(json.loads(str(saved["head"]))), saved["scores"])
    except (OSError, ValueError, KeyError, EOFError, BadZipFile):
        return None


def _job_digest(job: Job) -> str:
    content: list[Any] = [__version__, job.vectors, job.seed, job.main]
    content.append(job.settings.model_dump())
    with suppress(OSError, ValueError):
        content.append(Path(job.vectors).expanduser().stat().st_mtime_ns)
    for task in job.datasets:
        content += [task.name, task.kind, task.labels, task.options.model_dump()]
        content += [digest_of([[str(group) for group in task.groups or ()], task.times])]
        splits = [*filter(None, [task.train, task.dev])]
        if task.columns.features:
            content += [digest_of([getattr(x, "features", None) for r in splits for x in r.inputs])]
        content += [digest_of([[*r.inputs], r.targets, r.topics, r.weights]) for r in splits]
    return digest_of(content)
