"""How good the answers are, with the same default settings for every data set."""

from pathlib import Path
from typing import Any

import numpy as np
from scipy.stats import pearsonr, spearmanr
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.svm import LinearSVR

import manyhead
from benchmarks import measure, peers, sets


def _calibration_error(confidences: Any, right: Any) -> float:
    """Expected calibration error of the top label, in ten bins of equal width."""
    gaps = np.bincount((confidences * 10).astype(int), right - confidences)
    return float(np.abs(gaps).sum() / len(right))


def unseen_whole(scratch: Path) -> str:
    """Confidences that are exact also have an error on so few rows, which is drawn here."""
    leads, errors, rng = {}, [], np.random.default_rng(0)
    for name in sets.names("unseen"):
        train, test = (sets.sampled("unseen", name, split) for split in ("train", "test"))
        model = manyhead.train(train)
        answers = model.predict(test.inputs), peers.tfidf_svm(train)(test.inputs)
        ours, theirs = (measure.macro_f1(test.labels, some) for some in answers)
        leads[name], confidences = ours - theirs, model.predict_proba(test.inputs).max(axis=1)
        error = _calibration_error(confidences, np.array(answers[0]) == np.array(test.labels))
        draws = rng.random((200, len(confidences))) < confidences
        errors.append([error, np.mean([_calibration_error(confidences, d) for d in draws])])
        print(f"{name} {ours:.1f} {theirs:.1f} {error:.3f}", flush=True)
    worst = min(leads, key=leads.__getitem__)
    row = (
        f"{np.mean([*leads.values()]):+.1f}",
        f"{leads[worst]:+.1f}, {worst}",
        sum(lead > 0 for lead in leads.values()),
        *(f"{error:.3f}" for error in np.mean(errors, axis=0)),
    )
    header = "Macro-F1 over TF-IDF", "Worst", "Sets ahead", "Calibration error", "By chance"
    return measure.table(header, [row])


def wide(scratch: Path) -> str:
    rows = []
    for name in *sets.WIDE, *sets.LANGUAGES:
        read = sets.wide if name in sets.WIDE else sets.texts
        train, test = read(name, "train"), read(name, "test")
        model = manyhead.train(train if name in sets.WIDE else sets.folder(name))
        systems = model.predict, peers.tfidf_svm(train, name != "tnews_zh")
        rows.append([name, *(measure.macro_f1(test.labels, p(test.inputs)) for p in systems)])
    return measure.table(("Test macro-F1", "`fast`", "TF-IDF and SVM"), rows)


def pairs(scratch: Path) -> str:
    cells: dict[str, list[Any]] = {}
    manyhead.train(sets.ROOT / "pairs/absa_r").predict([("compiles", "the kernels")])
    for name, dev_split, test_split in sets.PAIRS:
        train, dev, test = (
            sets.pairs(f"source/{name}", s) for s in ("train", dev_split, test_split)
        )
        # In MultiNLI's own folder, the split that is tested would count as dev too.
        (folder := scratch / "data" / name).mkdir(parents=True)
        for split, theirs in ("train", "train"), ("dev", dev_split):
            (file,) = (sets.ROOT / "source" / name).glob(f"{theirs}.tsv*")
            (folder / file.name.replace(theirs, split)).symlink_to(file)
        cost = measure.command("train", folder, "-o", scratch / name, "-q")
        trials = [
            peers.fasttext(train, scratch, epoch=epochs, lr=0.1, bucket=1_000_000)
            for epochs in (5, 25)
        ]
        systems = {
            "manyhead": manyhead.load(scratch / name).predict,
            "fastText, tuned on dev": max(
                trials, key=lambda p: measure.accuracy(dev.labels, p(dev.inputs))
            ),
            "model2vec and logistic regression": peers.model2vec_pairs(train),
            "TF-IDF and linear SVM": peers.tfidf_svm_pairs(train),
        }
        for system, predict in systems.items():
            cells.setdefault(system, []).append(measure.accuracy(test.labels, predict(test.inputs)))
        spent = f"{cost.seconds:.0f} s, {cost.gigabytes:.1f} GB"
        cells.setdefault("`manyhead train`, whole command", []).append(spent)
    header = "Accuracy", "SNLI test", "MultiNLI mismatched", "Quora test"
    return measure.table(header, ([name, *row] for name, row in cells.items()))


def similarity(scratch: Path) -> str:
    sts = sets.fields(sets.ROOT / "senteval/STS/STSBenchmark/sts-test.csv")
    sides = [row[5] for row in sts], [row[6] for row in sts]
    sick = sets.ROOT / "senteval/SICK"
    model = manyhead.train(sick, label="relatedness_score")
    train, test = (
        sets.Rows([(row[1], row[2]) for row in rows], [float(row[3]) for row in rows])
        for rows in (sets.fields(sick / f"SICK_{s}.txt")[1:] for s in ("train", "test_annotated"))
    )
    tfidf = TfidfVectorizer(analyzer="char_wb", ngram_range=(2, 5), max_features=5000)
    tfidf.fit([*sides[0], *sides[1], *(text for pair in train.inputs for text in pair)])

    def sts_score(embed: Any) -> float:
        cosines = (embed(sides[0]) * embed(sides[1])).sum(axis=1)
        return 100 * spearmanr(cosines, [float(row[4]) for row in sts]).statistic

    def regressed(embed: Any) -> Any:
        def features(rows: sets.Rows) -> Any:
            u, v = (embed(list(side)) for side in zip(*rows.inputs, strict=True))
            return np.column_stack([abs(u - v), u * v, (u * v).sum(axis=1)])

        svr = LinearSVR(C=0.3, loss="squared_epsilon_insensitive", random_state=0, max_iter=5000)
        return svr.fit(features(train), train.labels).predict(features(test))

    def sick_score(predicted: Any) -> float:
        return 100 * pearsonr(predicted, test.labels).statistic

    rows = [["manyhead", sts_score(model.embed), sick_score(model.predict(test.inputs))]]
    for name, embed in (
        ("model2vec", peers.static_model().encode),
        ("TF-IDF", lambda texts: tfidf.transform(texts).toarray()),
    ):
        rows.append([name, sts_score(embed), sick_score(regressed(embed))])
    return measure.table(
        ("System", "STS-B test, Spearman of the cosine", "SICK-R test, Pearson"), rows
    )
