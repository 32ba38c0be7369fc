"""The BiLSTM on a GPU against a plain PyTorch loop: `python -m benchmarks.gpu`.

The loop shares only the words' vectors with ours, so equal accuracy also rules out a fault in our
trainer. This needs a CUDA device, and so is no section of `python -m benchmarks`.
"""

import json
import tempfile
import time
from contextlib import nullcontext
from pathlib import Path
from unittest import mock

import numpy as np
import torch
from torch import nn
from torch.nn.utils.rnn import pack_padded_sequence, pad_packed_sequence, pad_sequence

import manyhead
from benchmarks import measure, sets
from manyhead.neural.devices import chosen_device
from manyhead.neural.settings import Architecture
from manyhead.neural.vocabulary import Vocabulary, texts_of
from manyhead.training.vectors import load_table

_SIZES = (256, 53_334, 3), (2048, 10_240, 2)  # Hidden units, pairs and epochs.
_BATCH, _HEAD, _RATE = 128, 512, 1e-3


def ours(
    train: sets.Rows, dev: sets.Rows, hidden: int, epochs: int, bf16: bool
) -> tuple[float, float, manyhead.Model]:
    settings = {"hidden": hidden, "head_hidden": _HEAD, "epochs": epochs, "patience": epochs}
    settings |= {"batch_size": _BATCH, "learning_rate": _RATE, "decay": 1, "dev_rows": len(dev[0])}
    settings |= {"difference": "absolute", "activation": "relu", "dropout": 0, "word_dropout": 0}
    task = manyhead.Task(train, dev=dev, metric="accuracy")
    with tempfile.TemporaryDirectory() as folder:
        model = manyhead.train(task, encoder="bilstm", bf16=bf16, checkpoints=folder, **settings)
        last = json.loads(Path(folder, "log.jsonl").read_text().splitlines()[-1])
    return last["seconds"], last["tasks"][model.tasks[0]]["dev"], model


def plain(train: sets.Rows, dev: sets.Rows, hidden: int, epochs: int) -> tuple[float, float]:
    """Return the last epoch's seconds, and the accuracy on dev after it."""
    torch.manual_seed(0)
    device, count = chosen_device(), len(train.labels)
    reader = Vocabulary.untuned(load_table("wordllama"), Architecture(encoder="bilstm"), 1)
    read = reader.read(texts_of([*train.inputs, *dev.inputs], True))
    texts = torch.from_numpy(read.ids.values).long().split(read.ids.lengths.tolist())
    table = torch.from_numpy(read.vectors).to(device)
    gold = torch.from_numpy(np.unique([*train.labels, *dev.labels], return_inverse=True)[1])
    lstm = nn.LSTM(table.shape[1], hidden, bidirectional=True).to(device)
    head = nn.Sequential(nn.Linear(8 * hidden, _HEAD), nn.ReLU(), nn.Linear(_HEAD, 3)).to(device)
    parameters = [*lstm.parameters(), *head.parameters()]
    optimizer = torch.optim.Adam(parameters, _RATE, fused=True)

    def logits(rows: torch.Tensor) -> torch.Tensor:
        batch = [texts[number] for number in torch.cat([rows, rows + len(gold)]).tolist()]
        words, lengths = table[pad_sequence(batch).to(device)], [len(text) for text in batch]
        states, _ = lstm(pack_padded_sequence(words, lengths, enforce_sorted=False))
        u, v = pad_packed_sequence(states, padding_value=-1)[0].max(dim=0).values.chunk(2)
        return head(torch.cat([u, v, (u - v).abs(), u * v], dim=1))

    for _ in range(epochs):
        start = time.perf_counter()
        for rows in torch.randperm(count).split(_BATCH):
            nn.functional.cross_entropy(logits(rows), gold[rows].to(device)).backward()
            norm = nn.utils.clip_grad_norm_(parameters, 5)
            optimizer.step()
            optimizer.zero_grad()
        norm.item()  # Waits for the GPU.
        seconds = time.perf_counter() - start
    with torch.no_grad():
        answers = [logits(rows).argmax(1) for rows in torch.arange(count, len(gold)).split(1024)]
    return seconds, (torch.cat(answers).cpu() == gold[count:]).float().mean().item()


def errors(model: manyhead.Model, texts: list[str]) -> str:
    """How far the GPU's vectors are from the CPU's, as we run it and with PyTorch's default."""
    found = [model.embed(texts, normalize=False)]
    with mock.patch("manyhead.neural.encoders.lstm.without_tf32", nullcontext):
        found.append(model.embed(texts, normalize=False))
    with tempfile.TemporaryDirectory() as folder, mock.patch("torch.cuda.is_available", bool):
        model.save(Path(folder, "model"))
        on_cpu = manyhead.load(Path(folder, "model")).embed(texts, normalize=False)
    exact, rounded = (np.abs(vectors - on_cpu).max() for vectors in found)
    return f"Largest difference from the CPU's vectors: {exact:.0e}, and with TF32 {rounded:.0e}."


def main() -> None:
    snli, dev = (sets.pairs("source/snli", split) for split in ("train", "dev"))
    rows, note = [], ""
    for hidden, pairs, epochs in _SIZES:
        train = snli.take(range(pairs))
        runs = {"plain loop": plain(train, dev, hidden, epochs)}
        for name, bf16 in ("`bilstm`", True), ("`bilstm`, `bf16=false`", False):
            *runs[name], model = ours(train, dev, hidden, epochs, bf16)
        note = note or errors(model, [first for first, _ in dev.inputs[:500]])
        for name, (seconds, accuracy) in runs.items():
            speed = f"{pairs / seconds:,.0f}", f"{runs['plain loop'][0] / seconds:.2f}"
            rows.append([f"{hidden:,}", f"{pairs:,}", str(epochs), name, *speed, 100 * accuracy])
    header = "Hidden", "Pairs", "Epochs", "Trainer", "Pairs a second", "Times as fast", "SNLI dev"
    print(measure.table(header, rows), note, sep="\n\n")


if __name__ == "__main__":
    main()
