import json

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import manyhead
from manyhead import Task
from tests.related import LARGE, SMALL, WORDS
from tests.samples import ODD, THEMES, themed

TEXTS, LABELS = themed(90)
RANKS = [list(THEMES).index(label) for label in LABELS]


@pytest.fixture(scope="module")
def model():
    kinds = {
        "theme": (TEXTS, LABELS),
        "stars": Task((TEXTS, RANKS), kind="ordinal"),
        "price": Task((TEXTS, [100.0 * rank for rank in RANKS]), kind="regression"),
        "tags": (TEXTS, [[[], ["a"], ["a", "b"]][rank] for rank in RANKS]),
    }
    return manyhead.train({**kinds, "small": SMALL, "large": LARGE})


@given(
    st.lists(st.sampled_from([*ODD[:-1], *WORDS[:3], "the", "dog", "Dog"]) | st.text(max_size=5))
)
def test_the_parts_add_up_to_the_score(model, words):
    for task in model.tasks:
        found = model.explain(" ".join(words), task)
        total = found["base"] + sum(word["part"] for word in found["words"])
        assert total == pytest.approx(found["score"], abs=1e-2 if task == "price" else 1e-3)


def test_the_score_is_what_the_probabilities_come_from(model):
    scores = [model.explain("a dog", "theme", label=x)["score"] for x in model.labels("theme")]
    chances = model.heads["theme"].smoothed(np.exp(scores) / np.exp(scores).sum())
    assert chances == pytest.approx(model.predict_proba(["a dog"], "theme")[0])


def test_the_deciding_word_stands_out_also_when_it_is_borrowed(model):
    assert "large" in model.summary()["small"]["borrows_from"]
    unseen = next(word for word in WORDS if word not in " ".join(SMALL[0]))
    for task, word in ("theme", "Cheese"), ("small", unseen):
        found = model.explain(f"It was {word} today", task)
        assert max(found["words"], key=lambda entry: entry["part"])["word"] == word


def test_the_strongest_words_survive_saving(model, tmp_path):
    model.save(tmp_path / "model")
    strongest = manyhead.load(tmp_path / "model").explain("", "theme")["strongest"]
    assert [entry["label"] for entry in strongest] == model.labels("theme")
    assert all({*entry["words"][:3]} <= {*THEMES[entry["label"]]} for entry in strongest)
    higher = model.explain("", "price")["strongest"][0]
    assert (higher["label"], higher["words"][0] in THEMES["city"]) == ("higher", True)


def test_pairs_leave_out_one_word_at_a_time(desk):
    found = desk.explain(("my parcel", "late parcel"))
    assert (found["method"], [w["side"] for w in found["words"]]) == ("leave-one-out", [0, 0, 1, 1])
    without = desk.explain(("my parcel", "late"), label=found["label"])
    assert found["words"][3]["part"] == pytest.approx(found["score"] - without["score"], abs=1e-4)


def test_a_long_pair_is_left_out_in_spans(desk):
    pair = "我的包裹还没有到" * 120, "my parcel is late " * 300
    explanation = desk.explain(pair)
    assert explanation["method"] == "occlusion"
    assert [word["word"] for word in explanation["words"]] == [*pair[0], *pair[1].split()]


@pytest.mark.parametrize(
    ("arguments", "label", "message"),
    [
        ((["a", "b"],), None, "one text"),
        (("a", "topic"), "biling", "Did you mean 'billing'"),
    ],
)
def test_mistakes(desk, arguments, label, message):
    with pytest.raises(manyhead.ManyheadError, match=message):
        desk.explain(*arguments, label=label)


def test_the_command(run, desk, desk_folder, monkeypatch):
    text = "I'm charged \x1b[2J twice [red]"
    found = json.loads(run("explain", desk_folder, text, "--json").out)
    assert found == {task: desk.explain(text, task) for task in ("topic", "urgency")}
    plain = run("explain", desk_folder, text, "--label", "billing").out
    assert "I'm charged [2J twice [red]" in plain
    assert "\x1b" not in plain
    assert "urgency" not in plain
    assert "duplicates: " in run("explain", desk_folder, "a b", "b c").out
    assert run("explain", desk_folder).out.count("strongest words") == 2
    monkeypatch.setenv("FORCE_COLOR", "1")
    monkeypatch.setenv("TERM", "xterm-256color")
    monkeypatch.delenv("NO_COLOR", raising=False)
    coloured = run("explain", desk_folder, text).out
    assert "mcharged\x1b[0m" in coloured
    assert "\x1b[2J" not in coloured
