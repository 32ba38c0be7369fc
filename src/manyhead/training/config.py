"""Sharing out the user's settings: the general ones, the family's, and the tasks' options."""

import csv
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from pydantic import Field, field_validator

from manyhead.data.task_options import TaskOptions
from manyhead.errors import SettingError, listed, unknown
from manyhead.model.head import Head
from manyhead.model.model import Model
from manyhead.model.registry import DEFAULT, FAMILIES, capabilities_of, is_encoder, name_of, spec_of
from manyhead.schema import METRICS
from manyhead.settings import Settings
from manyhead.training.vectors import table_name


class General(Settings):
    encoder: Any = DEFAULT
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


def inherited_options(base: Model | None) -> dict[str, dict[str, Any]]:
    """Return the options of each task in `base`, for a task that replaces it."""
    return {name: _options_of(head) for name, head in base.heads.items()} if base else {}


def _options_of(head: Head) -> dict[str, Any]:
    options = head.options or {}
    # Format 1 shows only their effects, and `calibrate` adds no more than a promise.
    if head.options is None or (options and options.keys() <= {"min_precision", "per_label"}):
        options = {
            "order": head.labels if head.kind == "ordinal" else None,
            "metric": None if head.metric == METRICS[head.kind][0] else head.metric,
            "classes": [head.labels[number] for number in head.classes],
            "topic": None
            if head.columns.topic in (head.columns.pair or ())
            else head.columns.topic,
            "min_confidence": not head.promise and head.min_confidence,
            **options,
        }
        options = {name: value for name, value in options.items() if value}
    columns = head.columns.model_dump(include={"text", "pair", "label"})
    return {**options, **columns, "table": head.table}


def configure(
    given: Mapping[str, Any], base: Model | None = None, checkpoints: Path | None = None
) -> tuple[General, Settings, dict[str, Any]]:
    """Return the general settings, the family's, and the tasks' options.

    `checkpoints` is where a family that keeps any puts them, unless `given` says otherwise.
    """
    left = _on_top_of(base, given) if base else {**given}
    general = General.parse({key: left.pop(key) for key in General.model_fields if key in left})
    if not is_encoder(encoder := name_of(general.encoder)):
        hint = " A Hugging Face model is encoder=transformer with pretrained=NAME."
        raise SettingError(unknown("encoder", encoder, [*FAMILIES, "module:Class"]) + hint)
    if general.teacher is not None and general.unlabelled is None:
        raise SettingError("A teacher labels raw text. Give teacher and unlabelled together.")
    if general.teacher is not None and not capabilities_of(encoder).learns_from_teacher:
        able = listed(name for name in FAMILIES if capabilities_of(name).learns_from_teacher)
        raise SettingError(f"Only the encoder {able} learns from a teacher. Leave out one of them.")
    spec = spec_of(encoder)
    for key in left:
        if (name := key.rpartition(".")[2]) not in spec.SETTINGS.model_fields and (
            owners := [e for e in FAMILIES if name in spec_of(e).SETTINGS.model_fields]
        ):
            raise SettingError(
                f"{key} is not a setting of the encoder {encoder!r}. Leave it out, or set encoder "
                f"to {'one of ' * (len(owners) > 1)}{listed(owners)}."
            )
    of_tasks = [key for key in left if "." in key or key in TaskOptions.model_fields]
    options = {k: left.pop(k) for k in of_tasks if k.rpartition(".")[2] not in spec.PER_TASK}
    others = [*General.model_fields, *TaskOptions.model_fields]
    family, defaults = spec.configure(encoder, left, others, {"checkpoints": checkpoints})
    return general, family, defaults | options


def _on_top_of(base: Model, given: Mapping[str, Any]) -> dict[str, Any]:
    """Add the settings that a trained model has fixed."""
    base.require_whole("be trained further")
    family = base.family
    fixed = {"vectors": None, **spec_of(family.encoder).fixed(family)}
    for key in fixed.keys() & given.keys():
        value, old = (
            (name_of(given[key]), family.encoder) if key == "encoder" else (given[key], fixed[key])
        )
        if key == "vectors" or str(value).lower() != str(old).lower():
            raise SettingError(f"The model to add to has its {key} fixed. Leave out {key}.")
    return {**given, **fixed}
