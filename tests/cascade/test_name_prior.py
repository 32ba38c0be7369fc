"""Heads that start from the labels' names."""

from itertools import permutations

import numpy as np
import pytest

import manyhead
from manyhead import Task
from manyhead.cascade import frozen
from tests.cascade.parts import noisy
from tests.samples import THEMES, themed

# To the tiny encoder, a name says something only through its own words.
WORDS = {theme: " ".join(words) for theme, words in THEMES.items()}


def renamed(names, rows=9):
    texts, themes = themed(rows)
    return texts, [names[sorted(THEMES).index(theme)] for theme in themes]


@pytest.fixture
def priors(monkeypatch):
    found, prior = [], frozen.name_prior
    monkeypatch.setattr(frozen, "name_prior", lambda *a: found.append(prior(*a)) or found[-1])
    return found


@pytest.mark.parametrize("tune", [False, True])
@pytest.mark.parametrize("name", ["LABEL_{}", "{}", "class {}", "Cluster-{}"])
def test_numbered_names_change_nothing(train, priors, name, tune):
    data = renamed([name.format(n) for n in range(3)])
    train(data, tune=tune)
    train(Task(data, catch_all="other"), tune=tune)
    assert priors == []


def test_names_in_the_rows_count_unless_the_rows_belie_them(train, priors):
    names = [WORDS[theme] for theme in sorted(THEMES)]
    train(renamed(names, 30), tune=False)
    train(renamed(names[1:] + names[:1], 30), tune=False)
    assert [prior is not None for prior in priors] == [True, False]


def test_a_label_without_rows_is_still_predicted_after_tuning(train):
    named = {f"label {n}": f"number {n}" for n in range(9)} | dict.fromkeys(WORDS.values(), "")
    texts, themes = themed(90)
    rows = [
        (text, WORDS[theme]) for text, theme in zip(texts, themes, strict=True) if theme != "food"
    ]
    rows += [(f"{n} was here", f"label {n}") for n in range(9) for _ in range(2)]
    task = Task(tuple(map(list, zip(*rows, strict=True))), labels=named)
    model, untuned = (train({"t": task}, vectors="wordllama", tune=tune) for tune in (True, False))
    assert model.fingerprint != untuned.fingerprint
    assert model.predict([WORDS["food"]], escalate=1) == [WORDS["food"]]


def test_full_sharing_teaches_the_encoder_the_names_and_holds_it_near_its_start(train):
    names = ["here", "today", "really"]  # These say nothing about a theme.
    texts = [" ".join(three) for words in THEMES.values() for three in permutations(words[:4], 3)]
    labels = np.repeat(names, len(texts) // 3).tolist()
    data = {"theme": (texts, labels), "other": noisy(9)}
    start = train(data, tune=False).embed(texts)

    def trained(sharing, **settings):
        model = train(data, sharing=sharing, learning_rate=1e-4, epochs=12, **settings)
        assert any(route.config.private for route in model.family.routes.values()) == (
            sharing != "full"
        )
        nearest = ((vectors := model.embed(texts)) @ model.embed(names).T).argmax(axis=1)
        return np.mean(np.array(names)[nearest] == labels), (vectors * start).sum(axis=1).mean()

    private, held = trained("private"), trained("full")
    free = trained("full", hold=0)  # A random start is not worth holding.
    assert private[0] < 0.7 < 0.85 < free[0]
    assert held[1] > max(0.9, free[1])


def test_by_default_few_rows_leave_the_encoder_as_it_is(bert):
    def fingerprint(rows, **settings):
        settings |= {"pretrained": bert, "vectors": "none", "quantize": False, "epochs": 1}
        return manyhead.train(noisy(rows), encoder="cascade", **settings).fingerprint

    assert fingerprint(99) == fingerprint(99, tune=False) != fingerprint(100)
