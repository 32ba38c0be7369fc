"""Whether training tasks together helps, and whether it can harm."""

import csv
from pathlib import Path
from statistics import mean

import numpy as np

import manyhead
from benchmarks import measure, peers, sets

_ROWS, _SAMPLES, _ADVICE_SAMPLES = 200, 5, 10
_SECOND_ROWS, _LARGE_ROWS = 2000, 10_000
_FEWEST_ROWS, _TEST_ROWS = 32, 400


def transfer(scratch: Path) -> str:
    sources, rows = sets.related(), []
    for name, third in ("CR", "absa_r"), ("absa_l", "absa_r"), ("emotion", "offensive"):
        others = {source: sources[source] for source in ("MR", "topic2", third)}
        scores = []
        for seed in range(_SAMPLES):
            train, test = sets.few_rows(seed)[name]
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
        rows.append([name, ", ".join(others), *means])
    rows.append(["mean", "", *(mean(row[i] for row in rows) for i in range(2, 7))])
    header = (
        "fastText",
        "model2vec",
        "TF-IDF and SVM",
        "manyhead alone",
        "manyhead together",
    )
    return measure.table(("Task", "Other tasks", *header), rows)


def _random_labels(seed: int) -> sets.Rows:
    tweets = sets.second_texts("topic2").inputs
    labels = np.random.default_rng(seed).choice(["a", "b", "c"], len(tweets))
    return sets.Rows(tweets, labels.tolist())


def harm(scratch: Path) -> str:
    folders = {name: sets.folder(name) for name in sets.EVERYDAY}
    model = manyhead.train({**folders, "random": _random_labels(0)})
    rows = []
    for name, folder in folders.items():
        alone, together = (
            100 * m.evaluate({name: folder})[name]["macro_f1"]
            for m in (manyhead.train(folder), model)
        )
        rows.append([name, alone, together, ", ".join(model.summary()[name]["borrows_from"])])
    rows.append(["mean", mean(row[1] for row in rows), mean(row[2] for row in rows), ""])
    shown = ([name, f"{a:.2f}", f"{b:.2f}", sources] for name, a, b, sources in rows)
    return measure.table(("Test macro-F1", "Alone", "Together", "Borrows from"), shown)


def many_sources(scratch: Path) -> str:
    base = manyhead.train(
        {name: sets.sampled("open", name, "train") for name in sets.names("open")}
    )
    rows = []
    for count in _FEWEST_ROWS, _ROWS:
        scores, sources = {}, []
        for name in sets.names("unseen"):
            train, test = (sets.sampled("unseen", name, split) for split in ("train", "test"))
            task = manyhead.Task(train.take(range(count)), labels=sorted({*train.labels}))
            alone, added = manyhead.train({name: task}), manyhead.train({name: task}, base=base)
            inputs, labels = test.inputs[:_TEST_ROWS], test.labels[:_TEST_ROWS]
            scores[name] = [
                measure.macro_f1(labels, m.predict(inputs, name)) for m in (alone, added)
            ]
            sources.append(len(added.summary()[name]["borrows_from"]))
        gains = sorted((after - before, name) for name, (before, after) in scores.items())
        ends = (f"{gain:+.1f}, {name}" for gain, name in (gains[0], gains[-1]))
        before, after = np.mean([*scores.values()], axis=0).tolist()
        rows.append([count, before, after, f"{after - before:+.2f}", *ends, float(mean(sources))])
    header = "Rows", "Alone", "Added by `--from`", "Mean gain", "Worst", "Best", "Sources used"
    return measure.table(header, rows)


def _candidates(seed: int) -> dict[str, sets.Rows]:
    return {
        "MR": sets.polarity("MR/rt-polarity"),
        "topic2": sets.second_texts("topic2"),
        "offensive": sets.texts("tweet_offensive", "train"),
        "banking77": sets.texts("banking77", "train"),
        "random": _random_labels(seed),
    }


def advice(scratch: Path) -> str:
    cases = (
        ("CR", sets.polarity("CR/custrev"), None),
        ("emotion", *(sets.texts("tweet_emotion", split) for split in ("train", "test"))),
    )
    rows = []
    for name, pool, test_split in cases:
        scores, noise, second = [], 0, 0
        for seed in range(_ADVICE_SAMPLES):
            order = np.random.default_rng(seed).permutation(len(pool.inputs))
            train, test = pool.take(order[:_ROWS]), test_split or pool.take(order[_ROWS:])
            data = {name: train, **_candidates(seed)}
            found = manyhead.compare(data, main=name, seed=seed)
            tried = found["promising"]["tasks"] if found["promising"] else found["recommended"]
            models = (
                manyhead.train(data, main=name, auxiliary=names, seed=seed)
                for names in ([], found["recommended"], tried)
            )
            scores.append([measure.macro_f1(test.labels, m.predict(test.inputs)) for m in models])
            scores[-1].append(100 * found["together"]["gain"])
            noise += found["candidates"]["random"]["verdict"] == "helps"
            more = {name: train, "more": pool.take(order[_ROWS : _ROWS + _SECOND_ROWS])}
            found = manyhead.compare(more, main=name, seed=seed)
            second += found["candidates"]["more"]["verdict"] == "helps"
        alone, together, bolder, promised = np.mean(scores, axis=0).tolist()
        counts = (f"{count} of {_ADVICE_SAMPLES}" for count in (noise, second))
        rows.append([name, alone, together, together - alone, promised, bolder - alone, *counts])
    gains = "Gain on test", "Gain that `compare` showed", "Gain on test with `promising` sets too"
    helps = "Random labels help", "More of its rows help"
    return measure.table(("Task", "Alone", "Recommended set", *gains, *helps), rows)


def comparing(scratch: Path) -> str:
    def written(tasks: dict[str, sets.Rows], most: int | None = None) -> list[Path]:
        for name, rows in tasks.items():
            order = np.random.default_rng(0).permutation(len(rows.inputs))[:most]
            with (scratch / f"{name}.csv").open("w", encoding="utf-8", newline="") as file:
                csv.writer(file).writerows(
                    [("text", "label"), *zip(*rows.take(order), strict=True)]
                )
        return [scratch / f"{name}.csv" for name in tasks]

    manyhead.train(sets.folder("tweet_irony"))  # Compiles the kernels.
    small = written({"emotion": sets.texts("tweet_emotion", "train")}, _ROWS)
    candidates = _candidates(0)
    one = measure.command("compare", *small, *written(candidates), "--main=emotion", "-q")
    large = {name: candidates[name] for name in ("MR", "offensive", "banking77")}
    large |= {
        "MPQA": sets.polarity("MPQA/mpqa"),
        "SUBJ": sets.two_files("SUBJ/subj", "objective", "subjective"),
    }
    snli = sets.pairs("source/snli", "train")
    large["hypotheses"] = sets.Rows([second for _, second in snli.inputs], snli.labels)
    files = written(large, _LARGE_ROWS)
    every = measure.command("compare", *files, "-q")
    train = measure.command("train", *files, "-o", scratch / "model", "-q")
    rows = (
        ("`compare --main`, 200 rows and the five candidates", one),
        ("`compare`, six tasks of 10,000 rows", every),
        ("`train`, those six tasks", train),
    )
    return measure.table(("Command", "Seconds", "Peak GB"), ([name, *cost] for name, cost in rows))
