"""Each task's options: those for all tasks, its source and itself, over those that it had."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from manyhead.data.batch_files import task_of_batch
from manyhead.data.column_inference import find, find_all
from manyhead.data.corrections import checked_tasks
from manyhead.data.label_files import with_names_read
from manyhead.data.sources import Source
from manyhead.data.split_column import fits
from manyhead.data.task_options import TaskOptions
from manyhead.data.taxonomy import resolved
from manyhead.errors import DataError, SettingError
from manyhead.io.table import Frame

_OF_TABLES = "text", "pair", "label", "split"  # Kept only where the new table has such columns.
# Giving an option drops the inherited ones that it contradicts.
_REPLACES = {
    "labels": ("parents", "aliases"),
    "min_confidence": ("min_precision", "per_label"),
    "min_precision": ("min_confidence",),
    "group": ("time",),
    "time": ("group",),
    "order": ("kind",),
}
_OF_KIND = "order", "metric", "classes"


def _is_nothing(value: Any) -> bool:
    return value is None or (isinstance(value, str) and not value)


class ScopedOptions:
    """`given` holds options as `option` for all tasks, or as `TASK.option` for one.

    `inherited` has those of each task in the model that is added to, and the name of its `table`.
    """

    def __init__(
        self, given: Mapping[str, Any], inherited: Mapping[str, Mapping[str, Any]]
    ) -> None:
        self.scopes: dict[str, dict[str, Any]] = {"": {}}
        for key, value in given.items():
            scope, _, option = key.rpartition(".")
            self.scopes.setdefault(scope, {})[option] = value
        self.inherited = inherited

    def of(self, source: Source, name: str) -> TaskOptions:
        merged = self._given(source, name)
        old = self._old(source, name)
        merged = {k: v for k, v in merged.items() if not (k in old and _is_nothing(v))}
        merged |= self._kept(source, name)
        options = TaskOptions.parse(merged, f"Task {name!r}: ")
        has_rows = source.data is not None or source.dev is not None
        return resolved(with_names_read(options, has_rows), f"Task {name!r}: ")

    def for_table(self, source: Source, frame: Frame) -> Source:
        """Add the options of the table's tasks that say how the whole table is read."""
        given, more = self._given(source, source.name), dict[str, Any]()
        for name in self._tasks_in(source, frame):
            old = self._old(source, name)
            for key in () if "text" in given or "pair" in given else ("text", "pair"):
                if old.get(key) and find_all(frame, old[key]) and not {"text", "pair"} & {*more}:
                    more[key] = old[key]
            split = old.get("split") if "split" not in given | more else None
            split = split if split and fits(frame, split) else None
            if split := self.scopes.get(name, {}).get("split", split):
                more["split"] = split
        beside = frame.format == "memory" and frame.suggested and frame.suggested.label
        has_own = "label" in given or beside or checked_tasks(frame) or task_of_batch(frame)
        if not has_own and find_all(frame, label := self._old_label(source, frame)):
            more["label"] = label
        return source._replace(options=source.options | more)

    def label_of(self, task: str) -> tuple[str, ...]:
        """Return the label columns that a task had."""
        return tuple(self.inherited.get(task, {}).get("label", ()))

    def columns_in(self, source: Source, frame: Frame, *keys: str) -> list[str]:
        """Return the columns that any of the table's tasks has for these options."""
        tasks = self._tasks_in(source, frame)
        options = [self._given(source, name) | self._kept(source, name) for name in tasks]
        given = [{key: of_task[key]} for of_task in options for key in keys if of_task.get(key)]
        parsed = (getattr(TaskOptions.parse(one), *one) for one in given)
        names = [name for some in parsed for name in ([some] if isinstance(some, str) else some)]
        places = [find(frame, name) for name in names if name]
        return [frame.header[place] for place in places if place is not None]

    @contextmanager
    def explained(self, source: Source, name: str) -> Iterator[None]:
        """The user may not know of an inherited option that the new data does not fit."""
        try:
            yield
        except (DataError, SettingError) as error:
            if not (kept := [*self._kept(source, name)]):
                raise
            raise type(error)(
                f"{error} Task {name!r} keeps {', '.join(kept)} from the model that is added to. "
                f"To drop one, give it no value, as in --set {kept[0]}= (None in Python)."
            ) from None

    def names(self, task: str) -> bool:
        """Tell whether the task has options of its own, or replaces one."""
        return task in self.scopes or task in self.inherited

    def _old_label(self, source: Source, frame: Frame) -> tuple[str, ...]:
        """Return the label columns of the task that the source names, or of its table's tasks.

        Columns that were inferred to be one task are inferred again, since there may be more now.
        """
        own, tables = self.label_of(source.name), {n: o["table"] for n, o in self.inherited.items()}
        others = [name for name, table in tables.items() if table == source.name != name]
        if own[1:]:
            kind = (self._given(source, source.name) | self._kept(source, source.name)).get("kind")
            return own if kind == "multi-label" and not others else ()
        if not others or (own and (source.named or own != (source.name,))):
            return own
        # A task that was trained again by its name has since had that name for its table.
        others += [n for n in frame.header if tables.get(n) == n and self.label_of(n) == (n,)]
        labels = {own, *map(self.label_of, others)} - {()}
        known = source.named or isinstance(source.data, Path)  # Tables in memory share one name.
        apart = len(labels) > 1 and not any(label[1:] for label in labels)
        if not (known and apart) or "kind" in self._given(source, source.name):
            return ()
        order = map(self.label_of, self.inherited)
        return tuple(dict.fromkeys(label[0] for label in order if label in labels))

    def _tasks_in(self, source: Source, frame: Frame) -> list[str]:
        return [source.name, *(str(name).strip() for name in frame.header), *checked_tasks(frame)]

    def _given(self, source: Source, name: str) -> dict[str, Any]:
        scopes = self.scopes
        return scopes[""] | source.options | scopes.get(source.name, {}) | scopes.get(name, {})

    def _old(self, source: Source, name: str) -> Mapping[str, Any]:
        return self.inherited.get(f"{source.name}_{name}") or self.inherited.get(name, {})

    def _kept(self, source: Source, name: str) -> dict[str, Any]:
        old, given = self._old(source, name), self._given(source, name)
        dropped = {*_OF_TABLES, "table", *given}
        for key in given.keys() & _REPLACES.keys():
            dropped.update(() if _is_nothing(given[key]) else _REPLACES[key])
        had = old.get("kind", "ordinal" if "order" in old else None)
        if had and given.get("kind") and TaskOptions.parse({"kind": given["kind"]}).kind != had:
            dropped.update(_OF_KIND)
        return {key: value for key, value in old.items() if key not in dropped}
