"""What the pretrained adapter carries over to tasks that it has never seen."""

from collections.abc import Sequence
from pathlib import Path
from statistics import mean
from typing import Any

import numpy as np
from scipy.stats import spearmanr

import manyhead
from benchmarks import measure, pages, peers, sets
from manyhead.arrays import unit_rows
from manyhead.cascade.adapter import Adapter
from manyhead.cascade.checkpoint import read_checkpoint
from manyhead.cascade.encoder import SharedEncoder
from manyhead.inputs import Texts

MULTILINGUAL = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"
_ROWS, _TEST_ROWS = (0, 32, 200), 400
_CASCADE = {"encoder": "cascade", "escalate": 1, "quantize": True}
_KINDS = {
    "topic": "ag_news claim_subject huffpost paper_field requirements search_snippets",
    "intent": "acid_insurance atis",
    "sentiment": "airline_sentiment tweet_sentiment yelp_polarity",
    "emotion": "dair_emotion empathetic isear",
    "stance": "fomc_stance stance_abortion stance_feminism",
    "abuse": "stormfront_hate",
    "sarcasm": "reddit_sarcasm",
    "the role of a sentence": "acl_citations app_reviews switchboard_acts",
    "detection": "counterfactual suggestions youtube_spam",
}
# Sizes that a CPU can afford.
_FOR_PEERS, _PEER_TEST_ROWS = ("ag_news", "airline_sentiment", "suggestions"), 100
_SOURCES, _SOURCE_ROWS = (3, 8, 19, 38), 3000
_SENTEVAL = "CR", "MPQA", "TREC", "MRPC", "SICKEntailment"


def _score(train: sets.Rows, rows: int, test: sets.Rows, **settings: Any) -> float:
    """Train on the first rows, with the names of all labels."""
    first = train.take(range(rows)) if rows else None
    model = manyhead.train(
        {"task": manyhead.Task(first, labels=sorted({*train.labels}))}, **settings
    )
    return measure.macro_f1(test.labels, model.predict(test.inputs))


def _split(name: str, test_rows: int = _TEST_ROWS) -> tuple[sets.Rows, sets.Rows]:
    return sets.sampled("unseen", name, "train"), sets.sampled("unseen", name, "test", test_rows)


def unseen(scratch: Path) -> str:
    systems = {
        "`fast`": {},
        "`adapter=false`, `tune=false`": _CASCADE | {"adapter": False, "tune": False},
        "`tune=false`": _CASCADE | {"tune": False},
    }

    def measured(name: str) -> tuple[np.ndarray, float]:
        train, test = _split(name)
        frozen = [[_score(train, n, test, **given) for n in _ROWS] for given in systems.values()]
        return np.array(frozen), _score(train, _ROWS[-1], test, **_CASCADE)

    found = dict(zip(names := sets.names("unseen"), measure.each(measured, names), strict=True))
    scores, tuned = ({name: found[name][part] for name in names} for part in (0, 1))

    header = "Names alone", *(f"{n} rows" for n in _ROWS[1:])
    means = np.mean([*scores.values()], axis=0)
    rows = [[system, *row] for system, row in zip(systems, means, strict=True)]
    rows.append(["The cascade's defaults", "the same", "the same", mean(tuned.values())])
    gains = {name: of_set[2] - of_set[1] for name, of_set in scores.items()}
    by_kind = [
        [kind, len(names.split()), *_signed(np.mean([gains[n] for n in names.split()], axis=0))]
        for kind, names in _KINDS.items()
    ]
    by_kind.append(["All", len(gains), *_signed(np.mean([*gains.values()], axis=0))])
    by_kind.append(["The worst set", "", *_signed(np.min([*gains.values()], axis=0))])
    by_set = [
        [name, *(f"{a:.1f} → {b:.1f}" for a, b in zip(*of_set[1:], strict=True)), tuned[name]]
        for name, of_set in scores.items()
    ]
    tables = (
        measure.table(("Mean macro-F1", *header), rows),
        measure.table(("The adapter's gain", "Sets", *header), by_kind),
        measure.table(("Without it → with it", *header, "200 rows, tuned"), by_set),
    )
    return "\n\n".join(tables)


def _signed(values: Sequence[float]) -> list[str]:
    return [f"{value:+.1f}" for value in values]


def unseen_peers(scratch: Path) -> str:
    rows = []
    for name in _FOR_PEERS:
        train, test = _split(name, _PEER_TEST_ROWS)
        ours = [_score(train, n, test, **_CASCADE) for n in _ROWS[:2]]
        systems = (
            peers.entailment(sorted({*train.labels})),
            peers.setfit(train.take(range(_ROWS[1])), scratch, 0),
        )
        theirs = [measure.macro_f1(test.labels, predict(test.inputs)) for predict in systems]
        rows.append([name, ours[0], theirs[0], ours[1], theirs[1]])
    rows.append(["mean", *(mean(row[n] for row in rows) for n in range(1, 5))])
    header = "Names alone: cascade", "bart-large-mnli", "32 rows: cascade", "SetFit"
    return measure.table(("Macro-F1", *header), rows)


def source_tasks(scratch: Path) -> str:
    from matplotlib.figure import Figure

    from adapters import tuning

    plain = SharedEncoder.of(read_checkpoint(peers.ENCODER), 256).changed(quantized=True)
    order = np.random.default_rng(0).permutation(sets.names("open")).tolist()
    start, gains = _nearest_name(plain), []
    for count in _SOURCES:
        changes = tuning.changes(peers.ENCODER, order[:count], _SOURCE_ROWS // count, seed=0)
        gains.append(_nearest_name(plain.changed(Adapter(changes).merged(plain.weights))) - start)

    means = [0, *np.mean(gains, axis=1)]
    errors = [0, *np.std(gains, axis=1, ddof=1) / len(start) ** 0.5]
    axes = (figure := Figure(figsize=(5, 3), layout="constrained")).subplots()
    axes.errorbar([0, *_SOURCES], means, errors, marker="o", capsize=3)
    axes.set(xlabel="Source tasks", ylabel="Gain in macro-F1", xticks=[0, *_SOURCES])
    axes.grid(alpha=0.3)
    figure.savefig(
        pages.ROOT / "results/source-tasks.svg", metadata={"Date": None, "Creator": None}
    )
    rows = [
        ["Mean gain", *_signed(means[1:])],
        ["Sets that gain", *(int((of_count > 0).sum()) for of_count in gains)],
    ]
    table = measure.table(("Source tasks", *map(str, _SOURCES)), rows)
    return f"![The gain by the number of source tasks](source-tasks.svg)\n\n{table}"


def _nearest_name(encoder: SharedEncoder) -> np.ndarray:
    """Return each unseen set's score, where the answer is the name with the highest cosine."""
    scores = []
    for name in sets.names("unseen"):
        train, test = _split(name, _TEST_ROWS // 2)
        labels = sorted({*train.labels})
        texts, names = (unit_rows(encoder.vectors(Texts(t))) for t in (test.inputs, labels))
        answers = [labels[n] for n in (texts @ names.T).argmax(axis=1)]
        scores.append(measure.macro_f1(test.labels, answers))
    return np.array(scores)


def adapter_languages(scratch: Path) -> str:
    rows = []
    for name in sets.LANGUAGES:
        train = sets.texts(name, "train").sample(1000, 0)[0]
        test = sets.texts(name, "test").sample(_TEST_ROWS, 0)[0]
        settings = _CASCADE | {"pretrained": MULTILINGUAL, "tune": False}
        both = (
            [_score(train, n, test, adapter=on, **settings) for on in (False, True)] for n in _ROWS
        )
        rows.append([name, *(f"{without:.1f} → {with_it:.1f}" for without, with_it in both)])
    return measure.table(("Without it → with it", "Names alone", "32 rows", "200 rows"), rows)


def adapter_senteval(scratch: Path) -> str:
    sts, rows = sets.fields(sets.ROOT / "senteval/STS/STSBenchmark/sts-test.csv"), []
    for name, adapter in ("all-MiniLM-L6-v2", False), ("With the adapter", True):
        model = manyhead.train({}, encoder="cascade", adapter=adapter, quantize=True)
        results = manyhead.senteval(model, sets.ROOT, _SENTEVAL)
        u, v = (model.embed([row[side] for row in sts]) for side in (5, 6))
        similar = 100 * spearmanr((u * v).sum(axis=1), [float(row[4]) for row in sts]).statistic
        rows.append([name, *(100 * results[task]["accuracy"] for task in _SENTEVAL), similar])
    return measure.table(("Accuracy", *_SENTEVAL, "STS-B, Spearman of the cosine"), rows)
