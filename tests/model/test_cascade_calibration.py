"""A cascade gets parents, the catch-all and `calibrate` from its heads."""

import numpy as np
import pytest

import manyhead
import manyhead.runtime
from tests.cascade.parts import QUICK
from tests.neural.parts import write_transformer
from tests.runtime.samples import compact
from tests.samples import TREE, ambiguous, live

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
