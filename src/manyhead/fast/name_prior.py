"""Scores that come from the labels' names alone, as weights that add to a linear head's.

A word speaks for a label as far as it is like each word of the label's name. Faint likenesses,
which are noise, count for nothing, and a near synonym counts almost as the word itself does. That
is not linear in the word's vector. So each word that the table lists gets weights of its own, and
only other words go by the plain cosine.
"""

from contextlib import suppress
from dataclasses import replace

import numpy as np

from manyhead.arrays import Array, unit_rows
from manyhead.embeddings.static import EmbeddingTable
from manyhead.embeddings.tokenizer_export import portable
from manyhead.errors import ModelError
from manyhead.fast.linear_head import LinearHead, scaled_vectors
from manyhead.fast.objective import Objective
from manyhead.kernels.hashing import KeyIndex
from manyhead.text.words import Lexicon

_FAINT, _CLOSE = 0.05, 0.7  # Cosines.
_LENGTH_POWER = 1.5  # Long vectors are those of telling words.
_RARITY_POWER = 0.25  # A word that many names have says less.
_WEIGHT, _IF_FEW = 0.6, 3.0  # Against what is learned from rows.
_UNLISTED = 0.5  # The plain cosine is noisier, and counts for less.
_MOST_LISTED = 20_000
_BLOCK = 2048


def with_prior(
    head: LinearHead,
    names: list[str],
    texts: list[str],
    objective: Objective,
    table: EmbeddingTable,
    most: int,
) -> tuple[LinearHead, Array]:
    """Return the head with the prior added, and each text's sum of it, before the text is scaled.

    The head gets up to `most` words that it has not seen.
    """
    from scipy.sparse import csr_array

    lexicon = Lexicon()
    ids, words = lexicon.split_all([*names, *texts, " ".join(_listed(table)[:most])])
    bags = csr_array((np.ones(len(ids.values), np.float32), *ids), (ids.rows, lexicon.count))
    bags.sum_duplicates()
    bags.data[:] = 1  # A word counts once a text.
    vectors = scaled_vectors(words, table)[:, : table.dimensions]
    units, lengths = unit_rows(vectors), np.linalg.norm(vectors, axis=1)
    sizes = lengths**_LENGTH_POWER

    named = ids.values[: ids.starts[len(names)]].max(initial=-1) + 1
    parts = bags[: len(names), :named].toarray()
    parts *= sizes[:named] * np.log((1 + len(names)) / parts.sum(axis=0)) ** _RARITY_POWER

    def likeness(first: int, end: int) -> Array:
        return (units[first:end] @ units[:named].T).clip(_FAINT, _CLOSE) - _FAINT

    parts /= np.sqrt(((parts @ likeness(0, named)) * parts).sum(axis=1).clip(1e-12))[:, None]
    weight = _WEIGHT + _IF_FEW * np.mean((objective.counts + 0.5) ** -0.5)
    parts = (weight * objective.own_scores(parts.T)).astype(np.float32)
    blocks = [likeness(first, first + _BLOCK) @ parts for first in range(0, len(units), _BLOCK)]
    scores = np.concatenate(blocks) * sizes[:, None]
    scale = np.float32(_UNLISTED * sizes.mean() / max(lengths.mean(), 1e-9))
    dense = units[:named].T @ parts * scale

    # A word that `max_weights` dropped stays out.
    index = KeyIndex.of(head.keys)
    unseen = ids.values[ids.starts[-2] :]
    index.add(words.keys[unseen])
    places, added = index.find(words.keys), index.count - len(head.keys)
    weights = np.pad(head.weights, ((0, added), (0, 0)))
    weights[places[places >= 0]] += (scores - vectors @ dense)[places >= 0]
    gains = np.pad(head.square_gains, (0, added))
    head = replace(
        head, keys=index.keys, weights=weights, square_gains=gains, dense=head.dense + dense
    )
    return head, bags[len(names) : -1] @ scores


def _listed(table: EmbeddingTable) -> list[str]:
    """Return the first tokens that begin a word, which in most tables are the commonest."""
    with suppress(ModelError):  # An old model may know its words only by their hashes.
        tokenizer, _, begins, _ = portable(table.blocks[0])
        tokens = map(tokenizer.id_to_token, np.flatnonzero(begins)[:_MOST_LISTED].tolist())
        return [word for token in tokens if (word := token.lstrip("▁Ġ")).isalpha()]
    return []
