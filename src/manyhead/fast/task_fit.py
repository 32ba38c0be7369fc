"""One task on its way through training: fitted alone, and then mixed with what others lend."""

from collections.abc import Callable, Mapping
from dataclasses import replace

import numpy as np

from manyhead.arrays import Array
from manyhead.data.dataset import Dataset, Examples
from manyhead.data.folds import FOLDS, assign_folds
from manyhead.embeddings.static import EmbeddingTable
from manyhead.fast.backbone import Backbone
from manyhead.fast.linear_fit import fit_linear
from manyhead.fast.linear_head import LinearHead
from manyhead.fast.objective import Objective
from manyhead.fast.pair_fit import fit_pair_head
from manyhead.fast.pair_head import PairHead
from manyhead.fast.settings import FastSettings
from manyhead.fast.stacker import SourceTask, Stacker
from manyhead.fast.stacking import Evidence, fit_stacker, has_learned, matched, no_surer
from manyhead.model.family import HeldOut, Scored, in_units
from manyhead.parallel import thread_map

_ENOUGH = 3000  # Held-out rows for mixing and calibration. Further folds would only cost time.
_ENOUGH_IF_DISTILLED = 200  # Only dev rows show what a taught model can do.
_MOST = 20_000  # Of the training rows, no more are held out unless another task needs them.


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
        """`all_folds` holds out every row in turn, for a task that shares rows with a borrower."""
        self.dataset, self.objective, self._seed = dataset, Objective.of(dataset), seed
        enough = _ENOUGH_IF_DISTILLED if dataset.pseudo else _ENOUGH
        self._large_dev = dataset.dev is not None and len(dataset.dev) >= enough
        self._large_dev &= dataset.folds is None
        plan = self._plan(all_folds or dataset.folds is not None)
        fit = fit_pair_head if dataset.pair else fit_linear
        self.head: LinearHead | PairHead
        self.head, scores = fit(dataset, self.objective, plan, table, settings, seed, progress)
        rows = np.concatenate([np.zeros(0, np.int64), *plan])
        no_scores = np.zeros((0, self.objective.own_width), np.float32)
        with_teacher = np.concatenate([no_scores, *scores])
        # A teacher gives away the labels that it learned from. Such scores are on the final fit's
        # scale, as the mixer needs, but too good for the report, the calibration or a borrower.
        if dataset.pseudo and plan:
            alone = replace(dataset, pseudo=None)
            _, scores = fit(alone, self.objective, plan, table, settings, seed, lambda share: None)
        self.out_of_fold = rows, np.concatenate([no_scores, *scores])

        shuffled = np.random.default_rng(seed).permutation(len(rows))
        chosen = np.sort(
            shuffled[: 0 if self._large_dev else _MOST if dataset.folds is None else None]
        )
        self._folds, self._own = dataset.train.take(rows[chosen]), self.out_of_fold[1][chosen]
        self._with_teacher = with_teacher[chosen]
        self.held = Examples.joined([self._folds, *filter(None, [dataset.dev])])
        in_folds = np.arange(len(self.held)) < len(self._folds)
        self._tuning = np.flatnonzero(in_folds != self._large_dev)  # Of `held`, for the mixer.

    def _plan(self, all_folds: bool) -> list[Array]:
        """Return the sets of rows to hold out in turn: as few as will do."""
        if self._large_dev and not all_folds:
            return []
        folds = assign_folds(self.dataset, self._seed)
        sets = [
            rows
            for fold in range(folds.max(initial=-1) + 1)
            if len(rows := np.flatnonzero(folds == fold))
        ]
        if all_folds:
            return sets
        needed = np.searchsorted(np.cumsum([len(rows) for rows in sets]), _ENOUGH) + 1
        return sets[:needed]

    def own_scores(self, backbone: Backbone) -> Array:
        """Return the task's own scores for the rows of `held`."""
        if not (dev := self.dataset.dev):
            return self._own
        own = SourceTask(self.dataset.name)
        return np.concatenate([self._own, backbone.all_scores(dev.inputs, [own])[own]])

    def source_weight(self, own: Array) -> float:
        rows = self._tuning
        learned = has_learned(own[rows], self.held.targets[rows], self.objective)
        return self.dataset.options.weight * learned

    def mix(
        self,
        own: Array,
        borrowed: dict[SourceTask, Array],
        weights: Mapping[str, float],
        crossed: bool = True,
    ) -> tuple[Stacker, HeldOut]:
        """Fit the mixer on scores for `held`. If `crossed`, no row is scored by one that saw it."""
        dataset, objective, tuning = self.dataset, self.objective, self._tuning
        # A hinge's margins are smaller than logits; other scores are about right as they are.
        hinge = not dataset.pair and dataset.kind != "regression"
        usual_gain = 1.0 if not hinge else 2.0 if objective.own_width == objective.width else 1.2
        for_f1 = objective.exclusive and dataset.balanced and dataset.metric.endswith("_f1")
        rows = Evidence(own, borrowed, self.held.targets)
        parts = np.random.default_rng(self._seed).permutation(len(tuning)) % FOLDS

        def fit(without: int, rows: Evidence = rows) -> Stacker:
            some = rows.take(tuning[parts != without])
            if dataset.partly_named:
                stacker = fit_stacker(some._replace(borrowed={}), objective, weights, usual_gain)
                return replace(stacker, bias=0 * stacker.bias)
            stacker = fit_stacker(some, objective, weights, usual_gain)
            return matched(stacker, some) if for_f1 else stacker

        *unaware, stacker = thread_map(fit, range(FOLDS + 1)) if crossed else [fit(FOLDS)]
        scores = stacker.apply(own, borrowed)
        for part, other in enumerate(unaware):
            some = tuning[parts == part]
            scores[some] = other.apply(*rows.take(some)[:2])
        if dataset.pseudo and len(self._folds):
            final = rows._replace(own=np.concatenate([self._with_teacher, own[len(self._folds) :]]))
            stacker = fit(FOLDS, final)
            if dataset.kind != "regression":
                stacker = no_surer(stacker, final, scores, objective)
            scores[len(self._folds) :] = stacker.apply(own, borrowed)[len(self._folds) :]
        scores, cut = in_units(scores, objective.units), len(self._folds)
        folds = Scored(self._folds, scores[:cut])
        dev = Scored(dataset.dev, scores[cut:]) if dataset.dev else None
        return stacker, HeldOut(
            folds, dev, tuple(dict.fromkeys(source.task for source in stacker.sources))
        )
