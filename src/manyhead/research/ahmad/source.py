"""The source tasks of Ahmad et al. (2018), and the models that are trained on them."""

from functools import cache, cached_property, partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from manyhead.arrays import Array
from manyhead.data.dataset import Dataset
from manyhead.data.task import Task
from manyhead.model.model import Model
from manyhead.neural.plugins import require_neural
from manyhead.neural.settings import NeuralSettings
from manyhead.research.experiment import Gold, Study, datasets_of

_SETS: dict[str, tuple[str, ...]] = {
    "quora": ("quora",),
    "snli": ("snli",),
    "multinli": ("multinli",),
    "allnli": ("snli", "multinli"),
}
SCORED = {"quora": "Quora", "snli": "SNLI", "matched": "MNLI-m", "mismatched": "MNLI-mm"}
COLUMNS = [f"{name}_{split}" for name in SCORED for split in ("dev", "test")]

_VECTORS = "english-large"
_DEV_ROWS = {"laptop": 2000, "gpu": 5000, "paper": None}
# The full sets are of about one size. Taking turns keeps it so on parts of them.
_EVENLY = {"sampling": "round-robin", "epoch_length": "smallest"}
PAPER_HEAD = {"difference": "signed", "activation": "sigmoid", "dropout": 0}
_SETTINGS: dict[str, dict[str, Any]] = {
    # The best rates of `ahmad-ablation`, at a width that a CPU can afford on all pairs.
    "laptop": {
        "hidden": 384,
        "difference": "absolute",
        "activation": "relu",
        "dropout": 0.1,
        "learning_rate": 1e-3,
        "decay": 0.4,
        "batch_size": 128,
        "epochs": 2,
        "gamma": 1e-5,
        **_EVENLY,
    },
    "gpu": {
        "hidden": 2048,
        "head_hidden": 512,
        "difference": "absolute",
        "activation": "relu",
        "dropout": 0.1,
        "learning_rate": 5e-4,
        "decay": 0.5,
        "batch_size": 128,
        "epochs": 3,
        "gamma": 4e-7,  # Orthogonality is a sum over pairs of units: this is 1e-4 at 128 units.
        **_EVENLY,
    },
    "paper": {"preset": "paper"},
}
_TUNING = {"epochs": 2, "batch_size": 128, "decay": 0.5, **_EVENLY}
_LAPTOP_TUNING, _LAPTOP_TUNED_PAIRS = {"epochs": 1, "batch_size": 32, "tune_rate": 3e-5}, 8000


class Row(NamedTuple):
    tasks: tuple[str, ...]
    sharing: str
    paper: str = ""  # The paper's accuracies in the order of `COLUMNS`; "-" where it has none.
    encoder: str = "bilstm"
    half: bool = False  # Each task has half of SNLI's rows, as in Table 7.


def _block(name: str, tasks: tuple[str, ...], *paper: str) -> dict[str, Row]:
    ways = "full", "private", "adversarial"
    return {f"{name}-{w}": Row(tasks, w, figures) for w, figures in zip(ways, paper, strict=True)}


_NLI, _ALL = ("snli", "multinli"), ("quora", "snli", "multinli")
ROWS = {
    "quora": Row(("quora",), "none", "87.1 86.7 - - - - - -"),
    "snli": Row(("snli",), "none", "- - 84.7 84.5 - - - -"),
    "multinli": Row(("multinli",), "none", "- - - - 70.2 70.8 70.8 69.8"),
    "allnli": Row(("allnli",), "none"),
    **_block(
        "snli+multinli",
        _NLI,
        "- - 85.1 85.1 71.4 70.8 71.2 70.1",
        "- - 85.0 85.3 71.7 71.8 71.4 70.6",
        "- - 84.9 84.9 70.9 71.0 71.4 70.0",
    ),
    **_block(
        "quora+snli",
        ("quora", "snli"),
        "86.8 86.6 84.9 84.8 - - - -",
        "87.0 86.8 84.8 84.7 - - - -",
        "87.5 87.0 85.2 84.9 - - - -",
    ),
    **_block(
        "quora+allnli",
        ("quora", "allnli"),
        "87.3 86.8 85.2 84.8 69.9 70.0 70.3 68.9",
        "86.9 86.0 85.2 84.7 70.7 70.8 70.5 69.3",
        "87.0 86.6 84.7 84.3 70.2 69.6 69.4 68.3",
    ),
    **_block(
        "all",
        _ALL,
        "86.6 85.9 84.3 84.3 70.3 70.1 69.7 69.6",
        "87.6 87.0 85.2 85.2 71.2 71.0 71.0 70.1",
        "86.6 86.3 84.6 84.7 70.7 71.0 70.7 70.1",
    ),
    "quora+snli-half": Row(("quora", "snli"), "private", half=True),
    "snli-biattention": Row(("snli",), "none", encoder="biattention"),
    "snli+multinli-biattention": Row(_NLI, "private", "- - - 85.8 - 73.3 - 72.3", "biattention"),
    "all-biattention": Row(_ALL, "private", "- 87.1 - 86.1 - 73.8 - 72.8", "biattention"),
}
# The others differ from these by less than this scale can measure, so they run only by name.
LAPTOP_ROWS = "snli", "allnli", "all-full", "all-private", "all-adversarial", "all-biattention"

# Not in the paper. They are measured beside its models on the transfer tasks.
OTHERS = {"fast": Row(_ALL, "private", encoder="fast"), "dan": Row(_ALL, "full", encoder="dan")}
TUNED = {
    "tuned-snli": Row(("snli",), "none", encoder="transformer"),
    "tuned-all": Row(_ALL, "full", encoder="transformer"),
}
_MODELS = ROWS | OTHERS | TUNED


class SourceTasks:
    """The three data sets at the study's scale. Each file is read when it is first needed."""

    def __init__(self, study: Study, transformer: str = "") -> None:
        self._study, self._transformer = study, transformer
        self._rows, self.vectors = cache(study.rows), study.vectors or _VECTORS
        self._dev = slice(_DEV_ROWS[study.scale])

    def scored(self, name: str, split: str) -> Gold:
        """MultiNLI's test labels are not public, so its dev rows take turns as dev and test."""
        if name in _SETS:
            rows = self._rows(name, split)
        else:
            rows = self._rows("multinli", f"dev_{name}", "dev" if name == "matched" else "test")
            rows = rows.take(slice(split == "test", None, 2))
        return rows.take(self._dev) if split == "dev" else rows

    def trained(self, name: str, seed: int) -> Path:
        """Return the folder of a row's model, which is trained unless it has been."""
        study, run = self._study, f"{name}-seed{seed}"
        pairs = _LAPTOP_TUNED_PAIRS if name in TUNED and study.scale == "laptop" else None
        data = partial(self.datasets, _MODELS[name], pairs)
        study.result(run, self.settings(name, seed), data, lambda _: {}, keep=True)
        return study.model_folder(run)

    def settings(self, name: str, seed: int) -> dict[str, Any]:
        row, scale = _MODELS[name], self._study.scale
        if name in TUNED:
            tuning: dict[str, Any] = _TUNING | (_LAPTOP_TUNING if scale == "laptop" else {})
            tuning |= {"pretrained": self._transformer, "bf16": self.bf16}
            return tuning | {"encoder": row.encoder, "seed": seed}
        sizes = _SETTINGS[scale] if name in ROWS else {}
        of_row = {"encoder": row.encoder, "sharing": row.sharing}
        return sizes | of_row | {"vectors": self.vectors, "seed": seed}

    @cached_property
    def hidden(self) -> int:
        return self._parsed("preset", "hidden").hidden

    @cached_property
    def bf16(self) -> bool:
        """Whether to tune a transformer, and to embed, in bfloat16."""
        require_neural("bilstm")
        from manyhead.neural.devices import chosen_device, has_bf16

        settings = self._parsed("bf16", "device")
        return has_bf16(chosen_device(settings.device)) if settings.bf16 is None else settings.bf16

    def _parsed(self, *keys: str) -> NeuralSettings:
        given = {**self.settings("snli", 0), **self._study.settings}
        return NeuralSettings.of("bilstm", {key: given[key] for key in keys if key in given})

    def datasets(self, row: Row, pairs: int | None) -> list[Dataset]:
        """Take at most so many pairs of each data set, and a tenth as many dev rows."""

        def part(name: str) -> Task:
            rows = self._rows(name, "train").take(slice(pairs))
            if row.half:
                rows = rows.take(slice(len(self._rows("snli", "train").inputs[:pairs]) // 2))
            dev = self.scored("matched" if name == "multinli" else name, "dev")
            return Task(rows, dev=dev.take(slice(pairs // 10)) if pairs else dev)

        data = {task: Task([part(name) for name in _SETS[task]]) for task in row.tasks}
        return datasets_of(data, metric="accuracy")

    def hits(self, row: Row, model: Model, split: str) -> dict[str, Array]:
        """Mark the rows that the model gets right, in each set that it was trained for."""
        hits = {}
        for task in row.tasks:
            for name in SCORED:
                if (name if name in _SETS else "multinli") in _SETS[task]:
                    inputs, labels = self.scored(name, split)
                    hits[name] = np.array(model.predict(inputs, task)) == np.array(labels)
        return hits


def paper_accuracy(row: Row) -> dict[str, float]:
    given = zip(COLUMNS, row.paper.split(), strict=False)
    return {column: round(float(text) / 100, 3) for column, text in given if text != "-"}
