"""Which rows fine-tuning holds out, and which it learns from at each step.

All follows from the seed, so a checkpoint needs only the number of its step.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple, Self

import numpy as np

from manyhead.arrays import Array
from manyhead.cascade.reading import LinearHead
from manyhead.cascade.settings import CascadeSettings
from manyhead.data.dataset import Dataset
from manyhead.data.folds import assign_folds, units_of
from manyhead.model.calibration import has_enough_dev
from manyhead.model.family import HeldOut, Scored
from manyhead.neural.seeds import seed_of

SMALL = 1000  # Rows. A task under this is tuned on last, and in the end on all of its rows.
_MOST_HELD_OUT = 1000  # Training rows that a large task's encoder never learns from.
_SMALL_BATCH, _FEWEST_STEPS, _MOST_PASSES = 16, 50, 30
_PASSES = (5_000, 4), (20_000, 3), (math.inf, 2)  # For tasks of up to so many rows.
_ROOM = 2.5  # The small tasks' steps are spread over this many times as many last steps.
_REJOINED = 0.4  # The share of a small task's steps that come after its held-out rows are scored.


class TuningTask(NamedTuple):
    dataset: Dataset
    held: Scored  # Some training rows, dev rows, or both, with fast's held-out scores.
    left_out: Array  # The training rows that are not learned from until those are scored.
    early: Sequence[int] = ()  # Its early exits, as counts of layers.
    start: Sequence[LinearHead] = ()  # Each exit's head, unless they are random.

    @classmethod
    def of(cls, dataset: Dataset, fast: HeldOut, seed: int) -> Self:
        rows, scores = fast.folds
        if has_enough_dev(dataset) or rows.ids is None or not len(rows):
            return cls(dataset, fast.dev or fast.folds, np.zeros(0, np.int64))
        left_out = assign_folds(dataset, seed) == 0
        scored = np.random.default_rng(seed).permutation(rows.ids[left_out[rows.ids]])
        most = int(np.clip(len(dataset.train) // 10, 200, _MOST_HELD_OUT))
        if len(scored) > most and dataset.times is None:  # Repeats and groups stay on one side.
            units = units_of(dataset.train, dataset.groups)
            chosen, firsts, counts = np.unique(units[scored], return_index=True, return_counts=True)
            order = np.argsort(firsts)
            enough = np.searchsorted(counts[order].cumsum(), most) + 1
            left_out = np.isin(units, chosen[order[:enough]])
        places = np.flatnonzero(left_out[rows.ids])
        held = fast._replace(folds=Scored(rows.take(places), scores[places]))
        return cls(dataset, held.pooled() if held.dev else held.folds, np.flatnonzero(left_out))

    @property
    def small(self) -> bool:
        return len(self.dataset.train) < SMALL

    @property
    def rejoins(self) -> bool:
        """Whether its left-out rows are learned from in the end."""
        return self.small and len(self.left_out) > 0


class TuningStep(NamedTuple):
    task: str
    number: int  # Among this task's steps.
    rows: Array


def schedule(
    tasks: Sequence[TuningTask], settings: CascadeSettings, seed: int
) -> tuple[list[TuningStep], int]:
    """Return the steps in order, and how many come before any left-out row rejoins."""
    batches = [(task, _batches(task, settings, seed)) for task in tasks]
    total = sum(len(of_task) for _, of_task in batches)
    span = min(_ROOM * sum(len(of_task) for task, of_task in batches if task.small) / total, 1)
    span = 1 if settings.sharing == "full" else span or 1
    steps, times = [], []
    for task, of_task in batches:
        steps += [TuningStep(task.dataset.name, *numbered) for numbered in enumerate(of_task)]
        evenly = (np.arange(len(of_task)) + 0.5) / len(of_task)
        times += [*(1 - span * (1 - evenly) if task.small else evenly)]
    before_rejoining = sum(time < 1 - span * _REJOINED for time in times)
    return [steps[n] for n in np.argsort(times, kind="stable")], int(before_rejoining)


def _batches(task: TuningTask, settings: CascadeSettings, seed: int) -> list[Array]:
    rng = np.random.default_rng(seed_of(seed, "rows", task.dataset.name))
    rows = np.delete(np.arange(len(task.dataset.train)), task.left_out)
    size = min(settings.batch_size, _SMALL_BATCH) if task.small else settings.batch_size
    count = math.ceil(len(rows) / size)
    usual = next(passes for most, passes in _PASSES if len(rows) <= most)
    fewest = _FEWEST_STEPS * (1 + task.dataset.pair)  # The head of pairs starts at random.
    passes = settings.epochs or min(max(usual, math.ceil(fewest / count)), _MOST_PASSES)

    def drawn(rows: Array, steps: int) -> list[Array]:
        count = math.ceil(len(rows) / size)
        rounds = (np.array_split(rng.permutation(rows), count) for _ in range(-(-steps // count)))
        return [batch for batches in rounds for batch in batches][:steps]

    steps = passes * count
    if not task.rejoins:
        return drawn(rows, steps)
    before = int(steps * (1 - _REJOINED) + 0.5 + 1e-6)
    everything = np.concatenate([rows, task.left_out, task.left_out])  # These have to catch up.
    return drawn(rows, before) + drawn(everything, steps - before)
