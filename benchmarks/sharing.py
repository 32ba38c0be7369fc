"""Whether training tasks together helps, and whether it can harm."""

from pathlib import Path
from statistics import mean

import numpy as np

import manyhead
from benchmarks import measure, peers, sets

_ROWS, _SAMPLES = 200, 5


def transfer(scratch: Path) -> str:
    lenders = {
        "MR": sets.polarity("MR/rt-polarity"),
        "topic2": sets.second_texts("topic2"),
        "absa_r": sets.second_texts("absa_r"),
        "offensive": sets.texts("tweet_offensive", "train"),
    }
    cases = (
        ("CR", sets.polarity("CR/custrev"), None, "absa_r"),
        ("absa_l", sets.second_texts("absa_l"), sets.second_texts("absa_l", "test"), "absa_r"),
        ("emotion", *(sets.texts("tweet_emotion", s) for s in ("train", "test")), "offensive"),
    )
    rows = []
    for name, pool, test_split, third in cases:
        others = {lender: lenders[lender] for lender in ("MR", "topic2", third)}
        scores = []
        for seed in range(_SAMPLES):
            order = np.random.default_rng(seed).permutation(len(pool.inputs))
            train, test = pool.take(order[:_ROWS]), test_split or pool.take(order[_ROWS:])
            systems = (
                peers.fasttext(train, scratch, epoch=50),
                peers.model2vec(train).predict,
                peers.tfidf_svm(train),
                manyhead.train({name: train}, seed=seed).predict,
                manyhead.train({name: train, **others}, main=name, seed=seed).predict,
            )
            scores.append(
                [measure.macro_f1(test.labels, predict(test.inputs)) for predict in systems]
            )
        means = np.mean(scores, axis=0).tolist()
        rows.append([name, ", ".join(others), *means, means[-1] - means[-2]])
    rows.append(["mean", "", *(mean(row[i] for row in rows) for i in range(2, 8))])
    header = (
        "fastText",
        "model2vec",
        "TF-IDF and SVM",
        "manyhead alone",
        "manyhead together",
        "Gain",
    )
    return measure.table(("Task", "Other tasks", *header), rows)


def harm(scratch: Path) -> str:
    tweets = sets.second_texts("topic2").inputs
    noise = tweets, np.random.default_rng(0).choice(["a", "b", "c"], len(tweets)).tolist()
    folders = {name: sets.folder(name) for name in sets.EVERYDAY}
    model = manyhead.train({**folders, "random": noise})
    rows = []
    for name, folder in folders.items():
        alone, together = (
            100 * m.evaluate({name: folder})[name]["macro_f1"]
            for m in (manyhead.train(folder), model)
        )
        rows.append([name, alone, together, ", ".join(model.summary()[name]["borrows_from"])])
    rows.append(["mean", mean(row[1] for row in rows), mean(row[2] for row in rows), ""])
    shown = (
        [name, f"{a:.2f}", f"{b:.2f}", f"{b - a:+.2f}", lenders] for name, a, b, lenders in rows
    )
    return measure.table(("Test macro-F1", "Alone", "Together", "Change", "Borrows from"), shown)
