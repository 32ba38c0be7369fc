"""Time to train, to predict, to embed and to start."""

import os
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any
from unittest import mock

import manyhead
from benchmarks import measure, peers, sets
from benchmarks.measure import seconds

_LARGE = "english-large"
_SENTENCES = 300_000
_SLOW_SHARE = 15  # The slowest peers get a fifteenth of the sentences.


def training(scratch: Path) -> str:
    measure.use_cores(2)
    manyhead.train(sets.folder("tweet_emotion"))  # Imports and compiles.
    rows: dict[str, list[float]] = {}
    for name in sets.EVERYDAY:
        train = sets.texts(name, "train")
        quick = {
            "manyhead": partial(manyhead.train, sets.folder(name)),
            f"manyhead, `{_LARGE}`": partial(manyhead.train, sets.folder(name), vectors=_LARGE),
            "fastText": partial(peers.fasttext_model, peers.fasttext_file(train, scratch)),
        }
        times = measure.best_times({s: partial(seconds, work) for s, work in quick.items()}, 3)
        times["model2vec"] = seconds(partial(peers.model2vec, train))
        times["TF-IDF and linear SVM"] = seconds(partial(peers.tfidf_svm, train))
        for system, time in times.items():
            rows.setdefault(system, []).append(time)
    header = "Seconds", "banking77", "emotion", "irony", "offensive", "total", "Against fastText"
    peer = sum(rows["fastText"])
    return measure.table(header, ([s, *r, sum(r), f"{sum(r) / peer:.2f}"] for s, r in rows.items()))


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
    return _rates("`predict`", measure.best_times(trials, 2), "fastText", len(pairs), "Pairs")


def prediction(scratch: Path) -> str:
    texts = sets.sentences(_SENTENCES)
    few = texts[: _SENTENCES // _SLOW_SHARE]
    prepared = [peers.for_fasttext(text) for text in texts]
    rivals = {}
    for name in ("tweet_emotion", "banking77"):
        train = sets.texts(name, "train")
        manyhead.train(sets.folder(name)).save(scratch / name)
        manyhead.train(sets.folder(name), vectors=_LARGE).save(scratch / f"{name}-large")
        fasttext = peers.fasttext_model(peers.fasttext_file(train, scratch))
        rivals[name] = fasttext, peers.model2vec(train, max_epochs=1), peers.tfidf_svm(train)
    four = ("tweet_emotion", "tweet_irony", "tweet_offensive", "tweet_sentiment_fr")
    manyhead.train([sets.folder(name) for name in four]).save(scratch / "four")
    manyhead.load(scratch / "four").embed(few, "all")  # Compiles.
    measure.use_cores(1)

    tables = []
    for name, (fasttext, model2vec, svm) in rivals.items():
        trials = _fresh_and_seen("manyhead", scratch / name, lambda model: model.predict(texts))
        large = scratch / f"{name}-large"
        trials |= _fresh_and_seen(f"`{_LARGE}`", large, lambda model: model.predict(texts))
        trials["fastText"] = partial(seconds, partial(fasttext.predict, prepared))
        times = measure.best_times(trials, 5)
        times["model2vec"] = _SLOW_SHARE * seconds(
            partial(model2vec.predict, few, use_multiprocessing=False)
        )
        times["TF-IDF and linear SVM"] = _SLOW_SHARE * seconds(partial(svm, few))
        tables.append(_rates(f"`predict`, {len(fasttext.labels)} labels", times, "fastText"))

    trials = _fresh_and_seen("manyhead", scratch / "banking77", lambda model: model.embed(texts))
    large = scratch / "banking77-large"
    trials |= _fresh_and_seen(f"`{_LARGE}`", large, lambda model: model.embed(texts))
    encode = partial(peers.static_model().encode, texts, use_multiprocessing=False)
    times = measure.best_times(trials | {"model2vec": partial(seconds, encode)}, 2)
    return "\n\n".join([*tables, _rates("`embed`", times, "model2vec"), _heads(texts, scratch)])


def _heads(texts: list[str], scratch: Path) -> str:
    (scratch / "texts.txt").write_text("\n".join(texts), "utf-8")

    def file_to_file(model: str) -> float:
        files = scratch / "texts.txt", "-o", scratch / "out.csv"
        return measure.command("predict", scratch / model, *files).seconds

    trials = {}
    for model in ("tweet_emotion", "four"):
        trials |= _fresh_and_seen(
            f"{model} `annotate`", scratch / model, lambda m: m.annotate(texts)
        )
        trials[f"{model} `manyhead predict`, file to file"] = partial(file_to_file, model)
    times = measure.best_times(trials, 5)
    ways = [name.removeprefix("four ") for name in times if name.startswith("four ")]
    spent = ((way, times[f"tweet_emotion {way}"], times[f"four {way}"]) for way in ways)
    rows = ([way, f"{one:.2f}", f"{four:.2f}", f"{four / one:.2f}"] for way, one, four in spent)
    return measure.table(("Seconds", "One head", "Four heads", "Ratio"), rows)


def startup(scratch: Path) -> str:
    ours, theirs = scratch / "model", scratch / "model.bin"
    manyhead.train(sets.folder("banking77")).save(ours)
    train = sets.texts("banking77", "train")
    peers.fasttext_model(peers.fasttext_file(train, scratch)).save_model(str(theirs))
    peers.model2vec(train, max_epochs=1).save_pretrained(str(scratch / "static"))
    scripts = {
        "fastText": f"import fasttext; fasttext.load_model({str(theirs)!r}).predict(['my card'])",
        "model2vec": "from model2vec.inference import StaticModelPipeline as P; "
        f"P.from_pretrained({str(scratch / 'static')!r}).predict(['my card'])",
    }
    trials = {
        "`manyhead --help`": lambda: measure.command("--help").seconds,
        "`manyhead predict`": lambda: measure.command("predict", ours, stdin=b"my card\n").seconds,
        **{
            name: partial(lambda s: measure.process("-c", s).seconds, s)
            for name, s in scripts.items()
        },
    }
    places = None, ours, theirs, scratch / "static"
    sizes = [
        place and sum(f.stat().st_size for f in [place, *place.rglob("*")] if f.is_file())
        for place in places
    ]
    times = measure.best_times(trials, 7)
    rows = (
        [name, f"{time:.2f}", size / 1e6 if size else ""]
        for (name, time), size in zip(times.items(), sizes, strict=True)
    )
    first = ["The first `manyhead train`, which compiles", f"{_first_run(scratch):.2f}", ""]
    return measure.table(("A new process", "Seconds", "banking77 model, MB"), [*rows, first])


def _first_run(scratch: Path) -> float:
    tickets = Path(__file__).parents[1] / "examples" / "tickets.csv"
    with mock.patch.dict(os.environ, NUMBA_CACHE_DIR=str(scratch / "kernels")):
        return measure.command("train", tickets, "-o", scratch / "first", "-q").seconds
