"""How good the cascade's answers are. Fine-tuning uses a GPU where there is one."""

import os
from collections.abc import Callable, Iterable
from pathlib import Path
from statistics import mean
from typing import Any

import numpy as np

import manyhead
from benchmarks import measure, sets
from benchmarks.adapter import MULTILINGUAL

LARGER = "sentence-transformers/all-mpnet-base-v2"
SHARES = 0.05, 0.1, 0.3, 1
_NAMES = "banking77", "emotion", "irony", "offensive", "mean"
_OTHER_LANGUAGES = *sets.LANGUAGES, "tnews_zh"
# Sizes that a CPU can afford.
_LONG = "imdb", "muchocine_es", "github_issues"
_ROWS, _TEST_ROWS, _OTHERS, _DEV_PAIRS = 500, 1000, 1500, 3000


def _train(data: Any, **settings: Any) -> manyhead.Model:
    return manyhead.train(data, encoder="cascade", **settings)


def _f1(model: manyhead.Model, test: sets.Rows, task: str | None = None, **route: Any) -> float:
    return measure.macro_f1(test.labels, model.predict(test.inputs, task, **route))


def models_folder(scratch: Path) -> Path:
    return Path(os.environ.get("MANYHEAD_MODELS", scratch))


def whole(name: str, scratch: Path) -> manyhead.Model:
    """Train on a whole set, going on from any checkpoint, and keep the model."""
    folder = models_folder(scratch)
    model = _train(sets.folder(name), checkpoints=folder / f"{name}.run", resume=True)
    model.save(folder / name)
    return model


def _routes(name: str, shares: Iterable[float | None], scratch: Path) -> list[float]:
    """Return the test score at each share, and then the default share."""
    model, test = whole(name, scratch), sets.texts(name, "test")
    (summary,) = model.summary().values()
    return [*(_f1(model, test, escalate=share) for share in shares), summary["escalate"]]


def _with_mean(name: str, scores: Iterable[float]) -> list[Any]:
    scores = list(scores)
    return [name, *scores, mean(scores)]


def cascade_accuracy(scratch: Path) -> str:
    scores = measure.each(lambda name: _routes(name, [0, *SHARES, None], scratch), sets.EVERYDAY)
    *columns, shares = zip(*scores, strict=True)
    names = (
        "`fast`, or `escalate=0`",
        *(f"`escalate={s}`" for s in SHARES),
        "The default `escalate`",
    )
    systems = dict(zip(names, columns, strict=True))
    rows = [_with_mean(name, row) for name, row in systems.items()]
    rows.append(["That default is", *(f"{share:g}" for share in shares), ""])
    return measure.table(("Test macro-F1", *_NAMES), rows)


def _sampled(name: str, **settings: Any) -> tuple[manyhead.Model, sets.Rows]:
    read = sets.wide if name in sets.WIDE else sets.texts
    train, test = read(name, "train").sample(_ROWS, 0), read(name, "test").sample(_TEST_ROWS, 0)
    return _train(train[0], **settings), test[0]


def cascade_wide(scratch: Path) -> str:
    def scores(name: str) -> list[Any]:
        model, test = _sampled(name, tune=name not in _LONG)
        fast, usual = _f1(model, test, escalate=0), _f1(model, test)
        (summary,) = model.summary().values()
        tuned = "no" if name in _LONG else "yes"
        return [name, tuned, fast, usual, f"{summary['escalate']:g}"]

    header = "Test macro-F1", "Tuned", "`fast`", "Cascade", "Default `escalate`"
    return measure.table(header, measure.each(scores, (*sets.WIDE, *sets.LANGUAGES)))


def cascade_multilingual(scratch: Path) -> str:
    def scores(name: str) -> list[float]:
        model, test = _sampled(name, pretrained=MULTILINGUAL)
        return [_f1(model, test, escalate=share) for share in (0, 1)]

    found, names = (
        measure.each(scores, _OTHER_LANGUAGES),
        ("`fast`", MULTILINGUAL.partition("/")[2]),
    )
    rows = [[name, *(row[n] for row in found)] for n, name in enumerate(names)]
    return measure.table(("Test macro-F1, `escalate=1`", "Arabic", "French", "Chinese"), rows)


def cascade_pairs(scratch: Path) -> str:
    def scores(case: tuple[str, str, str]) -> list[float]:
        train, dev, test = (sets.pairs(f"source/{case[0]}", s) for s in ("train", *case[1:]))
        model = _train(manyhead.Task(train, dev=dev.sample(_DEV_PAIRS, 0)[0], metric="accuracy"))
        answers = (model.predict(test.inputs, escalate=share) for share in (0, 0.3, 1))
        return [measure.accuracy(test.labels, found) for found in answers]

    found = measure.each(scores, sets.PAIRS)
    rows = zip(("`fast`", "`escalate=0.3`", "`escalate=1`"), *found, strict=True)
    return measure.table(("Accuracy", "SNLI test", "MultiNLI mismatched", "Quora test"), rows)


def _sources() -> dict[str, sets.Rows]:
    sources = sets.related()
    return sources | {"offensive": sources["offensive"].sample(5000, 0)[0]}


def _few_rows(
    header: Iterable[str], scores: Callable[[int], list[list[float]]], samples: int
) -> str:
    """`scores` gives a row for each task of a sample."""
    means = np.mean(measure.each(scores, range(samples)), axis=0)
    rows = zip([*sets.few_rows(0), "mean"], [*means, means.mean(axis=0)], strict=True)
    return measure.table(("Test macro-F1", *header), ([name, *row] for name, row in rows))


def cascade_transfer(scratch: Path) -> str:
    _train(_sources()).save(scratch / "base")

    def scores(seed: int) -> list[list[float]]:
        base, found = manyhead.load(scratch / "base"), []
        for name, (train, test) in sets.few_rows(seed).items():
            frozen = _train(train, tune=False, seed=seed)
            added = manyhead.train({name: train}, base=base, seed=seed)
            fast = _f1(frozen, test, escalate=0)
            found.append([fast, _f1(frozen, test), _f1(added, test, name)])
        return found

    return _few_rows(("`fast`", "`tune=false`", "Added by `--from`"), scores, 3)


def cascade_together(scratch: Path) -> str:
    def scores(seed: int) -> list[list[float]]:
        cases = sets.few_rows(seed)
        new = {name: train for name, (train, _) in cases.items()}
        others = {name: rows.sample(_OTHERS, 0)[0] for name, rows in sets.related().items()}
        together = _train(others | new, seed=seed)
        return [
            [_f1(_train(train, seed=seed), test), _f1(together, test, name)]
            for name, (train, test) in cases.items()
        ]

    return _few_rows(("Tuned alone", "Tuned with the four"), scores, 1)


def cascade_larger(scratch: Path) -> str:
    def scores(name: str) -> list[float]:
        model, test = _train(sets.folder(name), pretrained=LARGER), sets.texts(name, "test")
        return [_f1(model, test, escalate=share) for share in (1, None)]

    found = zip(*measure.each(scores, sets.EVERYDAY), strict=True)
    rows = map(_with_mean, ("`escalate=1`", "The default `escalate`"), found)
    return measure.table(("Test macro-F1", *_NAMES), rows)


def cascade_teacher(scratch: Path) -> str:
    def scores(name: str) -> list[Any]:
        (labelled, raw), test = sets.texts(name, "train").sample(1000, 0), sets.texts(name, "test")
        teacher = _train(labelled, escalate=1)
        taught = manyhead.train(labelled, teacher=teacher, unlabelled=raw.inputs)
        fast = _f1(teacher, test, escalate=0)
        return [name, f"{len(raw.inputs):,}", fast, _f1(taught, test), _f1(teacher, test)]

    header = "Test macro-F1", "Raw rows", "`fast`", "`fast`, taught", "The cascade"
    return measure.table(
        header, measure.each(scores, ("banking77", "tweet_emotion", "tweet_offensive"))
    )
