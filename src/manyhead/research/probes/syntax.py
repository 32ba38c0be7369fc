"""Length, word content and word order (Adi et al. 2017), and parts of speech."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TypeAlias

import numpy as np
import torch
from torch import Tensor

from manyhead.arrays import Array, unit_rows
from manyhead.errors import DataError
from manyhead.research.classifiers.fitting import on_device, standardised
from manyhead.research.classifiers.perceptron import accuracy_of
from manyhead.research.encoders import Joined, joined_vectors
from manyhead.research.probes.corpora import Sentence
from manyhead.research.word_alignment import in_context

_LENGTH_BINS = 5, 9, 13, 17, 21, 26, 30, 34, 71  # Where each begins.
_DRAWS = 3  # Of words, for each sentence.
_SEED = 0

# From a sentence's words and a pool of other sentences': each case's words, and its label.
_Draw: TypeAlias = Callable[
    [list[str], list[str], np.random.Generator], list[tuple[list[str], int]]
]


@dataclass(frozen=True)
class SentenceProbe:
    """Each case is a sentence and maybe some words. A word's vector is that of the word alone."""

    sentences: list[str]
    words: list[str]
    inputs: Array  # For each case, the numbers of its sentence and of its words.
    labels: Array
    splits: list[Array]

    def baseline(self) -> dict[str, float]:
        train, _, test = (self.labels[cases] for cases in self.splits)
        return {"accuracy": float((test == np.bincount(train).argmax()).mean())}

    def score(self, system: Joined) -> dict[str, float]:
        inputs, train = on_device(self.inputs), self.inputs[self.splits[0]]
        rows = joined_vectors(system, self.sentences)
        sentences = on_device(standardised(rows, rows[np.unique(train[:, 0])]))
        if not self.words:
            return {"accuracy": self._accuracy(lambda cases: sentences[inputs[cases, 0]])}
        rows = joined_vectors(system, self.words)
        rows = unit_rows(rows - rows[np.unique(train[:, 1])].mean(axis=0))
        words = on_device(rows * rows.shape[1] ** 0.5)

        def alone(cases: Tensor) -> Tensor:
            return words[inputs[cases, 1:]].flatten(1)

        def with_sentence(cases: Tensor) -> Tensor:
            """From the vectors side by side, a few thousand sentences teach next to nothing."""
            first, *second = words[inputs[cases, 1:].T]
            product = sentences[inputs[cases, 0]] * (first - sum(second))
            return torch.hstack([first, *second, product])

        scores = {"accuracy": self._accuracy(with_sentence)}
        return scores | ({"words_alone": self._accuracy(alone)} if inputs.shape[1] == 3 else {})

    def _accuracy(self, features: Callable[[Tensor], Tensor]) -> float:
        return accuracy_of(features, self.labels, self.splits, _SEED)


def length(treebank: Sequence[list[Sentence]]) -> SentenceProbe:
    def draw(
        words: list[str], pool: list[str], rng: np.random.Generator
    ) -> list[tuple[list[str], int]]:
        return [([], int(np.searchsorted(_LENGTH_BINS, len(words), "right")) - 1)]

    return _drawn(treebank, draw)


def word_content(treebank: Sequence[list[Sentence]]) -> SentenceProbe:
    """Absent words are drawn from other sentences' present ones, so a word alone tells little."""

    def draw(
        words: list[str], pool: list[str], rng: np.random.Generator
    ) -> list[tuple[list[str], int]]:
        others = (pool[number] for number in rng.integers(len(pool), size=10 * _DRAWS))
        absent = [word for word in others if word not in words][:_DRAWS]
        present = rng.permutation([*dict.fromkeys(words)]).tolist()
        pairs = zip(absent, present, strict=False)
        return [([word], label) for pair in pairs for label, word in enumerate(pair)]

    return _drawn(treebank, draw)


def word_order(treebank: Sequence[list[Sentence]]) -> SentenceProbe:
    def draw(
        words: list[str], pool: list[str], rng: np.random.Generator
    ) -> list[tuple[list[str], int]]:
        single = rng.permutation([n for n, word in enumerate(words) if words.count(word) == 1])
        pairs = list(zip(single[::2], single[1::2], strict=False))[:_DRAWS]
        return [([words[a], words[b]], int(a < b)) for p in pairs for a, b in (p, p[::-1])]

    return _drawn(treebank, draw)


def _drawn(treebank: Sequence[list[Sentence]], draw: _Draw) -> SentenceProbe:
    rng, sentences = np.random.default_rng(_SEED), list[str]()
    splits, all_cases = [], list[tuple[list[int], int]]()
    numbers: dict[str, int] = {}
    for split in treebank:
        chosen = [s.words for s in split if _LENGTH_BINS[0] <= len(s.words) < _LENGTH_BINS[-1]]
        lowered = [[word.lower() for word in words] for words in chosen]
        pool = [
            w
            for words in lowered
            for w in rng.permutation([*dict.fromkeys(words)])[:_DRAWS].tolist()
        ]
        cases = [
            ([number, *(numbers.setdefault(word, len(numbers)) for word in drawn)], label)
            for number, words in enumerate(lowered, len(sentences))
            for drawn, label in draw(words, pool, rng)
        ]
        if not cases:
            raise DataError("A split of the treebank has no sentence of 5 to 70 words. Add some.")
        sentences += map(" ".join, chosen)
        splits.append(len(all_cases) + np.arange(len(cases)))
        all_cases += cases
    inputs, labels = map(np.array, zip(*all_cases, strict=True))
    return SentenceProbe(sentences, [*numbers], inputs, labels, splits)


class PartsOfSpeech:
    """A word's vector is that in its sentence, or where there is none, of the word alone."""

    def __init__(self, treebank: Sequence[list[Sentence]]) -> None:
        self._sentences = [sentence.words for split in treebank for sentence in split]
        tags = [tag for split in treebank for sentence in split for tag in sentence.tags]
        self._labels = np.unique(tags, return_inverse=True)[1]
        ends = np.cumsum([sum(len(sentence.tags) for sentence in split) for split in treebank])
        self._splits = np.split(np.arange(len(tags)), ends[:-1])

    def baseline(self) -> dict[str, float]:
        """Give each word its commonest tag in train, and an unseen one the commonest of all."""
        words = [word.lower() for sentence in self._sentences for word in sentence]
        numbers = np.unique(words, return_inverse=True)[1]
        train, _, test = self._splits
        counts = np.zeros((numbers.max() + 1, self._labels.max() + 1))
        np.add.at(counts, (numbers[train], self._labels[train]), 1)
        usual = (counts + counts.sum(axis=0) / counts.sum()).argmax(axis=1)
        return {"accuracy": float((usual[numbers[test]] == self._labels[test]).mean())}

    def score(self, system: Joined) -> dict[str, float]:
        words = [word for sentence in self._sentences for word in sentence]
        parts: list[Array] = [
            np.concatenate(in_context(e, self._sentences)) if e.embed_words else e.vectors(words)
            for e in system
        ]
        rows = np.hstack(parts)
        scaled = on_device(standardised(rows, rows[self._splits[0]]))
        return {"accuracy": accuracy_of(scaled.__getitem__, self._labels, self._splits, _SEED)}
