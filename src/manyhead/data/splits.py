"""Finding the train, dev and test parts of a folder or of a mapping."""

import os
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from manyhead.errors import DataError, listed
from manyhead.io.readers.formats import FORMATS
from manyhead.io.readers.memory import is_table
from manyhead.progress import log

_SPLITS = {
    **{"train": "train", "training": "train", "test": "test", "testing": "test", "dev": "dev"},
    **{"val": "dev", "valid": "dev", "validation": "dev", "development": "dev", "trial": "dev"},
}
_SHARD = re.compile(r"-\d+-of-\d+")
_SUFFIXES = {*FORMATS, "", ".txt", ".raw", ".xml", ".gold", *(f".{word}" for word in _SPLITS)}


def has_splits(data: Any) -> bool:
    if isinstance(data, str | os.PathLike):
        return Path(data).is_dir()
    if not isinstance(data, Mapping) or not data:
        return False
    parts = (is_table(v) or isinstance(v, str | os.PathLike | tuple | list) for v in data.values())
    return all(parts) and any(_split_in(str(key)) for key in data) and "text" not in data


def split_of(data: Any, split: str) -> Any:
    """Return one split's data, or `None`. From a folder, that is a list of its shards."""
    if isinstance(data, Mapping):
        parts = {str(key): value for key, value in data.items() if _split_in(str(key)) == split}
        return parts[_pick(list(parts), split, "The data")] if parts else None
    folder = Path(data)
    files: dict[str, list[Path]] = {}
    try:
        for path in sorted(folder.iterdir()):
            suffix = Path(path.name.lower().removesuffix(".gz")).suffix
            visible = not path.name.startswith((".", "~$")) and "_bodies" not in path.name
            if visible and suffix in _SUFFIXES and _split_in(path.name) == split and path.is_file():
                files.setdefault(_SHARD.sub("", path.name), []).append(path)
    except OSError as error:
        raise DataError(f"Cannot read the folder {folder}: {error.strerror}.") from None
    return files[_pick(list(files), split, str(folder))] if files else None


def _split_in(name: str) -> str | None:
    found = {_SPLITS[word] for word in re.findall("[a-z]+", name.lower()) if word in _SPLITS}
    return found.pop() if len(found) == 1 else None


def _pick(choices: list[str], split: str, place: str) -> str:
    exact = [name for name in choices if name.lower().partition(".")[0] in _SPLITS]
    if len(exact) == 1 and (unused := [name for name in choices if name not in exact]):
        log.warning(f"{place}: {exact[0]!r} is the {split} split, and not {listed(unused)}.")
    choices = exact or choices
    if len(choices) > 1:
        if exact or split == "train":
            raise DataError(
                f"{place} has several {split} files: {listed(choices)}. Keep one, or give its path."
            )
        log.warning(f"{place} has the {split} splits {listed(choices)}. The first is used.")
    return choices[0]
