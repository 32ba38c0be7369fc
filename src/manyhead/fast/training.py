"""Training a `fast` model: fit each task alone, then let each borrow from the others."""

from collections.abc import Hashable, Mapping, Sequence
from functools import partial

import numpy as np
from threadpoolctl import threadpool_limits

from manyhead.arrays import Array
from manyhead.cores import thread_map
from manyhead.data.dataset import Dataset, Examples, Inputs
from manyhead.data.folds import FOLDS, assign_folds, identity
from manyhead.fast.backbone import Backbone
from manyhead.fast.family import FastFamily
from manyhead.fast.linear import LinearHead, fit_linear
from manyhead.fast.mixing import Evidence, Loan, Mixer, fit_mixer, has_learned
from manyhead.fast.network import PairHead
from manyhead.fast.network_training import fit_network
from manyhead.fast.objective import Objective
from manyhead.fast.settings import FastSettings
from manyhead.model.batches import map_batches
from manyhead.model.family import HeldOut, Scored, in_units
from manyhead.progress import Report
from manyhead.text.table import Table

_ENOUGH = 3000  # Held-out rows for mixing and calibration. Further folds would only cost time.
_MOST = 20_000  # Of the training rows, no more are held out unless another task needs them.
_SHARED = 0.01  # The share of a task's rows from which it counts as sharing rows with another.


class _Task:
    """A task on its way through training."""

    def __init__(self, dataset: Dataset, seed: int) -> None:
        self.dataset, self.objective = dataset, Objective.of(dataset)
        self._seed = seed
        self.large_dev = dataset.dev is not None and len(dataset.dev) >= _ENOUGH
        self.rows = np.zeros(0, np.int64)  # The training rows that are held out,
        self.scores = np.zeros((0, self.objective.own_width), np.float32)  # and their own scores.

    def identities(self, of_sides: bool, with_dev: bool) -> list[Hashable]:
        train, dev = self.dataset.train, self.dataset.dev
        inputs = train.inputs + dev.inputs if dev and with_dev else train.inputs
        return [identity(t) for t in ([t for p in inputs for t in p] if of_sides else inputs)]

    def plan(self, lends_on_own_rows: bool) -> list[Array]:
        """Return the sets of rows to hold out in turn: as few as will do."""
        if self.large_dev and not lends_on_own_rows:
            return []
        folds = assign_folds(self.dataset, self._seed)
        sets = [rows for fold in range(FOLDS) if len(rows := np.flatnonzero(folds == fold))]
        if lends_on_own_rows:
            return sets
        needed = np.searchsorted(np.cumsum([len(rows) for rows in sets]), _ENOUGH) + 1
        return sets[:needed]

    def has_learned(self, backbone: Backbone) -> bool:
        rows = self.tuning_rows()
        own, targets = self.scores[rows], self.dataset.train.targets[self.rows[rows]]
        if (dev := self.dataset.dev) and self.large_dev:
            own, targets = _own_scores(backbone, self.dataset.name, dev.inputs), dev.targets
        return has_learned(own, targets, self.objective)

    def tuning_rows(self) -> Array:
        """Return which of the held-out rows tune the mixer: none where dev is large enough."""
        if self.large_dev:
            return np.zeros(0, np.int64)
        return np.sort(np.random.default_rng(self._seed).permutation(len(self.rows))[:_MOST])


def train(
    datasets: Sequence[Dataset], table: Table, settings: FastSettings, seed: int, report: Report
) -> tuple[FastFamily, dict[str, HeldOut]]:
    import scipy.optimize  # noqa: F401  (Loads SciPy's own BLAS, so that the limit reaches it.)

    tasks = {dataset.name: _Task(dataset, seed) for dataset in datasets}
    weights = {d.name: d.options.weight for d in datasets if settings.sharing != "none"}
    # The threads are ours. With BLAS on one, results do not depend on the number of cores.
    with threadpool_limits(1, "blas"):
        heads: dict[str, LinearHead | PairHead] = {}
        overlapping = {name for name in tasks if weights.get(name) and _shares_rows(name, tasks)}
        for name, task in tasks.items():
            progress = partial(report, f"Training {name}")
            progress(0)
            plan = task.plan(name in overlapping)
            fit = fit_network if task.dataset.pair else fit_linear
            examples, objective = task.dataset.train, task.objective
            heads[name], scores = fit(examples, objective, plan, table, settings, seed, progress)
            task.rows = np.concatenate([task.rows, *plan])
            task.scores = np.concatenate([task.scores, *scores])

        stage = "Mixing and calibrating" if len(tasks) > 1 else "Calibrating"
        report(stage, 0)
        backbone = Backbone(table, heads, settings.max_pair_words)
        if len(tasks) > 1:
            weights = {name: w for name, w in weights.items() if tasks[name].has_learned(backbone)}
        lenders = _Lenders(backbone, weights, {name: tasks[name] for name in overlapping})
        mixers, held = {}, {}
        for done, (name, task) in enumerate(tasks.items(), 1):
            mixers[name], held[name] = _mix(task, lenders, seed)
            report(stage, done / len(tasks))
    units = {name: units for name, task in tasks.items() if (units := task.objective.units)}
    return FastFamily(backbone, mixers, units), held


def _shares_rows(lender: str, tasks: Mapping[str, _Task]) -> bool:
    """Tell whether another task has inputs that the lender was trained on."""
    pair = tasks[lender].dataset.pair
    others = [t for name, t in tasks.items() if name != lender and (t.dataset.pair or not pair)]
    if not others:
        return False
    known = set(tasks[lender].identities(of_sides=False, with_dev=False))
    for other in others:
        theirs = other.identities(of_sides=other.dataset.pair and not pair, with_dev=True)
        if sum(map(known.__contains__, theirs)) > _SHARED * len(theirs):
            return True
    return False


class _Lenders:
    """Scores as they will be on new text: out of fold, for an input that a lender trained on."""

    def __init__(
        self, backbone: Backbone, weights: Mapping[str, float], overlapping: Mapping[str, _Task]
    ) -> None:
        self.backbone, self.weights = backbone, weights
        self._out_of_fold: dict[str, tuple[dict[Hashable, int], Array]] = {}
        for name, task in overlapping.items():
            inputs = task.dataset.train.take(task.rows).inputs
            places = {identity(item): place for place, item in enumerate(inputs)}
            self._out_of_fold[name] = places, task.scores

    def lent(self, borrower: str, inputs: Inputs) -> dict[Loan, Array]:
        loans = [loan for loan in self.backbone.offers(borrower) if self.weights.get(loan.task)]
        lent = _scores(self.backbone, inputs, loans)
        for loan in loans:
            if loan.task in self._out_of_fold:
                places, scores = self._out_of_fold[loan.task]
                texts = inputs if loan.side is None else [pair[loan.side] for pair in inputs]
                found = np.array([places.get(identity(item), -1) for item in texts], np.int64)
                lent[loan][found >= 0] = scores[found[found >= 0]]
        return lent


def _scores(backbone: Backbone, inputs: Inputs, loans: list[Loan]) -> dict[Loan, Array]:
    batches = list(map_batches(lambda batch: backbone.scores(batch, loans), inputs))
    return {loan: np.concatenate([batch[loan] for batch in batches]) for loan in loans}


def _own_scores(backbone: Backbone, name: str, inputs: Inputs) -> Array:
    return _scores(backbone, inputs, [Loan(name)])[Loan(name)]


def _mix(task: _Task, lenders: _Lenders, seed: int) -> tuple[Mixer, HeldOut]:
    """Fit a task's mixer, and score its held-out rows with mixers that have not seen them."""
    dataset, objective, name = task.dataset, task.objective, task.dataset.name
    chosen = task.tuning_rows()
    examples = dataset.train.take(task.rows[chosen])
    folds = Evidence(task.scores[chosen], lenders.lent(name, examples.inputs), examples.targets)
    dev = None
    if dataset.dev is not None:
        inputs = dataset.dev.inputs
        own = _own_scores(lenders.backbone, name, inputs)
        dev = Evidence(own, lenders.lent(name, inputs), dataset.dev.targets)

    # A hinge's margins are smaller than logits; other scores are about right as they are.
    hinge = not dataset.pair and dataset.kind != "regression"
    usual_gain = 1.0 if not hinge else 2.0 if objective.own_width == objective.width else 1.2
    tuning = dev if dev and task.large_dev else folds
    parts = np.random.default_rng(seed).permutation(len(tuning.own)) % FOLDS

    def fit(without: int) -> Mixer:
        return fit_mixer(tuning.take(parts != without), objective, lenders.weights, usual_gain)

    *partial_mixers, mixer = thread_map(fit, range(FOLDS + 1))

    def scored(rows: Evidence, of: Examples) -> Scored:
        scores = mixer.apply(rows.own, rows.lent)
        if rows is tuning:
            for part, unaware in enumerate(partial_mixers):
                own, lent, _ = rows.take(parts == part)
                scores[parts == part] = unaware.apply(own, lent)
        return Scored(in_units(scores, objective.units), of.targets, of.topics)

    borrowed = tuple(dict.fromkeys(loan.task for loan in mixer.loans))
    on_dev = scored(dev, dataset.dev) if dev and dataset.dev else None
    return mixer, HeldOut(scored(folds, examples), on_dev, borrowed)
