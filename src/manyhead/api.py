"""`train` and `load`: the one place that picks a family."""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple

from pydantic import Field, ValidationError, field_validator

from manyhead.data.checks import label_warnings
from manyhead.data.dataset import Dataset
from manyhead.data.loading import load_datasets
from manyhead.data.sources import resolve
from manyhead.data.task import TaskOptions
from manyhead.errors import ModelError, SettingError, listed, unknown
from manyhead.fast.family import FastFamily
from manyhead.fast.settings import FastSettings
from manyhead.model import folder
from manyhead.model.calibration import fit_head
from manyhead.model.head import Head
from manyhead.model.model import Model
from manyhead.progress import log, reporting
from manyhead.settings import Settings
from manyhead.tensors import DamageError, Stored, require
from manyhead.text.vectors import load_table

ENCODERS = ("fast",)


class _General(Settings):
    encoder: str = "fast"
    vectors: str = "wordllama"
    main: str | None = None
    seed: int = Field(0, ge=0)

    @field_validator("vectors", mode="before")
    @classmethod
    def _name_or_path(cls, value: Any) -> Any:
        # Made absolute, a path is never taken for a hub name.
        return str(Path(value).expanduser().absolute()) if isinstance(value, os.PathLike) else value


class Job(NamedTuple):
    """Data and settings that have been read and checked."""

    datasets: list[Dataset]
    general: _General
    family: FastSettings


def train(
    data: Any,
    *,
    encoder: str | None = None,
    sharing: str | None = None,
    vectors: str | os.PathLike[str] | None = None,
    main: str | None = None,
    seed: int | None = None,
    progress: bool = False,
    **settings: Any,
) -> Model:
    """Train one model on one or more labelled data sets.

    Args:
        data: `{name: source}`, or one source, or a list of paths. A source is a `Task` or anything
            that `Task` takes as data. A TOML file may describe the tasks and these arguments;
            those given here win.
        encoder: The family of model. There is `"fast"`.
        sharing: `"private"` (the default) lets tasks borrow from each other; `"none"` does not.
        vectors: The shared table: `"wordllama"` (the default), a GloVe, word2vec or fastText text
            file, a model2vec folder or hub name, or `"none"`.
        main: The task that the model answers for when none is named.
        seed: Decides the held-out rows and the order of training. The default is 0.
        progress: Whether to show progress on standard error.
        settings: The family's further settings, and any option of `Task` as a default for all.
    """
    named = dict(encoder=encoder, sharing=sharing, vectors=vectors, main=main, seed=seed)  # noqa: C408
    given = {name: value for name, value in named.items() if value is not None}
    return run(prepare(data, given | settings), progress)


def prepare(data: Any, settings: Mapping[str, Any]) -> Job:
    plan = resolve(data)
    chosen = {**plan.settings, **settings}
    general = _General.parse({k: chosen.pop(k) for k in _General.model_fields if k in chosen})
    if general.encoder not in ENCODERS:
        raise SettingError(unknown("encoder", general.encoder, ENCODERS))
    of_tasks = [key for key in chosen if "." in key or key in TaskOptions.model_fields]
    options = {key: chosen.pop(key) for key in of_tasks}
    family = FastSettings.parse(chosen, others=[*_General.model_fields, *TaskOptions.model_fields])

    datasets = load_datasets(plan.sources, options, general.seed)
    names = [dataset.name for dataset in datasets]
    if general.main not in (None, *names):
        raise SettingError(unknown("main task", general.main, names))
    return Job(datasets, general, family)


def run(job: Job, progress: bool) -> Model:
    from manyhead.fast import training

    for dataset in job.datasets:
        log.info(dataset.described())
        for warning in label_warnings(dataset):
            log.warning(warning)
    for name, unused in {d.table: d.unused for d in job.datasets if d.unused}.items():
        log.info(f"Columns of {name!r} that are not used: {listed(unused)}")
    table = load_table(job.general.vectors)
    with reporting(progress) as report:
        family, held = training.train(job.datasets, table, job.family, job.general.seed, report)
        heads = [fit_head(dataset, held[dataset.name]) for dataset in job.datasets]
    return Model(family, heads, job.general.main)


def load(path: str | os.PathLike[str]) -> Model:
    """Open a folder that `Model.save` or `manyhead train` wrote."""
    place = Path(path).expanduser()
    try:
        manifest, tensors = folder.read(place)
        return _restore(manifest, Stored(tensors), place)
    except DamageError as error:
        fault = str(error)
    except ValidationError as error:
        first = error.errors()[0]
        fault = f"{folder.MANIFEST} is invalid at {'.'.join(map(str, first['loc'])) or 'a task'}"
    raise ModelError(f"The model in {place} is damaged: {fault}. Copy it afresh, or train again.")


def _restore(manifest: Mapping[str, Any], stored: Stored, place: Path) -> Model:
    encoder, tasks, main = manifest.get("encoder"), manifest.get("tasks"), manifest.get("main")
    require(isinstance(encoder, str), "it names no encoder")
    if encoder not in ENCODERS:
        raise ModelError(f"{place} needs the encoder {encoder!r}. Upgrade manyhead to open it.")
    heads = [Head.model_validate(task) for task in (tasks if isinstance(tasks, list) else [])]
    names = [head.name for head in heads]
    require(names and len(set(names)) == len(names), "its list of tasks is invalid")
    require(main is None or main in names, "its main task is unknown")
    return Model(FastFamily.restore(manifest.get("family"), stored, heads), heads, main)
