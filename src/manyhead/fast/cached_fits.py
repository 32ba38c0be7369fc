"""Many `fast` models that have tasks in common. Each task is fitted and scored only once."""

import threading
from collections.abc import Callable, Hashable, Sequence
from contextlib import AbstractContextManager
from typing import Any, TypeVar

import numpy as np

from manyhead.arrays import Array
from manyhead.data.dataset import Dataset
from manyhead.embeddings.static import EmbeddingTable
from manyhead.fast.backbone import Backbone
from manyhead.fast.settings import FastSettings
from manyhead.fast.source_scores import SourceScores, shares_rows
from manyhead.fast.stacker import SourceTask, tokens_of
from manyhead.fast.task_fit import Fitted
from manyhead.fast.train import one_blas_thread
from manyhead.inputs import Inputs
from manyhead.model.calibration import fit_head
from manyhead.model.family import in_units
from manyhead.model.head import Head

_Value = TypeVar("_Value")


class CachedFits:
    shares_memory = True

    def __init__(self, table: EmbeddingTable, settings: FastSettings, seed: int) -> None:
        self._table, self._settings, self._seed = table, settings, seed
        self._kept: dict[Dataset, dict[Hashable, tuple[threading.Lock, list[Any]]]] = {}

    def running(self) -> AbstractContextManager[Any]:
        return one_blas_thread()

    def forget(self, dataset: Dataset) -> None:
        self._kept.pop(dataset, None)

    def run(
        self, main: Dataset, others: Sequence[Dataset], inputs: Inputs, seed: int
    ) -> tuple[Head, Array]:
        task, scores = self._once(main, "target", lambda: self._target(main, inputs, seed))
        sources: dict[SourceTask, Array] = {}
        weights = {}
        for other in others if self._settings.sharing != "none" else ():
            offered, weights[other.name] = self._offered(task, other, inputs)
            sources |= offered
        cut = len(task.held)
        for_tuning = {source: both[:cut] for source, both in sources.items()}
        labels = {other.name: other.labels for other in others}
        # Only thresholds need scores from stackers that have not seen their rows.
        crossed = main.kind == "multi-label"
        stacker, held = task.stack(scores[:cut], for_tuning, weights, labels, crossed)
        asked = {source: both[cut:] for source, both in sources.items()}
        logits = stacker.apply(scores[cut:], asked, tokens_of(stacker.features, inputs))
        return fit_head(main, held), in_units(logits, task.objective.units)

    def _target(self, main: Dataset, inputs: Inputs, seed: int) -> tuple[Fitted, Array]:
        """Return the task, and its scores for its held-out rows and then for `inputs`."""
        task, backbone = self._fitted(main, seed, False)
        return task, np.concatenate([task.held_scores(backbone), task.scores(backbone, inputs)])

    def _offered(
        self, task: Fitted, other: Dataset, inputs: Inputs
    ) -> tuple[dict[SourceTask, Array], float]:
        main = task.dataset

        def work() -> tuple[dict[SourceTask, Array], float]:
            if other.pair and not main.pair:
                return {}, 0.0
            overlaps = shares_rows(other, main)
            scores, weight = self._once(other, overlaps, lambda: self._source(other, overlaps))
            names = [other.name] if weight else []
            return scores.for_target(main, task.held.inputs + inputs, names), weight

        return self._once(main, other, work)

    def _source(self, dataset: Dataset, overlaps: bool) -> tuple[SourceScores, float]:
        task, backbone = self._fitted(dataset, self._seed, overlaps)
        scores = SourceScores(backbone, {dataset.name: task} if overlaps else {})
        return scores, task.source_weight(task.held_scores(backbone))

    def _fitted(self, dataset: Dataset, seed: int, all_folds: bool) -> tuple[Fitted, Backbone]:
        task = Fitted(dataset, self._table, self._settings, seed, all_folds)
        return task, Backbone(self._table, {dataset.name: task.head}, self._settings.max_pair_words)

    def _once(self, dataset: Dataset, what: Hashable, work: Callable[[], _Value]) -> _Value:
        """Do the work the first time. A thread that asks meanwhile waits for it."""
        lock, done = self._kept.setdefault(dataset, {}).setdefault(what, (threading.Lock(), []))
        with lock:
            if not done:
                done.append(work())
        return done[0]
