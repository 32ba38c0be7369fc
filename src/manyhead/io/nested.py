"""Values that lie inside other values, and their dotted paths, such as `data.text`."""

import ast
import json
import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from typing import Any

from manyhead.io.table import ABSENT, Frame

_ROLES = {"human": "user", "gpt": "assistant", "model": "assistant", "chatbot": "assistant"}
_SAMPLE = 200
_MOST_PATHS = 200


def parsed(cell: Any) -> Any:
    """Return the list or object that was printed into a text cell, or else the cell."""
    if not isinstance(cell, str):
        return cell.tolist() if hasattr(cell, "tolist") else cell
    if (cell[:1] + cell[-1:] in ("[]", "{}", "()") or cell[:7] == "array([") and len(cell) < 1e5:
        for parse in (json.loads, ast.literal_eval, _without_numpy):
            with suppress(ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
                if isinstance(value := parse(cell), list | tuple | set | dict):
                    return value
    return cell


def _without_numpy(cell: str) -> Any:
    """Read `array(['a'], dtype=object)` or `[np.int64(1)]`."""
    cell = re.sub(r"\bnp\.(True|False)_", r"\1", cell)
    return ast.literal_eval(re.sub(r"\b(array|np\.\w+)(?=\()|,\s*dtype=[^)]*+", "", cell))


def objects_in(cell: Any) -> list[Mapping[str, Any]]:
    items = parsed(cell)
    return (
        [item for item in items if isinstance(item, Mapping)]
        if isinstance(items, list | tuple)
        else []
    )


def at(value: Any, path: str) -> Any:
    """Follow keys and positions. In a list of objects, a key gives that of each."""
    key, dot, rest = path.partition(".")
    value = parsed(value)
    value = fields if key in (fields := _fields(value)) else value
    if isinstance(value, Mapping):
        if path in value:
            return value[path]
        value = value.get(key, ABSENT)
    elif not isinstance(value, list | tuple):
        return None if value is None else ABSENT
    elif key.isdecimal():
        value = value[int(key)] if int(key) < len(value) else ABSENT
    elif key in ("user", "assistant") and (turns := last_turns(value)):
        value = turns.get(key, ABSENT)
    else:
        found = [inner for item in value if (inner := at(item, path)) is not ABSENT]
        flat = [item for inner in found for item in (inner if isinstance(inner, list) else [inner])]
        return flat if found or not value else ABSENT
    return at(value, rest) if dot else value


def _fields(value: Any) -> dict[str, Any]:
    """Read `[{"name": "text", "value": ...}, ...]` as one object."""
    items = value if isinstance(value, list) else ()
    named = (item for item in items if isinstance(item, dict) and "value" in item)
    return {str(key): item["value"] for item in named if (key := item.get("name", item.get("key")))}


def last_turns(chat: Any) -> dict[str, dict[str, Any]]:
    """Return a conversation's last question and its answer, by role. Earlier ones are examples."""
    turns: dict[str, dict[str, Any]] = {}
    for turn in objects_in(chat):
        role = str(turn.get("role", turn.get("from"))).lower()
        content = parsed(turn.get("parts")) or turn.get("content", turn.get("value"))
        if isinstance(content, list):
            content = " ".join(str(part["text"]) for part in objects_in(content) if "text" in part)
        if (role := _ROLES.get(role, role)) == "user":
            turns = {role: {"content": content}}
        elif role == "assistant" and turns:
            turns[role] = {"content": content}
    return turns


def column_at(frame: Frame, path: str) -> list[Any] | None:
    """Return each row's value at a path that begins with a column's name, if any row has one."""
    for name, column in zip(frame.header, frame.columns, strict=True):
        if path.startswith(f"{name}."):
            values = [at(cell, path[len(name) + 1 :]) for cell in column]
            if any(value is not ABSENT and value is not None for value in values):
                return values
    return None


def paths_in(frame: Frame) -> list[str]:
    """Return the paths into the objects, and the lists of two, of a sample of the rows."""
    found: dict[str, None] = {}
    for name, column in zip(frame.header, frame.columns, strict=True):
        for cell in () if name in frame.derived else column[:: len(column) // _SAMPLE + 1]:
            found.update(dict.fromkeys(_paths(name, cell, 3)))
    return list(found)[:_MOST_PATHS]


def _paths(path: str, value: Any, depth: int) -> Iterator[str]:
    if isinstance(value, list) and len(value) == 2 and " " in str(value[0]) + str(value[1]):
        value = dict(enumerate(value)) if isinstance(value[0], str) else value
    if depth and isinstance(value := _fields(value) or value, Mapping):
        for key, inner in value.items():
            yield f"{path}.{key}"
            yield from _paths(f"{path}.{key}", inner, depth - 1)
