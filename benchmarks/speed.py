"""The time that `fast` takes with many labels, many heads and pairs, and to embed."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import manyhead
from benchmarks import measure, peers, sets
from benchmarks.measure import seconds

_LARGE = "english-large"
_SENTENCES = 300_000


def many_labels(scratch: Path) -> str:
    measure.use_cores(2)
    manyhead.train(sets.folder("tweet_emotion"))  # Imports and compiles.
    train, rows = sets.texts("banking77", "train"), []
    for parts in 1, 10:
        labels = [f"{label}_{len(text) % parts}" for text, label in zip(*train, strict=True)]
        split = sets.Rows(train.inputs, labels)
        ours = partial(manyhead.train, split)
        theirs = partial(peers.fasttext_model, peers.fasttext_file(split, scratch))
        times = [seconds(work) for work in (ours, theirs)]
        rows.append([f"{len({*labels})}", *times, f"{times[0] / times[1]:.2f}"])
    return measure.table(("Labels", "manyhead, seconds", "fastText", "Against fastText"), rows)


def _fresh_and_seen(
    name: str, folder: Path, call: Callable[[manyhead.Model], Any]
) -> dict[str, Callable[[], float]]:
    """Two trials that run in this order: on a model just loaded, and on the same one again."""
    loaded: list[manyhead.Model] = []

    def fresh() -> float:
        loaded[:] = [manyhead.load(folder)]
        return seen()

    def seen() -> float:
        return seconds(lambda: call(loaded[0]))

    return {f"{name}, freshly loaded": fresh, f"{name}, words seen": seen}


def _rates(
    title: str, times: dict[str, float], peer: str, count: int = _SENTENCES, what: str = "Texts"
) -> str:
    rows = ([s, f"{round(count / t, -2):,.0f}", f"{times[peer] / t:.2f}"] for s, t in times.items())
    return measure.table((title, f"{what} a second", f"Against {peer}"), rows)


def pair_prediction(scratch: Path) -> str:
    train, pairs = sets.pairs("source/snli", "train"), sets.pairs("source/multinli", "train").inputs
    manyhead.train(sets.ROOT / "source/snli").save(scratch / "model")
    fasttext = peers.fasttext(train, scratch, epoch=5, lr=0.1, bucket=1_000_000)
    model2vec = peers.model2vec_pairs(train.sample(5000, 0)[0])
    measure.use_cores(1)
    trials = _fresh_and_seen("manyhead", scratch / "model", lambda model: model.predict(pairs))
    trials["fastText"] = partial(seconds, partial(fasttext, pairs))
    trials["model2vec and logistic regression"] = partial(seconds, partial(model2vec, pairs))
    return _rates("`predict`", measure.best_times(trials, 4), "fastText", len(pairs), "Pairs")


def embedding_speed(scratch: Path) -> str:
    texts, trials = sets.sentences(_SENTENCES), {}
    for name, vectors in ("manyhead", "wordllama"), (f"`{_LARGE}`", _LARGE):
        manyhead.train({}, vectors=vectors).save(scratch / vectors)
        trials |= _fresh_and_seen(name, scratch / vectors, lambda model: model.embed(texts))
    measure.use_cores(1)
    encode = partial(peers.static_model().encode, texts, use_multiprocessing=False)
    times = measure.best_times(trials | {"model2vec": partial(seconds, encode)}, 2)
    return _rates("`embed`", times, "model2vec")


def many_heads(scratch: Path) -> str:
    texts = sets.sentences(_SENTENCES)
    (scratch / "texts.txt").write_text("\n".join(texts), "utf-8")
    four = "tweet_emotion", "tweet_irony", "tweet_offensive", "tweet_sentiment_fr"
    manyhead.train(sets.folder(four[0])).save(scratch / "one")
    manyhead.train([sets.folder(name) for name in four]).save(scratch / "four")
    measure.use_cores(1)

    def file_to_file(model: str) -> float:
        files = scratch / "texts.txt", "-o", scratch / "out.csv"
        return measure.command("predict", scratch / model, *files).seconds

    trials = {}
    for model in "one", "four":
        trials |= _fresh_and_seen(
            f"{model} `annotate`", scratch / model, lambda m: m.annotate(texts)
        )
        trials[f"{model} `manyhead predict`, file to file"] = partial(file_to_file, model)
    times = measure.best_times(trials, 5)
    ways = [name.removeprefix("four ") for name in times if name.startswith("four ")]
    spent = ((way, times[f"one {way}"], times[f"four {way}"]) for way in ways)
    rows = ([way, f"{one:.2f}", f"{four:.2f}", f"{four / one:.2f}"] for way, one, four in spent)
    return measure.table(("Seconds", "One head", "Four heads", "Ratio"), rows)
