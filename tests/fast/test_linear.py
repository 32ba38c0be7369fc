from dataclasses import replace

import numpy as np
import pytest
from sklearn.linear_model import Ridge
from sklearn.svm import LinearSVC

from manyhead.fast import scorer
from manyhead.fast.features import build_design
from manyhead.fast.linear_fit import fit_linear
from manyhead.fast.objective import Objective
from manyhead.fast.scorer import Scorer
from manyhead.fast.settings import FastSettings
from manyhead.fast.solver import solve
from manyhead.training.vectors import load_table
from tests.samples import EXAMPLES, dataset, datasets, themed

TABLE = load_table("wordllama")


def written_out(x):
    sparse = np.zeros((len(x.scales), len(x.values)))
    for row in range(len(sparse)):
        for word in x.words[x.word_starts[row] : x.word_starts[row + 1]]:
            np.add.at(
                sparse[row], x.features[x.feature_starts[word] : x.feature_starts[word + 1]], 1
            )
        sparse[row, x.bigrams[x.bigram_starts[row] : x.bigram_starts[row + 1]]] = 1
    return np.column_stack([sparse * x.values * x.scales[:, None], x.dense, np.ones(len(sparse))])


@pytest.mark.parametrize("hinge", [True, False])
def test_the_solver_reaches_scikit_learns_optimum_in_every_lane(hinge):
    design, _ = build_design(datasets(EXAMPLES / "tickets.csv")["topic"].train.inputs, TABLE, 10**6)
    matrix, rng = written_out(design), np.random.default_rng(0)
    signs = np.sign(matrix @ rng.normal(size=(matrix.shape[1], 10))).T
    costs = rng.choice([0, 0.3, 2], signs.shape)
    problems = [lambda y=y, c=c: (y, c) for y, c in zip(signs, costs, strict=True)]
    for y, c, found in zip(signs, costs, solve(design, problems, hinge=hinge, seed=0), strict=True):
        peer = (
            LinearSVC(fit_intercept=False, tol=1e-6) if hinge else Ridge(0.5, fit_intercept=False)
        )
        expected = matrix @ peer.fit(matrix, y, sample_weight=c).coef_.ravel()
        np.testing.assert_allclose(found.scores, expected, atol=0.04)


def fitted(found, **settings):
    """Return a head, and the scores that training itself gives to the training rows."""
    objective, chosen = Objective.of(found), FastSettings(**settings)
    found = replace(found, options=found.options.model_copy(update={"name_weight": 0}))
    head, _ = fit_linear(found, objective, [], TABLE, chosen, 0, lambda share: None)
    design, _ = build_design(found.train.inputs, TABLE, chosen.max_weights // len(head.bias))
    sparse = head.weights / design.values[:, None]
    return head, written_out(design) @ np.vstack([sparse, head.dense, head.bias])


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
