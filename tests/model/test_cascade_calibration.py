"""A cascade gets parents, the catch-all and `calibrate` from its heads."""

import numpy as np
import pytest

import manyhead
import manyhead.runtime
from manyhead.inputs import Texts
from tests.cascade.parts import QUICK
from tests.neural.parts import write_transformer
from tests.runtime.samples import compact
from tests.samples import TREE, ambiguous, live, orders, themed

TEXTS, LABELS = live(400, seed=2, label="other")


def test_each_route_keeps_the_promise(tmp_path):
    write_transformer(tmp_path)
    settings = {**QUICK, "epochs": 1, "vectors": "wordllama", "escalate": 0.5, "quantize": False}
    model = manyhead.train(
        ambiguous(200), encoder="cascade", pretrained=tmp_path, **TREE, **settings
    )
    assert model.predict(TEXTS[200:]).count("other") > 140
    model.calibrate(live(500), min_precision=0.9).save(tmp_path / "m")
    model = manyhead.load(tmp_path / "m")
    for share in None, 0:
        result = model.evaluate((TEXTS, LABELS), escalate=share)["label"]
        assert min(result["precision"], result["path_precision"]) > 0.88
        assert result["path_coverage"] > result["coverage"] > 0.6
    alone = manyhead.runtime.load(compact(model)).predict_proba(TEXTS)
    assert np.abs(alone - model.predict_proba(TEXTS, escalate=0)).mean() < 0.005
    for text in TEXTS[:8]:
        explained, record = model.explain(text), model.annotate([text])[0]["label"]
        assert explained["confidence"] == pytest.approx(record["confidence"])
        assert explained["path"] == record["path"]


def test_features_count_on_each_route(tmp_path):
    write_transformer(tmp_path)
    settings = {"tune": False, "quantize": False, "features": ["plan", "amount"]}
    model = manyhead.train(
        {"queue": orders(300)}, encoder="cascade", pretrained=tmp_path, **settings
    )
    records = orders(100, seed=1)
    for share in 0, 1:
        assert model.evaluate({"queue": records}, escalate=share)["queue"]["accuracy"] > 0.8
    texts = [f"{record['subject']} {record['body']}" for record in records]
    assert np.array_equal(model.embed(records), model.embed(texts))
    explained = model.escalating(1).explain(records[0] | {"plan": "Gold"})
    assert (explained["method"], explained["value"]) == ("leave-one-out", "vip")
    assert explained["features"][0]["part"] > 1


def test_the_first_stages_mistakes_do_not_cap_the_encoders_confidence(tmp_path):
    write_transformer(tmp_path)
    texts, labels = themed(300)
    rows = texts, [labels[i - 1] if i % 4 == 0 else label for i, label in enumerate(labels)]
    settings = {"encoder": "cascade", "pretrained": tmp_path, "tune": False, "quantize": False}
    fast, cascade = manyhead.train(rows), manyhead.train(rows, **settings, escalate=0.1)
    assert fast.heads["label"].smoothing > 0.05
    assert 0 < cascade.heads["label"].smoothing < 0.01
    stays = ~cascade.family.escalates(Texts(texts), "label")
    assert 0.2 < stays.mean() < 1
    cascade.escalating(0).save(tmp_path / "m")
    for model, some in (cascade, stays), (manyhead.load(tmp_path / "m"), slice(None)):
        assert np.allclose(model.predict_proba(texts)[some], fast.predict_proba(texts)[some])
