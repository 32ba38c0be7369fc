"""Each word's part in a decision."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from manyhead.arrays import Array
from manyhead.data.targets import encode
from manyhead.errors import SettingError, unknown
from manyhead.inputs import Inputs
from manyhead.model.answers import PredictOptions
from manyhead.model.head import Head
from manyhead.model.model import Model
from manyhead.model.occlusion import check_cancelled, occlusion
from manyhead.runtime.records import TextWithFeatures
from manyhead.schema import Label
from manyhead.text.characters import normalise, word_spans

_STRONGEST = 10


def explanations(
    model: Model,
    item: str | tuple[str, str] | None,
    tasks: Sequence[str] | None,
    label: Label | None,
) -> dict[str, dict[str, Any]]:
    """For the command and the server: by default, each task that takes the input and the label."""
    if not tasks:
        heads = [h for h in model.heads.values() if h.pair == isinstance(item, tuple)]
        asked = ["" if label is None else label]
        having = [h for h in heads if not encode(asked, "ordinal", h.labels, h.name)[1]]
        if label is not None and not having:
            having = [head for head in heads if head.labels]
        tasks = [head.name for head in having or heads] or model.tasks[:1]
    given = TextWithFeatures.of("", {}) if item is None else item
    explained = {task: model.explain(given, task, label=label) for task in tasks}
    if item is None and label is not None:
        for task in explained.values():
            task["strongest"] = [e for e in task["strongest"] if e["label"] == task["label"]]
    if item is None and not all(task["strongest"] for task in explained.values()):
        raise SettingError("Only a fast model's folder lists its strongest words. Give a text.")
    return explained


def explain(model: Model, head: Head, row: Inputs, label: Label | None) -> dict[str, Any]:
    """`row` holds one input."""
    check_cancelled.get()()
    model, head = _on_its_route(model, head, row)
    (answers,) = model.answers(row, PredictOptions([head.name]))
    (record,) = answers.records(1)

    def score(inputs: list[Any]) -> Array:
        return model.scores(inputs, [head])[0]

    def loss(shortened: list[tuple[str, ...]]) -> Array:
        inputs = [t if head.pair else TextWithFeatures.of(t[0], features) for t in shortened]
        return total - _toward(head, score(inputs))[:, column]

    scores, texts = answers.scores, tuple(row.texts)
    given = getattr(row[0], "features", {})
    features = {name: given[name] for name in head.columns.features if name in given}
    column = _column(head, scores, label)
    total = float(_toward(head, scores)[0, column])
    shift = head.shifts[column] - float(np.mean(head.shifts)) if head.shifts else 0.0
    if not head.pair and (terms := model.family.word_parts(texts[0], head.name)):
        written = [texts[0][a:b] for a, b in word_spans(texts[0])]
        words = written if [*map(normalise, written)] == terms.words else terms.words
        method, named = "sum", [(0, word) for word in words]
        parts = _toward(head, terms.parts)[:, column]
        base = float(_toward(head, terms.base[None])[0, column]) + shift
        strongest = _strongest(head, model.family.common_words(head.name), score)
    else:
        spans, parts, word_by_word = occlusion(texts, loss)
        method = "leave-one-out" if word_by_word else "occlusion"
        named = [(side, texts[side][start:end]) for side, start, end in spans]
        base, strongest = None, []
    of_features = []
    for name, value in features.items():
        without = TextWithFeatures.of(texts[0], {n: v for n, v in features.items() if n != name})
        part = total - float(_toward(head, score([without]))[0, column])
        of_features.append({"name": name, "value": None if value == "" else value, "part": part})
    return {
        "task": head.name,
        "value": record["value"],
        "confidence": record["confidence"],
        "label": head.labels[column] if head.labels else None,
        "score": total + shift,
        "method": method,
        "base": base,
        "words": [
            {"word": word, "side": side, "part": part}
            for (side, word), part in zip(named, parts.tolist(), strict=True)
        ],
        **({"features": of_features} if head.columns.features else {}),
        "strongest": strongest,
        **{key: record[key] for key in ("path", "novelty", "truncated") if key in record},
    }


def _on_its_route(model: Model, head: Head, row: Inputs) -> tuple[Model, Head]:
    """Return a model that sends every shortened input the way that the whole one goes."""
    if row[0] and model.family.escalates(row, head.name)[0]:
        return Model(model.family.on_route_of(row, head.name), [head]), head
    first, heads = model.family.first_stage()
    if own := heads.get(head.name):  # A cascade's scores have this temperature already.
        head = head.model_copy(update={"sharpness": head.sharpness * own.sharpness})
    return Model(first, [head]), head


def _column(head: Head, scores: Array, label: Label | None) -> int:
    if label is None:
        return int(head.logits(scores)[0].argmax())
    if not head.labels:
        raise SettingError(f"Task {head.name!r} predicts numbers. Leave out the label.")
    numbers, new = encode([label], "single-label", head.labels, head.name)
    if new:
        raise SettingError(unknown("label", label, map(str, head.labels)))
    return int(numbers[0])


def _toward(head: Head, scores: Array) -> Array:
    """Return calibrated logits. Where labels compete, only their lead over the mean matters."""
    logits = scores.astype(np.float64) * head.sharpness
    return logits - logits.mean(axis=1, keepdims=True) if head.exclusive else logits


def _strongest(
    head: Head, words: list[str], score: Callable[[list[str]], Array]
) -> list[dict[str, Any]]:
    """List the words that, as a text by themselves, speak most for each label."""
    scores = _toward(head, score(["", *words]))
    lifts, labels = scores[1:] - scores[0], head.labels
    if not labels:
        lifts, labels = np.hstack([lifts, -lifts]), ("higher", "lower")
    best = np.argsort(-lifts, axis=0, kind="stable")[:_STRONGEST]
    return [
        {"label": label, "words": [words[n] for n in best[:, column] if lifts[n, column] > 0]}
        for column, label in enumerate(labels)
    ]
