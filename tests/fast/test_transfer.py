import numpy as np
import pytest

import manyhead
from manyhead import Task
from tests.related import LARGE, SMALL, TEST, WORDS, score
from tests.samples import sentence

RNG = np.random.default_rng(1)


def test_a_small_task_borrows_from_a_related_one(tmp_path):
    model = manyhead.train({"small": SMALL, "large": LARGE})
    model.save(tmp_path / "model")
    assert model.summary()["small"]["borrows_from"] == ["large"]
    assert score(manyhead.load(tmp_path / "model")) == score(model) > 0.9
    assert score(manyhead.train({"small": SMALL})) < 0.7


@pytest.mark.parametrize(
    ("other", "settings"),
    [
        (LARGE, {"sharing": "none"}),
        (Task(LARGE, weight=0), {}),
        ((LARGE[0], RNG.integers(3, size=2000)), {}),
    ],
    ids=["sharing off", "weight zero", "random labels"],
)
def test_what_lends_nothing_changes_nothing(other, settings):
    together = manyhead.train({"small": SMALL, "other": other}, **settings)
    alone = manyhead.train({"small": SMALL})
    assert together.summary()["small"]["borrows_from"] == []
    assert np.array_equal(together.predict_proba(TEST[0], "small"), alone.predict_proba(TEST[0]))
    assert np.array_equal(together.embed(TEST[0]), alone.embed(TEST[0]))


def renamed(names):
    return LARGE[0], [names[label] for label in LARGE[1]]


def test_like_names_transfer_where_the_rows_are_too_few_to_show_how(tmp_path):
    few = {"small": (SMALL[0][:5], SMALL[1][:5])}
    like = {"large": renamed(["very_bad", "very_good"])}
    manyhead.train(like).save(tmp_path / "model")
    added = manyhead.train(few, base=manyhead.load(tmp_path / "model"))
    together, unnamed = manyhead.train(few | like), manyhead.train(few | {"large": LARGE})
    assert score(added) == score(together) > score(unnamed) + 0.05


def test_rows_overrule_names_that_mean_the_opposite():
    assert score(manyhead.train({"small": SMALL, "large": renamed(["good", "bad"])})) > 0.9


def test_a_lower_weight_lends_less():
    scores = [
        score(manyhead.train({"small": SMALL, "large": Task(LARGE, weight=w)})) for w in (0.05, 1)
    ]
    assert scores[0] < scores[1]


@pytest.mark.parametrize("pair", [False, True])
def test_a_lender_that_memorised_the_same_rows_is_not_believed(pair):
    texts = [sentence(RNG, word) for word in WORDS]
    labels = RNG.integers(2, size=len(texts))
    inputs = [("about", text) for text in texts] if pair else texts
    model = manyhead.train({"one": (inputs, labels), "copy": (texts, labels)})
    assert model.summary()["one"]["score"] < 0.6


def test_a_pair_task_borrows_what_is_known_about_its_second_text():
    small, test = (([("it", text) for text in texts], labels) for texts, labels in (SMALL, TEST))
    together = manyhead.train({"small": small, "large": LARGE})
    assert score(together, test) > score(manyhead.train({"small": small}), test) + 0.15


def test_a_regression_borrows_too():
    values = [10.0 + 5 * (label == "good") for label in SMALL[1]]
    model = manyhead.train({"small": Task((SMALL[0], values), kind="regression"), "large": LARGE})
    good = np.array(model.predict(TEST[0], "small")) > 12.5
    assert np.mean(good == (np.array(TEST[1]) == "good")) > 0.85
