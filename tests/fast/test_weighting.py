import numpy as np
import pandas as pd
import pytest

import manyhead
from manyhead.fast.objective import Objective
from manyhead.fast.weighting import Weighting, calibrated_losses, choose
from tests.samples import real, themed

NOISE = np.random.default_rng(0).normal(size=400)
NOISE -= NOISE.mean()


def trial_of(loss, tried):
    def trial(best, others):
        tried.extend(others)
        return [loss(other) + np.zeros(400) for other in others]

    return trial


def test_the_search_follows_clear_gains_and_leaves_what_is_given():
    def loss(w):
        return np.log(16 * w.vector_weight) ** 2 - w.naive_bayes + w.cost

    assert choose(trial_of(loss, []), {}, 99) == Weighting(1 / 16, naive_bayes=True, cost=0.15)
    given, tried = {"cost": 2.0, "naive_bayes": False}, []
    assert choose(trial_of(loss, tried), given, 99) == Weighting(1 / 16, **given)
    assert {(w.cost, w.naive_bayes) for w in tried} == {(2.0, False)}


def test_a_gain_within_the_noise_changes_nothing():
    def loss(w):
        return 0 if w == Weighting() else NOISE - 0.02

    assert choose(trial_of(loss, []), {}, 99) == Weighting()


@pytest.mark.parametrize("most", [2, 3, 7])
def test_the_search_keeps_to_its_budget(most):
    choose(trial_of(lambda w: w.vector_weight, tried := []), {}, most)
    assert 2 <= len(tried) <= most


@pytest.mark.parametrize("kind", ["single-label", "multi-label", "regression"])
def test_losses_do_not_depend_on_the_scores_scale_or_offset(kind):
    rng = np.random.default_rng(0)
    classes = rng.integers(3, size=600)
    targets = {"single-label": classes, "multi-label": np.eye(3, dtype=bool)[classes]}
    targets = targets.get(kind, classes.astype(float))
    objective = Objective(kind, 1 if kind == "regression" else 3, True, np.full(3, 200), 600)
    own = (objective.wanted(targets) + rng.normal(size=(600, objective.width))).astype(np.float32)

    def loss(scores):
        return calibrated_losses(scores, targets, np.ones(600, np.float32), objective).mean()

    assert loss(0.4 * own - 1) == pytest.approx(loss(own), rel=0.01)
    assert loss(own + rng.normal(size=own.shape).astype(np.float32)) > 1.05 * loss(own)


def test_the_summary_has_settings_that_train_the_same_model(tmp_path):
    data = themed(150)
    model = manyhead.train(data, cost=2)
    model.save(tmp_path / "model")
    chosen = manyhead.load(tmp_path / "model").summary()["label"]["settings"]
    assert chosen.keys() == {*Weighting._fields}
    assert chosen["cost"] == 2
    again = manyhead.train(data, **chosen)
    assert again.summary()["label"]["settings"] == chosen
    np.testing.assert_allclose(
        again.predict_proba(data[0]), model.predict_proba(data[0]), atol=0.02
    )


def test_long_texts_in_another_language_turn_the_vectors_down():
    rows = pd.read_csv(real("wide/muchocine_es/train.tsv.gz"), sep="\t", quoting=3)
    chosen, usual = (
        manyhead.train(rows[::4], **given) for given in ({"cost": 0.6}, Weighting()._asdict())
    )
    assert chosen.summary()["label"]["settings"]["vector_weight"] < 1
    ours, theirs = (model.evaluate(rows[1::2])["label"]["macro_f1"] for model in (chosen, usual))
    assert ours > theirs + 0.01
