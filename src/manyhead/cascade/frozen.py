"""Heads on an encoder that stays as it is. None of this needs PyTorch."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, cast

import numpy as np

from manyhead.arrays import Array
from manyhead.cascade.encoder import Private, SharedEncoder
from manyhead.cascade.linear_fit import fit_linear
from manyhead.cascade.name_prior import name_prior, telling_names
from manyhead.cascade.reading import LinearHead, Reading, features_by
from manyhead.cascade.stacking import SecondStage
from manyhead.cascade.thresholds import early_exits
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
        self._last: tuple[Any, list[Array]] | None = None  # One file's tasks have the same inputs.

    def fit(self, dataset: Dataset, first: HeldOut) -> SecondStage:
        """Fit heads, and score the same folds as fast did. Pairs are read in the better way."""
        train, held = dataset.train, first.pooled()
        inputs = train.inputs + (dataset.dev.inputs if dataset.dev else [])
        ids = first.folds.rows.ids if first.folds.rows.ids is not None else np.zeros(0, np.int64)
        numbers, objective = assign_folds(dataset, self._seed), Objective.of(dataset)
        folds = [np.flatnonzero(numbers == fold) for fold in np.unique(numbers[ids])]

        def fitted(*readings: Reading) -> SecondStage:
            heads, scores = [], []
            for reading, found in zip(
                readings, self._features(dataset, inputs, readings), strict=True
            ):
                features, dev = np.split(found, [len(train)])
                matrix, bias, logits = self._solved(dataset, features, reading, folds)
                heads.append(LinearHead(reading, matrix, bias))
                with one_blas_thread():
                    scores.append(np.concatenate([logits[ids], dev @ matrix + bias]))
            return SecondStage(heads, scores, held)

        stages = [fitted(Reading(sides=True))] if dataset.pair else []
        if not dataset.pair or self._encoder.config.joins_pairs:
            early = early_exits(self._encoder, dataset, len(held.rows))
            stages.append(fitted(*_readings(early, self._reading)))
        return min(stages, key=lambda s: objective.losses(s.logits[-1], held.rows.targets).sum())

    def heads(
        self, dataset: Dataset, early: Sequence[int], left_out: Array | None = None
    ) -> list[LinearHead]:
        """Return each exit's head for a task on single texts."""
        return self._heads(_without(dataset, left_out), _readings(early, self._reading))

    def start(self, dataset: Dataset, early: Sequence[int], left_out: Array) -> list[LinearHead]:
        """Return heads for fine-tuning to start from. Random ones would harm the encoder."""
        if dataset.pair:  # The encoder has yet to learn to read a joined text.
            return []
        dataset = _without(dataset, left_out)
        order = np.random.default_rng(self._seed).permutation(len(dataset.train))
        dataset = dataset.keeping(np.sort(order[:_STARTED_ON]))
        return self._heads(dataset, _readings(early, Reading()))

    def _heads(self, dataset: Dataset, readings: Sequence[Reading]) -> list[LinearHead]:
        found = self._features(dataset, dataset.train.inputs, readings)
        return [
            LinearHead(reading, *self._solved(dataset, features, reading)[:2])
            for reading, features in zip(readings, found, strict=True)
        ]

    def is_similarity(self, dataset: Dataset) -> bool:
        """Whether the cosine of a pair's texts tells more about its label than their vectors do."""
        (features,) = self._features(dataset, dataset.train.inputs, [Reading(sides=True)])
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
        if not (dataset.pair or reading.layers) and (texts := telling_names(dataset)):
            (names,) = features_by(self._encoder, Texts(texts), [reading])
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
        features = np.vstack([features, *self._features(dataset, pseudo.rows.inputs, [reading])])
        targets = np.concatenate([targets, pseudo.rows.targets])
        counted = np.append(counted, _PSEUDO * np.max(cast("Array", pseudo.probabilities), axis=1))
        matrix, bias, _ = fit_linear(
            features, targets, Objective.of(dataset), [], counted, prior, blocks
        )
        return matrix, bias, fit[2]

    def _features(
        self, dataset: Dataset, inputs: Inputs, readings: Sequence[Reading]
    ) -> list[Array]:
        if self._last is None or self._last[0] != (inputs, [*readings]):
            blocks = [features_by(self._encoder, inputs[:0], readings)]
            for start in range(0, len(inputs), _BLOCK):
                self._report(f"Encoding {dataset.name}", start / len(inputs))
                blocks.append(features_by(self._encoder, inputs[start : start + _BLOCK], readings))
            self._report(f"Encoding {dataset.name}", 1)
            self._last = (inputs, [*readings]), [*map(np.concatenate, zip(*blocks, strict=True))]
        return self._last[1]


@one_blas_thread()
def logits_of(encoder: SharedEncoder, inputs: Inputs, heads: Sequence[LinearHead]) -> list[Array]:
    found = features_by(encoder, inputs, [head.reading for head in heads])
    return [features @ head.matrix + head.bias for features, head in zip(found, heads, strict=True)]


def _readings(early: Sequence[int], last: Reading) -> list[Reading]:
    return [*(Reading(layers=layers) for layers in early), last]


def _without(dataset: Dataset, rows: Array | None) -> Dataset:
    return (
        dataset if rows is None else dataset.keeping(np.delete(np.arange(len(dataset.train)), rows))
    )
