import gc

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

import manyhead
from manyhead import Task
from manyhead.model.answers import building
from tests.samples import EXAMPLES, sentence, themed

TEXTS = ["I was charged twice on my invoice", "The courier lost my parcel"]


def test_the_verbs_agree(desk):
    probabilities = desk.predict_proba(TEXTS, "topic")
    records = [row["topic"] for row in desk.annotate(TEXTS, top_k=2)]
    assert desk.predict(TEXTS, "topic") == [r["value"] for r in records] == ["billing", "shipping"]
    for record, row in zip(records, probabilities, strict=True):
        best = np.argsort(-row)[:2]
        assert record["top"] == [[desk.labels("topic")[i], row[i]] for i in best]
        assert record["confidence"] == row.max()
    assert desk.annotate(TEXTS)[0]["topic"] == {**records[0], "top": records[0]["top"][:1]}


def test_annotate_runs_the_heads_that_fit(desk):
    assert list(desk.annotate(TEXTS)[0]) == ["topic", "urgency"]
    assert list(desk.annotate(TEXTS, ["urgency"])[0]) == ["urgency"]
    assert desk.annotate([tuple(TEXTS)]) == desk.annotate(
        [{"text_a": TEXTS[0], "text_b": TEXTS[1]}]
    )
    assert list(desk.annotate([tuple(TEXTS)])[0]) == ["duplicates"]


@pytest.mark.parametrize(
    "make",
    [
        tuple,
        iter,
        np.array,
        pd.Series,
        pl.Series,
        lambda texts: pd.DataFrame({pd.NA: 1, 2: 3, "text": pd.array(texts, "string[pyarrow]")}),
        lambda texts: pd.Series(texts, ["to_arrow"] * len(texts), "string[pyarrow]"),
        lambda t: pd.DataFrame({"text": t}),
        lambda t: list(np.array(t)),
    ],
)
def test_inputs_may_be_any_sequence(desk, make):
    assert desk.predict(make(TEXTS), "topic") == ["billing", "shipping"]


def test_no_inputs(desk):
    assert desk.predict([], "topic") == desk.annotate([]) == []
    assert desk.predict_proba([], "duplicates").shape == (0, 2)
    assert desk.embed([]).shape == (0, 256)


def test_embeddings(desk):
    parts = {part: desk.embed(TEXTS, part) for part in ("shared", "topic", "all")}
    assert [array.shape[1] for array in parts.values()] == [256, 5, 256 + 5 + 3]
    for array in parts.values():
        assert array.dtype == np.float32
        np.testing.assert_allclose(np.linalg.norm(array, axis=1), 1, rtol=1e-5)
    raw = desk.embed(TEXTS, normalize=False)
    np.testing.assert_allclose(
        raw / np.linalg.norm(raw, axis=1, keepdims=True), parts["shared"], atol=1e-6
    )
    assert np.argmax(parts["shared"] @ desk.embed(["my package went missing"])[0]) == 1
    assert desk.embed([tuple(TEXTS)], "duplicates").shape == (1, 2)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda m: m.predict(TEXTS), "Name one of: 'topic', 'urgency'"),
        (lambda m: m.predict(TEXTS, "topics"), "Did you mean 'topic'"),
        (lambda m: m.predict(TEXTS, "duplicates"), "takes pairs"),
        (lambda m: m.predict([tuple(TEXTS)], "topic"), "takes single texts"),
        (lambda m: m.predict(TEXTS, "topic", min_confidence=80), "from 0 to 1"),
        (lambda m: m.annotate(TEXTS, top_k=0), "top_k cannot be 0"),
        (lambda m: m.embed(TEXTS, "private"), "Unknown part"),
        (lambda m: m.embed([tuple(TEXTS)]), "embeds single texts"),
    ],
)
def test_mistakes(desk, call, message):
    with pytest.raises(manyhead.ManyheadError, match=message):
        call(desk)


def test_the_main_task_is_the_default(tmp_path):
    manyhead.train(EXAMPLES / "tickets.csv", main="topic").save(tmp_path / "model")
    assert manyhead.load(tmp_path / "model").predict(TEXTS) == ["billing", "shipping"]


def noisy(rows, seed):
    """Half the texts give their label away; the rest say nothing."""
    rng = np.random.default_rng(seed)
    texts, labels = themed(rows, seed)
    return [text if rng.random() < 0.5 else sentence(rng) for text in texts], labels


def test_a_precision_to_reach_sets_a_threshold_that_holds_on_new_rows():
    model = manyhead.train(Task(noisy(900, 0), min_precision=0.95))
    result = model.evaluate(noisy(900, 1))["label"]
    assert result["accuracy"] < 0.75
    assert result["precision"] > 0.92
    assert 0.45 < result["coverage"] < 0.65
    assert model.predict(["it is", "dog"]) == [None, "animal"]
    assert None not in model.predict(["it is"], min_confidence=0)


def test_a_precision_out_of_reach_is_reported(caplog):
    texts, labels = themed(60)
    model = manyhead.train(Task((texts, sorted(labels)), min_precision=0.99))
    assert "will abstain" in caplog.text
    assert set(model.predict(texts)) == {None}


def test_probabilities_are_calibrated_on_noisy_labels():
    (texts, labels), gaps = noisy(3000, 1), []
    for model in (manyhead.train(noisy(900, seed)) for seed in (0, 2, 3)):
        right = np.array(model.predict(texts)) == labels
        gaps.append(model.predict_proba(texts).max(axis=1).mean() - right.mean())
    assert np.abs(gaps).mean() < 0.04
    assert np.abs(gaps).max() < 0.05


def test_balancing_favours_the_rare_class_unless_accuracy_is_asked_for():
    rng = np.random.default_rng(0)
    data = [sentence(rng) for _ in range(300)], ["common"] * 270 + ["rare"] * 30
    unseen = [sentence(rng) for _ in range(300)]
    shares = [
        manyhead.train(Task(data, **options)).predict_proba(unseen)[:, 1].mean()
        for options in ({}, {"balance": False}, {"metric": "accuracy"})
    ]
    assert shares[0] > shares[1] == shares[2]


def test_an_ordinary_call_never_switches_the_collector(desk):
    class Watched(str):
        def __len__(self):
            seen.add(gc.isenabled())
            return super().__len__()

    seen = set()
    desk.annotate(["a", *[Watched("b")] * 5000])
    assert seen == {True}


@pytest.mark.parametrize("running", [True, False])
def test_large_results_leave_the_collector_as_they_found_it_in_any_order(running):
    for first_out in 0, 1:
        gc.enable() if running else gc.disable()
        try:
            calls = [building(10**6), building(10**6)]
            for call in calls:
                call.__enter__()
            assert not gc.isenabled()
            for call in calls[first_out], calls[1 - first_out]:
                call.__exit__(None, None, None)
            assert gc.isenabled() == running
        finally:
            gc.enable()


def test_tasks_may_be_named_by_any_collection(desk):
    expected = desk.annotate(["Help"], ["topic", "urgency"])
    for kind in iter, tuple, np.array:
        assert desk.annotate(["Help"], kind(["topic", "urgency"])) == expected
    with pytest.raises(manyhead.SettingError, match="tasks is empty"):
        desk.annotate(["Help"], [])


@pytest.mark.parametrize(
    "column",
    [
        lambda texts: pa.array(["x", *texts])[1:],
        lambda texts: pa.chunked_array([texts[:1], [], texts[1:]], pa.large_string()),
        lambda texts: pa.table({"id": range(len(texts)), "text": texts}),
        pl.Series,
        lambda texts: pl.DataFrame({"id": range(len(texts)), "text": texts}),
        lambda texts: pd.Series(texts, dtype="string[pyarrow]"),
        lambda texts: pd.Series(texts, dtype=pd.ArrowDtype(pa.string())),
    ],
)
def test_arrow_strings_are_scored_to_the_bit_without_pythons(desk, column):
    texts = [*TEXTS, "", "ＰＡＲＣＥＬ’s Ünïcode"]
    inputs = desk.accepted(column(texts), "topic")
    assert np.array_equal(desk.predict_proba(inputs, "topic"), desk.predict_proba(texts, "topic"))
    assert "items" not in vars(inputs)
    texts.append("a\0parcel")
    assert desk.annotate(column(texts)) == desk.annotate(texts)
    assert np.array_equal(desk.embed(column(texts)), desk.embed(texts))
    with pytest.raises(manyhead.DataError, match="position 1"):
        desk.predict(pa.array(["a", None]), "topic")
