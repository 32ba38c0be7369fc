"""From whatever was given as data, a TOML file included, to a list of named sources."""

import os
import tomllib
from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple

from manyhead.data.splits import has_splits
from manyhead.data.task import Task, given_options
from manyhead.data.task_options import TaskOptions
from manyhead.errors import DataError, SettingError, unknown
from manyhead.io.readers.memory import is_table
from manyhead.io.table import Reading
from manyhead.io.text_stream import open_text


class Source(NamedTuple):
    name: str
    named: bool  # By the user, not after a file.
    data: Any
    dev: Any
    options: dict[str, Any]


class Plan(NamedTuple):
    sources: list[Source]
    settings: dict[str, Any]


def resolve(data: Any, needed: bool = True) -> Plan:
    """A list may mix sources, TOML files and `{name: source}` mappings."""
    plan = Plan([], {})
    for item in data if _is_several(data) else [data]:
        if isinstance(item, str | os.PathLike) and Path(item).suffix.lower() == ".toml":
            described = _described(Path(item).expanduser())
            plan.sources.extend(described.sources)
            plan.settings.update(described.settings)
        elif _is_named(item):
            for name, value in item.items():
                plan.sources.extend(_sources(name, value))
        else:
            plan.sources.extend(_sources(None, item))
    if needed and not plan.sources:
        raise DataError("No data was given. Give at least one file, folder or table.")
    return plan


def with_dev(plan: Plan, given: Mapping[str, Any]) -> tuple[Plan, dict[str, Any]]:
    """Return the plan with these settings, of which `dev` and `NAME.dev` go to their sources.

    Those that are for no one source are returned too. They may be for a task.
    """
    sources, settings, others = [*plan.sources], {**plan.settings, **given}, {}
    names = [source.name for source in sources]
    for key in [key for key in settings if key.rpartition(".")[2] == "dev"]:
        name, dev = key.rpartition(".")[0], settings.pop(key)
        if dev is None:
            continue
        dev = Path(dev).expanduser() if isinstance(dev, str | os.PathLike) else dev
        if name in names if name else len({*names}) == 1:
            place = names.index(name) if name else 0
            sources[place] = sources[place]._replace(dev=dev)
        else:
            others[name] = dev
    return Plan(sources, settings), others


def _is_several(data: Any) -> bool:
    return isinstance(data, list | tuple) and all(
        isinstance(item, str | os.PathLike | Task) or (isinstance(data, list) and _is_wrapped(item))
        for item in data
    )


def _is_wrapped(item: Any) -> bool:
    return isinstance(item, dict) and all(isinstance(v, Task) for v in item.values())


def _is_named(data: Any) -> bool:
    """Tell `{name: source}` from `{column: values}` and from a Hugging Face `DatasetDict`."""
    if not isinstance(data, Mapping) or is_table(data):
        return False
    if has_splits(data) and "train" in data and len(data) > 1:
        return False
    return not data or not all(map(_is_column, data.values()))


def _is_column(values: Any) -> bool:
    if isinstance(values, list):
        is_source = len(values) == 2 or (values and isinstance(values[0], Mapping | Path | Task))
        return not (is_source or (_are_parts(values) and all(map(os.path.lexists, values))))
    return hasattr(values, "shape") and len(values.shape) == 1


def _are_parts(data: Any) -> bool:
    kinds = str, os.PathLike, Task
    return isinstance(data, list) and bool(data) and all(isinstance(part, kinds) for part in data)


def _sources(name: Any, value: Any) -> list[Source]:
    """Return the one source of a task, or the several that it is made of."""
    if name is not None and not (isinstance(name, str) and name.strip()):
        raise SettingError(f"A task cannot be named {name!r}. Give it a name that is a string.")
    task = value if isinstance(value, Task) else Task(value)
    data: Any
    data, dev = (
        Path(part).expanduser() if isinstance(part, str | os.PathLike) else part
        for part in (task.data, task.dev)
    )
    if not _are_parts(data):
        return [Source(name or name_of(data), name is not None, data, dev, given_options(task))]
    parts = [source for part in data for source in _sources(name or "label", part)]
    if dev is not None:
        parts[0] = parts[0]._replace(dev=dev)
    return [part._replace(options=given_options(task) | part.options) for part in parts]


def name_of(data: Any) -> str:
    if not isinstance(data, str | os.PathLike):
        return "label"
    data = Path(data)
    if data.is_dir():
        return Path(os.path.abspath(data)).name or "label"  # noqa: PTH100  (Keeps a link's name.)
    name = data.name[:-3] if data.name.lower().endswith(".gz") else data.name
    return Path(name).stem if name != "-" else "label"


def _described(path: Path) -> Plan:
    """Read `[tasks.NAME]` tables and top-level settings. Paths are relative to the file."""
    try:
        with open_text(path, Reading()) as stream:
            settings = tomllib.loads(stream.read(10_000_000))
    except OSError as error:
        raise DataError(f"Cannot read {path}: {error.strerror}. Check its name.") from None
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        raise DataError(f"{path} is not valid TOML: {error}. Mend it.") from None
    tasks = settings.pop("tasks", None)
    if not (isinstance(tasks, dict) and tasks and all(isinstance(t, dict) for t in tasks.values())):
        tables = [key for key, value in settings.items() if isinstance(value, dict | list)]
        hint = unknown("table", tables[0], ["tasks"]) + " " if tables else ""
        raise SettingError(f'{path}: {hint}Give each task as [tasks.NAME] with data = "PATH".')
    sources = []
    for name, options in tasks.items():
        place = f"{path}, [tasks.{name}]: "
        data, dev = options.pop("data", None), options.pop("dev", None)
        TaskOptions.parse(options, place, others=("data", "dev"))
        if isinstance(options.get("labels"), str):
            options["labels"] = path.parent / Path(options["labels"]).expanduser()
        if data is None and "labels" in options and isinstance(dev, str | None):
            sources.append(Source(name, True, None, dev and path.parent / dev, options))
            continue
        parts = data if _are_parts(data) else [data]
        if not (isinstance(parts[0], str) and all(parts)) or not isinstance(dev, str | None):
            raise SettingError(f'{place}give its file or folder as data = "PATH".')
        for part in parts:
            train, dev = (p and path.parent / Path(p).expanduser() for p in (part, dev))
            sources.append(Source(name, True, train, dev, options))
            dev = None
    for key in ("vectors", "teacher", "unlabelled"):
        if isinstance(name := settings.get(key), str):
            settings[key] = _beside(path.parent, name, "+" if key == "vectors" else None)
    return Plan(sources, settings)


def _beside(folder: Path, name: str, joint: str | None) -> str:
    """Take a name, or each of several, for a path from this folder if there is such a file."""
    if name and (folder / name).exists():
        return str((folder / name).absolute())
    return joint.join(_beside(folder, part, None) for part in name.split(joint)) if joint else name
