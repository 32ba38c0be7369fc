"""The neural family: training speed, and what adversarial training does."""

import json
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import torch
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from torch import nn
from torch.nn.utils.rnn import pack_padded_sequence, pad_packed_sequence, pad_sequence

import manyhead
from benchmarks import measure, sets
from manyhead.neural.devices import has_bf16
from manyhead.research.ahmad.source import PAPER_HEAD
from manyhead.text.words import Lexicon

_PAIRS, _BATCH, _WIDTH, _HIDDEN, _HEAD = 5120, 128, 256, 256, 512
_GPU_PAIRS, _GPU_TWEETS, _PAPER_HIDDEN = 10_240, 1000, 2048


def _first(name: str, split: str, count: int) -> sets.Rows:
    return sets.pairs(name, split).take(range(count))


def _epoch_seconds(data: Any, scratch: Path, **settings: Any) -> float:
    """Time the training steps of one epoch, as the log has them: all but the dev scores."""
    manyhead.train(data, epochs=1, checkpoints=scratch, **settings)
    return json.loads((scratch / "log.jsonl").read_text().splitlines()[-1])["seconds"]


def _plain_loop(rows: sets.Rows, mixed: bool, hidden: int = _HIDDEN, device: str = "cpu") -> float:
    """The same network and optimizer, as one would write them with `pack_padded_sequence`."""
    ids, words = Lexicon().split([pair[side] for side in (0, 1) for pair in rows.inputs])
    texts = torch.from_numpy(ids.values).long().to(device).split(ids.lengths.tolist())
    gold = torch.from_numpy(np.unique(rows.labels, return_inverse=True)[1]).to(device)
    table = torch.randn(len(words.keys), _WIDTH, device=device) / 2
    lstm = nn.LSTM(_WIDTH, hidden, bidirectional=True, device=device)
    head = nn.Sequential(nn.Linear(8 * hidden, _HEAD), nn.Sigmoid(), nn.Linear(_HEAD, 3))
    parameters = [*lstm.parameters(), *head.to(device).parameters()]
    optimizer = torch.optim.Adam(parameters, fused=True)

    def encode(numbers: torch.Tensor) -> torch.Tensor:
        batch = [texts[number] for number in numbers.tolist()]
        lengths = [len(text) for text in batch]
        packed = pack_padded_sequence(table[pad_sequence(batch)], lengths, enforce_sorted=False)
        return pad_packed_sequence(lstm(packed)[0], padding_value=-1)[0].max(dim=0).values

    def epoch() -> None:
        for batch in torch.randperm(len(gold)).split(_BATCH):
            with torch.autocast(device, torch.bfloat16, enabled=mixed):
                u, v = encode(batch), encode(batch + len(gold))
                logits = head(torch.cat([u, v, u - v, u * v], dim=1))
                loss = nn.functional.cross_entropy(logits, gold[batch])
            loss.backward()
            nn.utils.clip_grad_norm_(parameters, 5)
            optimizer.step()
            optimizer.zero_grad()
        loss.item()  # Waits for a GPU.

    return measure.seconds(epoch)


def recurrent(scratch: Path) -> str:
    snli = _first("source/snli", "train", _PAIRS)
    dev = snli.take(range(10))
    sizes = {"encoder": "bilstm", "hidden": _HIDDEN, "head_hidden": _HEAD, "batch_size": _BATCH}
    sizes |= PAPER_HEAD | {"device": "cpu"}
    ebner = {
        name: manyhead.Task(rows, dev=rows.take(range(10)), kind="single-label")
        for name, rows in (
            ("multinli", _first("source/multinli", "train", 10_001)),
            ("topic5", sets.pairs("pairs/topic5", "train")),
        )
    }
    precisions = {False, has_bf16(torch.device("cpu"))}  # The peer gets the faster.
    trials = {
        "plain": lambda: min(_plain_loop(snli, mixed) for mixed in precisions),
        "bilstm": lambda: _epoch_seconds(manyhead.Task(snli, dev=dev), scratch, **sizes),
        **{
            name: partial(
                _epoch_seconds, ebner, scratch, encoder=name, preset="paper", device="cpu"
            )
            for name in ("conditional", "dan")
        },
    }
    times = measure.best_times(trials, rounds=3)
    cases = (
        (f"{_PAIRS:,} SNLI pairs", "bilstm", "plain", "a `pack_padded_sequence` loop"),
        ("MultiNLI 2.5% with Topic-5", "dan", "conditional", "`conditional`"),
    )
    rows = [
        [data, f"`{ours}`", f"{times[ours]:.2f}", name, f"{times[other] / times[ours]:.2f}"]
        for data, ours, other, name in cases
    ]
    return measure.table(("One epoch of", "Encoder", "Seconds", "Against", "Times as fast"), rows)


def gpu_training(scratch: Path) -> str:
    snli = _first("source/snli", "train", _GPU_PAIRS)
    task = manyhead.Task(snli, dev=snli.take(range(10)))
    tweets = sets.texts("tweet_emotion", "train").sample(_GPU_TWEETS, 0)[0]
    sizes = {"hidden": _PAPER_HIDDEN, "head_hidden": _HEAD, "batch_size": _BATCH} | PAPER_HEAD

    def cascade(device: str) -> float:
        return measure.seconds(partial(manyhead.train, tweets, encoder="cascade", device=device))

    trials = {
        "bilstm": partial(_epoch_seconds, task, scratch, encoder="bilstm", device="cuda", **sizes),
        "plain": partial(_plain_loop, snli, True, _PAPER_HIDDEN, "cuda"),
        "cuda": partial(cascade, "cuda"),
    }
    times = measure.best_times(trials, rounds=2) | {"cpu": cascade("cpu")}
    epoch = f"An epoch of {_GPU_PAIRS:,} SNLI pairs, at hidden size {_PAPER_HIDDEN:,}"
    cases = (
        (epoch, "bilstm", "plain", "a `pack_padded_sequence` loop"),
        (f"A whole cascade on {_GPU_TWEETS:,} tweets", "cuda", "cpu", "`device=cpu`"),
    )
    rows = [
        [work, f"{times[ours]:.2f}", name, f"{times[other] / times[ours]:.2f}"]
        for work, ours, other, name in cases
    ]
    return measure.table(("On a GPU", "Seconds", "Against", "Times as fast"), rows)


def adversarial(scratch: Path) -> str:
    names = "snli", "multinli", "quora"
    data = {
        name: manyhead.Task(
            _first(f"source/{name}", "train", 6000),
            dev=_first(f"source/{name}", "dev_matched" if name == "multinli" else "dev", 2000),
            metric="accuracy",
        )
        for name in names
    }
    # Sentences that training never saw, without repeats.
    unseen = (sets.pairs(f"source/{name}", "train").inputs[-3000:] for name in names)
    texts = [list(dict.fromkeys(second for _, second in pairs))[:2000] for pairs in unseen]
    owners = np.arange(len(names)).repeat([len(own) for own in texts])
    rows = []
    for sharing in ("private", "adversarial"):
        model = manyhead.train(
            data, encoder="bilstm", sharing=sharing, hidden=64, epochs=3, **PAPER_HEAD
        )
        vectors = model.embed([text for own in texts for text in own], normalize=False)
        probe = make_pipeline(StandardScaler(), LogisticRegression(max_iter=2000))
        told = probe.fit(vectors[::2], owners[::2]).score(vectors[1::2], owners[1::2])
        overlaps = [
            np.square(shared.T @ private).sum()
            for name, own in zip(names, texts, strict=True)
            for (_, shared), (_, private) in zip(
                model.embed_words(own), model.embed_words(own, name), strict=True
            )
        ]
        dev = np.mean([task["score"] for task in model.summary().values()])
        rows.append([f"`{sharing}`", 100 * told, float(np.mean(overlaps)), 100 * dev])
    header = "Sharing", "A fresh probe's accuracy", "Orthogonality term", "Mean dev accuracy"
    return measure.table(header, rows)
