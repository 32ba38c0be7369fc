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
WIDE = ("goemotions", "imdb", "muchocine_es", "github_issues", "tnews_zh", "hint3_curekart")
PAIRS = (  # Each with its dev split and its test split.
    ("snli", "dev", "test"),
    ("multinli", "dev_matched", "dev_mismatched"),
    ("quora", "dev", "test"),
)


class Rows(NamedTuple):
    inputs: list[Any]
    labels: list[Any]

    def take(self, rows: Any) -> "Rows":
        return Rows([self.inputs[i] for i in rows], [self.labels[i] for i in rows])

    def sample(self, count: int, seed: int) -> tuple["Rows", "Rows"]:
        """Return that many rows, and the rest."""
        order = np.random.default_rng(seed).permutation(len(self.inputs))
        return self.take(order[:count]), self.take(order[count:])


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


def wide(name: str, split: str) -> Rows:
    """An issue's title and body are joined. Rows that are out of scope are left out."""
    header, *rows = fields(ROOT / "wide" / name / f"{split}.tsv")
    rows = [row for row in rows if row[-1] != "NO_NODES_DETECTED"]
    labels = [row[-1].split(",") if header[-1] == "labels" else row[-1] for row in rows]
    return Rows([" ".join(row[header[0] == "repo" : -1]) for row in rows], labels)


def names(collection: str) -> list[str]:
    """Return the sets of `open/` or `unseen/`."""
    if not (ROOT / collection).is_dir():
        raise SystemExit(f"{ROOT} has no {collection}/. Add it, as docs/benchmarks.md describes.")
    return sorted(path.name for path in (ROOT / collection).iterdir() if path.is_dir())


def sampled(collection: str, name: str, split: str, most: int | None = None) -> Rows:
    """Return the first rows of a set of `open/` or `unseen/`. They are in random order."""
    rows = fields(ROOT / collection / name / f"{split}.tsv")[1:][:most]
    return Rows([text for text, _ in rows], [label for _, label in rows])


def pairs(name: str, split: str) -> Rows:
    rows = fields(ROOT / name / f"{split}.tsv")[1:]
    return Rows([(row[0], row[1]) for row in rows], [row[2] for row in rows])


def second_texts(name: str, split: str = "train") -> Rows:
    rows = pairs(f"pairs/{name}", split)
    return Rows([second for _, second in rows.inputs], rows.labels)


def related() -> dict[str, Rows]:
    """The tasks that those of `few_rows` can learn from."""
    return {
        "MR": polarity("MR/rt-polarity"),
        "topic2": second_texts("topic2"),
        "absa_r": second_texts("absa_r"),
        "offensive": texts("tweet_offensive", "train"),
    }


def few_rows(seed: int) -> dict[str, tuple[Rows, Rows]]:
    """Three tasks' samples of 200 rows, and their test rows. CR's are all of its other rows."""
    emotion = texts("tweet_emotion", "train").sample(200, seed)[0], texts("tweet_emotion", "test")
    return {
        "CR": polarity("CR/custrev").sample(200, seed),
        "absa_l": (second_texts("absa_l").sample(200, seed)[0], second_texts("absa_l", "test")),
        "emotion": emotion,
    }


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
