"""A task's examples, ready for training."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from manyhead.arrays import Array
from manyhead.data.clusters import clusters
from manyhead.data.digests import checksums, digests, of_pairs
from manyhead.data.targets import encode
from manyhead.data.task_options import TaskOptions
from manyhead.errors import listed
from manyhead.inputs import Inputs
from manyhead.io.table import Frame
from manyhead.schema import METRICS, Columns, Kind, Label
from manyhead.text.canonical import canonical_forms


@dataclass(frozen=True)
class Examples:
    """`targets` are class numbers, a boolean matrix for multi-label, or floats for regression."""

    inputs: Inputs
    targets: Array
    topics: Array | None = None  # For the metrics that go by topic.
    ids: Array | None = None  # After `take`: each row's position in its whole split.
    places: Array | None = None  # Where each row was read. See `places_in`.
    weights: Array | None = None  # Those of `row_weight`, with a mean of one in training.

    def __post_init__(self) -> None:
        object.__setattr__(self, "inputs", Inputs.of(self.inputs))

    @classmethod
    def joined(cls, parts: Sequence["Examples"]) -> "Examples":
        topics = [part.topics for part in parts if part.topics is not None]
        places = [part.places for part in parts if part.places is not None]
        weights = None
        if given := [part.weights for part in parts if part.weights is not None and len(part)]:
            mean = np.concatenate(given).mean()  # For the rows that have none.
            weights = np.concatenate(
                [p.counted * (mean if p.weights is None else 1) for p in parts]
            )
        return cls(
            Inputs.of(item for part in parts for item in part.inputs),
            np.concatenate([part.targets for part in parts]),
            np.concatenate(topics) if topics else None,
            places=np.concatenate(places) if places and len(places) == len(parts) else None,
            weights=weights,
        )

    def __len__(self) -> int:
        return len(self.inputs)

    @property
    def counted(self) -> Array:
        """How much each row counts."""
        return np.ones(len(self), np.float32) if self.weights is None else self.weights

    @property
    def pair(self) -> bool:
        return self.inputs.pair

    def _forms(self) -> list[str]:
        """Return the canonical forms. They are too large to keep, so only their digests are."""
        forms = canonical_forms(self.inputs.texts)
        if "digests" not in vars(self):
            vars(self)["digests"] = checksums(forms)
        return forms

    @cached_property
    def digests(self) -> Array:
        return of_pairs(self.text_digests) if self.pair else digests(self.inputs)

    @cached_property
    def text_digests(self) -> Array:
        """Of each single text, or each side of a pair, with a line for each row."""
        if not self.pair:
            return self.digests[:, None]
        return digests(self.inputs.texts).reshape(-1, 2)

    @cached_property
    def clusters(self) -> Array:
        """A number for each row, which it shares with its near-duplicates."""
        return self.digests if self.pair else clusters(self.inputs.texts, self._forms())

    @cached_property
    def distinct(self) -> Array:
        """The first row of each cluster."""
        return np.sort(np.unique(self.clusters, return_index=True)[1])

    def repeated_by(self, others: "Examples") -> Array:
        """Mark those of the other rows that are near-duplicates of one of these."""
        if self.pair:
            return np.isin(others.digests, self.digests)
        both = clusters(self.inputs.texts + others.inputs.texts, self._forms() + others._forms())
        vars(self).setdefault("clusters", both[: len(self)])  # Spares the folds the same search.
        return both[len(self) :] < len(self)

    def take(self, rows: Array) -> "Examples":
        topics = None if self.topics is None else self.topics[rows]
        ids = rows if self.ids is None else self.ids[rows]
        places = None if self.places is None else self.places[rows]
        weights = None if self.weights is None else self.weights[rows]
        taken = Examples(self.inputs.take(rows), self.targets[rows], topics, ids, places, weights)
        for name in vars(self).keys() & {"digests", "clusters"}:  # What is worked out already.
            vars(taken)[name] = vars(self)[name][rows]
        return taken


def places_in(frame: Frame, rows: Sequence[int] | Array) -> Array:
    """Return for each row its source, its unit and its number: `("a.csv", "line", 7)`."""
    places = np.empty((len(rows), 3), object)
    places[:, 0], places[:, 1] = frame.source, frame.unit
    places[:, 2] = np.array(frame.lines, object)[rows]
    return places


class PseudoLabelled(NamedTuple):
    """Raw inputs with a teacher's answers. They are trained on, and never held out."""

    rows: Examples
    probabilities: Array | None


@dataclass(frozen=True, eq=False)
class Dataset:
    name: str
    source: str
    kind: Kind
    labels: tuple[Label, ...]
    columns: Columns
    options: TaskOptions
    train: Examples
    dev: Examples | None = None
    whole_dev: Examples | None = None  # If `dev` is without those that repeat training rows.
    groups: list[Any] | None = None  # Of the training rows, as are the next three.
    times: Array | None = None
    folds: Array | None = None  # If given, every one of them is held out. See `data.folds`.
    lines: list[int] = field(default_factory=list)
    positions: Array | None = None  # In the table, which may have unlabelled rows too.
    unit: str = "line"
    unlabelled: int = 0
    unused: tuple[str, ...] = ()  # The table's columns that are neither input nor task.
    table: str = ""  # The name of the source, which may hold other tasks too.
    origin: Any = None  # The data as it was given, with all its splits.
    classes: tuple[int, ...] = ()  # The labels that `class_f1` averages over.
    parts: tuple["Dataset", ...] = ()  # The data sets that it was joined from, if several.
    pseudo: PseudoLabelled | None = None
    suggested: bool = False  # Whether `suggest` chose some of its rows.
    blank: int = 0  # The labelled rows that are left out since they have no text.
    table_rows: int = 0  # All rows of its table, those of other splits too.
    test_inputs: Inputs | None = None  # Of the rows that a column marks as test.
    inferred: bool = False  # Whether only its cells, and no name, made the column a task.
    doubt: str = ""  # Why it may have been misread. Training refuses it, if it is not left out.

    @property
    def pair(self) -> bool:
        return self.columns.pair is not None

    @property
    def metric(self) -> str:
        return self.options.metric or METRICS[self.kind][0]

    @property
    def balanced(self) -> bool:
        return self.metric != "accuracy" if self.options.balance is None else self.options.balance

    @property
    def width(self) -> int:
        """How many scores the task has."""
        return len(self.labels) or 1

    @property
    def catch_all(self) -> int | None:
        """The number of the label for inputs that fit no other."""
        if (label := self.options.catch_all) is None:
            return None
        return int(encode([label], "single-label", self.labels, self.name)[0][0])

    @property
    def _lack_rows(self) -> Array:
        """Marks such labels, among all but the catch-all, which needs none."""
        return (self.label_counts() == 0)[np.arange(len(self.labels)) != self.catch_all]

    @property
    def needs_names(self) -> bool:
        """Whether the rows alone fall short: some labels have none, or raw text was labelled."""
        return bool(self.options.labels) and bool(self.pseudo or self._lack_rows.any())

    @property
    def partly_named(self) -> bool:
        """Whether so many labels lack rows that biases fitted to the rows would rule those out."""
        exclusive = self.kind in ("single-label", "ordinal") and bool(self.options.labels)
        return exclusive and bool(self._lack_rows.mean() > 0.1)

    def keeping(self, rows: Array) -> "Dataset":
        """Return the task with only these of its training rows."""
        groups = None if self.groups is None else [self.groups[row] for row in rows.tolist()]
        times = None if self.times is None else self.times[rows]
        folds = None if self.folds is None else self.folds[rows]
        lines = [self.lines[row] for row in rows.tolist()] if self.lines else []
        of_rows: dict[str, Any] = {
            "groups": groups,
            "times": times,
            "folds": folds,
            "lines": lines,
            "positions": None if self.positions is None else self.positions[rows],
            "parts": (),
        }
        return replace(self, train=replace(self.train.take(rows), ids=None), **of_rows)

    def sample_texts(self) -> list[str]:
        return self.train.inputs[:: max(len(self.train) // 200, 1)].texts

    def described(self) -> str:
        """Say in one line how the data was understood."""
        if not len(self.train):
            return f"Task {self.name!r}: {len(self.labels):,} labels, known by their names alone"
        columns = self.columns
        inputs = " and ".join(map(repr, columns.pair or columns.text))
        for name in columns.features:
            inputs += f" and the {'numbers' if name in columns.numbers else 'categories'} {name!r}"
        labels = listed(columns.label, most=4) or "sampled negatives"
        return (
            f"Task {self.name!r}: {len(self.train):,} rows, {self.kind}, from {inputs} to {labels}"
        )

    def label_counts(self, weighted: bool = False) -> Array:
        targets, weights = self.train.targets, self.train.weights if weighted else None
        if self.kind == "multi-label":
            return targets.sum(axis=0) if weights is None else weights @ targets
        return np.bincount(targets, weights, len(self.labels)) if self.labels else np.zeros(0, int)
