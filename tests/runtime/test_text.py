"""The runtime's words, keys and tokens, against those of training."""

import json
from itertools import pairwise

import numpy as np
import pytest

from manyhead.export.compact.container import packed
from manyhead.export.compact.vocabulary import vocabulary_of
from manyhead.kernels.words import bigram_keys
from manyhead.runtime import hashing
from manyhead.runtime.container import Container
from manyhead.runtime.scorer import TextScorer
from manyhead.runtime.subwords import TOKENIZERS
from manyhead.text.words import Lexicon
from tests.runtime.samples import exported, generated, tickets, trained
from tests.samples import EXAMPLES


def split(texts):
    ids, words = Lexicon().split(texts)
    spelled = words.strings()
    return [[spelled[n] for n in ids.values[a:b]] for a, b in pairwise(ids.starts)]


def test_texts_are_split_as_in_training():
    points = [*range(0x20000), *range(0x2F800, 0x2FB00), *range(0xE0000, 0xE0200)]
    every = [
        "".join(f"A{p:c}b {p:c}Σ AΣ{p:c} " for p in points[n : n + 64])
        for n in range(0, len(points), 64)
    ]
    texts = [*generated(3000), *tickets(), *every]
    splitter = TextScorer(Container(exported("none"), "")).splitter
    assert list(map(splitter.split, texts)) == split(texts)


def test_the_keys_are_those_of_training():
    _, words = Lexicon().split(generated(300))
    ours = [key for w in words.strings() for key in (hashing.word_key(w), *hashing.gram_keys(w))]
    assert ours == words.features().values.tolist()


@pytest.mark.parametrize("vectors", ["wordllama", "several"])
def test_words_get_the_tokens_of_training(vectors):
    _, words = Lexicon().split([*generated(500), *tickets()])
    for block in trained(vectors).family.table.blocks:
        config, arrays, rows = vocabulary_of(block.tokenizer).first(1)
        file = packed({"key_bits": {"e": 32}}, {f"e.{name}": a for name, a in arrays.items()}, 1)
        tokenizer = TOKENIZERS[config["tokenizer"]](Container(file, ""), "e", config)
        wanted = block.tokenizer.cut(words)
        found = [rows[tokenizer.encode(word)].tolist() for word in words.strings()]
        assert found == [own.tolist() for own in np.split(wanted.values, wanted.starts[1:-1])]


def test_the_formats_test_vectors_are_those_of_training():
    cases = json.loads((EXAMPLES.parent / "runtimes" / "test-vectors.json").read_bytes())
    assert cases
    for case in cases:
        ids, words = Lexicon().split([case["text"]])
        bigrams = np.empty(len(ids.values), np.uint64)
        bigram_keys(*ids, words.keys, bigrams)
        grams = words.features().take(np.arange(1)).values[1:4]
        assert case["words"] == split([case["text"]])[0]
        for name, keys in ("keys", words.keys[ids.values]), ("bigrams", bigrams), ("grams", grams):
            assert case[name] == [f"{key:016x}" for key in keys.tolist()]
