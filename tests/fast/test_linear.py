from dataclasses import replace
from itertools import pairwise

import numpy as np
import pytest
from sklearn.linear_model import Ridge
from sklearn.svm import LinearSVC

from manyhead.data.dataset import Examples
from manyhead.fast import bags, scorer
from manyhead.fast.features import build_design
from manyhead.fast.linear_fit import LinearFit
from manyhead.fast.linear_head import scaled_vectors
from manyhead.fast.objective import Objective
from manyhead.fast.scorer import Scorer
from manyhead.fast.solver import Problem, solve
from manyhead.fast.weighting import Weighting
from manyhead.kernels.hashing import KeyIndex
from manyhead.kernels.words import bigram_keys
from manyhead.text.words import Lexicon
from manyhead.training.vectors import load_table
from tests.samples import EXAMPLES, dataset, datasets, themed

TABLE = load_table("wordllama")


@pytest.fixture(params=[False, True])
def by_word(request, monkeypatch):
    monkeypatch.setattr(bags, "_MORE_TEXTS", -(10**6) if request.param else 10**6)
    return request.param


def unpacked(design):
    vectors = design.vectors * design.vector_scales[:, None]
    if not design.by_word:
        return vectors
    sums = [vectors[design.words[a:b]].sum(axis=0) for a, b in pairwise(design.word_starts)]
    return sums * design.scales[:, None] - design.centre


def plainly(texts, most=10**6):
    """Return a design, and the matrix that its sparse weights apply to, counted afresh."""
    copies = np.delete(np.arange(len(texts)), Examples(texts, np.zeros(len(texts))).distinct)
    design, hapaxes, vocabulary = build_design(texts, TABLE, most, copies, copies[:0])
    ids, words = Lexicon().split(texts)
    index, features = KeyIndex.of(vocabulary.keys), words.features()
    bigrams = np.empty(len(ids.values), np.uint64)
    bigram_keys(*ids, words.keys, bigrams)
    counts = np.zeros((len(texts), len(vocabulary.keys) + 1))
    for row, (first, end) in enumerate(pairwise(ids.starts)):
        keys = features.take(np.unique(ids.values[first:end])).values, np.unique(bigrams[first:end])
        np.add.at(counts[row], index.find(np.concatenate(keys)), 1)
    summed = counts[:, :-1] * design.scales[:, None]
    return design, hapaxes, vocabulary, summed


@pytest.mark.parametrize("hinge", [True, False])
@pytest.mark.parametrize("way", ["cold", "warm", "late"])
def test_the_solver_reaches_scikit_learns_optimum_in_every_lane(hinge, way, by_word):
    texts = datasets(EXAMPLES / "tickets.csv")["topic"].train.inputs
    (design, hapaxes, _, summed), rng = plainly(texts), np.random.default_rng(0)
    kinds = np.concatenate([design.kinds, hapaxes.kinds])
    lone = np.sqrt(hapaxes.factors / summed[:, len(design.values) :].sum(axis=0))
    values, dense = np.append(design.values, lone), np.c_[unpacked(design), np.ones(len(texts))]
    problems = []
    for _ in range(10):
        signs = np.sign(unpacked(design) @ rng.normal(size=len(design.centre)))
        weighting = Weighting(*rng.choice([0.25, 1, 4], 3), False, 0.5)
        start = signs * rng.random(len(texts)) if way == "warm" else None
        problems.append(Problem(signs, rng.choice([0, 0.6, 4], len(texts)), weighting, start))
    late = np.arange(0, len(texts), 7) if way == "late" else None
    solutions = solve(design, hapaxes, [lambda p=p: p for p in problems], hinge, 0, 0.005, late)
    for (signs, weights, weighting, _), found in zip(problems, solutions, strict=True):
        of_kinds = np.sqrt([weighting.word_weight, weighting.character_weight])
        vectors = unpacked(design) * np.sqrt(weighting.vector_weight)
        matrix = np.c_[summed * values * of_kinds[kinds], vectors, np.ones(len(texts))]
        peer = (
            LinearSVC(fit_intercept=False, tol=1e-6) if hinge else Ridge(0.5, fit_intercept=False)
        )
        expected = matrix @ peer.fit(matrix, signs, sample_weight=0.5 * weights).coef_.ravel()
        own, shared = found.weights()
        np.testing.assert_allclose(summed @ own + dense @ shared, expected, atol=0.04)
        if late is not None:
            weights = np.where(np.isin(np.arange(len(texts)), late), 0, weights)
            expected = matrix @ peer.fit(matrix, signs, sample_weight=0.5 * weights).coef_.ravel()
        np.testing.assert_allclose(found.scores[weights == 0], expected[weights == 0], atol=0.04)


@pytest.mark.parametrize("naive_bayes", [False, True])
def test_rows_meet_their_margins_as_their_duals_say(naive_bayes):
    """The optimum's own condition. It fails if hapaxes weigh otherwise than the solver assumed."""
    found = datasets(EXAMPLES / "tickets.csv")["topic"]
    design, hapaxes, _, summed = plainly(found.train.inputs)
    signs = np.where(found.train.targets == 0, 1, -1)
    problem = Problem(signs, np.ones(len(signs)), Weighting(naive_bayes=naive_bayes, cost=0.5))
    (solution,) = solve(design, hapaxes, [lambda: problem], True, 0, 1e-4)
    own, shared = solution.weights()
    scores = summed @ own + unpacked(design) @ shared[:-1] + shared[-1]
    np.testing.assert_allclose(signs * solution.duals, (1 - signs * scores).clip(0), atol=2e-3)


def fitted(found, max_weights=10**6):
    """Return a head, and the scores that training itself gives to the training rows."""
    found = replace(found, options=found.options.model_copy(update={"name_weight": 0}))
    fit = LinearFit(found, Objective.of(found), TABLE, max_weights, 0)
    head, _ = fit.fit([], Weighting(), lambda share: None)
    design, _, vocabulary, summed = plainly(found.train.inputs, max_weights // len(head.bias))
    summed = summed[:, KeyIndex.of(vocabulary.keys).find(head.keys)]
    dense = summed_vectors(found.train.inputs) * design.scales[:, None]
    return head, summed @ head.weights + dense @ head.dense + head.bias


def summed_vectors(texts):
    ids, words = Lexicon().split(texts)
    vectors = scaled_vectors(words, TABLE)
    return np.array([vectors[np.unique(ids.values[a:b])].sum(0) for a, b in pairwise(ids.starts)])


def test_dense_features_are_centred_and_within_a_hundredth(by_word):
    texts = [*themed(30)[0], "", "ha ha ha"]
    design = plainly(texts)[0]
    exact = summed_vectors(texts) * design.scales[:, None]
    assert design.by_word == by_word
    np.testing.assert_allclose(design.centre, exact.mean(axis=0), atol=1e-6)
    exact -= design.centre
    errors = np.linalg.norm(unpacked(design) - exact, axis=1)
    assert (errors < 0.01 * np.linalg.norm(exact, axis=1)).all()


def test_a_design_is_the_same_from_any_blocks_and_threads(monkeypatch):
    texts = [*themed(60)[0], "", " ".join(themed(9)[0]), ""]
    design, hapaxes, _, _ = plainly(texts)
    monkeypatch.setattr(bags, "_BLOCK", 7)
    monkeypatch.setattr(bags, "usable_cores", lambda: 5)
    other, others, _, _ = plainly(texts)
    assert all(map(np.array_equal, [*design, *hapaxes], [*other, *others]))


def test_a_fold_is_scored_as_by_a_model_without_its_labels():
    found = dataset(themed(90))
    fold = np.arange(0, 90, 4)
    wrong = replace(
        found.train, targets=np.where(np.isin(np.arange(90), fold), 0, found.train.targets)
    )
    weighting, objective = Weighting(naive_bayes=True), Objective.of(found)
    scores = [
        LinearFit(some, objective, TABLE, 10**6, 0).fit([fold], weighting, lambda share: None)[1][0]
        for some in (found, replace(found, train=wrong))
    ]
    np.testing.assert_allclose(*scores, atol=0.05)


@pytest.mark.parametrize("settings", [{}, {"max_weights": 1000}])
def test_folded_rows_give_the_scores_of_the_full_features(settings):
    tasks = [*datasets(EXAMPLES / "tickets.csv").values(), dataset(themed(30))]
    tasks.append(dataset((["ha ha ha ha", "", "a b a b"] * 4, list(range(12)))))
    heads, expected = zip(*(fitted(task, **settings) for task in tasks), strict=True)
    together = Scorer(heads, TABLE)
    for number, task in enumerate(tasks):
        scores = together.scores(task.train.inputs)[number]
        np.testing.assert_allclose(scores, expected[number], atol=1e-4)


def test_a_cache_that_fills_up_is_replaced_without_a_trace(monkeypatch):
    head, _ = fitted(dataset(themed(30)))
    texts = [f"dog number{i} rice{i % 7}" for i in range(300)]
    expected = Scorer([head], TABLE).scores(texts)[0]
    monkeypatch.setattr(scorer, "MOST_WORDS", 50)
    small = Scorer([head], TABLE)
    found = [small.scores(texts[i : i + 20])[0] for i in range(0, 300, 20)]
    assert np.array_equal(np.concatenate(found), expected)
    assert all(cache._lexicon.count <= 50 for cache in small._caches._idle)
