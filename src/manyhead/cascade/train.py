"""Training a cascade: `fast` as it would be alone, then the encoder, then each task's route."""

import time
from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from manyhead.arrays import Array, unit_rows
from manyhead.cascade.checkpoint import read_checkpoint, unusable
from manyhead.cascade.encoder import SharedEncoder
from manyhead.cascade.family import CascadeFamily
from manyhead.cascade.frozen import FrozenHeads
from manyhead.cascade.origin import Origin
from manyhead.cascade.pretrained_adapter import adapted
from manyhead.cascade.reading import features_by, unreadable
from manyhead.cascade.schedule import SMALL, TuningTask
from manyhead.cascade.settings import CascadeSettings
from manyhead.cascade.stacking import SecondStage, stack
from manyhead.cascade.thresholds import early_exits
from manyhead.cascade.tuned import second_stage
from manyhead.data.dataset import Dataset, Examples
from manyhead.data.label_names import name_texts
from manyhead.fast import spec as fast_spec
from manyhead.fast.objective import Objective
from manyhead.fast.train import one_blas_thread
from manyhead.inputs import Inputs, Pairs, Texts
from manyhead.model.calibration import fit_head
from manyhead.model.family import HeldOut, Scored
from manyhead.model.job import Job
from manyhead.progress import log
from manyhead.storage.tensors import DamageError

_TRIED = 400  # Held-out rows on which int8 is tried.
_LOWEST_COSINE, _MOST_LOSS = 0.97, 0.005
_FEWEST_TO_CHOOSE, _CLEARLY = 20, 1.0  # Held-out rows; standard errors of their loss.
_TIMED = 16


def train(job: Job) -> tuple[CascadeFamily, dict[str, HeldOut]]:
    settings: CascadeSettings = job.settings
    base: CascadeFamily | None = job.base
    datasets, report = job.datasets, job.report
    encoder = start = base.shared if base else _pretrained(settings)
    untuned, origin = (base.untuned, base.origin) if base else (None, None)
    given = settings.pretrained if "pretrained" in settings.model_fields_set else None
    if origin and (given or any(d.pair or not settings.tunes_on(d) for d in datasets)):
        untuned = untuned if untuned and not given else origin.untuned(encoder, given)
    fast, first = fast_spec.train(job._replace(settings=settings.fast, base=base and base.fast))

    if settings.quantize is not None:
        encoder = start = encoder.changed(quantized=settings.quantize)
    encoder, stages = _tuned(encoder, job, first)
    if encoder is not start:
        untuned, origin = start, Origin.of(start, settings.pretrained, settings.adapter)
    stages |= _frozen(encoder, untuned, [d for d in datasets if d.name not in stages], job, first)
    if settings.quantize is None:
        report("Trying int8", 0)
        encoder = _smallest(encoder, [d for d in datasets if not stages[d.name].untuned], stages)
        others = [dataset for dataset in datasets if stages[dataset.name].untuned]
        untuned = untuned and _smallest(untuned, others, stages)
        report("Trying int8", 1)

    routes, held, layers = dict(base.routes if base else {}), {}, encoder.config.sizes.layers
    with one_blas_thread():
        for dataset in datasets:
            of_fast, stage = first[dataset.name], stages[dataset.name]
            head = fit_head(dataset, of_fast, warns=False)
            if (stays := unreadable(encoder, stage.held.rows.inputs)).sum() > len(stays) / 10:
                log.info(
                    f"The encoder lacks the characters of {stays.mean():.0%} of the rows of "
                    f"{dataset.name!r}, so fast answers those. A multilingual encoder, set as "
                    "pretrained, reads more scripts."
                )
            routes[dataset.name], scores = stack(
                dataset, head, of_fast.pooled(), stage, stays, layers, settings.escalate
            )
            smoothing = routes[dataset.name].config.joined_head.smoothing
            held[dataset.name] = _with_scores(of_fast, stage.held.rows, scores)._replace(
                smoothing=smoothing
            )
    is_read = any(route.config.untuned for route in routes.values())
    family = CascadeFamily(fast, encoder, routes, untuned if is_read else None, origin)
    return replace(family, speeds=_speeds(family, datasets)), held


def _with_scores(first: HeldOut, rows: Examples, scores: Array) -> HeldOut:
    """Put the cascade's scores in place of fast's. Stacking has calibrated them.

    `rows` are some or all of those that fast held out, with any dev rows last.
    """
    cut = len(rows) - (len(first.dev.rows) if first.dev else 0)
    dev = first.dev and Scored(first.dev.rows, scores[cut:])
    if cut == len(first.folds.rows):
        folds = Scored(first.folds.rows, scores[:cut])
        return first._replace(folds=folds, dev=dev, calibrated=True)
    sample = Scored(rows.take(np.arange(cut)), scores[:cut])
    return first._replace(folds=sample, dev=dev, method="sample", calibrated=True)


def _pretrained(settings: CascadeSettings) -> SharedEncoder:
    """Read the encoder and run it once, so that one that cannot run is refused before training."""
    try:
        checkpoint = read_checkpoint(settings.pretrained)
        checkpoint = adapted(checkpoint) if settings.adapter else checkpoint
        encoder = SharedEncoder.of(checkpoint, settings.max_tokens)
    except DamageError as error:
        raise unusable(settings.pretrained, str(error)) from error
    trials = Texts(["A text."]), Pairs([("A text,", "and another.")])
    if not all(np.isfinite(encoder.vectors(inputs)).all() for inputs in trials):
        raise unusable(settings.pretrained, "its vectors are not finite")
    return encoder


def _tuned(
    encoder: SharedEncoder, job: Job, first: Mapping[str, HeldOut]
) -> tuple[SharedEncoder, dict[str, SecondStage]]:
    """Return the fine-tuned encoder, and the second stages of the tasks that it was tuned on."""
    frozen = FrozenHeads(encoder.changed(quantized=True), job.seed, job.report)
    datasets = [*filter(job.settings.tunes_on, job.datasets)]
    # A few pairs cannot teach the encoder to compare the sides of a joined text. So a small task
    # about similarity compares their vectors instead, unless a large one teaches it.
    if not any(dataset.pair and len(dataset.train) >= SMALL for dataset in datasets):
        datasets = [d for d in datasets if not (d.pair and frozen.is_similarity(d))]
    if not datasets:
        return encoder, {}
    from manyhead.cascade.fine_tuning import fine_tune  # Only this needs PyTorch.

    tasks = []
    for dataset in datasets:
        task = TuningTask.of(dataset, first[dataset.name], job.seed)
        early = early_exits(encoder, dataset, len(task.held.rows))
        tasks.append(
            task._replace(early=early, start=frozen.start(task.dataset, early, task.left_out))
        )
    final, earlier = fine_tune(encoder, tasks, job.settings, job.seed, job.report, bool(job.base))
    stages = {}
    for task in tasks:
        unseen = earlier if task.rejoins else final
        stages[task.dataset.name] = second_stage(task, final, unseen, job.seed, job.report)
    return final.encoder, stages


def _frozen(
    encoder: SharedEncoder,
    untuned: SharedEncoder | None,
    datasets: Sequence[Dataset],
    job: Job,
    first: Mapping[str, HeldOut],
) -> dict[str, SecondStage]:
    """Fit the tasks that are not tuned on.

    Each reads the `untuned` encoder, as it would alone, unless its rows clearly favour the other.
    """
    stages, frozen = {}, FrozenHeads(encoder, job.seed, job.report)
    as_alone = untuned and FrozenHeads(untuned, job.seed, job.report)
    for dataset in datasets:
        stage = stages[dataset.name] = frozen.fit(dataset, first[dataset.name])
        if as_alone and not _clearly_better(
            dataset, stage, alone := as_alone.fit(dataset, first[dataset.name])
        ):
            stages[dataset.name] = alone._replace(untuned=True)
    return stages


def _clearly_better(dataset: Dataset, stage: SecondStage, other: SecondStage) -> bool:
    rows, objective = stage.held.rows, Objective.of(dataset)
    if len(rows) < _FEWEST_TO_CHOOSE:
        return False
    ours, theirs = (objective.losses(one.logits[-1], rows.targets) for one in (stage, other))
    gains = (theirs - ours) * objective.row_weights(rows.targets) * rows.counted
    return bool(gains.mean() > _CLEARLY * gains.std() / np.sqrt(len(gains)))


def _smallest(
    encoder: SharedEncoder, datasets: Sequence[Dataset], stages: Mapping[str, SecondStage]
) -> SharedEncoder:
    """Return the encoder as int8, unless that moves its vectors or clearly raises a task's loss."""
    if not (datasets := [dataset for dataset in datasets if len(dataset.train)]):
        return encoder
    small = encoder.changed(quantized=True)
    for dataset in datasets:
        stage, objective = stages[dataset.name], Objective.of(dataset)
        rows, last = stage.held.rows if len(stage.held.rows) > 1 else dataset.train, stage.heads[-1]
        rows = rows.take(
            np.random.default_rng(0).permutation(len(rows))[: _TRIED // len(datasets) + 2]
        )
        exact, rough = (features_by(e, rows.inputs, [last.reading])[0] for e in (encoder, small))
        before, after = (
            objective.losses(features @ last.matrix + last.bias, rows.targets)
            for features in (exact, rough)
        )
        rise = after - before
        clearly = rise.mean() - 2 * rise.std() / np.sqrt(len(rise)) > _MOST_LOSS
        if clearly or (unit_rows(exact) * unit_rows(rough)).sum(axis=1).mean() < _LOWEST_COSINE:
            log.info(f"The encoder stays float32, since int8 is worse on {dataset.name!r}.")
            return encoder
    return small


def _speeds(family: CascadeFamily, datasets: Sequence[Dataset]) -> dict[str, list[float]]:
    """Time both stages on one thread, and return the rows a second at each route's shares."""
    speeds = {}
    for dataset in datasets:
        config = family.routes[dataset.name].config
        rows = Inputs.of(dataset.train.inputs or name_texts(dataset))
        seconds = []
        for share, count in (0, 32 * _TIMED), (1, _TIMED):
            routed, some = family.escalating(share), rows[:: -(-len(rows) // count)]
            routed.scores(some[:1], [dataset.name])
            start = time.perf_counter()
            routed.scores(some, [dataset.name])
            seconds.append((time.perf_counter() - start) / len(some))
        shares = (at if dataset.labels else at > 0 for at, _ in config.scores)
        speeds[dataset.name] = [1 / float(np.interp(at, (0, 1), seconds)) for at in shares]
    return speeds
