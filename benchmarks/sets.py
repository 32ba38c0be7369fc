"""The benchmark data, read without manyhead's readers so that every system gets the same rows."""

import csv
import gzip
import os
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

ROOT = Path(os.environ.get("MANYHEAD_DATA", "")).absolute()
EVERYDAY = ("banking77", "tweet_emotion", "tweet_irony", "tweet_offensive")
LANGUAGES = ("tweet_sentiment_ar", "tweet_sentiment_fr")


class Rows(NamedTuple):
    inputs: list[Any]
    labels: list[Any]

    def take(self, rows: Any) -> "Rows":
        return Rows([self.inputs[i] for i in rows], [self.labels[i] for i in rows])


def folder(name: str) -> Path:
    return ROOT / ("languages" if name in LANGUAGES else "everyday") / name


def texts(name: str, split: str) -> Rows:
    with (folder(name) / f"{split}.csv").open(encoding="utf-8", newline="") as file:
        return Rows(*map(list, zip(*list(csv.reader(file))[1:], strict=True)))


def train_and_dev(name: str) -> tuple[Rows, Rows]:
    """Where a set has no dev split, peers choose their settings on a tenth of train."""
    train = texts(name, "train")
    if (folder(name) / "dev.csv").exists():
        return train, texts(name, "dev")
    order = np.random.default_rng(0).permutation(len(train.inputs))
    return train.take(order[len(order) // 10 :]), train.take(order[: len(order) // 10])


def fields(path: Path) -> list[list[str]]:
    packed = path.with_name(path.name + ".gz")
    content = gzip.decompress(packed.read_bytes()) if packed.exists() else path.read_bytes()
    return [line.rstrip("\r").split("\t") for line in content.decode().rstrip("\n").split("\n")]


def pairs(name: str, split: str) -> Rows:
    rows = fields(ROOT / name / f"{split}.tsv")[1:]
    return Rows([(row[0], row[1]) for row in rows], [row[2] for row in rows])


def second_texts(name: str, split: str = "train") -> Rows:
    rows = pairs(f"pairs/{name}", split)
    return Rows([second for _, second in rows.inputs], rows.labels)


def polarity(stem: str) -> Rows:
    return two_files(stem, "pos", "neg")


def two_files(stem: str, *labels: str) -> Rows:
    rows = Rows([], [])
    for label in labels:
        lines = (ROOT / "senteval" / f"{stem}.{label}").read_text("latin-1").splitlines()
        rows.inputs.extend(lines)
        rows.labels.extend([label] * len(lines))
    return rows


def sentences(count: int) -> list[str]:
    """Return distinct sentences of the three source sets, shuffled."""
    sets = (pairs(f"source/{name}", "train") for name in ("snli", "multinli", "quora"))
    distinct = list(dict.fromkeys(text for rows in sets for pair in rows.inputs for text in pair))
    chosen = [distinct[i] for i in np.random.default_rng(0).permutation(len(distinct))[:count]]
    return "\n".join(chosen).split("\n")  # Laid out in memory as if just read from a file.
