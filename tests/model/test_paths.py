"""Parents and the catch-all, from training to each way of asking."""

import json
import re

import numpy as np
import pandas as pd
import pytest

import manyhead
import manyhead.runtime
from tests.runtime.samples import compact
from tests.samples import LEAVES, TREE, ambiguous, as_csv, live
from tests.servers import call, serving

TEXTS, LABELS = ambiguous(600, seed=2)


def path_of(label):
    return ["alive"] * (LEAVES[label] != "city") + [LEAVES[label], label]


@pytest.fixture(scope="module")
def model():
    return manyhead.train(ambiguous(400), parents=TREE["parents"], min_precision=0.93)


def test_a_path_stops_where_the_model_is_unsure_and_keeps_the_promise(model):
    records = [record["label"] for record in model.annotate(TEXTS)]
    assert all(r["path"] == path_of(r["value"]) for r in records if r["value"])
    stopped = [
        r["path"] == path_of(label)[: len(r["path"])]
        for r, label in zip(records, LABELS, strict=True)
        if r["path"] and r["value"] is None
    ]
    assert len(stopped) > 60
    assert np.mean(stopped) > 0.9
    result = model.evaluate((TEXTS, LABELS), details=True)["label"]
    assert result["path_coverage"] - result["coverage"] == pytest.approx(len(stopped) / 600)
    assert min(result["precision"], result["path_precision"]) > 0.92
    top, middle, last = (level["accuracy"] for level in result["levels"])
    assert top > middle > last == result["accuracy"]


def test_a_callers_threshold_is_that_of_every_level(model):
    def path(text, **limits):
        return model.annotate([text], **limits)[0]["label"]["path"]

    assert path("the dog and the cat", min_confidence=0.8) == ["alive", "animal"]
    assert len(path("the dog and the cat", min_confidence=0)) == 3
    assert path("the dog", min_confidence=1) == path("algebra", max_novelty=0.5) == []


def test_files_and_explanations_have_the_path(model, run, write, tmp_path):
    model.save(folder := tmp_path / "m")
    data = write("new.csv", as_csv((TEXTS[:40], LABELS[:40])))
    paths = [record["label"]["path"] for record in model.annotate(TEXTS[:40])]
    for name in "out.csv", "out.parquet":
        run("predict", folder, data, "-o", tmp_path / name)
    assert [*map(json.loads, pd.read_csv(tmp_path / "out.csv").label_path)] == paths
    assert [*map(list, pd.read_parquet(tmp_path / "out.parquet").label_path)] == paths
    assert "alive > animal > dog" in run("explain", folder, "it was the dog").out
    assert "level  accuracy  macro_f1  coverage  precision" in run("evaluate", folder, data).out


def test_the_server_gives_paths(model, tmp_path):
    model.save(tmp_path)
    with serving(tmp_path, "key") as server:
        predicted = call(server, "/v1/predict", {"input": TEXTS[:40]})[1]["predictions"]
        (described,) = call(server, "/v1/models")[1]["data"]
    assert predicted == model.annotate(TEXTS[:40])
    assert described["tasks"]["label"]["paths"] == [*map(path_of, model.labels())]


@pytest.mark.parametrize("rows", [0, 12])
def test_a_catch_all_answers_for_other_subjects(rows, tmp_path):
    own, chat = ambiguous(300), [f"hello there friend number {n}" for n in range(rows)]
    data = own[0] + chat, own[1] + ["other"] * rows
    manyhead.train(data, catch_all="other").save(tmp_path)
    model, (texts, labels) = manyhead.load(tmp_path), live(400, label="other")
    file = compact(model)
    assert b'"version":"2"' in file[:128]
    for each in model, manyhead.runtime.load(file):
        caught = np.array(each.predict(texts)) == "other"
        assert caught[200:].mean() > 0.8
        assert caught[:200].mean() < 0.2
        assert each.predict_proba(texts).sum(axis=1) == pytest.approx(1)
    likeliest = np.array(model.labels())[model.predict_proba(texts).argmax(axis=1)]
    assert likeliest.tolist() == model.predict(texts)
    assert model.evaluate(live(400)) == model.evaluate((texts, labels))


def test_a_catch_all_is_promised_only_where_rows_show_it(caplog):
    texts, options = live(200, seed=3)[0][100:], {"catch_all": "other", "min_precision": 0.9}
    model = manyhead.train(ambiguous(300), **options)
    assert "other" not in model.predict(texts)
    assert model.predict(texts).count(None) > 80
    raw = {"labels": model.labels(), "unlabelled": ambiguous(40, seed=1)[0]}
    for fit in (
        lambda: manyhead.train(ambiguous(300), **options),
        lambda: manyhead.train(ambiguous(300), **options, **raw),
        lambda: model.calibrate(ambiguous(300, seed=2)),
    ):
        caplog.clear()
        fit()
        (said,) = [message for message in caplog.messages if "cannot promise" in message]
        assert re.search("catch_all, 'other', .* none of it.* run manyhead calibrate", said)
    assert model.calibrate(live(400, label="other")).predict(texts).count("other") > 90
    model = manyhead.train(ambiguous(300), dev=live(400, label="other"), **options)
    assert model.predict(texts).count("other") > 90
