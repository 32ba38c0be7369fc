"""How a task is scored without its test rows: the rounds of training, and what each holds out."""

from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from manyhead.arrays import Array
from manyhead.data.dataset import Dataset, Examples
from manyhead.data.folds import FOLDS, assign_folds, units_of
from manyhead.errors import DataError
from manyhead.inputs import Texts

LARGE = 1000  # From so many rows, a dev split will do, and so will one repeat.
_ENOUGH = 5000  # Held-out rows of one repeat.
_FEW = 0.02  # A partner that shares no more of its rows loses them once, and not round by round.
_EIGHTHS = 8


class Round(NamedTuple):
    train: Dataset
    rows: Array  # Among `Rounds.held`.
    repeat: int
    seed: int


class Rounds:
    """Scores on a dev split of some size, and otherwise on folds of the training rows."""

    def __init__(
        self, task: Dataset, seed: int, repeats: int | None, seeds_matter: bool = False
    ) -> None:
        self.seeds_matter = seeds_matter
        unpromised = dict.fromkeys(("min_precision", "per_label", "catch_all"))
        task = replace(task, options=task.options.model_copy(update=unpromised))
        dev = task.dev if task.dev and len(task.dev) >= min(LARGE, len(task.train)) else None
        self.task, self.held = task, dev or task.train
        self.method = "dev" if dev else "folds" if task.times is None else "latest"
        self._groups = None if dev else task.groups
        self.units = units_of(self.held, self._groups)
        self.repeats = repeats or (3 if seeds_matter or len(task.train) < LARGE else 1)
        self.all: list[Round] = []
        for repeat in range(self.repeats):
            if dev:
                alone = replace(task, dev=None)
                self.all.append(Round(alone, np.arange(len(dev)), repeat, seed + repeat))
                continue
            folds, count = assign_folds(task, seed + repeat), 0
            for fold in range(FOLDS):
                if count < _ENOUGH and len(rows := np.flatnonzero(folds == fold)):
                    rest = task.keeping(np.flatnonzero(folds != fold))
                    self.all.append(Round(rest, rows, repeat, seed + repeat))
                    count += len(rows)
        if not self.all or not all(varies(round_.train.train) for round_ in self.all):
            raise DataError(
                f"Task {task.name!r} has too few different rows to hold any out. Add rows, or a "
                "dev split."
            )

    def partners(self, other: Dataset) -> list[Dataset | None]:
        """Return another task for each round, without copies of the rows that the round scores.

        A task that had seen them, as the other label columns of a table have, would seem to help.
        """
        held_ids, other_ids = _copy_ids(self.held, other.train)

        def shared_with(rows: Array) -> Array:
            shared: Any = np.isin(other_ids, held_ids[rows]).any(axis=1)
            if self._groups and other.groups and other.source == self.task.source:
                groups = {self._groups[row] for row in rows.tolist()}
                shared |= [group in groups for group in other.groups]
            return shared

        shared = shared_with(np.concatenate([round_.rows for round_ in self.all]))
        if shared.mean() <= _FEW or self.method != "folds":
            return [_without(other, shared)] * len(self.all)
        return [_without(other, shared_with(round_.rows)) for round_ in self.all]

    def thinned(self, eighths: int) -> list[Round]:
        """Return the rounds with so many eighths of their training rows, class by class."""
        rounds = []
        for round_ in self.all:
            parts = assign_folds(replace(round_.train, times=None), round_.seed, _EIGHTHS)
            rounds.append(
                round_._replace(train=round_.train.keeping(np.flatnonzero(parts < eighths)))
            )
        return rounds


def varies(rows: Examples) -> bool:
    return len(rows) > 1 and bool((rows.targets != rows.targets[0]).any())


def _copy_ids(held: Examples, other: Examples) -> tuple[Array, Array]:
    """Number both sets' texts so that near-duplicates match, with a line for each row.

    Pairs match each other only as a whole, but a single text matches either side.
    """
    if held.pair and other.pair:
        return held.digests[:, None], other.digests[:, None]
    first, second = held.inputs.texts, other.inputs.texts
    ids = Examples(Texts(first + second), np.zeros(len(first) + len(second))).clusters
    return ids[: len(first)].reshape(len(held), -1), ids[len(first) :].reshape(len(other), -1)


def _without(task: Dataset, dropped: Array) -> Dataset | None:
    rest = task.keeping(np.flatnonzero(~dropped)) if dropped.any() else task
    return rest if varies(rest.train) else None
