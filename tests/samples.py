"""Seeded, made-up data, and ways to look at how data was read."""

import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from manyhead.training import job

EXAMPLES = Path(__file__).parents[1] / "examples"
FILLER = [
    "the",
    "a",
    "we",
    "you",
    "it",
    "this",
    "that",
    "was",
    "is",
    "of",
    "and",
    "so",
    "then",
    "today",
    "here",
    "really",
    "just",
    "quite",
]
ODD = ["", "   ", "qzxv jjkq", "😀🎉", "我的卡在哪里", "\0", "\ud800", "a" * 5000]
THEMES = {
    "animal": ["dog", "cat", "horse", "rabbit", "sheep", "tiger"],
    "food": ["bread", "cheese", "soup", "apple", "rice", "pasta"],
    "city": ["paris", "london", "berlin", "tokyo", "madrid", "rome"],
}

# Of the first two words of each theme. The cities' parent is at the top, and the others' are not.
LEAVES = {word: theme for theme, words in THEMES.items() for word in words[:2]}
TREE = {"parents": LEAVES | {"animal": "alive", "food": "alive"}, "catch_all": "other"}


def sentence(rng, *words):
    return " ".join(rng.permutation([*rng.choice(FILLER, 5), *words]))


def themed(rows, seed=0):
    """Texts that each hold one word of a theme, and their themes."""
    rng = np.random.default_rng(seed)
    labels = [list(THEMES)[row % len(THEMES)] for row in range(rows)]
    return [sentence(rng, rng.choice(THEMES[label])) for label in labels], labels


def ambiguous(rows, seed=0):
    """Texts that name one of `LEAVES`. A third name its sibling too, and a few any other."""
    rng, names, texts = np.random.default_rng(seed), [*LEAVES], []
    for row in range(rows):
        more = [[], [names[row % 6 ^ 1]], [rng.choice(names)]][rng.choice(3, p=[0.6, 0.3, 0.1])]
        texts.append(sentence(rng, names[row % 6], *more, *nonsense(rng, 1)))
    return texts, [names[row % 6] for row in range(rows)]


def live(rows, seed=1, label="unknown"):
    """`ambiguous` texts, and as many on other subjects."""
    rng, (texts, labels) = np.random.default_rng(seed), ambiguous(rows // 2, seed)
    words = ["invoice", "guitar", "algebra", "senate", "laptop", "tennis", "mortgage", "opera"]
    strange = [sentence(rng, *rng.choice(words, 2), *nonsense(rng, 1)) for _ in texts]
    return texts + strange, labels + [label] * len(strange)


def orders(rows, seed=0):
    """Records whose `queue` takes the theme of the body, the plan and the amount to tell."""
    rng, records = np.random.default_rng(seed), []
    for body, theme in zip(*themed(rows, seed), strict=True):
        plan, amount = str(rng.choice(["free", "Gold", "basic"])), round(rng.exponential(100), 2)
        queue = "vip" if plan == "Gold" else "large" if amount > 150 else theme
        record = {"subject": sentence(rng), "body": body, "plan": plan, "amount": float(amount)}
        records.append(record | {"noise": str(rng.choice([*"abcd"])), "queue": queue})
    return records


def as_csv(data):
    return "text,label\n" + "".join(f"{text},{label}\n" for text, label in zip(*data, strict=True))


def nonsense(rng, count):
    """Words that the pretrained table knows nothing about."""
    return ["".join(rng.choice(list("bcdfgjkqvxz"), 7)) for _ in range(count)]


def datasets(data, **options):
    return {dataset.name: dataset for dataset in job.prepare(data, options).datasets}


def dataset(data, **options):
    (only,) = datasets(data, **options).values()
    return only


def answers(found):
    """A data set's training answers, as labels or numbers."""
    if found.kind == "multi-label":
        return [[found.labels[i] for i in np.flatnonzero(row)] for row in found.train.targets]
    return [found.labels[t] if found.labels else t for t in found.train.targets.tolist()]


def python(*arguments, env=(), **options):
    command = [sys.executable, *map(str, arguments)]
    environment = {**os.environ, **dict(env)}
    return subprocess.run(
        command, capture_output=True, text=True, env=environment, check=False, **options
    )


def real(path):
    if not os.environ.get("MANYHEAD_DATA"):
        pytest.skip("needs real data: set MANYHEAD_DATA as docs/benchmarks.md describes")
    return Path(os.environ["MANYHEAD_DATA"]) / path


def copied(texts, turn=0):
    """A near-duplicate of each text, in the ways in which they come about."""
    ways = ["{}.".format, "Re: {}".format, str.upper, "{} ok".format, lambda text: text[:-1]]
    return [ways[(row + turn) % len(ways)](text) for row, text in enumerate(texts)]
