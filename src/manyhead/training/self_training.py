"""A model's own labels for raw text, for tasks that start from their labels' names.

A first model scores the raw rows. Each row's scores are then pulled towards the labels of the rows
most like it, while no label may take all rows or none. The final model learns from the result.
"""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from manyhead.arrays import Array, unit_rows
from manyhead.data.dataset import Dataset, Examples, PseudoLabelled
from manyhead.inputs import Inputs
from manyhead.model.model import Model
from manyhead.progress import Report, log
from manyhead.text.words import Lexicon

_MOST = 20_000  # Raw rows. Finding neighbours is quadratic.
_NEIGHBOURS, _BLOCK = 11, 1000
_ROUNDS = 10
_OWN, _PULL = 1.25, 2.0  # Of a row's own scores, in deviations; of its neighbours' labels.
_EVENNESS = 0.9  # At 1, each label would get exactly its expected share.


def self_trainable(datasets: Sequence[Dataset]) -> list[Dataset]:
    """Return the tasks that can learn from raw text without a teacher."""
    return [d for d in datasets if d.options.labels and d.kind != "multi-label"]


def self_labelled(
    dataset: Dataset, first: Model, raw: Inputs, seed: int, report: Report
) -> Dataset:
    from scipy.special import softmax

    if len(raw) > _MOST:
        log.info(f"Task {dataset.name!r} uses {_MOST:,} of the {len(raw):,} unlabelled rows.")
        raw = raw.take(np.random.default_rng(seed).permutation(len(raw))[:_MOST])
    known = dataset.train.take(np.random.default_rng(seed).permutation(len(dataset.train))[:_MOST])
    report(stage := f"Labelling {len(raw):,} rows for {dataset.name}", 0)
    scores = first.scores(raw, [first.heads[dataset.name]])[0]
    scores = scores - scores.mean(axis=1, keepdims=True)
    scores *= _OWN / max(scores.std(), 1e-9)
    texts = (raw + known.inputs).texts
    graph = _graph(texts, first.embed(texts))
    counts = dataset.label_counts()
    expected = counts + counts.mean() + 1  # The rows so far may be far from a fair sample.
    if dataset.catch_all is not None:  # What is like its name does not belong to it.
        expected[dataset.catch_all] = counts[dataset.catch_all] + 1e-6
    given = np.eye(dataset.width)[known.targets]

    shares = _evened(softmax(scores, axis=1), expected)
    for _ in range(_ROUNDS):
        around = (graph @ (graph @ np.vstack([shares, given])))[: len(raw)]
        logits = scores + _PULL * np.log(dataset.width) * around
        shares = _evened(softmax(logits, axis=1), expected)
    report(stage, 1)
    rows = Examples(raw, shares.argmax(axis=1))
    return replace(dataset, pseudo=PseudoLabelled(rows, shares.astype(np.float32)))


def _evened(shares: Array, expected: Array) -> Array:
    """Sinkhorn's scaling, with a soft constraint on each label's total."""
    wanted, factors = len(shares) * expected / expected.sum(), np.ones(len(expected))
    for _ in range(15):
        factors = (wanted / ((1 / (shares @ factors)) @ shares).clip(1e-30)) ** _EVENNESS
    return shares * factors / (shares @ factors)[:, None]


def _graph(texts: list[str], vectors: Array) -> Array:
    """Return a sparse matrix that averages over each text's neighbours, by meaning and by words."""
    from scipy.sparse import csr_array

    ids, words = Lexicon().split_all(texts)
    bags = csr_array((np.ones(len(ids.values), np.float32), *ids), (len(texts), len(words.keys)))
    bags.sum_duplicates()
    bags.data = np.log((1 + len(texts)) / np.bincount(bags.indices)[bags.indices], dtype=np.float32)
    bags.data /= np.sqrt((bags * bags).sum(axis=1)).repeat(np.diff(bags.indptr))
    vectors, count = unit_rows(vectors - vectors.mean(axis=0)), min(_NEIGHBOURS, len(texts))
    nearest, across = np.empty((len(texts), count), np.int64), bags.T.tocsr()
    for rows in (slice(first, first + _BLOCK) for first in range(0, len(texts), _BLOCK)):
        likeness = vectors[rows] @ vectors.T + (bags[rows] @ across).toarray()
        nearest[rows] = np.argpartition(likeness, -count)[:, -count:]
    starts = np.arange(0, nearest.size + 1, count)
    links = csr_array((np.ones(nearest.size), nearest.ravel(), starts), (len(texts), len(texts)))
    links += links.T
    return (links / links.sum(axis=1)[:, None]).tocsr()
