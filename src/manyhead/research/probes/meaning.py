"""Word senses by nearest neighbour (Melamud et al. 2016), and ordering (Gong et al. 2016)."""

from bisect import bisect_left
from collections import Counter, defaultdict
from collections.abc import Sequence
from itertools import permutations
from statistics import mean

import numpy as np

from manyhead.arrays import Array, unit_rows
from manyhead.research.classifiers.pointer import learned_orders
from manyhead.research.encoders import Joined, joined_vectors
from manyhead.research.probes.corpora import Use
from manyhead.research.word_alignment import in_context

_SEED = 0


class WordSenses:
    """Every use gets an answer, so precision, recall and F1 are the same."""

    def __init__(self, splits: Sequence[list[Use]]) -> None:
        self._train, self._test = splits
        self._known: dict[str, list[int]] = defaultdict(list)
        for number, use in enumerate(self._train):
            self._known[use.lemma].append(number)

    def baseline(self) -> dict[str, float]:
        usual = {
            lemma: Counter(sense for n in numbers for sense in self._train[n].senses).most_common(1)
            for lemma, numbers in self._known.items()
        }
        return self._scored(
            [[sense for sense, _ in usual.get(use.lemma, ())] for use in self._test]
        )

    def score(self, system: Joined) -> dict[str, float]:
        train, test = (_contexts(system, uses) for uses in (self._train, self._test))
        answers = []
        for use, vector in zip(self._test, test, strict=True):
            known = self._known.get(use.lemma)
            answers.append(
                self._train[known[(train[known] @ vector).argmax()]].senses if known else ()
            )
        return self._scored(answers)

    def _scored(self, answers: Sequence[Sequence[str]]) -> dict[str, float]:
        """Senseval's fine-grained score, where each of several answers has an equal share."""
        pairs = zip(self._test, answers, strict=True)
        return {"f1": mean(sum(s in use.senses for s in a) / max(len(a), 1) for use, a in pairs)}


def _contexts(system: Joined, uses: Sequence[Use]) -> Array:
    """Return the word's vector in context, or for an encoder without such, the sentence's."""
    parts = []
    for encoder in system:
        if encoder.embed_words:
            rows = in_context(encoder, [use.words for use in uses])
            parts.append(np.array([r[use.place] for r, use in zip(rows, uses, strict=True)]))
        else:
            parts.append(encoder.vectors([" ".join(use.words) for use in uses]))
    return unit_rows(np.hstack(parts))


class Ordering:
    def __init__(self, splits: Sequence[list[tuple[str, ...]]]) -> None:
        self._sentences = [text for split in splits for story in split for text in story]
        stories = np.arange(len(self._sentences)).reshape(-1, len(splits[0][0]))
        self._splits = np.split(stories, np.cumsum([len(split) for split in splits])[:-1])

    def baseline(self) -> dict[str, float]:
        return order_scores(np.array([*permutations(range(self._splits[0].shape[1]))]))

    def score(self, system: Joined) -> dict[str, float]:
        vectors = joined_vectors(system, self._sentences)
        return order_scores(learned_orders(vectors, self._splits, _pairwise, _SEED))


def order_scores(orders: Array) -> dict[str, float]:
    """Each row holds the true places of a story's sentences, in the order that was found."""
    return {"pm": _pairwise(orders), "lsr": mean(map(_longest, orders.tolist())) / orders.shape[1]}


def _pairwise(orders: Array) -> float:
    first, second = np.triu_indices(orders.shape[1], 1)
    return float((orders[:, first] < orders[:, second]).mean())


def _longest(order: list[int]) -> int:
    """Return the length of the longest rising subsequence."""
    ends: list[int] = []
    for place in order:
        at = bisect_left(ends, place)
        ends[at : at + 1] = [place]
    return len(ends)
