"""From what the user gave to a job: data and settings that have been read and checked."""

import csv
import hashlib
import json
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from pydantic import Field, field_validator

from manyhead.data.auxiliary import with_auxiliary
from manyhead.data.dataset import Dataset
from manyhead.data.loading import load_datasets
from manyhead.data.sources import resolve
from manyhead.data.task import TaskOptions
from manyhead.data.validation import label_warnings
from manyhead.errors import SettingError, listed, unknown
from manyhead.fast.family import FastFamily
from manyhead.fast.settings import FastSettings
from manyhead.model.model import Model, family_of
from manyhead.neural import settings as neural
from manyhead.neural.family import NeuralFamily
from manyhead.neural.plugins import name_of
from manyhead.neural.settings import Architecture, NeuralSettings
from manyhead.progress import log
from manyhead.settings import Settings
from manyhead.training.vectors import table_name

ENCODERS = ("fast", *neural.ENCODERS)


class _General(Settings):
    encoder: Any = "fast"
    vectors: str | None = None
    main: str | None = None
    auxiliary: tuple[str, ...] | None = None
    seed: int = Field(0, ge=0)
    teacher: Any = None
    unlabelled: Any = None

    @field_validator("vectors", mode="before")
    @classmethod
    def _name_or_path(cls, value: Any) -> Any:
        return table_name(value)

    @field_validator("auxiliary", mode="before")
    @classmethod
    def _comma_separated(cls, value: Any) -> Any:
        if not isinstance(value, str):
            return value
        return [name.strip() for row in csv.reader(value.splitlines()) for name in row if name]


class Job(NamedTuple):
    datasets: list[Dataset]
    general: _General
    family: FastSettings | NeuralSettings
    vectors: str
    given: Mapping[str, Any]  # The settings as the user gave them.
    base: Model | None

    def recipe(self, vectors: str) -> str:
        """Digest all that decides the model but its seed. `vectors` is the table's fingerprint."""
        settings = self.family.model_dump(exclude=neural.RUNNING)
        tasks = [
            [task.name, task.kind, task.labels, task.options.model_dump()]
            + [[rows.digests, rows.targets] for rows in (task.train, task.dev) if rows]
            + ([[task.taught.rows.digests, task.taught.rows.targets]] if task.taught else [])
            for task in self.datasets
        ]
        return digest_of([vectors, self.general.main, settings, tasks])

    def announce(self) -> None:
        """Say how the data was understood."""
        for dataset in self.datasets:
            log.info(dataset.described())
            for warning in label_warnings(dataset):
                log.warning(warning)
            if self.base and dataset.name in self.base.tasks:
                log.warning(
                    f"The model has a task {dataset.name!r} already. It is replaced by one fitted "
                    "on these rows alone. The other tasks answer as before."
                )
        for name, unused in {d.table: d.unused for d in self.datasets if d.unused}.items():
            log.info(f"Columns of {name!r} that are not used: {listed(unused)}")


def digest_of(content: Any) -> str:
    """Digest JSON that may hold arrays, paths and the user's classes."""

    def plain(value: Any) -> Any:
        if isinstance(value, np.ndarray):
            whole = value.dtype != object
            return hashlib.sha256(value.tobytes()).hexdigest() if whole else value.tolist()
        return str(value) if isinstance(value, Path) else name_of(value)

    return hashlib.sha256(json.dumps(content, default=plain).encode()).hexdigest()[:24]


def prepare(
    data: Any,
    settings: Mapping[str, Any],
    checkpoints: Path | None = None,
    base: Model | None = None,
) -> Job:
    """`checkpoints` is where a neural model's go unless the settings say otherwise."""
    plan = resolve(data)
    given = {**plan.settings, **settings}
    general, family, options = _parsed(_on_top_of(base, given) if base else {**given}, checkpoints)
    return _job(load_datasets(plan.sources, options, general.seed), general, family, given, base)


def prepare_loaded(datasets: Sequence[Dataset], settings: Mapping[str, Any]) -> Job:
    """Like `prepare`, for data that has been read already, with its options."""
    general, family, _ = _parsed(dict(settings), None)
    return _job(datasets, general, family, settings, None)


def _on_top_of(base: Model, given: Mapping[str, Any]) -> dict[str, Any]:
    """Add the settings that a trained model has fixed."""
    family = family_of(base)
    assert isinstance(family, FastFamily | NeuralFamily)
    fixed: dict[str, Any] = {"vectors": None}
    if isinstance(family, FastFamily):
        fixed |= {"encoder": "fast", "max_pair_words": family.max_pair_words}
    else:
        fixed |= family.architecture.model_dump(include={*Architecture.model_fields})
        if fixed["sharing"] != "none":
            fixed["tune"] = False
    for key in fixed.keys() & given.keys():
        value = name_of(given[key]) if key == "encoder" else given[key]
        if key == "vectors" or str(value).lower() != str(fixed[key]).lower():
            raise SettingError(f"The model to add to has its {key} fixed. Leave out {key}.")
    if fixed.get("sharing") == "adversarial":  # A frozen encoder has nothing to oppose with.
        fixed["sharing"] = "private"
    if isinstance(family, NeuralFamily):
        fixed["encoder"] = family.own
    return {**given, **fixed}


def _parsed(
    chosen: dict[str, Any], checkpoints: Path | None
) -> tuple[_General, FastSettings | NeuralSettings, dict[str, Any]]:
    """Share the settings out: the general ones, the family's, and the tasks' options."""
    general = _General.parse({k: chosen.pop(k) for k in _General.model_fields if k in chosen})
    encoder = name_of(general.encoder)
    if not is_encoder(encoder):
        hint = " A Hugging Face model is encoder=transformer with pretrained=NAME."
        raise SettingError(unknown("encoder", encoder, [*ENCODERS, "module:Class"]) + hint)
    if (general.teacher is None) != (general.unlabelled is None):
        raise SettingError("A teacher labels raw text. Give teacher and unlabelled together.")
    if general.teacher is not None and encoder != "fast":
        raise SettingError("Only the encoder 'fast' learns from a teacher. Leave out one of them.")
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
    for key in chosen.keys() & (FastSettings.model_fields.keys() - NeuralSettings.model_fields):
        raise SettingError(f"{key} is a setting of the encoder 'fast'. Leave it out.")
    family = NeuralSettings.of(encoder, {"checkpoints": checkpoints, **chosen}, others)
    return general, family, {"balance": False, **options} if family.preset else options


def is_encoder(name: str) -> bool:
    return name in ENCODERS or bool(neural.OUTSIDE_NAME.fullmatch(name))


def _job(
    datasets: Sequence[Dataset],
    general: _General,
    family: FastSettings | NeuralSettings,
    given: Mapping[str, Any],
    base: Model | None,
) -> Job:
    old = {*(base.tasks if base else ())} - {dataset.name for dataset in datasets}
    if general.main not in (None, *old, *(names := [dataset.name for dataset in datasets])):
        raise SettingError(unknown("main task", general.main, [*sorted(old), *names]))
    if general.main in old and general.auxiliary is not None:
        raise SettingError(f"{general.main!r} is not trained again. Leave out auxiliary.")
    main = None if general.main in old else general.main
    chosen = with_auxiliary(datasets, main, general.auxiliary)
    vectors = "wordllama" if general.vectors is None else general.vectors
    if isinstance(family, NeuralSettings):
        if general.vectors is None and (family.random_words or family.encoder == "transformer"):
            vectors = "none"
        has_vectors = vectors != "none"
        if base and isinstance(trained := family_of(base), NeuralFamily):
            has_vectors = family.sharing != "none" or trained.table.dimensions > 0
        family = family.for_tasks(chosen, has_vectors)
    return Job(chosen, general, family, vectors, given, base)
