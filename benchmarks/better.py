"""What larger tables and a teacher add to the default model."""

from pathlib import Path
from statistics import mean
from typing import Any

import numpy as np
from scipy.stats import spearmanr

import manyhead
from benchmarks import measure, sets
from manyhead.research.encoders import encoder_of

_SEVEN = "MR", "CR", "SUBJ", "MPQA", "SST2", "TREC", "MRPC"
_PAIRS = ("snli", "test"), ("multinli", "dev_mismatched"), ("quora", "test")
_FEW = 1000


def vectors(scratch: Path) -> str:
    rows = []
    for table in "wordllama", "english-large", "multilingual-large":
        scores = []
        for name in (*sets.EVERYDAY, *sets.LANGUAGES):
            model, test = manyhead.train(sets.folder(name), vectors=table), sets.texts(name, "test")
            scores.append(measure.macro_f1(test.labels, model.predict(test.inputs)))
            if name == "banking77":
                model.save(scratch / table)
        size = sum(file.stat().st_size for file in (scratch / table).iterdir()) / 1e6
        rows.append([f"`{table}`", *scores[:4], mean(scores[:4]), *scores[4:], f"{size:.0f}"])
    names = "banking77", "emotion", "irony", "offensive", "mean", "Arabic", "French"
    singles = measure.table(("Test macro-F1", *names, "banking77 model, MB"), rows)

    cells: list[Any] = ["`english-large`"]
    for name, split in _PAIRS:
        model = manyhead.train(sets.ROOT / "source" / name, vectors="english-large")
        test = sets.pairs(f"source/{name}", split)
        cells.append(measure.accuracy(test.labels, model.predict(test.inputs)))
    header = "Accuracy", "SNLI test", "MultiNLI mismatched", "Quora test"
    return f"{singles}\n\n{measure.table(header, [cells])}"


def embeddings(scratch: Path) -> str:
    sts, rows = sets.fields(sets.ROOT / "senteval/STS/STSBenchmark/sts-test.csv"), []
    for table in "wordllama", "english-large":
        found = manyhead.senteval(table, sets.ROOT, _SEVEN)
        scores = [100 * found[task]["accuracy"] for task in _SEVEN]
        u, v = (encoder_of(table).vectors([row[side] for row in sts]) for side in (5, 6))
        cosines = (u * v).sum(axis=1) / np.linalg.norm(u, axis=1) / np.linalg.norm(v, axis=1)
        similar = 100 * spearmanr(cosines, [float(row[4]) for row in sts]).statistic
        rows.append([f"`{table}`", *scores, mean(scores), similar])
    return measure.table(("Accuracy", *_SEVEN, "mean", "STS-B, Spearman of the cosine"), rows)


def teacher(scratch: Path) -> str:
    bank = sets.texts("banking77", "train")
    order = np.random.default_rng(0).permutation(len(bank.inputs))
    tweets = [t for n in ("tweet_irony", "tweet_offensive") for t in sets.texts(n, "train").inputs]
    cases = {
        "banking77": (bank.take(order[:_FEW]), bank.take(order[_FEW:]).inputs),
        "tweet_emotion": (sets.texts("tweet_emotion", "train"), tweets),
    }
    rows = []
    for name, (labelled, raw) in cases.items():
        test, slow = sets.texts(name, "test"), manyhead.train(labelled, encoder="transformer")
        models = (
            manyhead.train(labelled),
            manyhead.train(labelled, teacher=slow, unlabelled=raw),
            slow,
        )
        scores = (measure.macro_f1(test.labels, model.predict(test.inputs)) for model in models)
        rows.append([name, f"{len(labelled.inputs):,}", f"{len(raw):,}", *scores])
    header = "Test macro-F1", "Labelled rows", "Raw rows", "`fast`", "`fast`, taught", "The teacher"
    return measure.table(header, rows)
