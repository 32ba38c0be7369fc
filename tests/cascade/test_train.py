import numpy as np
import pytest

import manyhead
from manyhead import Task
from manyhead.errors import SettingError
from manyhead.inputs import Texts
from tests.cascade.parts import alike, every_kind, first_word, noisy
from tests.data.contradictions import check_heavy_rows_win
from tests.neural.parts import ordered_pairs
from tests.samples import THEMES, real, themed


@pytest.mark.parametrize("tune", [False, True])
def test_every_kind_of_task_is_learned_in_its_own_units(train, tuned, tune):
    model = tuned if tune else train(every_kind(), tune=False)
    scores = model.evaluate(every_kind(seed=1), escalate=1)
    assert scores["theme"]["accuracy"] > 0.7
    assert min(scores["tags"]["macro_f1"], scores["side"]["accuracy"]) > 0.85
    assert scores["stars"]["accuracy"] > 0.85
    assert scores["price"]["mae"] < 2e5  # The mean of all prices is off by 3.3e5.


def test_the_encoder_learns_what_fast_cannot(train):
    model, test = train({"first": first_word(400)}, epochs=12), {"first": first_word(200, 1)}
    fast, usual = (model.evaluate(test, escalate=s)["first"]["accuracy"] for s in (0, None))
    assert fast < 0.7 < 0.9 < usual
    summary = model.summary()["first"]
    assert summary["escalate"] > 0.5
    assert summary["escalation"][0]["score"] < 0.7 < 0.9 < summary["escalation"][-1]["score"]


def test_no_row_goes_on_where_fast_is_always_right(train):
    (summary,) = train(themed(300), tune=False).summary().values()
    assert summary["escalate"] <= 0.1


@pytest.mark.parametrize("share", [0, 0.3, 1])
def test_confidences_are_calibrated_on_both_routes(tuned, share):
    texts, labels = noisy(1500, 2)
    found = tuned.predict_proba(texts, "theme", escalate=share)
    right = np.array(tuned.labels("theme"))[found.argmax(axis=1)] == labels
    assert found.max(axis=1).mean() == pytest.approx(right.mean(), abs=0.07)


def test_an_added_task_leaves_the_others_as_they_were(tuned, tmp_path):
    texts, themes = themed(60, 3)
    new = texts, [theme == "food" for theme in themes]
    manyhead.train({"food": new, "pairs": ordered_pairs(40)}, base=tuned).save(tmp_path / "model")
    grown = manyhead.load(tmp_path / "model")
    assert grown.fingerprint == tuned.fingerprint
    assert grown.annotate(texts, [*tuned.annotate(["a"])[0]]) == tuned.annotate(texts)
    assert grown.evaluate({"food": new})["food"]["accuracy"] > 0.9
    for setting in {"adapter": False}, {"pretrained": tmp_path}:
        with pytest.raises(SettingError, match=next(iter(setting))):
            manyhead.train({"food": new}, base=tuned, **setting)


def test_only_a_small_similarity_task_reads_its_texts_apart(train, monkeypatch):
    def apart(**data):
        routes = train(data, epochs=1).family.routes
        return [name for name, route in routes.items() if route.config.sides]

    assert apart(alike=alike(80), side=ordered_pairs(80)) == ["alike"]
    monkeypatch.setattr("manyhead.cascade.train.SMALL", 80)
    assert apart(alike=alike(80)) == []


@pytest.mark.parametrize("tune", [False, True])
@pytest.mark.parametrize(
    "task",
    [
        Task((["a dog", "the soup"], ["x", "y"])),
        Task(noisy(30), dev=noisy(9, 1)),
        Task((["a dog", "a cat", "a dog"], [1.5, 1.5, 2.0]), kind="regression"),
        Task(([("a dog", "a cat"), ("soup", "")], ["x", "y"])),
    ],
)
def test_little_data_trains(train, task, tune):
    model, inputs = train({"t": task}, tune=tune), task.data[0]
    assert None not in model.predict(inputs)
    assert model.summary()["t"]["escalate"] == 1


def test_it_teaches_a_fast_model(tuned):
    few, raw, test = noisy(6, 5), themed(300, 6)[0], {"theme": themed(90, 7)}
    alone = manyhead.train({"theme": few}, vectors="none")
    taught = manyhead.train({"theme": few}, vectors="none", teacher=tuned, unlabelled=raw)
    before, after = (model.evaluate(test)["theme"]["accuracy"] for model in (alone, taught))
    assert before < 0.8 < 0.9 < after


def test_compare_finds_that_tasks_on_a_frozen_encoder_do_not_help_each_other(bert):
    data = {"theme": noisy(60), "first": first_word(40)}
    settings = {"tune": False, "repeats": 2, "workers": 1, "vectors": "none"}
    compared = manyhead.compare(data, main="theme", encoder="cascade", pretrained=bert, **settings)
    assert compared["alone"] > 0.6  # Chance is a third.
    gain = compared["candidates"]["first"]
    assert gain["low"] <= 0 <= gain["high"]
    assert not compared["recommended"]


def test_senteval_scores_the_tuned_encoders_vectors(tuned):
    def embed(texts):
        return tuned.family.shared.vectors(Texts(texts))

    of_model, of_vectors = manyhead.senteval([tuned, embed], real(""), ["STS16"]).values()
    assert of_model["STS16"] == pytest.approx(of_vectors["STS16"], abs=1e-3)
    assert 0 < of_model["STS16"]["pearson"] < 1


def test_the_default_encoder_from_the_hub():
    try:
        model = manyhead.train(themed(60), encoder="cascade", epochs=1, vectors="none", escalate=1)
    except SettingError as error:
        if "hub did not give" not in str(error):
            raise
        pytest.skip("needs the Hugging Face hub")
    kitten, cat, pizza = model.embed(["a kitten", "a cat", "a pizza"])
    assert kitten @ cat > kitten @ pizza + 0.2
    assert next(iter(model.summary().values()))["quantized"]


@pytest.mark.parametrize("tune", [False, True])
def test_heavy_rows_win_in_both_stages(bert, tune):
    check_heavy_rows_win("single-label", encoder="cascade", pretrained=bert, tune=tune, escalate=1)


@pytest.mark.parametrize("dev", [0, 12, 300])
def test_a_promise_is_kept_with_a_dev_split_of_any_size(train, dev):
    task = Task(noisy(600), dev=noisy(dev, 1) if dev else None, min_precision=0.8)
    model = train({"t": task}, epochs=1)
    assert np.mean([answer is not None for answer in model.predict(noisy(200, 2)[0])]) > 0.5
    assert (model.summary()["t"]["held_out"] == "dev") == (dev > 0)


def test_a_promise_that_the_rows_cannot_show_is_warned_of_once(train, caplog):
    train({"t": Task(noisy(30), min_precision=0.99)}, tune=False)
    assert caplog.text.count("held-out rows") == 1


def test_pytorch_is_asked_for_only_where_a_task_is_tuned_on(bert, monkeypatch):
    asked = []
    monkeypatch.setattr("manyhead.cascade.spec.require_extra", lambda *given: asked.append(given))
    settings = {"encoder": "cascade", "pretrained": bert, "epochs": 1}
    manyhead.train(Task(themed(120), labels=[*THEMES]), unlabelled=themed(30, 1)[0], **settings)
    manyhead.train(themed(30), **settings)
    assert not asked
    manyhead.train(themed(120), **settings)
    assert asked
