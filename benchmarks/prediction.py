"""How fast `fast` labels single texts on one core, beside fastText, and where the time goes."""

import time
from collections import Counter
from collections.abc import Callable
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from typing import Any
from unittest.mock import patch

import numpy as np
import pyarrow

import manyhead
from benchmarks import measure, peers, sets
from benchmarks.measure import seconds
from manyhead.fast import scorer
from manyhead.inputs import Inputs
from manyhead.kernels import words as word_kernels
from manyhead.model.answers import Answers
from manyhead.text import words

_SENTENCES = 300_000
_MODELS = {"tweet_emotion": "emotion, 4 labels", "banking77": "banking77, 77 labels"}
_STAGES = {
    "Bytes out of Python's strings": [(Inputs, "_size_of"), (words, "pack")],
    "Splitting and hashing": [(word_kernels, "split")],
    "Looking words up": [(words.Lexicon, "add_new")],
    "Rows of new words": [(scorer._WordRows, "_precompute")],
    "Bigrams, and adding up": [(scorer._WordRows, "_add_up")],
    "Building the answers": [(Answers, "values")],
}


def _loaded(folder: Path) -> manyhead.Model:
    (model := manyhead.load(folder)).predict(["where is my card"])  # That belongs to the start.
    return model


def prediction(scratch: Path) -> str:
    texts, times = sets.sentences(_SENTENCES), []
    column, prepared = pyarrow.array(texts), list(map(peers.for_fasttext, texts))
    for name in _MODELS:
        manyhead.train(sets.folder(name)).save(scratch / name)
    with peers.zeroed_memory():
        files = (peers.fasttext_file(sets.texts(name, "train"), scratch) for name in _MODELS)
        fasttexts = list(map(peers.fasttext_model, files))
    measure.use_cores(1)

    def timed(folder: Path, inputs: Any, seen: bool) -> float:
        predict = partial(_loaded(folder).predict, inputs)
        return [seconds(predict) for _ in range(1 + seen)][-1]

    for name, fasttext in zip(_MODELS, fasttexts, strict=True):
        trials = {
            "fastText": partial(seconds, partial(fasttext.predict, prepared)),
            "manyhead, freshly loaded": partial(timed, scratch / name, texts, False),
            "manyhead, words seen": partial(timed, scratch / name, texts, True),
            "The same, from an Arrow column": partial(timed, scratch / name, column, True),
        }
        times.append(measure.best_times(trials, 5))

    def cell(spent: dict[str, float], way: str) -> str:
        return f"{round(len(texts) / spent[way], -3):,.0f} ({spent['fastText'] / spent[way]:.1f})"

    rows = ([way, *(cell(spent, way) for spent in times)] for way in times[0])
    return measure.table(("Texts a second (against fastText)", *_MODELS.values()), rows)


def _stage_times(model: manyhead.Model, texts: list[str]) -> Counter[str]:
    spent = Counter[str]()

    def timed(stage: str, function: Callable[..., Any]) -> Callable[..., Any]:
        def call(*arguments: Any) -> Any:
            start = time.perf_counter()
            result = function(*arguments)
            spent[stage] += time.perf_counter() - start
            return result

        return call

    with ExitStack() as stack:
        for stage, places in _STAGES.items():
            for owner, name in places:
                stack.enter_context(patch.object(owner, name, timed(stage, getattr(owner, name))))
        spent["All"] = seconds(partial(model.predict, texts))
    return spent


def _floors(model: manyhead.Model, texts: list[str]) -> dict[str, float]:
    """Time only the memory that each stage must touch, by NumPy's or Python's own loops."""
    ids, distinct = words.Lexicon().split_all(texts)
    block, head = model.family.table.blocks[0], model.family.without(())[0][model.tasks[0]]
    plain, rng = (
        [text.encode("ascii", "replace").decode() for text in texts],
        np.random.default_rng(0),
    )
    batches = [plain[first : first + 8192] for first in range(0, len(plain), 8192)]
    content, keys = "".join(plain).encode(), distinct.keys[ids.values]
    rows, labels = np.ones((len(distinct.keys), 8), np.float32), np.array(model.labels(), object)
    features = distinct.features().values % np.uint64(len(head.keys))
    bigrams = distinct.bigrams(ids) % np.uint64(len(head.keys))
    subwords, answers = block.tokenizer.cut(distinct).values, rng.integers(4, size=len(texts))

    def gathered(table: Any, places: Any) -> Callable[[], None]:
        parts = np.array_split(places.astype(np.intp), len(places) // 2048)
        out = np.empty_like(table[parts[0]])

        def gather() -> None:
            for part in parts:
                table.take(part, 0, out[: len(part)], "clip")

        return gather

    work = [
        [lambda: [len("\0".join(batch)) for batch in batches]],
        [partial(content.count, b"\0"), keys.max],
        [gathered(distinct.keys, ids.values)],
        [gathered(head.keys, features), gathered(block.vectors, subwords)],
        [gathered(head.keys, bigrams), gathered(rows, ids.values)],
        [lambda: labels[answers].tolist()],
    ]
    best = (sum(min(seconds(step) for _ in range(5)) for step in steps) for steps in work)
    floors = dict(zip(_STAGES, best, strict=True))
    return floors | {"All": sum(floors.values())}


def prediction_stages(scratch: Path) -> str:
    texts = sets.sentences(_SENTENCES)
    manyhead.train(sets.folder("tweet_emotion")).save(scratch / "model")
    measure.use_cores(1)
    runs = [_stage_times(_loaded(scratch / "model"), texts) for _ in range(5)]
    spent, each = min(runs, key=lambda run: run["All"]), 1e9 / len(texts)
    rows = (
        [stage, round(each * spent[stage]), round(each * floor), spent[stage] / floor]
        for stage, floor in _floors(_loaded(scratch / "model"), texts).items()
    )
    return measure.table(("Nanoseconds a text", "Measured", "Floor", "Ratio"), rows)
