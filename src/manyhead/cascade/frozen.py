"""Heads on an encoder that stays as it is. None of this needs PyTorch."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, cast

import numpy as np

from manyhead.arrays import Array
from manyhead.cascade.encoder import Private, SharedEncoder
from manyhead.cascade.linear_fit import fit_linear
from manyhead.cascade.name_prior import name_prior, telling_names
from manyhead.cascade.routing import Reading, features_of
from manyhead.cascade.stacking import SecondStage
from manyhead.data.dataset import Dataset
from manyhead.data.folds import assign_folds
from manyhead.fast.objective import Objective
from manyhead.fast.train import one_blas_thread
from manyhead.inputs import Inputs, Texts
from manyhead.model.family import HeldOut
from manyhead.progress import Report

_BLOCK = 512
_NAME, _PSEUDO = 0.5, 0.4  # The weights of a name as a row and of a sure pseudo-label, against one.
_STARTED_ON = 1000  # Rows.


class FrozenHeads:
    def __init__(
        self, encoder: SharedEncoder, seed: int, report: Report, private: Private = None
    ) -> None:
        self._encoder, self._seed, self._report = encoder, seed, report
        self._reading = Reading(middle=True, private=private)
        self._last: tuple[Any, Array] | None = None  # The tasks of one file have the same inputs.

    def fit(self, dataset: Dataset, first: HeldOut) -> SecondStage:
        """Fit a head, and score the same folds as fast did. Pairs are read in the better way."""
        train, held = dataset.train, first.pooled()
        inputs = train.inputs + (dataset.dev.inputs if dataset.dev else [])
        ids = first.folds.rows.ids if first.folds.rows.ids is not None else np.zeros(0, np.int64)
        numbers, objective = assign_folds(dataset, self._seed), Objective.of(dataset)
        folds = [np.flatnonzero(numbers == fold) for fold in np.unique(numbers[ids])]

        def fitted(reading: Reading) -> SecondStage:
            features, dev = np.split(self._features(dataset.name, inputs, reading), [len(train)])
            matrix, bias, logits = self._solved(dataset, features, reading, folds)
            with one_blas_thread():
                logits = np.concatenate([logits[ids], dev @ matrix + bias])
            return SecondStage(matrix, bias, reading, *held, logits)

        if not (dataset.pair and self._encoder.config.joins_pairs):
            return fitted(Reading(sides=True) if dataset.pair else self._reading)
        both = fitted(Reading(sides=True)), fitted(self._reading)
        return min(both, key=lambda stage: objective.losses(stage.logits, held.rows.targets).sum())

    def head(self, dataset: Dataset) -> tuple[Array, Array, Reading]:
        """Return the matrix and bias from all rows of a task on single texts."""
        features = self._features(dataset.name, dataset.train.inputs, self._reading)
        return *self._solved(dataset, features, self._reading)[:2], self._reading

    def scores(self, dataset: Dataset, left_out: Array, inputs: Inputs) -> Array:
        """Return the logits of a head that is fitted without some training rows."""
        matrix, bias, reading = self.head(_without(dataset, left_out))
        with one_blas_thread():
            return features_of(self._encoder, inputs, reading) @ matrix + bias

    def start(self, dataset: Dataset, left_out: Array) -> tuple[Array, Array] | None:
        """Return a head for fine-tuning to start from. A random one would harm the encoder."""
        if dataset.pair:  # The encoder has yet to learn to read a joined text.
            return None
        dataset = _without(dataset, left_out)
        order = np.random.default_rng(self._seed).permutation(len(dataset.train))
        dataset = dataset.keeping(np.sort(order[:_STARTED_ON]))
        features = self._features(dataset.name, dataset.train.inputs, Reading())
        return self._solved(dataset, features, Reading())[:2]

    def is_similarity(self, dataset: Dataset) -> bool:
        """Whether the cosine of a pair's texts tells more about its label than their vectors do."""
        features = self._features(dataset.name, dataset.train.inputs, Reading(sides=True))
        numbers, objective = assign_folds(dataset, self._seed), Objective.of(dataset)
        folds = [np.flatnonzero(numbers == fold) for fold in np.unique(numbers[numbers >= 0])]
        targets = dataset.train.targets

        def loss(columns: slice) -> float:
            logits = fit_linear(features[:, columns], targets, objective, folds)[2]
            return float(objective.losses(logits, targets) @ objective.row_weights(targets))

        return loss(slice(-1, None)) < loss(slice(2 * self._encoder.width))

    @one_blas_thread()
    def _solved(
        self, dataset: Dataset, features: Array, reading: Reading, folds: Sequence[Array] = ()
    ) -> tuple[Array, Array, Array]:
        """Start from the labels' names. Held-out rows are scored without pseudo-labels."""
        targets, counted, width = dataset.train.targets, dataset.train.counted, self._encoder.width
        objective, prior = Objective.of(replace(dataset, pseudo=None)), None
        if not dataset.pair and (texts := telling_names(dataset)):
            names = features_of(self._encoder, Texts(texts), reading)
            prior = name_prior(dataset, names[:, :width], features[:, :width], targets)
        if prior:
            prior = np.pad(prior[0], ((0, features.shape[1] - width), (0, 0))), prior[1]
            if not (len(targets) or dataset.pseudo):
                return *prior, np.zeros((0, dataset.width))
        if prior and objective.exclusive:
            features, each = np.vstack([features, names]), np.arange(len(names))
            targets = np.concatenate([targets, each])
            counted = np.append(counted, _NAME / objective.row_weights(each))
        blocks = [width] if reading.middle else []
        fit = fit_linear(features, targets, objective, folds, counted, prior, blocks)
        if not (prior and (pseudo := dataset.pseudo)):
            return fit
        features = np.vstack([features, self._features(dataset.name, pseudo.rows.inputs, reading)])
        targets = np.concatenate([targets, pseudo.rows.targets])
        counted = np.append(counted, _PSEUDO * np.max(cast("Array", pseudo.probabilities), axis=1))
        matrix, bias, _ = fit_linear(
            features, targets, Objective.of(dataset), [], counted, prior, blocks
        )
        return matrix, bias, fit[2]

    def _features(self, task: str, inputs: Inputs, reading: Reading) -> Array:
        if self._last is None or self._last[0] != (inputs, reading):
            blocks = [features_of(self._encoder, inputs[:0], reading)]
            for start in range(0, len(inputs), _BLOCK):
                self._report(f"Encoding {task}", start / len(inputs))
                blocks.append(features_of(self._encoder, inputs[start : start + _BLOCK], reading))
            self._report(f"Encoding {task}", 1)
            self._last = (inputs, reading), np.concatenate(blocks)
        return self._last[1]


def _without(dataset: Dataset, rows: Array) -> Dataset:
    return dataset.keeping(np.delete(np.arange(len(dataset.train)), rows))
