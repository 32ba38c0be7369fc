"""`train` and `load`: the one place that picks a family."""

import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from pydantic import Field, ValidationError, field_validator

from manyhead.data.auxiliary import with_auxiliary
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
from manyhead.model.family import Family, HeldOut
from manyhead.model.head import Head
from manyhead.model.model import Model
from manyhead.neural import settings as neural
from manyhead.neural.plugins import name_of, require_extra
from manyhead.neural.settings import NeuralSettings
from manyhead.progress import Report, log, reporting
from manyhead.settings import Settings
from manyhead.tensors import DamageError, Stored, require
from manyhead.text.table import Table
from manyhead.text.vectors import load_table

ENCODERS = ("fast", *neural.ENCODERS)


class _General(Settings):
    encoder: Any = "fast"
    vectors: str | None = None
    main: str | None = None
    auxiliary: tuple[str, ...] | None = None
    seed: int = Field(0, ge=0)

    @field_validator("vectors", mode="before")
    @classmethod
    def _name_or_path(cls, value: Any) -> Any:
        # Made absolute, a path is never taken for a hub name.
        return str(Path(value).expanduser().absolute()) if isinstance(value, os.PathLike) else value

    @field_validator("auxiliary", mode="before")
    @classmethod
    def _comma_separated(cls, value: Any) -> Any:
        return (
            [*filter(None, map(str.strip, value.split(",")))] if isinstance(value, str) else value
        )


class Job(NamedTuple):
    """Data and settings that have been read and checked."""

    datasets: list[Dataset]
    general: _General
    family: FastSettings | NeuralSettings
    vectors: str


def train(
    data: Any,
    *,
    encoder: Any = None,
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
        encoder: `"fast"` (the default), `"bilstm"`, `"biattention"`, `"dan"`, `"conditional"`,
            `"transformer"`, or a `manyhead.neural.Encoder` of your own.
        sharing: `"none"` or `"private"`; for neural encoders also `"full"` or `"adversarial"`.
        vectors: The shared table: `"wordllama"` (the default), a GloVe, word2vec or fastText text
            file, a model2vec folder or hub name, or `"none"`.
        main: The task that the model answers for when none is named, and that early stopping
            follows.
        seed: Decides the held-out rows and the order of training. The default is 0.
        progress: Whether to show progress on standard error.
        settings: The family's further settings, and any option of `Task` as a default for all.
    """
    named = dict(encoder=encoder, sharing=sharing, vectors=vectors, main=main, seed=seed)  # noqa: C408
    given = {name: value for name, value in named.items() if value is not None}
    return run(prepare(data, given | settings), progress)


def prepare(data: Any, settings: Mapping[str, Any], checkpoints: Path | None = None) -> Job:
    """`checkpoints` is where a neural model's go unless the settings say otherwise."""
    plan = resolve(data)
    general, family, options = _parsed({**plan.settings, **settings}, checkpoints)
    return _job(load_datasets(plan.sources, options, general.seed), general, family)


def prepare_loaded(datasets: Sequence[Dataset], settings: Mapping[str, Any]) -> Job:
    """Like `prepare`, for data that has been read already, with its options."""
    general, family, _ = _parsed(dict(settings), None)
    return _job(datasets, general, family)


def _parsed(
    chosen: dict[str, Any], checkpoints: Path | None
) -> tuple[_General, FastSettings | NeuralSettings, dict[str, Any]]:
    """Share the settings out: the general ones, the family's, and the tasks' options."""
    general = _General.parse({k: chosen.pop(k) for k in _General.model_fields if k in chosen})
    encoder = name_of(general.encoder)
    if not _is_encoder(encoder):
        raise SettingError(unknown("encoder", encoder, [*ENCODERS, "module:Class"]))
    of_tasks = [key for key in chosen if "." in key or key in TaskOptions.model_fields]
    options = {k: chosen.pop(k) for k in of_tasks if k.rpartition(".")[2] not in neural.PER_TASK}
    others = [*_General.model_fields, *TaskOptions.model_fields]
    if encoder == "fast":
        for key in chosen:
            if (
                key.rpartition(".")[2]
                in NeuralSettings.model_fields.keys() - FastSettings.model_fields
            ):
                raise SettingError(
                    f"{key} is a setting of the neural encoders. Leave it out, or set encoder to "
                    f"one of {listed(neural.ENCODERS)}."
                )
        return general, FastSettings.parse(chosen, others=others), options
    if encoder == "transformer" and general.vectors is not None:
        raise SettingError("A transformer takes no word vectors. Name its model as pretrained.")
    family = NeuralSettings.of(encoder, {"checkpoints": checkpoints, **chosen}, others)
    return general, family, {"balance": False, **options} if family.preset else options


def _is_encoder(name: str) -> bool:
    return name in ENCODERS or bool(neural.OUTSIDE_NAME.fullmatch(name))


def _job(
    datasets: Sequence[Dataset], general: _General, family: FastSettings | NeuralSettings
) -> Job:
    chosen = with_auxiliary(datasets, general.main, general.auxiliary)
    vectors = "wordllama" if general.vectors is None else general.vectors
    if isinstance(family, NeuralSettings):
        if general.vectors is None and (family.random_words or family.encoder == "transformer"):
            vectors = "none"
        family = family.for_tasks(chosen, has_vectors=vectors != "none")
    return Job(chosen, general, family, vectors)


def run(job: Job, progress: bool, table: Table | None = None) -> Model:
    """Train. `table` is the job's vectors, where they have been loaded already."""
    if isinstance(job.family, NeuralSettings):
        require_extra(job.family.encoder)
    for dataset in job.datasets:
        log.info(dataset.described())
        for warning in label_warnings(dataset):
            log.warning(warning)
    for name, unused in {d.table: d.unused for d in job.datasets if d.unused}.items():
        log.info(f"Columns of {name!r} that are not used: {listed(unused)}")
    with reporting(progress) as report:
        family, held = _trained(job, table or load_table(job.vectors), report)
        heads = [fit_head(dataset, held[dataset.name]) for dataset in job.datasets]
    return Model(family, heads, job.general.main)


def _trained(job: Job, table: Table, report: Report) -> tuple[Family, dict[str, HeldOut]]:
    datasets, general, settings, _ = job
    if isinstance(settings, FastSettings):
        from manyhead.fast.training import train as train_fast

        return train_fast(datasets, table, settings, general.seed, report)
    from manyhead.neural.training import train as train_neural

    return train_neural(
        datasets, table, settings, general.encoder, general.main, general.seed, report
    )


def load(path: str | os.PathLike[str], *, trust_code: bool = False, encoder: Any = None) -> Model:
    """Open a folder that `Model.save` or `manyhead train` wrote.

    Args:
        path: The model's folder.
        trust_code: For a model with an encoder of the user's own: import the class that it names.
        encoder: Or that encoder itself, as a class or an object, so that nothing is imported.
    """
    place = Path(path).expanduser()
    try:
        manifest, tensors = folder.read(place)
        return _restore(manifest, Stored(tensors), place, trust_code, encoder)
    except DamageError as error:
        fault = str(error)
    except ValidationError as error:
        first = error.errors()[0]
        fault = f"{folder.MANIFEST} is invalid at {'.'.join(map(str, first['loc'])) or 'a task'}"
    raise ModelError(f"The model in {place} is damaged: {fault}. Copy it afresh, or train again.")


def _restore(
    manifest: Mapping[str, Any], stored: Stored, place: Path, trust_code: bool, own: Any
) -> Model:
    encoder: Any = manifest.get("encoder")
    tasks, main, saved = manifest.get("tasks"), manifest.get("main"), manifest.get("family")
    require(isinstance(encoder, str), "it names no encoder")
    if not _is_encoder(encoder):
        raise ModelError(f"{place} needs the encoder {encoder!r}. Upgrade manyhead to open it.")
    if encoder not in ENCODERS and own is None and trust_code is not True:
        raise ModelError(
            f"{place} names outside code, {encoder}, and importing that would run it. If you trust "
            "the model, pass --trust-code, or in Python trust_code=True or encoder=YourClass."
        )
    heads = [Head.model_validate(task) for task in (tasks if isinstance(tasks, list) else [])]
    names = [head.name for head in heads]
    require(names and len(set(names)) == len(names), "its list of tasks is invalid")
    require(main is None or main in names, "its main task is unknown")
    if encoder == "fast":
        return Model(FastFamily.restore(saved, stored, heads), heads, main)
    from manyhead.neural.family import NeuralFamily

    own = encoder if own is None else own
    return Model(NeuralFamily.restore(encoder, saved, stored, heads, own), heads, main)
