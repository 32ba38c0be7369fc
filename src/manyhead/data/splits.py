"""Finding the train, dev and test parts of a folder, a JSON file or a mapping."""

import os
import re
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

from manyhead.errors import DataError, listed
from manyhead.io.column_names import SPLITS, split_in
from manyhead.io.readers.class_folders import has_classes, visible
from manyhead.io.readers.formats import FORMATS, Sections, format_by_name, open_sheet
from manyhead.io.readers.json_documents import SECTION
from manyhead.io.readers.memory import is_table
from manyhead.io.table import Frame, Reading
from manyhead.io.text_stream import open_text
from manyhead.progress import log

_SHARD = re.compile(r"-\d+-of-\d+")
_SUFFIXES = {*FORMATS, "", ".txt", ".raw", ".xml", ".gold", *(f".{word}" for word in SPLITS)}
_KEY_OF_ROWS = re.compile(r'"(\w+)"\s*:\s*(?:\[\s*[\[{]|\{)')
_OUT_OF_SCOPE = ("oos_", "ood_")  # CLINC150 keeps one class apart from the rest of each split.


def has_splits(data: Any) -> bool:
    if isinstance(data, str | os.PathLike):
        if (path := Path(data)).is_dir():
            return "train" in map(split_in, _entries(path)) or not has_classes(path)
        return bool(_sections(path))
    if not isinstance(data, Mapping) or not data:
        return False
    parts = (is_table(v) or isinstance(v, str | os.PathLike | tuple | list) for v in data.values())
    return all(parts) and any(split_in(str(key), False) for key in data) and "text" not in data


def split_of(data: Any, split: str) -> Any:
    """Return one split's data, or `None`. From a folder, that is a list of its shards."""
    if isinstance(data, Mapping):
        parts = {str(key): value for key, value in data.items()}
        return parts[name] if (name := _pick(list(parts), split, "The data")) else None
    path = Path(data)
    if not path.is_dir():
        keys = _sections(path)
        apart = [key for key in keys if key.startswith(_OUT_OF_SCOPE)]
        key = _pick([key for key in keys if key not in apart], split, str(path))
        return key and Sections(path, (key, *(k for k in apart if split_in(k) == split)))
    entries = _entries(path)
    if (path / "data").is_dir() and not any(map(split_in, entries)):  # As on Hugging Face's hub.
        return split_of(path / "data", split)
    name = _pick(list(entries), split, str(path))
    if name and split == "train":
        forms = "csv", "tsv", "jsonl", "parquet", "xlsx"
        like = [
            n
            for n in entries
            if Path(n).suffix == Path(name).suffix or format_by_name(Path(n)) in forms
        ]
        if others := [n for n in like if not (split_in(n) or re.match("(?i)readme|licen[cs]e", n))]:
            log.warning(
                f"{path}: {listed(others)} is not read. Its name is not train, dev or test."
            )
    return entries[name] if name else None


def _entries(folder: Path) -> dict[str, list[Path]]:
    """Return what may be a split in a folder, by name, with its shards."""
    entries: dict[str, list[Path]] = {}
    inner: dict[str, list[Path]] = {}
    for path in visible(folder):
        suffix = Path(path.name.lower().removesuffix(".gz")).suffix
        if path.is_file() and suffix in _SUFFIXES and "_bodies" not in path.name:
            entries.setdefault(_SHARD.sub("", path.name), []).append(path)
        elif path.is_dir() and split_in(path.name):
            tables = [p for p in visible(path) if format_by_name(p) and p.name[0] != "_"]
            if shards := [path] if has_classes(path) else tables:
                inner[path.name] = shards
    taken = {*map(split_in, entries)}
    return entries | {name: shards for name, shards in inner.items() if split_in(name) not in taken}


def _sections(path: Path) -> list[str]:
    """Return the keys of a JSON file that holds several splits."""
    if format_by_name(path) != "json" or not path.is_file():
        return []
    with suppress(DataError, OSError):  # Reading it in earnest will say what is wrong.
        with open_text(path, Reading(streaming=True)) as stream:
            keys = _KEY_OF_ROWS.findall(stream.head) if stream.head.lstrip()[:1] == "{" else []
        if any(map(split_in, keys)):
            with open_sheet(path, Reading()) as sheet:
                found = [*dict.fromkeys(map(str, Frame.of(sheet).get(SECTION) or []))]
            return found if len(found) > 1 and {*found} & {*keys} else []
    return []


def _pick(names: list[str], split: str, place: str) -> str | None:
    choices = [name for name in names if split_in(name, rare=False) == split]
    rare = [name for name in names if split_in(name) == split and name not in choices]
    choices, rare = (choices, rare) if choices else (rare, [])
    exact = [name for name in choices if name.lower().partition(".")[0] in SPLITS]
    if len(exact) == 1 and (unused := [name for name in choices + rare if name not in exact]):
        log.warning(f"{place}: {exact[0]!r} is the {split} split, and not {listed(unused)}.")
    choices = exact or choices
    if len(choices) > 1:
        if (exact and split_in(exact[0], rare=False)) or split == "train":
            raise DataError(
                f"{place} has several {split} files: {listed(choices)}. Keep one, or give its path."
            )
        log.warning(f"{place} has the {split} splits {listed(choices)}. The first is used.")
    return choices[0] if choices else None
