"""Training a `fast` model: fit each task alone, then stack each on the others' scores."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import partial

from threadpoolctl import threadpool_limits

from manyhead.data.dataset import Dataset
from manyhead.embeddings.mean_pooling import MeanPooling
from manyhead.embeddings.static import EmbeddingTable
from manyhead.errors import listed
from manyhead.fast.backbone import Backbone
from manyhead.fast.family import FastFamily, FastTask
from manyhead.fast.novelty_fit import fit_novelty
from manyhead.fast.settings import FastSettings
from manyhead.fast.source_scores import SourceScores, has_seen, shares_rows
from manyhead.fast.task_fit import Fitted
from manyhead.model.family import HeldOut
from manyhead.model.seen import SeenInputs
from manyhead.progress import Report, log


@contextmanager
def one_blas_thread() -> Iterator[None]:
    """The threads are ours. With BLAS on one, results do not depend on the number of cores."""
    import scipy.optimize  # noqa: F401  (Loads SciPy's own BLAS, so that the limit reaches it.)

    with threadpool_limits(1, "blas"):
        yield


def train(
    datasets: Sequence[Dataset],
    table: EmbeddingTable,
    settings: FastSettings,
    seed: int,
    report: Report,
    base: FastFamily | None = None,
) -> tuple[FastFamily, dict[str, HeldOut]]:
    """The tasks of `base` stay as they are and may be sources, unless a data set replaces one."""
    heads, old = base.without({dataset.name for dataset in datasets}) if base else ({}, {})
    sharing = settings.sharing != "none"
    with one_blas_thread():
        tasks, overlapping = {}, {}
        for dataset in datasets:
            (progress := partial(report, f"Training {dataset.name}"))(0)
            others = (other for other in datasets if other is not dataset)
            overlaps = bool(sharing and dataset.options.weight) and any(
                shares_rows(dataset, other) for other in others
            )
            task = tasks[dataset.name] = Fitted(dataset, table, settings, seed, overlaps, progress)
            heads[dataset.name] = task.head
            if overlaps:
                overlapping[dataset.name] = task

        stage = "Stacking and calibrating" if len(heads) > 1 else "Calibrating"
        report(stage, 0)
        backbone = Backbone(table, heads, settings.max_pair_words)
        sources = SourceScores(backbone, overlapping)
        scores = {name: task.held_scores(backbone) for name, task in tasks.items()}
        weights = {name: task.source_weight(scores[name]) for name, task in tasks.items()}
        labels = {name: task.labels for name, task in old.items()}
        labels |= {dataset.name: dataset.labels for dataset in datasets}
        trained, held, embedder = {}, {}, MeanPooling(table)
        for name, task in tasks.items():
            offered = weights | _earlier_sources(old, backbone, task.dataset) if sharing else {}
            transferred = sources.for_target(
                task.dataset, task.held.inputs, filter(offered.get, offered)
            )
            stacker, held[name] = task.stack(scores[name], transferred, offered, labels)
            used = {feature.name for feature in stacker.features}
            if idle := [n for n in task.dataset.columns.features if n not in used]:
                log.info(f"Task {name!r}: held-out rows show no gain from {listed(idle)}.")
            seen = SeenInputs.of(task.dataset.train.digests)
            novelty = fit_novelty(task.dataset, held[name], embedder, seed)
            trained[name] = FastTask(
                stacker, task.objective.units, weights[name], labels[name], seen, novelty
            )
            report(stage, len(trained) / len(tasks))
    order = dict.fromkeys([*(base.private_parts if base else ()), *trained])
    return FastFamily(backbone, {name: (old | trained)[name] for name in order}), held


def _earlier_sources(
    old: dict[str, FastTask], backbone: Backbone, target: Dataset
) -> dict[str, float]:
    """Return the weights of the earlier tasks that have not seen the target's rows.

    Without the old data there are no out-of-fold scores, and the others would be trusted too much.
    """
    weights = {}
    for name, task in old.items():
        if task.weight and has_seen(task.seen, backbone.takes_pairs(name), target):
            log.info(
                f"Task {target.name!r} gets no transfer from {name!r}, which was trained on some "
                "of its rows. Train them together if it should."
            )
        else:
            weights[name] = task.weight
    return weights
