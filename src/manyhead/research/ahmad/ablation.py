"""Where a BiLSTM's points come from: one setting changed at a time, judged on no test rows."""

from collections.abc import Sequence
from functools import cached_property, partial
from statistics import mean
from typing import Any

import numpy as np

from manyhead.model.model import Model
from manyhead.research.ahmad.source import PAPER_HEAD, ROWS, SourceTasks
from manyhead.research.encoders import of_model
from manyhead.research.experiment import Findings, Printed, Study, chosen, shown
from manyhead.research.senteval import protocols
from manyhead.research.senteval.tasks import Row, Transfer, transfer_task

_LAPTOP_PAIRS = 20_000
# Spelled out, so that the table does not move with the defaults that were chosen from it.
_BASE: dict[str, Any] = {
    "encoder": "bilstm",
    "hidden": 128,
    "head_hidden": 256,
    "difference": "absolute",
    "activation": "relu",
    "dropout": 0.1,
    "word_dropout": 0,
    "learning_rate": 2e-3,
    "decay": 0.4,
    "batch_size": 128,
    "epochs": 2,
}
CHANGES: dict[str, dict[str, Any]] = {
    "base": {},
    "wordllama": {"vectors": "wordllama"},
    "fewer-pairs": {"pairs": _LAPTOP_PAIRS // 2},
    "wide": {"hidden": 256},
    "wider": {"hidden": 512},
    "wider-slow-rate": {"hidden": 512, "learning_rate": 1e-3},
    "sgd": {"optimizer": "sgd", "learning_rate": 0.1, "decay": 0.99},
    "fast-rate": {"learning_rate": 4e-3},
    "no-decay": {"decay": 1},
    "paper-head": PAPER_HEAD,
    "word-dropout": {"word_dropout": 0.1},
}
# They stand in for SentEval, by which no setting may be chosen.
_TARGETS = "banking77", "tweet_emotion", "tweet_irony", "tweet_offensive"


class Ablation:
    def __init__(self, study: Study) -> None:
        self._study, self._source = study, SourceTasks(study)

    @cached_property
    def _targets(self) -> list[Transfer]:
        """Half of a set's training rows are fitted, a tenth choose C, and the rest are scored."""
        tasks = []
        for name in _TARGETS:
            texts, labels = self._study.rows(name, "train")
            order = np.random.default_rng(protocols.SEED).permutation(len(texts))
            parts = np.split(order, [len(order) // 2, len(order) * 6 // 10])
            rows: list[list[Row]] = [[((texts[n],), labels[n]) for n in part] for part in parts]
            tasks.append(transfer_task(name, "dev", rows))
        return tasks

    def run(self, name: str, seed: int) -> dict[str, Any]:
        source = self._source
        settings: dict[str, Any] = _BASE | {"vectors": source.vectors, "seed": seed} | CHANGES[name]
        pairs = settings.pop("pairs", _LAPTOP_PAIRS if self._study.scale == "laptop" else None)
        data = partial(source.datasets, ROWS["snli"], pairs)
        dev, targets = self._study.rows("snli", "dev"), self._targets

        def measure(model: Model) -> dict[str, Any]:
            system = (of_model(name, model, "shared"),)
            snli = model.evaluate({"snli": dev}, details=True)["snli"]
            return {
                "snli": snli.get("with_trained_on", snli)["accuracy"],  # The whole split.
                "transfer": mean(protocols.score(system, task)["accuracy"] for task in targets),
            }

        done = self._study.result(f"ablation-{name}-seed{seed}", settings, data, measure)
        return {key: done[key] for key in ("snli", "transfer")}


def reproduce(study: Study, rows: Sequence[str] | None) -> Findings:
    ablation, figures, lines = Ablation(study), {}, []
    for name in chosen("row", rows, CHANGES):
        runs = [ablation.run(name, seed) for seed in range(study.seeds or 1)]
        figures[name] = {key: [run[key] for run in runs] for key in runs[0]}
        lines.append([name, _spelled(CHANGES[name]), *map(shown, figures[name].values())])
    title = f"Ablation: accuracy, at {study.scale} scale"
    base = {"vectors": SourceTasks(study).vectors, **_BASE, **study.settings}
    note = f"The base has {_spelled(base)}."
    table = Printed(title, ["row", "what differs", ">SNLI dev", ">transfer"], lines, note)
    return Findings({"scale": study.scale, "rows": figures}, [table])


def _spelled(settings: dict[str, Any]) -> str:
    return ", ".join(f"{key}={value}" for key, value in settings.items())
