"""A compact model. NumPy takes longer to import than a few texts to label, so it comes on need."""

import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import cached_property
from operator import index
from typing import TYPE_CHECKING, Any, TypeAlias

from .container import Container, ModelError, reporting_damage, require
from .records import read, text_keys
from .scorer import TextScorer
from .task import CompactTask

if TYPE_CHECKING:
    from .batch_scorer import Array, BatchScorer

Inputs: TypeAlias = Iterable[str] | Iterable[Mapping[str, Any]]

_FEW_CHARACTERS = 1000
_BATCH = 2048


def load(source: str | os.PathLike[str] | bytes) -> "Model":
    """Open a compact file, given as its path or its bytes. Raises `ModelError` if it is damaged."""
    if isinstance(source, bytes | bytearray | memoryview):
        return Model(bytes(source), "The model")
    if os.path.isdir(source):  # noqa: PTH112
        raise ModelError(
            f"{source} is a folder. Give the file of: manyhead export {source} --format compact"
        )
    with open(source, "rb") as file:  # noqa: PTH123  pathlib is slow to import.
        return Model(file.read(), os.fspath(source))


class Model:
    """What `load` returns. Safe to use from several threads.

    Inputs are texts, or records with the task's columns as their keys.
    `task` may be left out where the model has a main task, or only one.
    """

    def __init__(self, data: bytes, name: str) -> None:
        self.data, self._name = data, name
        with reporting_damage(name):
            file = Container(data, name)
            self.manifest, self._scorer = file.manifest, TextScorer(file)
            tasks = [
                CompactTask(task, len(self._scorer.head_of)) for task in self.manifest["tasks"]
            ]
            self._tasks, self._main = {task.name: task for task in tasks}, self.manifest["main"]
            require(tasks and self._main in (None, *self._tasks), "its tasks are invalid")
        self._matrices: dict[str, Array] = {}

    def __reduce__(self) -> tuple[Any, ...]:
        return Model, (self.data, self._name)

    @property
    def tasks(self) -> list[str]:
        return list(self._tasks)

    def labels(self, task: str | None = None) -> list[Any]:
        """Return a task's labels, in the order of `predict_proba`'s columns."""
        return list(self._task(task).labels)

    def predict(
        self, inputs: Inputs, task: str | None = None, *, min_confidence: float | None = None
    ) -> list[Any]:
        """Return one prediction for each text: a label, a list of labels, or a float.

        It is `None` where the confidence is under `min_confidence`, or by default under the
        confidence threshold that the task was trained with.
        """
        _check_threshold(given := min_confidence)
        texts = _texts(inputs, [chosen := self._task(task)], promised=given is None)
        abstains = chosen.min_confidence or chosen.least if given is None else given
        plain = chosen.kind in ("single-label", "ordinal") and chosen.catch_all is None
        if plain and not abstains and not _are_few(texts):
            batches = self._batches(texts, [chosen])
            winners = (logits.argmax(axis=1).tolist() for (logits,) in batches)
            return [chosen.labels[best] for batch in winners for best in batch]
        return [chosen.record(row, 0, given)["value"] for (row,) in self._rows(texts, [chosen])]

    def predict_proba(self, inputs: Inputs, task: str | None = None) -> "Array":
        """Return calibrated probabilities, with one column for each of `labels(task)`."""
        import numpy as np

        texts = _texts(inputs, [chosen := self._task(task)])
        if chosen.kind == "regression":
            raise ValueError(f"Task {chosen.name!r} predicts numbers, not classes. Use predict.")
        if chosen.scope_biases:
            rows = [chosen.probabilities(row) for (row,) in self._rows(texts, [chosen])]
            return np.array(rows).reshape(-1, len(chosen.labels))
        logits = chosen.inverse_temperature * self.logits(texts, [chosen.name])[0]
        if chosen.kind == "multi-label":
            shares = 1 / (1 + np.exp(np.minimum(-logits, 700)))
        else:
            odds = np.exp(logits - logits.max(axis=1, keepdims=True))
            shares = odds / odds.sum(axis=1, keepdims=True)
        return shares * (1 - chosen.smoothing) + chosen.least_probability

    def annotate(
        self,
        inputs: Inputs,
        tasks: Sequence[str] | None = None,
        top_k: int = 1,
        *,
        min_confidence: float | None = None,
    ) -> list[dict[str, dict[str, Any]]]:
        """Run several tasks in one pass, by default all.

        Returns a `{task: record}` for each text. A record holds `value` as `predict` gives it,
        its `confidence`, and as `top` the `top_k` likeliest `[label, probability]`. Where labels
        have parents, it has a `path`.
        """
        names = self._tasks if tasks is None else [tasks] if isinstance(tasks, str) else tasks
        chosen = [self._task(name) for name in names]
        _check_threshold(min_confidence)
        if index(top_k) < 1:
            raise ValueError(f"top_k cannot be {top_k!r}. Give a whole number of 1 or more.")
        return [
            {
                task.name: task.record(logits, top_k, min_confidence)
                for task, logits in zip(chosen, rows, strict=True)
            }
            for rows in self._rows(_texts(inputs, chosen, min_confidence is None), chosen)
        ]

    def logits(self, texts: list[str], tasks: Sequence[str]) -> "list[Array]":
        """Return each task's logits before calibration, or a regression's unbounded value."""
        import numpy as np

        chosen = [self._task(name) for name in tasks]
        if not _are_few(texts):
            return list(map(np.concatenate, zip(*self._batches(texts, chosen), strict=True)))
        rows = list(self._rows(texts, chosen))
        return [
            np.array([row[number] for row in rows]).reshape(-1, len(task.bias))
            for number, task in enumerate(chosen)
        ]

    def _rows(self, texts: list[str], tasks: list[CompactTask]) -> Iterator[Sequence[list[float]]]:
        """Yield for each text the logits of each task."""
        if _are_few(texts) or not tasks:
            for text in texts:
                scores = self._scorer.scores(text)
                yield [task.logits(scores, text) for task in tasks]
        else:
            for batch in self._batches(texts, tasks):
                yield from zip(*(logits.tolist() for logits in batch), strict=True)

    def _batches(self, texts: list[str], tasks: list[CompactTask]) -> "Iterator[list[Array]]":
        for first in range(0, len(texts), _BATCH):
            scores = self._batch_scorer.scores(some := texts[first : first + _BATCH])
            yield [
                scores @ self._matrix(t) + ([*map(t.biases, some)] if t.features else t.bias)
                for t in tasks
            ]

    @cached_property
    def _batch_scorer(self) -> "BatchScorer":
        from .batch_scorer import BatchScorer

        return BatchScorer(self._scorer)

    def _matrix(self, task: CompactTask) -> "Array":
        import numpy as np

        if task.name not in self._matrices:
            matrix = np.zeros((len(self._scorer.head_of), len(task.terms)))
            for column, terms in enumerate(task.terms):
                for row, weight in terms:
                    matrix[row, column] += weight
            self._matrices[task.name] = matrix
        return self._matrices[task.name]

    def _task(self, name: str | None) -> CompactTask:
        if name is None:
            name = self.tasks[0] if len(self._tasks) == 1 else self._main
        if isinstance(name, str) and name in self._tasks:
            return self._tasks[name]
        fault = "The model has several tasks" if name is None else f"Unknown task {name!r}"
        raise ValueError(f"{fault}. Name one of: {', '.join(map(repr, self._tasks))}.")


def _texts(inputs: Inputs, tasks: list[CompactTask], promised: bool = False) -> list[str]:
    # Each of these would be read as its letters, its keys or its columns' names.
    if isinstance(inputs, str | bytes | dict) or hasattr(inputs, "columns"):
        raise TypeError(f"The inputs are a {type(inputs).__name__}. Give a list of texts.")
    texts: list[Any] = list(inputs)
    if texts and isinstance(texts[0], Mapping):
        return _read(texts, tasks)
    for position, text in enumerate(texts):
        if not isinstance(text, str):
            raise TypeError(f"Input {position} is a {type(text).__name__}. Give single texts.")
    for task in tasks:
        if task.needs_features and promised and texts:
            raise ValueError(
                f"Task {task.name!r} keeps its precision only with its features. Give records, "
                "with null for a blank. To go by text alone with no promise, give min_confidence."
            )
    return texts


def _read(records: list[Any], tasks: list[CompactTask]) -> list[str]:
    texts: list[str] = []
    features = {f.name: f.edges is not None for task in tasks for f in task.features}
    try:
        keys = text_keys(records[0], (task.text for task in tasks)) if tasks else ()
        for record in records:
            texts.append(read(record, keys, features))
    except ValueError as error:
        raise ValueError(f"Input {len(texts)} {error}") from None
    return texts


def _are_few(texts: list[str]) -> bool:
    return len(texts) + sum(map(len, texts[:_FEW_CHARACTERS])) < _FEW_CHARACTERS


def _check_threshold(given: float | None) -> None:
    if given is not None and not 0 <= given <= 1:
        raise ValueError(f"min_confidence cannot be {given!r}. Give a number from 0 to 1.")
