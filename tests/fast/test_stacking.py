import numpy as np
import pytest

from manyhead.fast.objective import Objective
from manyhead.fast.stacker import SourceTask
from manyhead.fast.stacking import Evidence, fit_stacker, matching_bias

HELD, FRESH, USEFUL = np.arange(200), np.arange(200, 2200), SourceTask("useful")
KINDS = pytest.mark.parametrize(
    ("kind", "width"), [("single-label", 6), ("multi-label", 3), ("regression", 1)]
)


def test_matched_biases_answer_each_class_as_often_as_it_occurs():
    rng = np.random.default_rng(0)
    truth = rng.choice(3, 3000, p=[0.7, 0.2, 0.1])
    logits = (np.eye(4)[truth] + rng.normal(size=(3000, 4))).astype(np.float32)
    logits[:, 3] -= 9  # A class with no held-out rows.
    bias = matching_bias(logits, truth, np.ones(len(truth), np.float32))
    for scores, fits in (logits, False), (logits + bias, True):
        shares = np.bincount(scores.argmax(axis=1)) / 3000
        assert np.allclose(shares, [0.7, 0.2, 0.1], atol=0.03) == fits
    assert bias[3] == 0


def task(kind, width, seed, useless):
    """Return a weak task's objective, its rows with useless sources, and a useful one's scores."""
    rng, count = np.random.default_rng(seed), len(HELD) + len(FRESH)

    def noise(columns):
        return rng.normal(0, 0.4, (count, columns)).astype(np.float32)

    own, useful = noise(width), noise(width)
    truth = 2 * (own + useful) + 2 * noise(width)
    targets = {"single-label": truth.argmax(1), "multi-label": truth > 0, "regression": truth[:, 0]}
    sources = {SourceTask(str(n)): noise((1, 3, 12)[n % 3]) for n in range(useless)}
    rows = Evidence(own, sources, targets[kind], np.ones(count, np.float32))
    return Objective(kind, width, False, np.ones(width), len(HELD)), rows, useful


def fitted(objective, rows, sources, agreements=None):
    """Return the sources that are used, and the mean loss on fresh rows."""
    rows, weights = rows._replace(sources=sources), {source.task: 1.0 for source in sources}
    stacker = fit_stacker(rows.take(HELD), objective, weights, agreements or {}, 2.0)
    fresh = rows.take(FRESH)
    return stacker.sources, objective.losses(fresh.stacked(stacker), fresh.targets).mean()


@KINDS
@pytest.mark.parametrize("useless", [40, 200])
def test_many_useless_sources_do_no_harm(kind, width, useless):
    counts, harms = [], []
    for seed in range(5):
        objective, rows, _ = task(kind, width, seed, useless)
        used, loss = fitted(objective, rows, rows.sources)
        counts.append(len(used))
        harms.append(loss - fitted(objective, rows, {})[1])
    assert np.mean(counts) < 5
    assert np.mean(harms) < 0.015


@KINDS
def test_a_useful_source_among_many_is_found(kind, width):
    objective, rows, useful = task(kind, width, 0, 200)
    used, loss = fitted(objective, rows, rows.sources | {USEFUL: useful})
    alone, best = (fitted(objective, rows, sources)[1] for sources in ({}, {USEFUL: useful}))
    assert USEFUL in used
    assert alone - loss > 0.9 * (alone - best) > 0.1


@pytest.mark.parametrize("useless", [1, 40])
def test_useless_sources_with_the_same_names_do_no_harm(useless):
    counts, harms = [], []
    for seed in range(5):
        objective, rows, _ = task("single-label", 3, seed, 3 * useless)
        sources = {source: s for source, s in rows.sources.items() if s.shape[1] == 3}
        same = 0.6 / useless**0.5 * (np.eye(3, dtype=np.float32) - 1 / 3)
        used, loss = fitted(objective, rows, sources, {source.task: same for source in sources})
        counts.append(len(used))
        harms.append(loss - fitted(objective, rows, {})[1])
    assert np.mean(counts) < useless / 2
    assert np.mean(harms) < 0.015
