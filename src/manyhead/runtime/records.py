"""Inputs that are records: their joined text, and their features. manyhead reads them so too."""

import re
import unicodedata
from bisect import bisect_right
from collections.abc import Iterable, Mapping, Sequence
from math import isfinite
from typing import Any, Self, TypeAlias

Value: TypeAlias = float | str  # Of a feature. A blank is "".

_NUMBER = r"[-+]?([0-9]+(\.[0-9]*)?|\.[0-9]+)([eE][-+]?[0-9]+)?"
_ABSENT = object()


class TextWithFeatures(str):
    """To all that reads words it is the plain text, so no word can pass for a feature's value."""

    __slots__ = ("features",)
    features: Mapping[str, Value]

    @classmethod
    def of(cls, text: str, features: Mapping[str, Value]) -> Self:
        made = cls(text)
        made.features = features
        return made


class Feature:
    """A column's tokens: one for each of `values`, and then for numbers one for each range."""

    def __init__(self, name: str, values: Sequence[str], edges: Sequence[float] | None) -> None:
        self.name, self.values, self.edges = name, values, edges
        self.count = len(values) + (0 if edges is None else len(edges) + 1)
        self._tokens = {value: token for token, value in enumerate(values)}

    def token(self, text: str) -> int:
        """Return -1 for a value that is unknown, or not given."""
        if (value := getattr(text, "features", {}).get(self.name)) is None:
            return -1
        if self.edges is None or isinstance(value, str):
            return self._tokens.get(category(value), -1)
        return len(self.values) + bisect_right(self.edges, value)


def category(value: Value) -> str:
    """Spell a value alike whether JSON or a spreadsheet gave it."""
    if isinstance(value, float) and value.is_integer():
        return str(int(value))
    return unicodedata.normalize("NFC", str(value).strip()).lower()


def has_keys(record: Mapping[str, Any], keys: Iterable[str]) -> bool:
    return all(_at(record, key) is not _ABSENT for key in keys)


def text_keys(record: Mapping[str, Any], wanted: Iterable[Sequence[str]]) -> tuple[str, ...]:
    """Choose among the keys that several tasks read."""
    choices = [*dict.fromkeys(map(tuple, wanted))]
    fitting = [keys for keys in choices if has_keys(record, keys)]
    if len(fitting) > 1:
        shown = " and ".join(str([*keys]) for keys in fitting)
        raise ValueError(f"has {shown}, which different tasks read. Name the task.")
    if not fitting:
        shown = " or ".join(str([*keys]) for keys in choices)
        raise ValueError(f"needs the keys {shown}. Give each, with null for a blank.")
    return fitting[0]


def read(record: Any, keys: Sequence[str], features: Mapping[str, bool]) -> str:
    """Join the texts under `keys`. `features` tells of each whether it is a number."""
    if not isinstance(record, Mapping):
        raise ValueError("is no record, but the first is. Pass them separately.")
    text = " ".join(filter(None, (str(_cell(record, key)) for key in keys)))
    if not features:
        return text
    values = {name: _value(name, _cell(record, name), number) for name, number in features.items()}
    return TextWithFeatures.of(text, values)


def _at(record: Any, path: str) -> Any:
    """Follow a key, or else a dotted path."""
    if not isinstance(record, Mapping | list):
        return _ABSENT
    if isinstance(record, list):
        record = {str(place): item for place, item in enumerate(record)}
    key, dot, rest = path.partition(".")
    return record[path] if path in record else _at(record.get(key), rest) if dot else _ABSENT


def _cell(record: Mapping[str, Any], key: str) -> float | str:
    if (cell := _at(record, key)) is _ABSENT:
        raise ValueError(f"lacks {key!r}. Give it, with null for a blank.")
    cell = cell.tolist() if hasattr(cell, "tolist") else cell
    if not isinstance(cell, str | int | float | None):
        raise ValueError(f"has a {type(cell).__name__} as {key!r}. Give a string or a number.")
    return "" if cell is None or cell != cell else cell  # NaN is a blank too.


def _value(name: str, cell: float | str, number: bool) -> Value:
    text = str(int(cell) if number and isinstance(cell, bool) else cell).strip()
    if not (number and text):
        return cell if isinstance(cell, float) and isfinite(cell) else text
    if not (re.fullmatch(_NUMBER, text) and isfinite(float(text))):
        raise ValueError(f"has {text!r:.60} as {name!r}. Give a number, or null for a blank.")
    return float(text)
