import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from manyhead.fast.pair_features import AlignedPairs, UnitWords
from manyhead.kernels import align
from manyhead.training.vectors import load_table

texts = st.lists(
    st.sampled_from(["a", "dog", "puppy", "cat", "runs", "sleeps", "not", ".", "x", "y", "z"]),
    max_size=14,
)


@given(texts, texts)
def test_alignment_and_pools_match_numpy(first, second):
    pairs = AlignedPairs(
        [(" ".join(first), " ".join(second))], UnitWords(load_table("wordllama")), 100
    )
    x = pairs._x
    a, b = x.words[: len(first)], x.words[len(first) :]
    cosines = np.where(a[:, None] == b, 1, np.minimum(x.units[a] @ x.units[b].T, 0.99))
    strengths = cosines.max(axis=1, initial=0), cosines.max(axis=0, initial=0)
    np.testing.assert_allclose(x.strengths, np.concatenate(strengths), atol=1e-5)
    for i, word in enumerate(x.words):
        if x.strengths[i] > 0:  # Of equally near words, the first.
            other, start = (b, len(a)) if i < len(a) else (a, 0)
            nearest = other[np.where(other == word, 2, x.units[other] @ x.units[word]).argmax()]
            assert x.partners[i] == start + other.tolist().index(nearest)

    dense = pairs.dense(np.arange(1))
    pools = dense[0, : align.POOLS * 256].reshape(align.POOLS, 256) / 2
    for side, words in enumerate((a, b)):
        whole = x.weights[words] @ x.units[words]
        unmatched = x.weights[words] * (1 - strengths[side]) @ x.units[words]
        np.testing.assert_allclose(pools[side], whole / np.sqrt(whole @ whole + 1e-6), atol=1e-5)
        expected = unmatched / np.sqrt(unmatched @ unmatched + 0.5)
        np.testing.assert_allclose(pools[2 + side], expected, atol=1e-5)
    assert np.isfinite(dense).all()
    assert pairs.sparse(0, 1).starts[-1] <= align.KEYS_PER_WORD * len(x.words) + align.KEYS_PER_PAIR


def test_the_words_around_a_target_are_pooled():
    text = "i love cats but i hate dogs"
    pairs = AlignedPairs(
        [("cats", text), ("dogs", text), ("fish", text)], UnitWords(load_table("wordllama")), 100
    )
    cats, dogs, fish = pairs.dense(np.arange(3))[:, 4 * 256 : 5 * 256]
    table = load_table("wordllama")
    hate = AlignedPairs([("hate", "")], UnitWords(table), 9)._x.units[0]
    assert dogs @ hate > cats @ hate
    assert not fish.any()
