"""The cascade's time and memory on a CPU, beside sentence-transformers and SetFit."""

import time
from collections.abc import Mapping
from functools import partial
from pathlib import Path
from statistics import mean

import torch
from sentence_transformers import SentenceTransformer

import manyhead
from benchmarks import measure, peers, sets
from benchmarks.cascade import SHARES, models_folder, whole

_PEER = "sentence-transformers, float32"
_ENCODE = (
    "import sys, sentence_transformers as s; "
    "s.SentenceTransformer(sys.argv[1], device='cpu').encode(open(sys.argv[2]).readlines())"
)


def _one_core() -> None:
    measure.use_cores(1)
    torch.set_num_threads(1)


def _keeping_most_gain(models: Mapping[str, manyhead.Model]) -> float:
    """Return the least share, in hundredths, that keeps 75% of the mean gain over `fast`."""
    tests = {name: sets.texts(name, "test") for name in models}

    def score(share: float) -> float:
        return mean(
            measure.macro_f1(test.labels, models[name].predict(test.inputs, escalate=share))
            for name, test in tests.items()
        )

    wanted = 0.25 * score(0) + 0.75 * score(1)
    return next(n / 100 for n in range(101) if score(n / 100) >= wanted)


def cascade_prediction(scratch: Path) -> str:
    """It takes the models that `cascade_accuracy` has kept, and trains any that are missing."""
    kept, texts = models_folder(scratch), sets.texts("tweet_emotion", "test").inputs
    models = {
        name: manyhead.load(kept / name) if (kept / name).exists() else whole(name, scratch)
        for name in sets.EVERYDAY
    }
    model, least = models["tweet_emotion"], _keeping_most_gain(models)
    (file := scratch / "texts.txt").write_text("\n".join(texts), "utf-8")
    _one_core()
    peer = SentenceTransformer(peers.ENCODER, device="cpu")
    shares = {f"`escalate={share}`": share for share in SHARES}
    shares[f"`escalate={least}`, keeping 75% of the mean gain"] = least
    calls = {name: partial(model.predict, texts, escalate=s) for name, s in shares.items()}
    calls[_PEER] = partial(peer.encode, texts)
    times = measure.best_times({n: partial(measure.seconds, c) for n, c in calls.items()}, 2)
    command = partial(measure.command, "predict", kept / "tweet_emotion", file, "--escalate")
    costs = [*map(command, shares.values()), measure.process("-c", _ENCODE, peers.ENCODER, file)]
    rows = (
        [name, f"{len(texts) / spent:,.0f}", times[_PEER] / spent, f"{cost.gigabytes:.2f}"]
        for (name, spent), cost in zip(times.items(), costs, strict=True)
    )
    return measure.table(("One core", "Tweets a second", "Times as fast", "Peak GB"), rows)


def cascade_setfit(scratch: Path) -> str:
    cases, rows = sets.few_rows(0), []
    manyhead.train(cases["CR"][0], encoder="cascade", tune=False)  # Imports and compiles.
    _one_core()
    systems = (
        lambda train: manyhead.train(train, encoder="cascade", device="cpu").predict,
        lambda train: peers.setfit(train, scratch, 0, "cpu"),
    )
    for name in "CR", "emotion":
        (train, test), scores, spent = cases[name], [], []
        for system in systems:
            start = time.process_time()
            predict = system(train)
            spent.append(time.process_time() - start)
            scores.append(measure.macro_f1(test.labels, predict(test.inputs)))
        rows.append([name, *scores, *(f"{s:.0f}" for s in spent), spent[1] / spent[0]])
    header = "Macro-F1: cascade", "SetFit", "Processor seconds: cascade", "SetFit", "Times as fast"
    return measure.table(("200 rows", *header), rows)
