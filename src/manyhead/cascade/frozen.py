"""Heads on an encoder that stays as it is. None of this needs PyTorch."""

from typing import Any

import numpy as np

from manyhead.arrays import Array
from manyhead.cascade.encoder import Encoder
from manyhead.cascade.linear_fit import fit_linear, losses
from manyhead.cascade.routing import features_of
from manyhead.cascade.stacking import SecondStage
from manyhead.data.dataset import Dataset, Inputs
from manyhead.data.folds import assign_folds
from manyhead.fast.objective import Objective
from manyhead.fast.train import one_blas_thread
from manyhead.model.family import HeldOut
from manyhead.progress import Report

_BLOCK = 512


class FrozenHeads:
    def __init__(self, encoder: Encoder, seed: int, report: Report) -> None:
        self._encoder, self._seed, self._report = encoder, seed, report
        self._last: tuple[Any, Array] | None = None  # The tasks of one file have the same inputs.

    def fit(self, dataset: Dataset, first: HeldOut) -> SecondStage:
        """Fit a head, and score the same folds as fast did. Pairs are read in the better way."""
        train, held = dataset.train, first.pooled()
        inputs = train.inputs + (dataset.dev.inputs if dataset.dev else [])
        ids = first.folds.rows.ids if first.folds.rows.ids is not None else np.zeros(0, np.int64)
        numbers, objective = assign_folds(dataset, self._seed), Objective.of(dataset)
        folds = [np.flatnonzero(numbers == fold) for fold in np.unique(numbers[ids])]

        def fitted(sides: bool) -> SecondStage:
            own, dev = np.split(self._features(dataset.name, inputs, sides), [len(train)])
            with one_blas_thread():
                matrix, bias, logits = fit_linear(own, train.targets, objective, folds)
                logits = np.concatenate([logits[ids], dev @ matrix + bias])
            return SecondStage(matrix, bias, sides, *held, logits)

        if not (dataset.pair and self._encoder.config.joins_pairs):
            return fitted(dataset.pair)
        both = fitted(True), fitted(False)
        return min(both, key=lambda stage: losses(objective, stage.logits, held.rows.targets).sum())

    def is_similarity(self, dataset: Dataset) -> bool:
        """Whether the cosine of a pair's texts tells more about its label than their vectors do."""
        features = self._features(dataset.name, dataset.train.inputs, True)
        numbers, objective = assign_folds(dataset, self._seed), Objective.of(dataset)
        folds = [np.flatnonzero(numbers == fold) for fold in np.unique(numbers[numbers >= 0])]
        targets = dataset.train.targets

        def loss(columns: slice) -> float:
            with one_blas_thread():
                logits = fit_linear(features[:, columns], targets, objective, folds)[2]
            return float(losses(objective, logits, targets) @ objective.row_weights(targets))

        return loss(slice(-1, None)) < loss(slice(2 * self._encoder.config.sizes.width))

    def _features(self, task: str, inputs: Inputs, sides: bool) -> Array:
        if self._last is None or self._last[0] != (inputs, sides):
            blocks = []
            for start in range(0, len(inputs), _BLOCK):
                self._report(f"Encoding {task}", start / len(inputs))
                blocks.append(features_of(self._encoder, inputs[start : start + _BLOCK], sides))
            self._report(f"Encoding {task}", 1)
            self._last = (inputs, sides), np.concatenate(blocks)
        return self._last[1]
