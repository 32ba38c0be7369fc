"""Time and memory on large inputs. The texts are made from real sentences; no score is taken."""

import os
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np

import manyhead
from benchmarks import measure, peers, sets

_FASTTEXT_PREDICT = """
import fasttext, itertools, sys
model = fasttext.load_model(sys.argv[1])
with open(sys.argv[2], encoding="utf-8") as lines, open(sys.argv[3], "w", encoding="utf-8") as out:
    while batch := [line.rstrip("\\n") for line in itertools.islice(lines, 1000)]:
        answers = zip(batch, *model.predict(batch))
        out.writelines(f"{text}\\t{label[0]}\\t{p[0]:.4f}\\n" for text, label, p in answers)
"""


def _spliced(count: int) -> Iterator[str]:
    """Yield the first half of one sentence with the second half of another."""
    words = [text.split() for text in sets.sentences(370_000)]
    for a, b in np.random.default_rng(0).integers(len(words), size=(count, 2)).tolist():
        yield " ".join(words[a][: len(words[a]) // 2] + words[b][len(words[b]) // 2 :])


def scale(scratch: Path) -> str:
    texts = list(_spliced(1_000_000))
    rng = np.random.default_rng(0)
    embed, directions = manyhead.train(sets.folder("tweet_irony")).embed, rng.normal(size=(256, 10))
    blocks = (embed(texts[i : i + 50_000]) @ directions for i in range(0, len(texts), 50_000))
    labels = np.concatenate([block.argmax(axis=1) for block in blocks])
    labels = np.where(rng.random(len(texts)) < 0.1, rng.integers(10, size=len(texts)), labels)
    measure.use_cores(2)
    rows = []
    for count, rounds in (100_000, 4), (1_000_000, 2):  # The very first round may compile.
        some = sets.Rows(texts[:count], labels[:count].tolist())
        rows.append([f"{count:,}", *_training_costs(some, rounds, scratch)])
    header = "Rows", "`manyhead train`, seconds", "Peak GB", "fastText with 5 epochs", "Ratio"
    return measure.table(header, rows)


def _training_costs(rows: sets.Rows, rounds: int, scratch: Path) -> list[float | str]:
    lines = (f"{text}\t{label}\n" for text, label in zip(*rows, strict=True))
    (scratch / "rows.tsv").write_text("text\tlabel\n" + "".join(lines), "utf-8")
    fasttext = partial(peers.fasttext_model, peers.fasttext_file(rows, scratch), epoch=5)
    peaks = []

    def train() -> float:
        cost = measure.command("train", scratch / "rows.tsv", "-o", scratch / "model", "-q")
        peaks.append(cost.gigabytes)
        return cost.seconds

    trials = {"manyhead": train, "fastText": partial(measure.seconds, fasttext)}
    ours, theirs = measure.best_times(trials, rounds).values()
    return [ours, f"{max(peaks[1:]):.2f}", theirs, f"{ours / theirs:.2f}"]


def _made_up(count: int) -> Iterator[str]:
    """Yield lines of six random words, so that nearly every word is new."""
    rng = np.random.default_rng(0)
    for _ in range(count // 100_000):
        letters = rng.integers(ord("a"), ord("z") + 1, size=(100_000, 48), dtype=np.uint8)
        letters[:, 7::8] = ord(" ")
        letters[:, -1] = ord("\n")
        yield letters.tobytes().decode()[:-1]


def streaming(scratch: Path) -> str:
    manyhead.train(sets.folder("tweet_emotion")).save(scratch / "model")
    file = peers.fasttext_file(sets.texts("tweet_emotion", "train"), scratch)
    peers.fasttext_model(file).save_model(str(scratch / "model.bin"))
    million = "\n".join(_spliced(1_000_000))
    sentences = sets.sentences(300_000)
    documents = "\n".join(" ".join(sentences[i : i + 200]) for i in range(0, len(sentences), 200))
    inputs = {
        "10 million sentences": [million] * 10,
        "2 million lines of new words": _made_up(2_000_000),
        "15,000 documents of 200 sentences": [documents] * 10,
    }
    source, part, out = scratch / "input.txt", scratch / "part.txt", scratch / "out.tsv"
    peaks, rows = [], []

    def ours() -> float:
        cost = measure.command("predict", scratch / "model", source, "-o", out)
        peaks.append(cost.gigabytes)
        return cost.seconds

    def theirs() -> float:
        """fastText gets a tenth of the file, and all but its start counts tenfold."""
        start, tenth = (
            measure.process("-c", _FASTTEXT_PREDICT, scratch / "model.bin", file, out).seconds
            for file in (os.devnull, part)
        )
        return start + 10 * (tenth - start)

    for name, blocks in inputs.items():
        with source.open("w", encoding="utf-8") as lines:
            lines.writelines(block + "\n" for block in blocks)
        with source.open("rb") as lines:
            part.write_bytes(lines.read(source.stat().st_size // 10) + lines.readline())
        spent, peer = measure.best_times({"ours": ours, "theirs": theirs}, 2).values()
        rows.append([name, spent, f"{max(peaks[1:]):.2f}", peer / spent])
    return measure.table(
        ("`manyhead predict`, file to file", "Seconds", "Peak GB", "Speed against fastText"), rows
    )
