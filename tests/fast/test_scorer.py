import tracemalloc

import numpy as np
import pytest

import manyhead
from manyhead.fast import scorer
from tests.samples import ODD, nonsense, themed

WORDS = [f"w{number}" for number in range(60_000)]


def test_a_call_that_overfills_the_cache_gives_the_same_bits(desk, desk_folder, monkeypatch):
    words = nonsense(np.random.default_rng(0), 200) + ["my", "card", "was", "charged"] * 9
    texts = [" ".join(np.random.default_rng(0).permutation(words)), *ODD, *themed(30)[0]]
    expected = desk.annotate(texts, top_k=9)
    monkeypatch.setattr(scorer, "MOST_WORDS", 20)
    assert manyhead.load(desk_folder).annotate(texts, top_k=9) == expected


@pytest.mark.parametrize("form", ["one text", "many texts", "a pair"])
def test_memory_stays_near_the_limit_within_a_call(form, monkeypatch):
    monkeypatch.setattr(scorer, "MOST_BYTES", 2 << 20)
    texts, labels = WORDS[:200], list(range(200))
    inputs = [" ".join(WORDS[n::100]) for n in range(100)]
    if form != "many texts":
        inputs = [" ".join(WORDS)]
    if form == "a pair":
        texts, labels, inputs = [("a", "b"), ("c", "d")], [0, 1], [(inputs[0], "a")]
    model = manyhead.train((texts, labels), kind="single-label")
    model.predict(texts[:1])
    tracemalloc.start()
    try:
        model.predict(inputs)
        assert tracemalloc.get_traced_memory()[1] < 35e6  # The words' rows would take 50 MB.
    finally:
        tracemalloc.stop()
