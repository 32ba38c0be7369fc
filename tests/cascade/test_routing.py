"""Leaving the encoder early."""

import json

import numpy as np
import pytest

import manyhead
from manyhead import Task
from manyhead.cascade.graph import Graph
from manyhead.cascade.reading import Reading, features_by
from manyhead.cascade.routing import calibrated
from manyhead.errors import ManyheadError
from manyhead.inputs import Texts
from tests.cascade.parts import first_word, noisy
from tests.neural.parts import ordered_pairs, write_transformer
from tests.samples import themed

TEXTS, LABELS = first_word(300, 1)


@pytest.fixture(scope="module")
def deep(tmp_path_factory):
    """Its exits are after 1, 2 and 3 layers."""
    write_transformer(folder := tmp_path_factory.mktemp("deep"), layers=3)
    return folder


@pytest.fixture(scope="module")
def model(train, deep):
    """Only the encoder can learn "first", and the texts do not fully settle "theme"."""
    data = {"first": Task(first_word(300), dev=first_word(200, 2))}
    data["theme"] = Task(noisy(90), dev=noisy(200, 2))
    return train(data, pretrained=deep, epochs=8, tune_rate=0.005)


@pytest.fixture
def layers(monkeypatch):
    """An entry for each window that is run through one of `deep`'s layers."""
    runs, run = [], Graph.run
    monkeypatch.setattr(Graph, "run", lambda *given: runs.append(1) or run(*given))
    return runs


def test_one_layer_gives_the_gain_for_a_third_of_the_work(model, layers):
    assert model.summary()["first"]["exits"][0] == 1
    fast, third = (model.predict(TEXTS, "first", escalate=share) for share in (0, 0.35))
    assert np.mean(np.equal(fast, LABELS)) < 0.7 < 0.9 < np.mean(np.equal(third, LABELS))
    assert len(layers) < 0.45 * 3 * len(TEXTS)


@pytest.mark.parametrize("share", [0.1, 0.3, 0.7, 1])
def test_the_share_is_that_of_the_work_and_confidences_hold(model, layers, share):
    for task, (texts, labels) in ("first", (TEXTS, LABELS)), ("theme", noisy(400, 1)):
        layers.clear()
        found = model.predict_proba(texts, task, escalate=share)
        assert len(layers) / (3 * len(texts)) == pytest.approx(share, abs=0.08 * (share < 1))
        right = np.array(model.labels(task))[found.argmax(axis=1)] == labels
        assert found.max(axis=1).mean() == pytest.approx(right.mean(), abs=0.07)


def test_a_row_takes_its_exit_alone_in_any_batch_and_after_saving(model, tmp_path):
    texts = [*TEXTS[:40], "a dog " * 100]
    together = model.annotate(texts, top_k=2, escalate=0.5)
    assert together == [model.annotate([text], top_k=2, escalate=0.5)[0] for text in texts]
    model.save(tmp_path)
    assert manyhead.load(tmp_path).annotate(texts[::-1], top_k=2, escalate=0.5) == together[::-1]


def test_a_rows_scores_and_its_explanation_are_those_of_one_exit(model):
    family, texts = model.family, Texts(TEXTS[:40])
    route = family.routes["first"]
    stages = [alone := calibrated(route.config.fast, family.fast.scores(texts, ["first"])[0])]
    features = features_by(family.shared, texts, [one.head.reading for one in route.exits])
    stages += [one.joined(alone, read) for one, read in zip(route.exits, features, strict=True)]
    taken = (np.array(stages) == family.escalating(0.5).scores(texts, ["first"])[0]).all(axis=2)
    assert taken.any(axis=0).all()
    assert taken[1:].any(axis=1).sum() > 1
    for text in (texts[rows.argmax()] for rows in taken if rows.any()):
        confidence = model.escalating(0.5).explain(text, "first")["confidence"]
        assert confidence == pytest.approx(model.predict_proba([text], "first", escalate=0.5).max())


def test_tasks_share_the_layers_below_their_adapters(model, layers):
    model.annotate(TEXTS[:20], escalate=1)
    assert len(layers) == 20 * (2 + 2)


def test_other_tasks_leave_early_where_that_can_help(train, deep, model, monkeypatch):
    tried, stack = {}, manyhead.cascade.train.stack

    def noting(dataset, *given):
        tried[dataset.name] = [head.reading for head in given[2].heads]
        return stack(dataset, *given)

    monkeypatch.setattr("manyhead.cascade.train.stack", noting)
    texts, themes = noisy(120)
    data = {"frozen": Task((texts, themes), weight=0), "few": themed(60)}
    data["tags"] = Task((texts, [[theme] for theme in themes]), kind="multi-label", weight=0)
    data["price"] = Task((texts, [len(t) / 2 for t in themes]), kind="regression", weight=0)
    data["pairs"] = Task(ordered_pairs(60), dev=ordered_pairs(200, 1))
    several = train(data, pretrained=deep, epochs=1)
    manyhead.train({"added": (texts, themes)}, base=model)
    early = [name for name in tried if tried[name][:-1] == [Reading(layers=1), Reading(layers=2)]]
    assert early == ["frozen", "tags", "pairs", "added"]
    for inputs in TEXTS[:20], ordered_pairs(20)[0]:
        assert len(several.annotate(inputs, escalate=0.5)) == 20


def test_an_exit_that_the_encoder_lacks_is_damage(model, tmp_path):
    model.save(tmp_path)
    manifest = (path := tmp_path / "manifest.json").read_text()
    path.write_text(json.dumps(json.loads(manifest)).replace('"layers": 1,', '"layers": 7,'))
    with pytest.raises(ManyheadError, match="an exit is out of place"):
        manyhead.load(tmp_path)
