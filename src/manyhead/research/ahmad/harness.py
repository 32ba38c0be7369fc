"""Measures rows on tasks, and keeps the results, which all of Ahmad et al.'s tables then share.

A task is one of SentEval's, a probe, `SOURCE`, `weights:NAME` for the weight that a task gives to
each encoder, or `NAME/N` for a task with one in N of its training rows.
"""

import base64
import re
from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any, TypeAlias

import numpy as np

from manyhead.arrays import Array
from manyhead.research.ahmad.source import ROWS
from manyhead.research.ahmad.systems import Systems, model_of
from manyhead.research.encoders import Joined
from manyhead.research.experiment import Study
from manyhead.research.probes.run import PROBES, read_probes
from manyhead.research.scores import Scores
from manyhead.research.senteval import protocols
from manyhead.research.senteval.run import mark_of, scored
from manyhead.research.senteval.tasks import TRAIN, USUAL, read_task

Hits: TypeAlias = dict[str, dict[str, Array]]  # By row and task, with a line for each seed.

SOURCE = "source"  # The dev and test rows of the tasks that a model was trained for.
_LAPTOP_ROWS, _LAPTOP_PROBE_ROWS = 10_000, 4000  # Training rows of SST2, and of a probe.
_SAME_TEXTS = {"SICKEntailment": "SICKRelatedness"}
_SAME_TEXTS |= dict.fromkeys(("pos", "word_content", "word_order"), "length")


class Harness:
    def __init__(
        self,
        study: Study,
        work: Mapping[str, Sequence[str]],
        transformer: str = "",
        also: Mapping[str, str] | None = None,
    ) -> None:
        """`work` holds each row's tasks. Their data is read before any of it is done."""
        self._study, self._work, self._also = study, work, also or {}
        self._systems = Systems(study, transformer, self._also)
        names, laptop = {_data_of(t) for row in work for t in work[row]}, study.scale == "laptop"
        self._tasks = {name: read_task(name, study.data) for name in USUAL if name in names}
        if laptop and (sst := self._tasks.get("SST2")):
            self._tasks["SST2"] = sst.with_training_rows(_LAPTOP_ROWS, protocols.SEED)
        probes, most = [p for p in PROBES if p in names], _LAPTOP_PROBE_ROWS if laptop else None
        self.probes = read_probes(probes, study.data, most) if probes else {}

    def scores(self) -> dict[str, list[Scores]]:
        """Return each row's scores, for each seed."""
        return {
            row: [{task: run[task]["scores"] for task in self._work[row]} for run in runs]
            for row, runs in self._results().items()
        }

    def hits(self) -> Hits:
        """Mark the test rows that each row gets right."""
        hits: Hits = {}
        for row, runs in self._results().items():
            seeds = [{k: v for t in self._work[row] for k, v in r[t]["hits"].items()} for r in runs]
            hits[row] = {task: np.array([_unpacked(s[task]) for s in seeds]) for task in seeds[0]}
        return hits

    def training_rows(self, name: str, fraction: int) -> int:
        return max(int((self._tasks[name].splits == TRAIN).sum()) // fraction, 1)

    def _results(self) -> dict[str, list[dict[str, Any]]]:
        """Go through the data sets, and in each through the models, to embed each text once.

        Rows without a model come first, so that a mistake in them is found before any training.
        """
        models, work = {row: model_of(row, self._also) for row in self._work}, self._work
        seeds = {row: range((self._study.seeds or 1) if models[row] else 1) for row in work}
        results = {row: [dict[str, Any]() for _ in seeds[row]] for row in work}
        turn = ["", *models.values()].index
        order = sorted((turn(models[row]), seed, row) for row in work for seed in seeds[row])
        for texts in dict.fromkeys(_texts_of(task) for row in work for task in work[row]):
            for _, seed, row in order:
                for task in (task for task in work[row] if _texts_of(task) == texts):
                    results[row][seed][task] = self._study.once(
                        f"{row}-seed{seed}-{task}",
                        self._systems.origin(row, seed),
                        partial(self._measure, row, seed, task),
                    )
            self._systems.forget()
        return results

    def _measure(self, row: str, seed: int, name: str) -> dict[str, Any]:
        system = self._systems.of(row, seed)
        scores: dict[str, Any]
        if name == SOURCE:
            model = system[0].model
            assert model is not None
            hits = {s: self._systems.source.hits(ROWS[row], model, s) for s in ("dev", "test")}
            scores = {f"{n}_{s}": float(hits[s][n].mean()) for n in hits["dev"] for s in hits}
            return {"scores": scores, "hits": {n: _packed(h) for n, h in hits["test"].items()}}
        if name in self.probes:
            return {"scores": self.probes[name].score(system)}
        if name.startswith("weights:"):
            return {"scores": self._weights(system, _data_of(name))}
        name, _, fraction = name.partition("/")
        task = self._tasks[name]
        if fraction:
            task = task.with_training_rows(self.training_rows(name, int(fraction)), protocols.SEED)
        if task.protocol in ("cosine", "relatedness"):
            return {"scores": scored(system, task)}
        gold, answers = protocols.predictions(system, task)
        scores = protocols.class_scores(task, gold, answers) | mark_of(system, task)
        return {"scores": scores, "hits": {name: _packed(gold == answers)}}

    def _weights(self, system: Joined, name: str) -> dict[str, float]:
        from manyhead.research.classifiers.pooling import part_weights

        task = self._tasks[name]
        parts, train = [e.vectors(task.texts) for e in system], task.splits == TRAIN
        weights = part_weights(parts, task.inputs[train], protocols.wanted(task)[train], 0)
        return {e.part: weight for e, weight in zip(system, weights.tolist(), strict=True)}


def _data_of(task: str) -> str:
    return re.sub(r"^weights:|/\d+$", "", task)


def _texts_of(task: str) -> str:
    return _SAME_TEXTS.get(name := _data_of(task), name)


def _packed(hits: Array) -> tuple[int, str]:
    return len(hits), base64.b64encode(np.packbits(hits).tobytes()).decode()


def _unpacked(packed: tuple[int, str]) -> Array:
    return np.unpackbits(np.frombuffer(base64.b64decode(packed[1]), np.uint8), count=packed[0])
