"""The data's way from its sources to a saved model."""

import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from manyhead.data.dataset import Dataset
from manyhead.embeddings.pretrained import check_coverage
from manyhead.errors import SettingError
from manyhead.model.calibration import fit_head
from manyhead.model.family import HeldOut
from manyhead.model.job import Job
from manyhead.model.loading import opened
from manyhead.model.model import Model
from manyhead.model.novelty import FEWEST
from manyhead.model.registry import spec_of
from manyhead.progress import Report, reporting
from manyhead.storage.files import is_inside, with_ending
from manyhead.training.distillation import new_inputs, with_pseudo_labels
from manyhead.training.job import prepare
from manyhead.training.recipe import recipe_for
from manyhead.training.self_training import self_labelled, self_trainable


class TrainedModel(NamedTuple):
    job: Job
    model: Model
    held: dict[str, HeldOut]


def run(
    data: Any,
    given: Mapping[str, Any],
    base: Model | None,
    progress: bool,
    output: Path | None = None,
    saves: bool = True,
) -> TrainedModel:
    """Resolve, read, check, fit, calibrate and save. Checkpoints go beside any `output`."""
    folder = output and Path(os.path.abspath(output.expanduser()))  # noqa: PTH100  (Keeps links.)
    beside = folder and with_ending(folder, ".run")
    job = prepare(data, given, base, beside, needs_data=not isinstance(data, dict), taught=True)
    if folder and (kept := getattr(job.settings, "checkpoints", None)) and is_inside(kept, folder):
        raise SettingError(f"{output} is for the model alone. Put the checkpoints elsewhere.")
    job.announce()
    with reporting(progress) as report:
        trained = fit_and_calibrate(job._replace(precompile=output is not None), report)
    for name in (d.name for d in job.datasets if d.options.max_novelty is not None):
        if not trained.model.family.novelty_scale(name):
            raise SettingError(
                f"Task {name!r} cannot measure novelty, which takes at least {FEWEST} held-out "
                "rows, and for a regression vectors. Add labelled rows, or leave out max_novelty."
            )
    if output and saves:
        trained.model.save(output)
    return trained


def fit_and_calibrate(job: Job, report: Report, warns: bool = True) -> TrainedModel:
    check_coverage(job.table, [text for d in job.datasets for text in d.sample_texts()])
    taught = job._replace(datasets=_with_raw_text(job, report), report=report)
    family, held = spec_of(job.encoder).train(taught)

    heads = [fit_head(d, held[d.name], family, warns) for d in taught.datasets]
    if base := job.base_model:
        by_name = {**base.heads, **{head.name: head for head in heads}}
        model = Model(family, [*by_name.values()], job.main or base.main, None)
    else:
        model = Model(family, heads, job.main, recipe_for(taught))
    return TrainedModel(job, model, held)


def _with_raw_text(job: Job, report: Report) -> Sequence[Dataset]:
    """Add the unlabelled rows, with the labels of the teacher, or else of a first model."""
    if job.teacher is not None:
        teacher = opened(job.teacher, "teacher")
        return with_pseudo_labels(job.datasets, teacher, job.unlabelled, report)
    if job.unlabelled is None:
        return job.datasets
    raw = new_inputs(job.unlabelled, named := self_trainable(job.datasets))
    first = fit_and_calibrate(job.quick(named), report, warns=False).model
    return [
        self_labelled(d, first, raw[d.name], job.seed, report) if raw.get(d.name) else d
        for d in job.datasets
    ]
