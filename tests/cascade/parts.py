"""Made-up data for the cascade."""

import numpy as np

from manyhead import Task
from tests.neural.parts import ordered_pairs
from tests.samples import FILLER, THEMES, sentence, themed

QUICK = {"tune": True, "epochs": 3, "tune_rate": 0.01, "learning_rate": 0.02, "vectors": "none"}


def noisy(rows, seed=0):
    """Some texts have words of two themes, so that confidences vary."""
    rng, (texts, labels) = np.random.default_rng(seed), themed(rows, seed)
    words = [word for theme in THEMES.values() for word in theme]
    return [f"{t} {rng.choice(words)}" if rng.random() < 0.5 else t for t in texts], labels


def first_word(rows, seed=0):
    """The label is the theme that is named first. Two words apart, n-grams cannot tell that."""
    rng, texts, labels = np.random.default_rng(seed), [], []
    for _ in range(rows):
        first, second = rng.permutation(["animal", "food"])
        a, b, c, d, e = rng.choice(FILLER, 5)
        texts.append(f"{a} {THEMES[first][0]} {b} {c} {THEMES[second][0]} {d} {e}")
        labels.append(str(first))
    return texts, labels


def alike(rows, seed=0):
    """Pairs of the same words in another order, or of other words."""
    rng = np.random.default_rng(seed)
    texts = [sentence(rng) for _ in range(2 * rows)]
    same = [" ".join(rng.permutation(text.split())) for text in texts]
    pairs = [(texts[n], same[n] if n % 2 else texts[rows + n]) for n in range(rows)]
    return pairs, [["other", "same"][n % 2] for n in range(rows)]


def every_kind(rows=60, seed=0):
    texts, themes = themed(rows, seed)
    ranks = [list(THEMES).index(theme) for theme in themes]
    return {
        "theme": Task(noisy(5 * rows, seed)),
        "tags": Task((texts, [[[], ["a"], ["a", "b"]][n] for n in ranks]), kind="multi-label"),
        "stars": Task((texts, [2 * n + 1 for n in ranks]), kind="ordinal"),
        "price": Task((texts, [1e3 + 5e5 * n for n in ranks]), kind="regression"),
        "side": Task(ordered_pairs(rows, seed)),
    }
