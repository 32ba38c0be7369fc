import json

import pandas as pd
import pytest

import manyhead
from tests.io.exports import LABELS, MULTI, NAMES, ROWS, SETS, TEXTS, assert_read, lines
from tests.samples import answers, dataset

SHAPES = {
    "objects": lambda t, x: {"id": 1, "data": {"text": t}, "meta": {"label": x}},
    "deep": lambda t, x: {"doc": {"fields": {"body": t}}, "gold": {"first": {"trade": x}}},
    "named-input": lambda t, x: {"input": {"text": t}, "output": {"label": x}},
    "one-key": lambda t, x: {"row": {"complaint": t, "trade": x}},
    "named": lambda t, x: {"text": t, "intent": {"id": 7, "name": x}, "repo": {"name": t[0]}},
    "named-list": lambda t, x: {"text": t, "labels": [{"id": 7, "name": x, "color": "f00"}]},
    "guessed": lambda t, x: {"text": t, "prediction": {"label": t[0]}, "truth": {"trade": x}},
    "person": lambda t, x: {"user": {"description": t[::-1]}, "post": {"body": t}, "trade": x},
    "cats": lambda t, x: {"text": t, "cats": {name: float(name == x) for name in NAMES}},
    "cats-true": lambda t, x: {"text": t, "cats": {name: name == x for name in NAMES}},
    "vertex": lambda t, x: {"textContent": t, "classificationAnnotation": {"displayName": x}},
    "fields": lambda t, x: {"fields": [{"name": "text", "value": t}, {"name": "y", "value": x}]},
    "turns": lambda t, x: {
        "prompt": [{"role": "user", "content": t}],
        "completion": [{"role": "assistant", "content": x}],
    },
    "bare-turns": lambda t, x: [
        {"role": "user", "content": t},
        {"role": "assistant", "content": x},
    ],
    "two-items": lambda t, x: {"id": 1, "example": [t, x]},
    "list": lambda t, x: [t, x],
    "list-label-first": lambda t, x: [x, t],
    "list-cats": lambda t, x: [t, {"cats": {name: int(name == x) for name in NAMES}}],
}


@pytest.mark.parametrize("shape", SHAPES)
def test_texts_and_labels_are_found_inside_json(write, shape):
    objects = [SHAPES[shape](*row) for row in ROWS]
    assert_read(write("t.jsonl", lines(objects)))
    assert_read(write("t.json", json.dumps(objects, indent=1)))


OBJECTS = [{"text": text, "intent": label} for text, label in ROWS]
BY_LABEL = {name: [text for text, label in ROWS if label == name] for name in NAMES}


@pytest.mark.parametrize(
    "document",
    [
        {"rasa_nlu_data": {"common_examples": OBJECTS, "regex_features": [{"name": "zip"}]}},
        {"name": "app", "intents": [{"name": name} for name in NAMES], "utterances": OBJECTS},
        {"intents": [{"tag": x, "patterns": t, "responses": ["Hi"]} for x, t in BY_LABEL.items()]},
        {"columns": ["text", "label"], "index": [*range(7)], "data": ROWS},
        {"data": ROWS},
        {"took": 1, "hits": {"total": {"value": 7}, "hits": [{"_source": o} for o in OBJECTS]}},
        {"features": [{"name": "text"}], "rows": [{"row_idx": 0, "row": o} for o in OBJECTS]},
        {"version": 1, "data": {"train": ROWS, "dev": ROWS[:2]}},
        {
            "intents": [
                {"intent": x, "description": "", "examples": [{"text": t} for t in texts]}
                for x, texts in BY_LABEL.items()
            ],
            "entities": [{"entity": "room"}],
        },
        [["text", "label"], *ROWS],
        BY_LABEL,
    ],
)
def test_rows_are_found_in_a_document(write, document):
    found = dataset(write("t.json", json.dumps(document)))
    assert sorted(zip(found.train.inputs, answers(found), strict=True)) == sorted(ROWS)


def test_paths_name_what_cannot_be_inferred(write):
    objects = [
        {"a": {"text": t, "b": [t.upper()]}, "c": {"text": "x"}, "tags": [{"k": n} for n in x]}
        for t, x in MULTI
    ]
    for path in write("t.jsonl", lines(objects)), write("t.pq", pd.DataFrame(objects).to_parquet()):
        assert_read(path, SETS, text="a.text", label="tags.k")
        pairs = [(text, text.upper()) for text in TEXTS]
        assert_read(path, SETS, pairs, pair=("a.text", "a.b.0"), label="tags.k")
        with pytest.raises(manyhead.DataError, match=r"'a\.text', 'c\.text'\. Name one"):
            dataset(path)
        with pytest.raises(manyhead.DataError, match=r"Did you mean 'a\.text'"):
            dataset(path, text="a.txt")


def test_a_name_with_a_dot_is_first_a_column():
    assert answers(dataset({"a.text": TEXTS, "a.label": LABELS}, text="a.text")) == LABELS


@pytest.mark.parametrize(
    ("label", "message"),
    [
        ([{"start": 0, "end": 3, "label": "X"}], "marks spans"),
        ({"name": "a", "confidence": 0.7}, "by its path"),
        ({"a": 0.7, "b": 0.3}, "not plainly a label"),
    ],
)
def test_spans_and_scores_are_no_labels(label, message):
    with pytest.raises(manyhead.DataError, match=f"position 0: 'label' .*{message}"):
        dataset([{"text": text, "label": label} for text in TEXTS])
