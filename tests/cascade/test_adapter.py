"""Each task's private adapter."""

import pickle

import numpy as np
import pytest
import torch

import manyhead
from manyhead.cascade.bert import Bert, LowRank
from manyhead.cascade.reading import Reader, Reading, features_by
from manyhead.inputs import Texts
from tests.cascade.parts import QUICK, noisy
from tests.cascade.test_encoder import encoder_of, written
from tests.samples import FILLER

TEXTS = Texts(noisy(20, 4)[0])


def changed(encoder, seed):
    torch.manual_seed(seed)
    private = LowRank(encoder.config.sizes)
    for factor in private.left.values():
        factor.data = 0.1 * torch.randn_like(factor)
    return private


def just_one(rows, seed=0):
    """Whether just one of two words is there, which no sum over words can tell."""
    rng = np.random.default_rng(seed)
    has, fillers = rng.random((rows, 2)) < 0.5, rng.choice(FILLER, (rows, 4))
    words = np.where(has, ["dog", "soup"], ["cat", "bread"])
    texts = [
        " ".join([first, *between, last])
        for (first, last), between in zip(words, fillers, strict=True)
    ]
    return texts, (has[:, 0] != has[:, 1]).tolist()


@pytest.mark.parametrize("name", ["BertModel", "MPNetModel"])
def test_the_graph_computes_what_was_trained(bert, tmp_path, name):
    written(bert, tmp_path, name)
    private = changed(encoder := encoder_of(tmp_path), 0)
    wanted = Bert(encoder).eval()(encoder.windows.read(TEXTS), private).detach().numpy()
    assert np.allclose(encoder.vectors(TEXTS, private.adapter()), wanted, atol=5e-3)
    assert np.abs(encoder.vectors(TEXTS) - wanted).max() > 0.1


def test_heads_read_the_same_together_as_alone(bert, tmp_path):
    written(bert, tmp_path, "BertModel")
    encoder = encoder_of(tmp_path).changed(quantized=True)
    adapters = None, changed(encoder, 0).adapter(), changed(encoder, 1).adapter()
    readings = [Reading(False, middle, private) for private in adapters for middle in (False, True)]
    readings.insert(1, Reading(layers=1))
    marks = np.random.default_rng(0).random((len(readings), len(TEXTS))) < 0.3
    together = Reader(encoder, TEXTS, {})
    for reading, rows in zip(readings, map(np.flatnonzero, marks), strict=True):
        (alone,) = features_by(encoder, TEXTS, [reading])
        assert np.array_equal(together.features(reading, rows), alone[rows])


def test_tasks_have_one_only_in_company_and_it_is_saved(train, tuned, tmp_path):
    assert all(route.config.private for route in tuned.family.routes.values())
    assert not train({"alone": noisy(30)}).family.routes["alone"].config.private
    tuned.save(tmp_path / "model")
    wanted = tuned.annotate(TEXTS, escalate=1)
    for copy in manyhead.load(tmp_path / "model"), pickle.loads(pickle.dumps(tuned)):
        assert copy.annotate(TEXTS, escalate=1) == wanted


def test_an_added_task_can_tune_its_own_and_the_others_answer_as_before(train):
    base, test = train({"theme": noisy(120)}, tune=False), {"one": just_one(200, 1)}
    settings = {key: QUICK[key] for key in ("tune", "tune_rate", "learning_rate")}
    settings |= {"epochs": 12, "tune_rate": 0.002}
    plain, grown = (manyhead.train({"one": just_one(400)}, base=base, **s) for s in ({}, settings))
    assert not plain.family.routes["one"].config.private
    assert grown.fingerprint == base.fingerprint
    answers = grown.annotate(TEXTS, escalate=1)
    assert [{"theme": row["theme"]} for row in answers] == base.annotate(TEXTS, escalate=1)
    before, after = (m.evaluate(test, escalate=1)["one"]["accuracy"] for m in (plain, grown))
    assert before < 0.8 < 0.9 < after
