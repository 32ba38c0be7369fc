"""Jira's CSV export, most of whose columns are bookkeeping."""

from manyhead.io.column_names import plain
from manyhead.io.table import Frame

_TASKS = ("issuetype", "worktype", "priority", "labels", "components")


def wrote(frame: Frame) -> bool:
    names = {*map(plain, frame.header)}
    marks = {"issuekey", "issueid", "issuetype", "workitemkey"}
    return "summary" in names and "text" not in names and bool(names & marks)


def text(frame: Frame) -> list[str]:
    names = {plain(name): name for name in frame.header}
    return [names[name] for name in ("summary", "description") if name in names]


def labels(frame: Frame) -> list[str]:
    columns = dict(zip(frame.header, frame.columns, strict=True))
    own = [name for name in columns if plain(name) in ("label", "goldlabel", "class", "target")]
    tasks = [name for name in columns if plain(name) in _TASKS]
    return own[:1] or [name for name in tasks if len({*map(str, filter(None, columns[name]))}) > 1]
