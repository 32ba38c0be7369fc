"""A task's taxonomy: the labels that it allows, their aliases, and their parents."""

import re
import unicodedata
from collections import Counter
from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from typing import Any

from manyhead.data.cells import folded, key_of
from manyhead.data.targets import loosely
from manyhead.data.task_options import TaskOptions
from manyhead.errors import DataError, SettingError, listed, unknown
from manyhead.io.table import Frame
from manyhead.progress import log
from manyhead.schema import Kind, Label

# The punctuation of `C#`, `BBB-`, `-1` and `1.10` tells labels apart.
_TELLING = re.compile(r"(#|-$|^[-.]\d|(?<=\d)\W(?=\d))")
_SHOWN = 12


def _bare(label: Label) -> str:
    """Return a label without its case, spacing and punctuation."""
    if len(text := folded(label)) < 3:
        return text
    parts = _TELLING.split(text)
    for place in range(0, len(parts), 2):
        kept = (c for c in parts[place] if c not in " `" and unicodedata.category(c)[0] != "P")
        parts[place] = "".join(kept)
    return "".join(parts) or text


class Names:
    """Finds the label that a spelling or an alias stands for. What could be two of them is none."""

    def __init__(
        self, labels: Iterable[Label], aliases: Mapping[Any, Label], exact: bool = False
    ) -> None:
        own = {key_of(label): label for label in labels}
        meant = [*own.items(), *((a, own.get(key_of(to), to)) for a, to in aliases.items())]
        self._tables: list[tuple[Callable[[Label], Hashable], dict[Hashable, set[Label]]]] = []
        for form in (key_of,) if exact else (key_of, loosely, _bare):
            table: dict[Hashable, set[Label]] = {}
            for spelling, label in meant:
                table.setdefault(form(spelling), set()).add(label)
            self._tables.append((form, table))

    def find(self, spelling: Label) -> Label | None:
        for form, table in self._tables:
            if len(found := table.get(form(spelling), set())) == 1:
                (label,) = found
                return spelling if key_of(label) == key_of(spelling) else label
        return None

    def renamed(self, answers: Sequence[Any], kind: Kind) -> tuple[list[Any], set[Label]]:
        """Return the answers as the taxonomy spells them, and the strays, which stay as given."""
        if kind == "regression":
            return [*answers], set()
        given = {x for row in answers for x in row} if kind == "multi-label" else {*answers}
        found = {spelling: self.find(spelling) for spelling in given}
        names = {spelling: spelling if to is None else to for spelling, to in found.items()}
        strays = {spelling for spelling, to in found.items() if to is None}
        if kind == "multi-label":
            return [tuple(dict.fromkeys(map(names.get, row))) for row in answers], strays
        return [names[answer] for answer in answers], strays


def names_of(options: TaskOptions) -> Names:
    labels = [*(options.labels if isinstance(options.labels, dict) else ())]
    labels += [*options.aliases.values(), *options.parents, *options.parents.values()]
    labels += [] if options.catch_all is None else [options.catch_all]
    return Names(labels[::-1], options.aliases, exact=options.merge_labels is False)


def conformed(
    answers: list[Any], kind: Kind, options: TaskOptions, frame: Frame, rows: Sequence[int]
) -> tuple[list[Any], list[bool]]:
    """Spell the answers of these rows as the taxonomy does, and mark those to keep."""
    strays: set[Label] = set()
    if options.labels or options.aliases or options.parents or options.catch_all is not None:
        answers, strays = names_of(options).renamed(answers, kind)
    if not (strays and isinstance(options.labels, dict)):
        return answers, [True] * len(answers)
    each = answers if kind == "multi-label" else [(answer,) for answer in answers]
    kept = [strays.isdisjoint(labels) for labels in each]
    counts = Counter(label for labels in each for label in labels if label in strays)
    shown = ", ".join(f"{listed([label])} ({n:,})" for label, n in counts.most_common(_SHOWN))
    shown += f" and {len(counts) - _SHOWN:,} more" * (len(counts) > _SHOWN)
    if len(counts) > 1 and not any(kept):
        raise SettingError(
            f"{frame.source} has rows of {shown}, but its labels are {listed(options.labels, 5)}. "
            "Spell them alike, or say which task the names are for, as in --labels TASK=FILE. Raw "
            "text is given as --unlabelled."
        )
    problem = (
        f"{frame.source}: {kept.count(False):,} of {len(kept):,} rows, from {frame.unit} "
        f"{frame.lines[rows[kept.index(False)]]} on, have a label that is not listed: {shown}."
    )
    if options.strays != "skip":
        raise DataError(
            f"{problem} List each as a label or an alias, or skip those rows with --set "
            "strays=skip (strays= in Python)."
        )
    log.info(f"{problem} They are skipped.")
    return answers, kept


def resolved(options: TaskOptions, place: str) -> TaskOptions:
    """Spell each name in the taxonomy in one way, and refuse one that contradicts itself."""
    if not (options.aliases or options.parents or options.catch_all is not None):
        return options
    labels = [*(options.labels if isinstance(options.labels, dict) else ())]
    listing = Names(labels, {})
    aliases: dict[Label, Label] = {}
    for alias, label in options.aliases.items():
        if (found := listing.find(label) if labels else label) is None:
            raise SettingError(f"{place}in aliases: {unknown('label', label, map(str, labels))}")
        aliases[alias] = found
    taken = {*map(key_of, [*labels, *aliases.values()])}
    if both := [a for a, to in aliases.items() if key_of(a) in taken - {key_of(to)}]:
        raise SettingError(
            f"{place}{listed(both)} cannot be a label and an alias of another. To merge two "
            "labels, list only the one that stays."
        )
    names, unlisted = Names([*labels, *aliases.values()], aliases), dict[str, Label]()

    def spelled(name: Label) -> Label:
        found = names.find(name)
        return unlisted.setdefault(_bare(name), name) if found is None else found

    parents = {spelled(label): spelled(parent) for label, parent in options.parents.items()}
    paths_of([*parents], parents, place)
    catch_all = None if options.catch_all is None else spelled(options.catch_all)
    update = {"aliases": aliases, "parents": parents, "catch_all": catch_all}
    return options.model_copy(update=update)


def classes_of(options: TaskOptions) -> list[Label]:
    """Return the labels that a task has even without rows. A parent needs rows to be one."""
    parents = {*map(key_of, options.parents.values())}
    names = options.labels if isinstance(options.labels, dict) else ()
    leaves = [name for name in names if key_of(name) not in parents]
    if options.catch_all is None or key_of(options.catch_all) in map(key_of, leaves):
        return leaves
    return [*leaves, options.catch_all]


def paths_of(
    labels: Sequence[Label], parents: Mapping[Label, Label], place: str = ""
) -> tuple[tuple[Label, ...], ...]:
    """Return the path from the top down to each label, or none if no label has a parent."""
    own = {key_of(name): name for name in (*parents.values(), *labels)}
    above = {key_of(label): own[key_of(parent)] for label, parent in parents.items()}
    paths = []
    for label in labels:
        path = [label]
        while (parent := above.get(key_of(path[-1]))) is not None:
            if parent in path:
                raise SettingError(
                    f"{place}{parent!r:.60} is its own ancestor, by way of {listed(path)}. Leave "
                    "the parent of a top label empty."
                )
            path.append(parent)
        paths.append(tuple(path[::-1]))
    return tuple(paths) if any(len(path) > 1 for path in paths) else ()
