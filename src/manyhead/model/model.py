"""A trained model, whatever its family.

What only some calls need is imported by them, so that loading and predicting start quickly.
"""

import hashlib
import json
import os
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from itertools import chain
from numbers import Real
from pathlib import Path
from typing import Any, TypeVar

import numpy as np

from manyhead.arrays import Array
from manyhead.errors import DataError, SettingError, listed, unknown
from manyhead.inputs import Inputs, Texts, checked
from manyhead.model.answers import (
    Answers,
    PredictOptions,
    answer,
    building,
    check_count,
    records_by_task,
)
from manyhead.model.family import Family
from manyhead.model.head import Head
from manyhead.model.novelty import novelty_of
from manyhead.parallel import importing
from manyhead.schema import Columns, Label

_View = TypeVar("_View")

PARTS = ("shared", "all")  # As a part, these win over a task of the same name.


class Model:
    """What `manyhead.train` and `manyhead.load` return. Safe to use from several threads.

    Inputs are a sequence of texts, of pairs given as 2-tuples, or of records with the task's
    columns as their keys; or a frame with those columns. A bare text has no known features, so a
    task that promises a precision with features refuses one, unless `min_confidence` is given.
    `task` may be left out where the model has a main task, or only one that takes such inputs.
    For a cascade, `escalate` is the share of its encoder's full work to do, from 0 to 1.
    """

    def __init__(
        self,
        family: Family,
        heads: Iterable[Head],
        main: str | None = None,
        recipe: str | None = None,
    ) -> None:
        self.family = family
        self.heads: Mapping[str, Head] = {head.name: head for head in heads}
        self.main = main
        self.recipe = recipe  # What models share that differ only in their seed.

    def __deepcopy__(self, _: Any) -> "Model":
        return self  # A model never changes, and scikit-learn's `clone` copies its arguments.

    def __repr__(self) -> str:
        return f"<manyhead.Model {self.family.encoder}: {listed(self.heads)}>"

    @property
    def tasks(self) -> list[str]:
        """The tasks' names, in the order of training."""
        return list(self.heads)

    @property
    def fingerprint(self) -> str:
        """A digest of the shared part. Stored shared embeddings are stale once it differs."""
        return self.family.fingerprint

    def labels(self, task: str | None = None) -> list[Label]:
        """Return a task's labels, in the order of `predict_proba`'s columns."""
        return list(self.head_for(task).labels)

    def summary(self) -> dict[str, dict[str, Any]]:
        """Return each task's kind, rows, held-out score and baseline, as training found them."""
        return {
            name: {
                "kind": head.kind,
                "pair": head.pair,
                "labels": len(head.labels),
                "metric": head.metric,
                "min_confidence": head.min_confidence,
                **head.model_dump(
                    mode="json",
                    include={"label_confidences", "parent_confidence"},
                    exclude_defaults=True,
                ),
                **({} if head.max_novelty is None else {"max_novelty": head.max_novelty}),
                **(head.summary.model_dump(mode="json") if head.summary else {}),
                **self.family.routing(name),
            }
            for name, head in self.heads.items()
        }

    def predict(
        self,
        inputs: Iterable[Any],
        task: str | None = None,
        *,
        min_confidence: float | None = None,
        max_novelty: float | None = None,
        escalate: float | None = None,
    ) -> list[Any]:
        """Return one answer for each input: a label, a list of labels, or a float.

        The answer is `None` where the confidence is under `min_confidence`, or the novelty is above
        `max_novelty`. Both are by default those that the task was trained with.
        """
        rows, head = self._for_one_task(inputs, task)
        options = PredictOptions([head.name], 1, min_confidence, max_novelty, escalate, False)
        batches = self._viewed(rows, options, lambda answers: answers[0].values())
        return list(chain.from_iterable(batches)) if rows else []

    def predict_proba(
        self, inputs: Iterable[Any], task: str | None = None, *, escalate: float | None = None
    ) -> Array:
        """Return calibrated probabilities, with one column for each of `labels(task)`.

        After `calibrate`, a row may add up to less than 1. The rest is that no label fits.
        """
        rows, head = self._for_one_task(inputs, task)
        if head.kind == "regression":
            raise SettingError(f"Task {head.name!r} predicts numbers, not classes. Use predict.")
        options = PredictOptions([head.name], 1, 0, None, escalate, False)
        batches = self._viewed(rows, options, lambda answers: answers[0].probabilities())
        return np.concatenate([*batches])

    def annotate(
        self,
        inputs: Iterable[Any],
        tasks: Sequence[str] | None = None,
        top_k: int = 1,
        *,
        min_confidence: float | None = None,
        max_novelty: float | None = None,
        escalate: float | None = None,
    ) -> list[dict[str, dict[str, Any]]]:
        """Run several heads in one pass, by default all that fit the inputs.

        Returns a `{task: record}` for each input. A record holds `value` as `predict` gives it,
        its `confidence`, and as `top` the `top_k` likeliest `[label, probability]`. Where labels
        have parents it has a `path`, and where the answer depends on the input's `novelty`, that.
        Where only the start of a long text was read, it has `truncated`.
        """
        if not (tasks is None or isinstance(tasks, str) or (tasks := list(tasks))):
            raise SettingError("tasks is empty. Name some, or leave it out for all that fit.")
        options = PredictOptions(tasks, top_k, min_confidence, max_novelty, escalate)
        return self.records(self.accepted(inputs, tasks), options)

    def novelty(self, inputs: Iterable[Any], task: str | None = None) -> Array:
        """Return how unlike the task's training rows each input is, from 0 to 1.

        That is the share of held-out rows that look more familiar. So of inputs like the training
        rows, about one in twenty is above 0.95.
        """
        rows, head = self._for_one_task(inputs, task)
        batches = rows.map_batches(
            lambda some: novelty_of(self.family, head.name, some), head.width
        )
        return np.concatenate([batch.values for batch in batches])

    def suggest(self, inputs: Iterable[Any], n: int, task: str | None = None) -> list[int]:
        """Return the positions of the `n` inputs that are most worth labelling, the best first.

        The model is unsure of them, and they are unlike each other. Blanks, repeats and the rows
        that the task was trained on are left out, so there may be fewer.
        """
        from manyhead.model.selection import suggest

        rows, head = self._for_one_task(inputs, task)
        check_count("n", n)
        return suggest(self, head, checked(rows.items), int(n))

    def embed(self, inputs: Iterable[Any], part: str = "shared", normalize: bool = True) -> Array:
        """Return a float32 row for each input, of length one if `normalize` is set.

        `part` is `"shared"`, a task's name for its private part, or `"all"` for the shared part
        followed by each private part that takes single texts. A cascade's `"all"` is its encoder's
        vector followed by the static embedding.
        """
        with importing:
            from manyhead.model.embedding import embed

        rows = self.accepted(inputs, None if part in PARTS else part, features=False)
        return embed(self, rows, part, normalize)

    def embed_words(
        self, texts: Iterable[str], part: str = "shared"
    ) -> list[tuple[list[str], Array]]:
        """Return for each text its words, and a float32 row for each word in its context.

        `part` is as for `embed`. A transformer gives its own tokens in place of words.
        """
        from manyhead.model.embedding import embed_words

        rows = self.accepted(texts, None if part in PARTS else part, features=False)
        return embed_words(self, rows, part)

    def evaluate(
        self,
        data: Any,
        *,
        details: bool = False,
        against: "Model | None" = None,
        escalate: float | None = None,
        **options: Any,
    ) -> dict[str, dict[str, Any]]:
        """Score labelled data, given as for `train`, and return `{task: {metric: value}}`.

        A folder gives its test split, or else dev. Rows that a task was trained on are left out.
        `details` adds their number as `trained_on`, and the `split`, the `rows`, the
        `baseline`, the scores of the `classes` and the most frequent `confusions`, those of a
        taxonomy's `levels`, and any promise that is `broken`. `options` are those of `Task`, for
        all of the data. With an older model as `against`, each task that it has too gets `against`:
        its `old` score, our `gain` from `low` to `high`, a `verdict`, as `fell` the classes whose
        F1 is clearly lower, as `abstention` both models' coverage and precision, and what `failed`.
        """
        from manyhead.model.evaluation.data import evaluations_of
        from manyhead.model.evaluation.results import results_of

        model = self.escalating(escalate)
        evaluated = evaluations_of(model, data, options, against=against)
        return results_of(model, evaluated, details, against)

    def calibrate(
        self,
        data: Any,
        *,
        min_precision: float | None = None,
        per_label: bool | None = None,
        **options: Any,
    ) -> "Model":
        """Return a model whose confidences and thresholds are fitted on these labelled rows.

        Nothing is trained again, but a label gains where it is commoner than in training.
        `data` and `options` are as for `evaluate`, but a folder gives its
        dev split. The model should abstain on a row whose label it lacks. `min_precision` is by
        default the task's own, and with `per_label` it is promised for each label too.
        """
        from manyhead.model.recalibration import calibrated

        promise = {"min_precision": min_precision, "per_label": per_label}
        return calibrated(self, data, options | promise)[0]

    def explain(
        self,
        text: str | tuple[str, str] | Mapping[str, Any],
        task: str | None = None,
        *,
        label: Label | None = None,
    ) -> dict[str, Any]:
        """Return each word's part in the score of `label`, by default the likeliest one.

        Where `method` is `"sum"`, `base` and the `part` of all `words` and any `features` add up to
        `score`, and `strongest` lists each label's words. Otherwise a part is what the score loses
        without that word or feature.
        """
        from manyhead.model.explanation import explain

        if not isinstance(text, str | tuple | Mapping):
            raise DataError(
                "explain takes one text, record, or pair as a 2-tuple. Call it for each."
            )
        row = checked(self.accepted([text], task or self.main).items)
        return explain(self, self.head_for(task, row), row, label)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the model as a folder. It replaces an earlier model there, and nothing else."""
        from manyhead.model.serialization import save

        self.require_whole("be saved as a folder")
        save(self, Path(path).expanduser())

    # What follows serves the rest of the package, and is no part of the public interface.

    def answers(self, inputs: Inputs, options: PredictOptions) -> list[Answers]:
        """Return each task's arrays for any number of inputs."""
        batches = self._viewed(inputs, options, lambda answers: answers)
        return list(map(Answers.joined, zip(*batches, strict=True)))

    def records(self, inputs: Inputs, options: PredictOptions) -> list[dict[str, Any]]:
        batches = self._viewed(
            inputs, options, lambda answers: records_by_task(answers, options.top_k)
        )
        with building(len(inputs) * len(options.tasks or self.heads)):
            return list(chain.from_iterable(batches)) if inputs else []

    def scores(self, inputs: Iterable[Any], heads: Sequence[Head]) -> list[Array]:
        """Return each task's scores before calibration."""
        names, width = [head.name for head in heads], sum(head.width for head in heads)
        rows = Inputs.of(inputs, heads[0].pair)
        batches = rows.map_batches(lambda batch: self.family.scores(batch, names), width)
        return [np.concatenate(blocks) for blocks in zip(*batches, strict=True)]

    def escalating(self, share: float | None) -> "Model":
        """Return a cascade that does this share of its full work. `None` leaves any model as is."""
        if share is None:
            return self
        if isinstance(share, bool) or not (isinstance(share, Real) and 0 <= float(share) <= 1):
            raise SettingError(f"escalate cannot be {share!r}. Give a share from 0 to 1.")
        family, heads = self.family.escalating(float(share)), [*self.heads.values()]
        if not share:  # Then the first stage decides as it would alone.
            first = family.first_stage()[1]  # The family's scores have these temperatures already.
            for place, head in enumerate(heads):
                alone = self.first_stage_head(head.name)
                sharpness = alone.sharpness / first[head.name].sharpness
                heads[place] = head.deciding_as(alone, sharpness=sharpness)
        return Model(family, heads, self.main, self.recipe)

    def first_stage_head(self, task: str) -> Head:
        """Return the head that decides from the first stage's scores, with no use of novelty."""
        head = self.heads[task]
        if head.alone:
            return head.deciding_as(head.alone, alone=None)
        return self.family.first_stage()[1].get(task, head)

    def revision(self) -> str:
        """Return a digest of the whole model, where its fingerprint covers only the shared part."""
        config, tensors = self.family.state()
        heads = [head.model_dump_json() for head in self.heads.values()]
        digest = hashlib.sha256(json.dumps([config, heads]).encode())
        for _, array in sorted(tensors.items()):
            digest.update(array.tobytes())
        return digest.hexdigest()[:16]

    def require_whole(self, action: str) -> None:
        if self.family.only_predicts:
            raise SettingError(
                f"A compact file only predicts, and cannot {action}. Use the model that it was "
                "exported from."
            )

    def head_for(self, task: str | None, inputs: Inputs | None = None) -> Head:
        """Return a task's head, or the default one. It must take the inputs, if there are any."""
        if task is None:
            fitting = [head.name for head in self._chosen(None, inputs)]
            if len(fitting) > 1 and self.main not in fitting:
                raise SettingError(f"The model has several tasks. Name one of: {listed(fitting)}.")
            task = self.main if self.main in fitting else fitting[0]
        if not isinstance(task, str) or task not in self.heads:
            raise SettingError(unknown("task", task, self.heads))
        head = self.heads[task]
        if inputs and inputs.pair != head.pair:
            takes = (
                "pairs of texts (in Python, 2-tuples)" if head.pair else "single texts, not pairs"
            )
            raise DataError(f"Task {task!r} takes {takes}.")
        return head

    def heads_for(self, inputs: Inputs, options: PredictOptions) -> list[Head]:
        """Return the heads that are asked for. They must take the inputs."""
        heads = self._chosen(options.tasks, inputs)
        for head in heads:
            if head.needs_features and options.min_confidence is None:
                with importing:
                    from manyhead.model.records import require_features
                require_features(head, inputs)
        return heads

    def _chosen(self, tasks: str | Sequence[str] | None, inputs: Inputs | None) -> list[Head]:
        if not self.heads:
            raise SettingError("The model has no tasks, so it only embeds. Train it on some data.")
        if tasks is None:
            tasks = [h.name for h in self.heads.values() if not inputs or h.pair == inputs.pair]
            tasks = tasks or self.tasks  # None fits: let the first say what it takes.
        return [self.head_for(t, inputs) for t in ([tasks] if isinstance(tasks, str) else tasks)]

    def _viewed(
        self, inputs: Inputs, options: PredictOptions, view: Callable[[list[Answers]], _View]
    ) -> Iterator[_View]:
        """Give a view of each batch's answers, so that no more than a batch's scores are held."""
        model = self.escalating(options.escalate)
        heads = model.heads_for(inputs, options)
        width = sum(head.width for head in heads)
        return inputs.map_batches(lambda b: view(answer(model.family, heads, b, options)), width)

    def _for_one_task(self, given: Any, task: str | None) -> tuple[Inputs, Head]:
        head = self.head_for(task, inputs := self.accepted(given, task or self.main))
        return inputs or Inputs.of([], head.pair), head

    def accepted(
        self, given: Any, tasks: str | Sequence[str] | None, features: bool = True
    ) -> Inputs:
        """The door for a user's inputs. Tables and records give the columns of these tasks."""
        if isinstance(given, Inputs):
            return given
        if isinstance(given, list) and not (given and isinstance(given[0], Mapping)):
            # Texts are checked in their batches: a pass of its own would fetch each again.
            return Texts(given) if given and type(given[0]) is str else checked(given)
        with importing:
            from manyhead.model.records import inputs_of

        heads = self._chosen(tasks, None) if self.heads else []
        known = {h.name: h.columns if features else h.columns.without_features() for h in heads}
        return inputs_of(given, known or {"shared": Columns(text=("text",))})
