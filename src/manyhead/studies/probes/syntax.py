"""Length, word content and word order (Adi et al. 2017), and parts of speech."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TypeAlias

import numpy as np

from manyhead.arrays import Array
from manyhead.errors import DataError
from manyhead.neural.readouts.perceptron import Cases, accuracy_of
from manyhead.studies.encoders import Joined, joined_vectors
from manyhead.studies.probes.corpora import Sentence
from manyhead.studies.words import in_context

_LENGTH_BINS = 5, 9, 13, 17, 21, 26, 30, 34, 71  # Where each begins.
_DRAWS = 3  # Of words, for each sentence.
_SEED = 0

# Given a sentence's distinct words and the split's pool of them: a case's words, and its label.
_Draw: TypeAlias = Callable[
    [list[str], list[str], np.random.Generator], list[tuple[list[str], int]]
]


@dataclass(frozen=True)
class SentenceProbe:
    """Each case is a sentence and maybe some words. A word's vector is that of the word alone."""

    sentences: list[str]
    words: list[str]
    splits: list[Cases]
    with_control: bool = False

    def baseline(self) -> dict[str, float]:
        return _most_frequent(self.splits)

    def score(self, system: Joined) -> dict[str, float]:
        tables = [joined_vectors(system, self.sentences)]
        if self.words:
            tables += [joined_vectors(system, self.words)] * (self.splits[0].inputs.shape[1] - 1)
        scores = {"accuracy": accuracy_of(tables, self.splits, _SEED)}
        if self.with_control:
            without = [cases._replace(inputs=cases.inputs[:, 1:]) for cases in self.splits]
            scores["words_alone"] = accuracy_of(tables[1:], without, _SEED)
        return scores


def length(treebank: Sequence[list[Sentence]]) -> SentenceProbe:
    def draw(
        words: list[str], pool: list[str], rng: np.random.Generator
    ) -> list[tuple[list[str], int]]:
        return [([], int(np.searchsorted(_LENGTH_BINS, len(words), "right")) - 1)]

    return SentenceProbe(*_cases(treebank, draw))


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

    return SentenceProbe(*_cases(treebank, draw))


def word_order(treebank: Sequence[list[Sentence]]) -> SentenceProbe:
    def draw(
        words: list[str], pool: list[str], rng: np.random.Generator
    ) -> list[tuple[list[str], int]]:
        single = rng.permutation([n for n, word in enumerate(words) if words.count(word) == 1])
        pairs = list(zip(single[::2], single[1::2], strict=False))[:_DRAWS]
        return [([words[a], words[b]], int(a < b)) for p in pairs for a, b in (p, p[::-1])]

    return SentenceProbe(*_cases(treebank, draw), with_control=True)


def _cases(
    treebank: Sequence[list[Sentence]], draw: _Draw
) -> tuple[list[str], list[str], list[Cases]]:
    rng, sentences, splits = np.random.default_rng(_SEED), list[str](), []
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
        splits.append(Cases(*map(np.array, zip(*cases, strict=True))))
    return sentences, [*numbers], splits


class PartsOfSpeech:
    """A word's vector is that in its sentence, or where there is none, of the word alone."""

    def __init__(self, treebank: Sequence[list[Sentence]]) -> None:
        self._sentences = [sentence.words for split in treebank for sentence in split]
        tags = [tag for split in treebank for sentence in split for tag in sentence.tags]
        labels = np.unique(tags, return_inverse=True)[1]
        ends = np.cumsum([sum(len(sentence.tags) for sentence in split) for split in treebank])
        rows = np.split(np.arange(len(tags)), ends[:-1])
        self._splits = [Cases(some[:, None], labels[some]) for some in rows]

    def baseline(self) -> dict[str, float]:
        """Give each word its commonest tag in train, and an unseen one the commonest of all."""
        words = [word.lower() for sentence in self._sentences for word in sentence]
        numbers = np.unique(words, return_inverse=True)[1]
        train, _, test = self._splits
        counts = np.zeros((numbers.max() + 1, train.labels.max() + 1))
        np.add.at(counts, (numbers[train.inputs[:, 0]], train.labels), 1)
        usual = (counts + counts.sum(axis=0) / counts.sum()).argmax(axis=1)
        return {"accuracy": float((usual[numbers[test.inputs[:, 0]]] == test.labels).mean())}

    def score(self, system: Joined) -> dict[str, float]:
        words = [word for sentence in self._sentences for word in sentence]
        parts: list[Array] = [
            np.concatenate(in_context(e, self._sentences)) if e.embed_words else e.vectors(words)
            for e in system
        ]
        return {"accuracy": accuracy_of([np.hstack(parts)], self._splits, _SEED)}


def _most_frequent(splits: Sequence[Cases]) -> dict[str, float]:
    train, _, test = splits
    return {"accuracy": float((test.labels == np.bincount(train.labels).argmax()).mean())}
