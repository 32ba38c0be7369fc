"""Tasks over made-up words, so that only another task can know what a word means."""

import numpy as np

from tests.samples import nonsense, sentence

RNG = np.random.default_rng(0)
WORDS = nonsense(RNG, 400)


def rows(count, names=("good", "bad")):
    picks = RNG.integers(len(WORDS), size=count)
    return [sentence(RNG, WORDS[pick]) for pick in picks], [names[pick % 2] for pick in picks]


SMALL, LARGE, TEST = rows(60), rows(2000, (1, 0)), rows(300)


def score(model, test=TEST):
    return model.evaluate({"small": test})["small"]["accuracy"]
