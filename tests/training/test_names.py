"""Training from the labels' names."""

import json

import numpy as np
import pytest

import manyhead
from manyhead import SettingError, Task
from tests.samples import THEMES, themed

NAMES, TEST = [*THEMES], themed(90, seed=5)


def accuracy(model):
    return np.mean(np.array(model.predict(TEST[0])) == TEST[1])


@pytest.fixture(scope="module")
def named():
    return manyhead.train(Task(labels=NAMES))


def test_names_alone_make_a_model_that_says_it_is_not_calibrated(named, caplog, tmp_path):
    manyhead.train({"theme": Task(labels=NAMES)}).save(tmp_path / "m")
    assert "'theme' has no labelled rows, so its confidences are not calibrated" in caplog.text
    loaded = manyhead.load(tmp_path / "m")
    assert accuracy(loaded) > 0.8
    assert loaded.summary()["theme"]["score"] is None
    assert np.array_equal(loaded.predict_proba(TEST[0]), named.predict_proba(TEST[0]))


def test_descriptions_speak_for_codes():
    model = manyhead.train(Task(labels={1: "animals and pets", 2: "food and meals"}))
    assert model.predict(["my dog", "some cheese"]) == [1, 2]


def test_ordered_names_keep_their_order():
    model = manyhead.train(Task(labels=["terrible", "okay", "excellent"], kind="ordinal"))
    assert model.predict(["terrible food", "excellent food"]) == ["terrible", "excellent"]


def test_a_label_without_rows_is_still_predicted():
    texts, labels = zip(*(r for r in zip(*themed(60), strict=True) if r[1] != "food"), strict=True)
    model = manyhead.train(Task((list(texts), list(labels)), labels=NAMES))
    assert model.predict(["some food", "a dog", "in london"]) == ["food", "animal", "city"]


def test_raw_text_teaches_words_that_the_names_do_not_suggest():
    codes = {"animal": "qzx", "food": "vkj", "city": "wgf"}
    raw = [f"{text} {codes[label]}" for text, label in zip(*themed(300), strict=True)]
    model = manyhead.train(Task(labels=NAMES), unlabelled=raw)
    assert model.predict([*codes.values()]) == [*codes]
    assert model.summary()["label"]["rows"] == 0


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("theme.txt", "\ufeffanimal\r\n\r\nfood: meals\r\ncity\ttowns\r\n"),
        ("theme.csv", "Label;Description\nanimal;\nfood;meals\ncity;towns\n"),
        ("theme.json", json.dumps({"animal": None, "food": "meals", "city": "towns"})),
    ],
)
def test_a_file_of_names_names_its_task(run, write, tmp_path, name, content):
    raw = write("raw.txt", "\n".join(themed(60)[0]))
    run("train", "--labels", write(name, content), "--unlabelled", raw, "-o", tmp_path / "m")
    model = manyhead.load(tmp_path / "m")
    assert model.labels("theme") == sorted(NAMES)
    assert accuracy(model) > 0.8


@pytest.mark.parametrize(
    ("task", "settings", "message"),
    [
        ({"labels": ["a", "b"]}, {}, "say nothing"),
        ({"labels": NAMES, "kind": "multi-label"}, {}, "Add some rows"),
        ({"labels": NAMES, "pair": ("a", "b")}, {}, "single texts"),
        ({"labels": NAMES}, {"vectors": "none"}, "through vectors"),
        ({"labels": NAMES}, {"encoder": "dan"}, "'fast', 'cascade'"),
        ({"data": themed(9), "labels": ["low", "high"]}, {}, "--labels TASK=FILE"),
        ({"data": themed(9)}, {"unlabelled": ["a text"]}, "or give labels"),
    ],
)
def test_what_names_cannot_do_is_refused(task, settings, message):
    with pytest.raises(SettingError, match=message):
        manyhead.train(Task(**task), **settings)


def test_a_model_without_tasks_embeds_and_takes_tasks_later(desk, tmp_path):
    manyhead.train({}).save(tmp_path / "m")
    model = manyhead.load(tmp_path / "m")
    assert np.array_equal(model.embed(TEST[0]), desk.embed(TEST[0]))
    with pytest.raises(SettingError, match="only embeds"):
        model.predict(TEST[0])
    assert accuracy(manyhead.train(themed(30), base=model)) > 0.8


def test_no_data_on_the_command_line_is_a_mistake(run, tmp_path):
    assert "No data was given" in run("train", "-o", tmp_path / "m", status=2).err
