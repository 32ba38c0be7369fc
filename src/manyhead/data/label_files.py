"""A file that lists a task's labels, each perhaps with a description, a parent and aliases."""

import re
from collections.abc import Mapping, Sequence
from itertools import pairwise, zip_longest
from pathlib import Path
from typing import Any, NamedTuple, NoReturn

from manyhead.data.cells import as_listed, is_missing, key_of
from manyhead.data.task_options import TaskOptions
from manyhead.errors import DataError, listed
from manyhead.io.column_names import plain
from manyhead.io.readers.formats import format_by_name
from manyhead.io.readers.frames import read_frame
from manyhead.io.readers.json_documents import parsed_json
from manyhead.io.table import ABSENT, Reading
from manyhead.io.text_stream import open_text
from manyhead.schema import Label

_OWN_NAMES = "label", "labels", "labelname", "goldlabel"
_NAMES = (*_OWN_NAMES, "name", "class", "classname", "intent", "topic", "tag", "category", "target")
_DESCRIPTIONS = "description", "definition", "meaning", "desc", "labeldescription", "explanation"
_PARENTS = "parent", "parents", "parentlabel"
_ALIASES = "aliases", "alias"
_LISTS = {*_OWN_NAMES, "labelnames", "names", "classes", "intents", "topics", "tags", "categories"}
_BULLET = re.compile(r"([-*+•]|\d+[.)])\s+")
_QUOTED = re.compile(r"""(["'`]|\*\*)(.+)\1,?""")
_OTHER_MARK = re.compile(r"\s[-\u2013\u2014=|]\s|[,;]")
_DASH = re.compile(r"\s[-\u2013\u2014=]\s|(?<=^\d),|(?<=^\d\d),")
# Issue trackers' labels begin so, as in `priority: high`.
_FACETS = {"type", "kind", "priority", "severity", "status", "area", "scope", "component", "size"}
_REMEDY = "Give one name a line, as `name` or `name: description`."


class _Entry(NamedTuple):
    name: Label
    description: str = ""
    parent: str = ""
    aliases: tuple[Label, ...] = ()


Entries = list[_Entry]


def with_names_read(options: TaskOptions, has_rows: bool) -> TaskOptions:
    """Put a file's content in the place of its path."""
    if not isinstance(options.labels, str):
        return options
    path = Path(options.labels).expanduser()
    if not path.exists():
        raise DataError(f"There is no file {path}. Give labels as a file, a list or a mapping.")
    labels: dict[Label, str] = {}
    parents: dict[Label, str] = {}
    aliases: dict[Label, Label] = {}
    for name, description, parent, others in _entries(path, options.encoding):
        if parents.setdefault(name, parent) != parent:
            raise DataError(f"{path} gives {name!r:.60} two parents. Give each label its own name.")
        if twice := [alias for alias in others if aliases.setdefault(alias, name) != name]:
            raise DataError(f"{path} gives the alias {listed(twice)} to two labels. Choose one.")
        if labels.setdefault(name, description) != description:
            _refuse(path, f"describes {name!r:.60} in two ways.")
    if not labels:
        _refuse(path, "lists no labels.")
    # Where no row has the numbers, `0: billing` only numbers a name.
    numbered = all(str(n).isdecimal() and 0 < len(text.split()) < 4 for n, text in labels.items())
    scale = options.order or options.kind == "ordinal"
    parents = {name: parent for name, parent in parents.items() if parent}
    if (
        numbered
        and not (has_rows or scale or parents or aliases)
        and format_by_name(path) in (None, "json")
    ):
        labels = dict.fromkeys(labels.values(), "")
    update = {"parents": {**parents, **options.parents}, "aliases": {**aliases, **options.aliases}}
    names = TaskOptions.parse({"labels": labels}).labels
    return options.model_copy(update={"labels": names, **update})


def _refuse(path: Path, cause: str) -> NoReturn:
    raise DataError(f"{path} {cause} {_REMEDY}")


def _entries(path: Path, encoding: str | None) -> Entries:
    form = format_by_name(path)
    if form in (None, "json"):
        with open_text(path, Reading(encoding=encoding)) as stream:
            content = stream.read(10_000_000)
        lines = [line.rstrip() for line in content.splitlines()]
        lines = [line for line in lines if line and not re.match(r"\s*#+\s|---$", line)]
        if form == "json" or re.match(r'\s*[\[{]\s*["{]', content):
            return _in_document(path, parsed_json(path, content))
        if path.suffix.lower() in (".yml", ".yaml") or _is_outline(lines):
            return _in_document(path, _yaml(path, content))
        if lines and all("|" in line for line in lines) and re.fullmatch("[-:| ]+", lines[:2][-1]):
            return _in_table(path, _markdown_table(lines))
        if not lines or not _is_header(lines[0]):
            return _in_lines(path, lines)
    wanted = "label", "name", "description"
    frame = read_frame(path, Reading(wanted, encoding=encoding, streaming=True))
    return _in_table(path, dict(zip(frame.header, frame.columns, strict=True)))


def _markdown_table(lines: Sequence[str]) -> dict[str, list[Any]]:
    rows = [[_unquoted(c.strip()) for c in line.strip().strip("|").split("|")] for line in lines]
    return {name: cells for name, _, *cells in zip_longest(*rows, fillvalue="")}


def _is_header(line: str) -> bool:
    names = {*map(plain, re.split("[\t,;|]", line))}
    return bool(names & {*_NAMES} and names & {*_DESCRIPTIONS, *_PARENTS, *_ALIASES})


def _is_outline(lines: Sequence[str]) -> bool:
    """Tell whether a line that ends in a colon has a list or a mapping under it, as in YAML."""
    return any(
        line.endswith(":") and line[0] != "-" and re.match(r"\s*- |\s+\S.*:( |$)", below)
        for line, below in pairwise(lines)
    )


def _in_lines(path: Path, lines: Sequence[str]) -> Entries:
    if heading := next((a for a, b in pairwise(lines) if a[-1] == ":" and b[0].isspace()), None):
        _refuse(path, f"has entries under {heading[:-1]!r:.60}, so it is unclear which are labels.")
    lines = [line.strip() for line in lines]
    if lines and plain(lines[0]) in ("label", "labels"):
        lines = lines[1:]
    if all(map(_BULLET.match, lines)):
        lines = [_BULLET.sub("", line, count=1) for line in lines]
    lines = [*dict.fromkeys(_unquoted(line.removeprefix("__label__")) for line in lines)]
    parts = [re.split(r"\t" if "\t" in line else r":\s|:$|：", line, maxsplit=1) for line in lines]
    # In `type: bug` and `type: feature`, the colon is part of the names.
    repeated = len({name.strip() for name, *_ in parts}) < len(parts)
    facets = sum(plain(p[0]) in _FACETS and len(p[-1].split()) < 3 for p in parts if p[1:])
    if repeated or 2 * facets > len(parts) or any(": " in p[0] for p in parts):
        parts = [line.split("\t", 1) for line in lines]
        if long := [
            n for n, *_ in parts if n.count(": ") > 1 or len(n.partition(": ")[2].split()) > 3
        ]:
            raise DataError(
                f"{path} has names with a colon, so it is unclear where the name ends in "
                f"{long[0]!r:.60}. Put a tab between each name and its description."
            )
    dashed = [_DASH.split(name, maxsplit=1) for name, *about in parts if not about]
    if len({name for name, *about in dashed if about}) == len(parts) > 1:
        # `Billing - Refunds` may be one name.
        if not any(
            n.isdecimal() or (" " in a and (a[0].islower() or a.count(" ") > 1)) for n, a in dashed
        ):
            _refuse(path, f"may hold more than a name in {lines[0]!r:.60}.")
        parts = dashed
    marked = [_OTHER_MARK.split(name, maxsplit=1) for name, *about in parts if not about]
    described = {name for name, *about in marked if about and len(about[0].split()) > 2}
    if 2 * len(described) > len(parts):
        _refuse(path, f"may hold more than a name in {lines[0]!r:.60}.")
    return [_Entry(_unquoted(name.strip()), "".join(about).strip()) for name, *about in parts]


def _unquoted(text: str) -> str:
    quoted = _QUOTED.fullmatch(text)
    return quoted[2] if quoted and quoted[1] not in quoted[2] else text


def _yaml(path: Path, content: str) -> Any:
    """Keep `no` and `007` as they are spelled. A repeated key would silently replace the first."""
    import yaml

    class Loader(yaml.BaseLoader):
        def construct_mapping(self, node: Any, deep: bool = False) -> Any:
            if len(mapping := super().construct_mapping(node, deep)) < len(node.value):
                _refuse(path, f"repeats a key, from line {node.start_mark.line + 1} on.")
            return mapping

    try:
        return Loader(content).get_single_data()
    except (yaml.YAMLError, RecursionError) as error:
        _refuse(path, f"is not valid YAML: {' '.join(str(error).split()):.200}.")


def _in_document(path: Path, document: Any) -> Entries:
    """Read a list of names or of objects, or `{name: description}`, perhaps under `labels`."""
    if isinstance(document, Mapping):
        lists = [
            v for k, v in document.items() if plain(k) in _LISTS and isinstance(v, list | dict)
        ]
        if len(lists) == 1:
            return _in_document(path, lists[0])
        return [_entry(path, name, about) for name, about in document.items()]
    if not isinstance(document, list):
        _refuse(path, "holds no list.")
    objects = [item for item in document if isinstance(item, Mapping)]
    if objects == document and any(all(key in o for o in objects) for key in _named_keys(objects)):
        keys = dict.fromkeys(key for item in objects for key in item)
        return _in_table(path, {key: [item.get(key) for item in objects] for key in keys})
    entries: Entries = []
    for item in document:
        if not isinstance(item, Label) and not (isinstance(item, Mapping) and len(item) == 1):
            _refuse(path, f"holds {item!r:.60}, which is no name.")
        entries += _in_document(path, item) if isinstance(item, Mapping) else [_Entry(item)]
    return entries


def _named_keys(objects: Sequence[Mapping[str, Any]]) -> list[str]:
    return [key for item in objects[:1] for key in item if plain(key) in _NAMES]


def _entry(path: Path, name: str, about: Any) -> _Entry:
    fields = {plain(k): v for k, v in about.items()} if isinstance(about, Mapping) else {}
    if fields.keys() & {*_DESCRIPTIONS, *_PARENTS, *_ALIASES}:
        about = _first(fields, _DESCRIPTIONS)
    if isinstance(about, list | Mapping):
        _refuse(path, f"has entries under {name!r:.60}, so it is unclear which are the labels.")
    description = about.strip() if isinstance(about, str) and not about.isdecimal() else ""
    return _related(path, _Entry(name, description), fields)


def _first(fields: Mapping[str, Any], keys: Sequence[str]) -> Any:
    return next((fields[key] for key in keys if key in fields), None)


def _text(cell: Any) -> str:
    return "" if cell is ABSENT or is_missing(cell) else key_of(cell).strip()


def _related(path: Path, entry: _Entry, fields: Mapping[str, Any]) -> _Entry:
    """Add the parent and the aliases. Commas part the aliases only where nothing else does."""
    parent, aliases = _first(fields, _PARENTS), _first(fields, _ALIASES)
    if isinstance(parent, list | Mapping):
        raise DataError(f"{path} gives {entry.name!r:.60} a list as its parent. Give one name.")
    if not isinstance(aliases, list) and (aliases := as_listed(text := _text(aliases))) is None:
        aliases = re.split("[;|\n]" if re.search("[;|\n]", text) else ",", text)
    return entry._replace(parent=_text(parent), aliases=tuple(filter(None, map(_text, aliases))))


def _in_table(path: Path, table: Mapping[str, list[Any]]) -> Entries:
    """Of several columns of names, the labels are those that do not repeat, as a category does."""
    columns = {plain(name): [*map(_text, cells)] for name, cells in table.items()}
    filled = {name: [*filter(None, columns[name])] for name in _NAMES if name in columns}
    distinct = [name for name, cells in filled.items() if len({*cells}) == len(cells) > 0]
    fullest = [name for name in distinct if len(filled[name]) == max(map(len, filled.values()))]
    names = [name for name in filled if name in _OWN_NAMES][:1] or fullest or [*filled]
    if len(names) != 1:
        raise DataError(
            f"{path} has no column 'label', among {listed(table)}. Give that name to the column "
            "of the labels, as in the header label,description, or give a .txt file of names."
        )
    # Beside a code such as 3, a name is its description.
    usual = [
        name for name in (*_DESCRIPTIONS, "labelname", "name") if name in columns.keys() - names
    ]
    about = columns[usual[0]] if usual else [""] * len(columns[names[0]])
    keys = [*map(plain, table)]
    return [
        _related(path, _Entry(name, text), dict(zip(keys, cells, strict=True)))
        for name, text, *cells in zip(columns[names[0]], about, *table.values(), strict=True)
        if name
    ]
