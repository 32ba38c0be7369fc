"""One task on its way through training: fitted alone, and then stacked with its source tasks."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from manyhead.arrays import Array
from manyhead.data.dataset import Dataset, Examples
from manyhead.data.folds import FOLDS, assign_folds
from manyhead.embeddings.static import EmbeddingTable
from manyhead.fast.backbone import Backbone
from manyhead.fast.label_agreement import label_agreements
from manyhead.fast.linear_fit import LinearFit
from manyhead.fast.linear_head import LinearHead
from manyhead.fast.objective import Objective
from manyhead.fast.pair_fit import fit_pair_head
from manyhead.fast.pair_head import PairHead
from manyhead.fast.settings import FastSettings
from manyhead.fast.stacker import SourceTask, Stacker, tokens_of
from manyhead.fast.stacking import Evidence, fit_stacker, has_learned, matching_bias, with_margin_of
from manyhead.fast.tokens import features_of
from manyhead.fast.weighting import FEWEST, Weighting
from manyhead.inputs import Inputs
from manyhead.model.family import HeldOut, Scored, in_units
from manyhead.parallel import thread_map
from manyhead.schema import Label

_ENOUGH = 3000  # Held-out rows for stacking and calibration. Further folds would only cost time.
_ENOUGH_TO_CHOOSE = 2000
_ENOUGH_IF_DISTILLED = 200  # Only dev rows show what a taught model can do.
_MOST = 20_000  # Of the training rows, no more are held out unless another task needs them.
_MOST_TRIED = 15_000  # A larger task chooses its weighting on a sample of this many rows.
_FEWEST_BLENDED = 10  # Held-out rows.


class Fitted:
    """A task's own head, and its scores on rows that were held out from it."""

    def __init__(
        self,
        dataset: Dataset,
        table: EmbeddingTable,
        settings: FastSettings,
        seed: int,
        all_folds: bool,
        progress: Callable[[float], None] = lambda share: None,
    ) -> None:
        """`all_folds` holds out every row in turn, for a task that shares rows with a target."""
        self.dataset, self.objective, self._seed = dataset, Objective.of(dataset), seed
        enough = _ENOUGH_IF_DISTILLED if dataset.pseudo else _ENOUGH
        self._large_dev = dataset.dev is not None and len(dataset.dev) >= enough
        self._large_dev &= dataset.folds is None
        self._table, self._settings = table, settings
        all_folds |= dataset.folds is not None
        all_folds |= (
            bool(dataset.options.per_label or dataset.columns.features) and not self._large_dev
        )
        sets = self._held_out_sets(all_folds)
        given = settings.model_dump(include={*Weighting._fields}, exclude_none=True)
        blends = not given and _can_blend(dataset, sets)
        needs_folds = blends or not self._large_dev
        plan = sets if all_folds else enough_folds(sets, _ENOUGH) if needs_folds else []
        alone, self._weighting = replace(dataset, pseudo=None), None
        fit = None if dataset.pair else self._linear(alone)
        if fit and not blends:
            self._weighting = self._chosen(alone, fit, enough_folds(sets, _ENOUGH_TO_CHOOSE), given)
        same = None if dataset.pseudo else fit
        self.head, with_teacher = self._fit(dataset, same, plan, progress)
        # A teacher gives away the labels that it learned from. Such scores are on the final fit's
        # scale, as the stacker needs, but too good for the report, the calibration or a target.
        scores = with_teacher
        if dataset.pseudo and plan:
            _, scores = self._fit(alone, fit, plan, lambda share: None)
        rows = np.concatenate([np.zeros(0, np.int64), *plan])
        self.out_of_fold = rows, scores

        shuffled = np.random.default_rng(seed).permutation(len(rows))
        chosen = np.sort(
            shuffled[: 0 if self._large_dev else _MOST if dataset.folds is None else None]
        )
        self._folds, self._scores = dataset.train.take(rows[chosen]), self.out_of_fold[1][chosen]
        self._with_teacher = with_teacher[chosen]
        self.held = Examples.joined([self._folds, *filter(None, [dataset.dev])])
        in_folds = np.arange(len(self.held)) < len(self._folds)
        self._tuning = np.flatnonzero(in_folds != self._large_dev)  # Of `held`, for the stacker.

    def _held_out_sets(self, all_folds: bool) -> list[Array]:
        """A large task has more folds. With a multiple, the first fold only shrinks."""
        times = 1 if all_folds else -(-len(self.dataset.train) // (FOLDS * _MOST))
        folds = assign_folds(self.dataset, self._seed, FOLDS * max(times, 1))
        sets = (np.flatnonzero(folds == fold) for fold in range(folds.max(initial=-1) + 1))
        return [rows for rows in sets if len(rows)]

    def _linear(self, dataset: Dataset) -> LinearFit:
        most = self._settings.max_weights
        return LinearFit(dataset, self.objective, self._table, most, self._seed)

    def _fit(
        self,
        dataset: Dataset,
        fit: LinearFit | None,
        plan: list[Array],
        progress: Callable[[float], None],
    ) -> tuple[LinearHead | PairHead, Array]:
        objective, table, settings, seed = self.objective, self._table, self._settings, self._seed
        if not dataset.pair:
            return (fit or self._linear(dataset)).fit(plan, self._weighting, progress)
        head, scores = fit_pair_head(dataset, objective, plan, table, settings, seed, progress)
        return head, np.concatenate([np.zeros((0, objective.own_width), np.float32), *scores])

    def _chosen(
        self, dataset: Dataset, fit: LinearFit, tried: list[Array], given: dict[str, Any]
    ) -> Weighting:
        large = len(dataset.train) > _MOST_TRIED
        tried = sorted(tried, key=len)[-1:] if large else tried
        if sum(map(len, tried)) < FEWEST or len(given) == len(Weighting._fields):
            return Weighting(**given)
        if large:
            rng = np.random.default_rng(self._seed)
            held = rng.permutation(tried[0])[:_ENOUGH]
            others = rng.permutation(np.delete(np.arange(len(dataset.train)), tried[0]))
            fit = self._linear(dataset.keeping(np.concatenate([held, others])[:_MOST_TRIED]))
            tried = [np.arange(len(held))]
        return fit.choose(tried, given)

    def held_scores(self, backbone: Backbone) -> Array:
        """Return the task's own scores for the rows of `held`."""
        if not (dev := self.dataset.dev):
            return self._scores
        return np.concatenate([self._scores, self.scores(backbone, dev.inputs)])

    def scores(self, backbone: Backbone, inputs: Inputs) -> Array:
        task = SourceTask(self.dataset.name)
        return backbone.all_scores(inputs, [task])[task]

    def source_weight(self, scores: Array) -> float:
        rows = self._tuning
        learned = has_learned(scores[rows], self.held.targets[rows], self.objective)
        return self.dataset.options.weight * learned

    def stack(
        self,
        task_scores: Array,
        sources: dict[SourceTask, Array],
        weights: Mapping[str, float],
        labels: Mapping[str, Sequence[Label]],
        crossed: bool = True,
    ) -> tuple[Stacker, HeldOut]:
        """Fit the stacker on scores for `held`. If `crossed`, none scores a row that it saw."""
        dataset, objective, tuning = self.dataset, self.objective, self._tuning
        # A hinge's margins are smaller than logits; other scores are about right as they are.
        hinge = not dataset.pair and dataset.kind != "regression"
        usual_gain = objective.margin_gain if hinge else 1.0
        tokens = tokens_of(features_of(dataset), self.held.inputs)
        rows = Evidence(task_scores, sources, self.held.targets, self.held.counted, tokens)
        parts = np.random.default_rng(self._seed).permutation(len(tuning)) % FOLDS
        named = {
            task: (labels[task], scores.shape[1])
            for (task, side), scores in sources.items()
            if objective.exclusive and labels[task] and side is None
        }
        agreements = label_agreements(dataset.labels, named, self._table)

        def fit(without: int, rows: Evidence = rows) -> Stacker:
            some = rows.take(tuning[parts != without])
            if dataset.partly_named:
                stacker = fit_stacker(some._replace(sources={}), objective, {}, {}, usual_gain)
                return replace(stacker, bias=0 * stacker.bias)
            stacker = fit_stacker(some, objective, weights, agreements, usual_gain)
            if not (objective.for_f1 and len(some.targets)):
                return stacker
            shift = matching_bias(some.stacked(stacker), some.targets, some.weights)
            return replace(stacker, bias=stacker.bias + shift)

        *by_part, stacker = thread_map(fit, range(FOLDS + 1)) if crossed else [fit(FOLDS)]
        scores, cut = rows.stacked(stacker), len(self._folds)
        for part, other in enumerate(by_part):
            some = tuning[parts == part]
            scores[some] = rows.take(some).stacked(other)
        if dataset.pseudo and cut:
            final = rows._replace(scores=np.concatenate([self._with_teacher, task_scores[cut:]]))
            stacker = fit(FOLDS, final)
            if dataset.kind != "regression":
                stacker = with_margin_of(stacker, final, scores, objective)
            scores[cut:] = rows.stacked(stacker)[cut:]
        scores = in_units(scores, objective.units)
        folds = Scored(self._folds, scores[:cut])
        dev = Scored(dataset.dev, scores[cut:]) if dataset.dev else None
        used = tuple(dict.fromkeys(source.task for source in stacker.sources))
        chosen = self._weighting._asdict() if self._weighting else None
        return stacker, HeldOut(folds, dev, used, settings=chosen)


def _can_blend(dataset: Dataset, sets: Sequence[Array]) -> bool:
    """A blend's shares rest on held-out rows, which cannot speak for raw rows or for names.

    A large task has time for only one SVM.
    """
    if dataset.pair or dataset.kind == "regression" or dataset.pseudo or dataset.partly_named:
        return False
    return sum(map(len, sets)) >= _FEWEST_BLENDED and len(dataset.train) <= _MOST_TRIED


def enough_folds(sets: Sequence[Array], enough: int) -> list[Array]:
    """Return as few of the sets as have enough rows."""
    return [*sets][: np.searchsorted(np.cumsum([len(rows) for rows in sets]), enough) + 1]
