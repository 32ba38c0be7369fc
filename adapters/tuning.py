"""One run of manyhead's own fine-tuning on the open sets, with the labels' names as the heads."""

import tomllib
from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np

from benchmarks import sets
from manyhead import Task
from manyhead.arrays import Tensors
from manyhead.cascade.checkpoint import read_checkpoint
from manyhead.cascade.encoder import SharedEncoder
from manyhead.cascade.fine_tuning import fine_tune
from manyhead.cascade.schedule import TuningTask
from manyhead.model.family import Scored
from manyhead.progress import reporting
from manyhead.training.job import prepare

WORDINGS = tomllib.loads(Path(__file__).with_name("labels.toml").read_text("utf-8"))
SETTINGS = {
    "encoder": "cascade",
    "sharing": "full",
    "epochs": 1,
    "batch_size": 16,
    "max_tokens": 56,
    "tune_rate": 1.2e-4,
    "learning_rate": 1e-4,  # So that the names do the work, and not the heads' free weights.
}
# These are templated or easy, or their texts are long.
_HALVED = "cfpb_product", "clickbait", "humor", "medquad_question", "robot_question", "snips"
_HALVED += "pubmedqa_roles", "davidson_hate", "developer_sentiment"
_MANY_LABELS = 5
_BINARY_ROWS = 16


def changes(pretrained: str, names: Sequence[str], rows: int, seed: int, **more: float) -> Tensors:
    """Return the change in each weight, after a pass over up to so many rows of each set."""
    data = dict(_tasks(names, rows, np.random.default_rng(seed)))
    job = prepare(data, SETTINGS | {"pretrained": pretrained, "seed": seed, **more})
    start = SharedEncoder.of(read_checkpoint(pretrained), job.settings.max_tokens)
    none = np.zeros(0, np.int64)
    tasks = [TuningTask(d, Scored(d.train.take(none), none), none) for d in job.datasets]
    with reporting(True) as report:
        tuned = fine_tune(start, tasks, job.settings, seed, report)[0].encoder.weights
    moved = (name for name in tuned if tuned[name] is not start.weights[name])
    return {name: tuned[name].astype(np.float32) - start.weights[name] for name in moved}


def _tasks(names: Sequence[str], most: int, rng: np.random.Generator) -> Iterator[tuple[str, Task]]:
    for name in names:
        splits = (sets.sampled("open", name, split) for split in ("train", "test"))
        rows = sets.Rows(*(train + test for train, test in zip(*splits, strict=True)))
        labels = WORDINGS[name]
        chosen = _evened(rows, most // 2 if name in _HALVED else most, rng)
        yield name, Task(chosen, labels=labels)
        if len(labels) >= _MANY_LABELS:
            for label in rng.permutation([*labels])[: round(len(chosen.labels) / 120)].tolist():
                yield f"{name}: {label}", _one_against_the_rest(rows, label, labels[label], rng)


def _evened(rows: sets.Rows, most: int, rng: np.random.Generator) -> sets.Rows:
    """Sample rows, those of rare labels the more readily."""
    counts = Counter(rows.labels)
    chances = np.array([counts[label] ** -0.5 for label in rows.labels])
    return rows.take(
        rng.choice(len(chances), min(most, len(chances)), False, chances / chances.sum())
    )


def _one_against_the_rest(
    rows: sets.Rows, label: str, description: str, rng: np.random.Generator
) -> Task:
    """Many tasks have a label such as "not X" or "other", and few of the open sets do."""
    has = np.equal(rows.labels, label)
    sides = (rng.permutation(np.flatnonzero(side))[: _BINARY_ROWS // 2] for side in (has, ~has))
    chosen = np.concatenate([*sides])
    name = rng.choice([label, label, *description.split("; ")]).item()
    rest = rng.choice([f"not {name}", f"not {name}", f"no {name}", f"non-{name}", "other"]).item()
    rest = "something else" if rest == name else rest
    return Task((rows.take(chosen).inputs, [name if has[row] else rest for row in chosen]))
