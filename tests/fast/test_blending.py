from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import manyhead
from manyhead.data.dataset import Examples
from manyhead.embeddings.pretrained import wordllama
from manyhead.embeddings.static import EmbeddingTable
from manyhead.fast.blending import blended
from manyhead.fast.centroids import Centroids
from manyhead.fast.linear_head import LinearHead
from manyhead.fast.objective import Objective
from manyhead.fast.scorer import Scorer
from manyhead.fast.stacker import as_logits
from manyhead.fast.weighting import Weighting
from manyhead.text.words import Lexicon
from tests.samples import THEMES, dataset, real, themed

TABLE = EmbeddingTable([wordllama()])


def head_of(keys, weights, dimensions=0):
    dense = np.zeros((dimensions, weights.shape[1]), np.float32)
    gains, bias = np.zeros(len(keys), np.float32), np.zeros(weights.shape[1], np.float32)
    return LinearHead(keys, weights.astype(np.float16), gains, np.ones(2), dense, bias, keys[:0])


def blend_of(parts, targets, objective):
    """Each row is a feature of its own, so a head's weights are its scores."""
    rows = np.arange(len(targets))
    heads = [head_of(rows.astype(np.uint64), part) for part in parts]
    scores = [head.weights.astype(np.float32) for head in heads]
    return blended(heads, scores, None, [rows], Examples([""] * len(rows), targets), objective)


def test_a_part_counts_as_far_as_it_helps():
    rng = np.random.default_rng(0)
    targets = rng.integers(2, size=2000)
    good, noise = (2 * targets[:, None] - 1) * [[[0.5]], [[0]]] + rng.normal(0, 0.5, (2, 2000, 1))
    objective = Objective("single-label", 2, True, np.bincount(targets), 2000)
    head, scores = blend_of([noise, good], targets, objective)
    assert np.corrcoef(scores[:, 0], good[:, 0])[0, 1] > 0.99
    np.testing.assert_allclose(head.weights + head.bias, scores, atol=0.01)


def test_mixing_lets_a_score_speak_for_another_label_and_is_not_fitted_on_its_rows():
    rng = np.random.default_rng(0)
    targets = rng.integers(6, size=900)
    objective = Objective("single-label", 6, True, np.bincount(targets), 900)
    scores = np.eye(6)[targets] + rng.normal(0, 0.4, (900, 6))
    scores[:, :2] = scores[:, 1::-1]
    head, mixed = blend_of([scores], targets, objective)
    before = np.mean(scores.argmax(axis=1) == targets)
    for after in mixed, head.weights + head.bias:
        assert np.mean(after.argmax(axis=1) == targets) > before + 0.1

    head, mixed = blend_of([rng.normal(size=(900, 6))], targets, objective)
    held, seen = (objective.losses(z, targets).mean() for z in (mixed, head.weights + head.bias))
    assert held > seen + 0.05


@pytest.mark.parametrize("kind", ["single-label", "ordinal", "multi-label"])
def test_centroids_know_unseen_words_and_nothing_of_the_rows_left_out(kind):
    texts, themes = themed(90)
    labels = [[theme] for theme in themes] if kind == "multi-label" else themes
    order = {"order": [*THEMES]} if kind == "ordinal" else {}
    found = dataset(
        ([*texts, "a zebra", "a sausage", "in vienna"], labels + labels[:3]), kind=kind, **order
    )
    objective, fold, scales = Objective.of(found), np.arange(90, 93), np.ones(93, np.float32)
    targets = found.train.targets.copy()
    targets[fold] = targets[0]
    scores = []
    for rows in found.train, replace(found.train, targets=targets):
        centroids = Centroids(found, rows, scales, objective, TABLE)
        scores.append(centroids.scores(centroids.fit(fold), fold))
    np.testing.assert_allclose(*scores, atol=1e-2)
    for own in scores[0]:
        answers = as_logits(own, 3).argmax(axis=1)
        assert [found.labels[answer] for answer in answers] == [*THEMES]


def test_the_head_holds_the_centroids_scores():
    found = dataset(themed(60))
    objective, fold, texts = Objective.of(found), np.arange(60), found.train.inputs
    keys = Lexicon().split(texts)[1].keys
    empty = head_of(keys, np.zeros((len(keys), 3)), TABLE.dimensions)
    ones = Scorer([replace(empty, weights=empty.weights + 1)], TABLE).scores(texts)[0][:, 0]
    scales = ones / [len({*text.split()}) for text in texts]
    centroids = Centroids(found, found.train, scales.astype(np.float32), objective, TABLE)
    whole = centroids.fit(fold[:0])
    centroids.fit = lambda without: whole
    zeros = np.zeros((60, 3), np.float32)
    head, scores = blended([empty], [zeros], centroids, [fold], found.train, objective)
    assert scores.std() > 0.1
    np.testing.assert_allclose(Scorer([head], TABLE).scores(texts)[0], scores, atol=0.01)


def test_a_blend_beats_one_svm_on_real_rows():
    rows = pd.read_csv(real("open/goemotions/train.tsv.gz"), sep="\t", quoting=3)
    blend, one = (manyhead.train(rows[::6], **given) for given in ({}, Weighting()._asdict()))
    ours, theirs = (model.evaluate(rows[1::2])["label"]["macro_f1"] for model in (blend, one))
    assert ours > theirs + 0.01
