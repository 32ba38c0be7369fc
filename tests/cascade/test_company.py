"""A task that is not tuned on loses nothing by those that are."""

import numpy as np
import pytest

import manyhead
from manyhead import Task
from manyhead.errors import SettingError
from manyhead.storage.hub import Repository
from tests.cascade.parts import alike, first_word, noisy
from tests.neural.parts import write_transformer
from tests.samples import THEMES, themed

SETTINGS = {"tune": None, "sharing": "none", "epochs": 12, "vectors": "wordllama"}
TEXTS = noisy(50, 1)[0]


def untuned():
    return {
        "names": Task(labels={theme: " ".join(words) for theme, words in THEMES.items()}),
        "few": Task(themed(15)),
        "weightless": Task(noisy(150), weight=0),
        "alike": Task(alike(60)),
    }


def answers(model, task):
    return model.predict_proba(alike(20, 1)[0] if task == "alike" else TEXTS, task, escalate=1)


@pytest.fixture(scope="module")
def base(train):
    return train({"first": first_word(400)}, **SETTINGS)


@pytest.fixture(scope="module")
def alone(train):
    return train(untuned(), **SETTINGS, quantize=False)


def test_each_kind_answers_as_it_does_alone(train, alone, tmp_path):
    train({"first": first_word(400), **untuned()}, **SETTINGS, quantize=False).save(tmp_path)
    together = manyhead.load(tmp_path)
    assert together.fingerprint != alone.fingerprint
    for task in untuned():
        assert np.array_equal(answers(together, task), answers(alone, task))
    grown = manyhead.train({"again": untuned()["few"]}, base=together)
    assert np.allclose(answers(grown, "again"), answers(alone, "few"), atol=0.05)
    assert grown.family.routes["again"].config.untuned
    with pytest.raises(SettingError):
        manyhead.train({"again": untuned()["few"]}, base=together, pretrained=tmp_path / "nothing")


def test_a_related_task_gains_and_then_only_one_encoder_is_kept(base, bert):
    grown = manyhead.train({"like": first_word(60, 3)}, base=base, pretrained=bert)
    assert grown.evaluate({"like": first_word(200, 4)})["like"]["accuracy"] > 0.9
    assert not any(name.startswith("untuned") for name in grown.family.state()[1])


def test_an_added_task_needs_the_folder_that_tuning_started_from(base, bert, tmp_path, caplog):
    new = {"names": untuned()["names"]}
    assert str(bert) not in str(base.family.state()[0])
    assert manyhead.train(new, base=base, pretrained=bert).family.untuned
    assert "not at hand" not in caplog.text
    assert not manyhead.train(new, base=base).family.untuned
    assert "not at hand" in caplog.text
    write_transformer(tmp_path, layers=2)
    with pytest.raises(SettingError, match="was not tuned from"):
        manyhead.train(new, base=base, pretrained=tmp_path)


def test_an_encoder_from_the_hub_is_found_again(train, bert, monkeypatch):
    monkeypatch.setattr(Repository, "file", lambda _, name: (bert / name).exists() and bert / name)
    base = train({"first": first_word(40)}, pretrained="owner/tiny")
    assert manyhead.train({"names": untuned()["names"]}, base=base).family.untuned
