import numpy as np
import pytest

import manyhead
from manyhead.data.dataset import Examples
from manyhead.model.answers import Answers
from manyhead.model.calibration import fit_head
from manyhead.model.family import HeldOut, Scored
from tests.samples import THEMES, copied, dataset, nonsense, themed


def scored(rows, rng):
    """Logits that are as often right as they say."""
    logits = rng.normal(0, 3, rows)
    gold = (rng.random(rows) < 1 / (1 + np.exp(-logits))).astype(int)
    return Scored(Examples([""] * rows, gold), np.column_stack([0 * logits, logits]))


def test_thresholds_from_few_positives_are_close_to_the_best():
    rng, labels = np.random.default_rng(0), [f"l{n:02}" for n in range(30)]
    logits = rng.normal(-5.5, 2, (21_000, len(labels)))
    gold = rng.random(logits.shape) < 1 / (1 + np.exp(-logits))
    held = Scored(Examples([""] * 1000, gold[:1000]), logits[:1000])
    head = fit_head(dataset((["a", "b"], [labels, []])), HeldOut(held, None))

    def f1(decided):
        return head.score(gold[1000:], decided, None)["macro_f1"]

    best = max(f1(logits[1000:] > cut) for cut in np.linspace(-3, 0, 13))
    assert f1(head.decide(logits[1000:])) > best - 0.015


def head_for(precision, held):
    return fit_head(dataset((["a", "b"], [0, 1]), min_precision=precision), HeldOut(held, None))


@pytest.mark.parametrize("rows", [300, 3000])
def test_a_promised_precision_holds_on_new_rows(rows):
    rng = np.random.default_rng(0)
    new, kept = scored(30_000, rng), []
    for _ in range(30):
        head = head_for(0.95, scored(rows, rng))
        answered = head.probabilities(new.scores).max(axis=1) >= head.min_confidence
        if answered.mean() > 0.1:
            kept.append((head.decide(new.scores) == new.rows.targets)[answered].mean() >= 0.95)
    assert len(kept) > 20
    assert np.mean(kept) >= 0.8  # The held-out precision itself would keep it half of the time.


def test_too_few_rows_for_a_promise_are_reported(caplog):
    held = Scored(Examples([""] * 40, np.ones(40, int)), np.tile([0.0, 3.0], (40, 1)))
    assert head_for(0.9, held).min_confidence == 0
    assert head_for(0.95, held).min_confidence == 1
    assert "40 held-out rows are too few to show it, which takes at least 52" in caplog.text


def test_a_promise_for_each_label_reins_in_the_one_that_falls_short():
    def skewed(rows):
        """A rare label is claimed for rows that are not of it."""
        held = scored(rows, rng)
        rare = rng.random(rows) < 0.06
        scores = np.column_stack([held.scores, np.full(rows, -9.0)])
        scores[rare] = np.outer(lead := rng.uniform(1, 7, rare.sum()), [0, 0, 1])
        gold = held.rows.targets.copy()
        gold[rare] = 2 * (rng.random(len(lead)) < np.where(lead > 5, 0.99, 0.6))
        return Scored(Examples([""] * rows, gold), scores)

    rng, lowest = np.random.default_rng(0), {}
    held, new = HeldOut(skewed(6000), None), skewed(30_000)
    for per_label in False, True:
        task = dataset((["a", "b", "c"], [0, 1, 2]), min_precision=0.9, per_label=per_label)
        values = np.array(Answers(fit_head(task, held), new.scores).values())
        lowest[per_label] = min(np.mean(new.rows.targets[values == n] == n) for n in range(3))
    assert lowest[False] < 0.8
    assert lowest[True] > 0.9


@pytest.mark.parametrize("kind", ["single-label", "multi-label"])
@pytest.mark.parametrize("copies", [0, 3])
def test_confidence_is_no_higher_than_distinct_rows_can_show(kind, copies):
    rng, (texts, labels) = np.random.default_rng(0), themed(60)
    texts = [f"{text} {' '.join(nonsense(rng, 2))}" for text in texts]
    texts += [text for turn in range(copies) for text in copied(texts, turn)]
    labels = [label if kind == "single-label" else [label] for label in labels] * (1 + copies)
    model = manyhead.train((texts, labels), kind=kind)
    records = model.annotate([" ".join(THEMES["animal"]), "so a dog", "so"])
    surest, sure, unsure = (record["label"]["confidence"] for record in records)
    assert 61 / 62 >= surest > sure > unsure
    assert surest > 0.97


def test_mistakes_that_no_score_shows_lower_the_highest_confidence():
    def noisy(rows):
        """A tenth of the labels are flipped, whatever the scores."""
        (examples, scores), flipped = scored(rows, rng), rng.random(rows) < 0.1
        return Scored(Examples([*map(str, range(rows))], examples.targets ^ flipped), scores)

    rng = np.random.default_rng(0)
    head, new = head_for(None, noisy(4000)), noisy(40_000)
    confidences = head.probabilities(new.scores).max(axis=1)
    right = head.decide(new.scores) == new.rows.targets
    for rows in np.array_split(np.argsort(confidences), 5):
        assert confidences[rows].mean() == pytest.approx(right[rows].mean(), abs=0.02)


@pytest.mark.parametrize("kind", ["single-label", "multi-label"])
@pytest.mark.parametrize("least", [0.9, 0.99])
def test_a_min_confidence_that_nothing_can_reach_is_named(caplog, kind, least):
    texts, labels = themed(60)
    labels = [label if kind == "single-label" else [label] for label in labels]
    model = manyhead.train((texts, labels), kind=kind, min_confidence=least)
    silent = model.predict(texts) == [None] * len(texts)
    assert silent == ("will always abstain" in caplog.text) == (least == 0.99)
