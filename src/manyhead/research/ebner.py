"""Bag-of-words transfer, by Ebner et al. (2019): Tables 3 and 4."""

import math
from collections.abc import Sequence
from functools import cache, partial
from statistics import mean
from typing import Any, NamedTuple

import numpy as np

from manyhead.data.auxiliary import EBNER
from manyhead.data.dataset import Dataset
from manyhead.data.task import Task
from manyhead.errors import SettingError, listed
from manyhead.inputs import Pairs
from manyhead.metrics import ERRORS
from manyhead.model.calibration import plain_head
from manyhead.model.model import Model
from manyhead.progress import log
from manyhead.research.claims import Claim, Finding, over_seeds, table_of
from manyhead.research.experiment import Findings, Gold, Printed, Study, chosen, datasets_of, shown

OPTIONS: dict[str, dict[str, Any]] = {
    "multinli": {"metric": "accuracy"},
    "absa_l": {"metric": "accuracy"},
    "absa_r": {"metric": "accuracy"},
    "target": {"metric": "macro_f1"},
    "stance": {"metric": "class_f1", "classes": ("FAVOR", "AGAINST")},
    "topic2": {"metric": "topic_recall"},
    "topic5": {"metric": "topic_mae", "kind": "ordinal"},
    "fnc1": {"metric": "accuracy"},
}
_MULTINLI_ROWS = 10_001
_LAPTOP_ARTICLE_WORDS = 60
_LAPTOP = {"ugr_words": 2000, "pretrain_epochs": 3}
_LAPTOP_BETAS, _BETAS = (1e-3, 1e-2, 1e-1), tuple(10.0**power for power in range(-5, 2))
_SEEDS, _DAN_SEEDS = 3, 10
_TOPIC5_DAN_SEEDS = 30  # It is judged alone, and the other tasks by their mean.
_BATCH, _PATIENCE, _PATIENT_STEPS = 128, 3, 200
# Where the best model of Augenstein et al. has label embeddings, and label transfer too.
_EMBEDS = {*EBNER} - {"topic2"}
_TRANSFERS = {"absa_l", "absa_r", "topic5"}


class Variant(NamedTuple):
    encoder: str | None  # None gives a constant answer.
    joint: bool = False
    paper: tuple[float, ...] = ()  # As printed, for the tasks of `EBNER`.
    generative: bool = False
    glove: bool = False
    extras: bool = False


ROWS = {
    "constant": Variant(None),
    "stl-rnn": Variant("conditional", False, (47.71, 73.16, 72.99, 62.44, 25.05, 63.91, 0.903)),
    "mtl-rnn": Variant("conditional", True, (49.20, 75.03, 79.39, 63.61, 29.30, 61.26, 0.914)),
    "mtl-rnn-best": Variant(
        "conditional", True, (49.94, 75.66, 83.71, 66.42, 46.26, 80.74, 0.803), extras=True
    ),
    "stl-dan": Variant("dan", False, (38.82, 74.03, 80.79, 63.35, 34.31, 64.15, 0.907)),
    "gstl-dan": Variant("dan", False, (41.70, 73.53, 78.58, 63.45, 35.17, 65.09, 0.906), True),
    "mtl-dan": Variant("dan", True, (47.69, 74.03, 79.86, 61.44, 31.77, 65.42, 0.900)),
    "mtl-dan-glove": Variant(
        "dan", True, (43.04, 68.91, 81.84, 63.53, 30.96, 67.85, 0.856), glove=True
    ),
    "gmtl-dan": Variant("dan", True, (39.35, 69.29, 78.23, 61.95, 25.70, 59.88, 0.927), True),
    "gmtl-dan-glove": Variant(
        "dan", True, (40.41, 69.29, 80.21, 63.01, 26.36, 61.17, 0.958), True, True
    ),
    "fast-alone": Variant("fast"),
    "fast-joint": Variant("fast", True),
}
# The baselines as Augenstein et al. reported them. The paper quotes these and ran the rows above.
_QUOTED = {
    "stl-rnn": (49.25, 76.74, 67.47, 64.01, 41.1, 63.92, 0.919),
    "mtl-rnn": (49.39, 74.94, 82.25, 65.73, 44.12, 80.74, 0.859),
}
# Table 4: seconds an epoch, and parameters.
_COSTS = {
    ("multinli", "mtl-rnn"): (268, 362_608),
    ("multinli", "mtl-dan"): (35, 241_408),
    ("topic5", "mtl-rnn"): (93, 423_918),
    ("topic5", "mtl-dan"): (75, 362_718),
}
_CLAIMS = (
    Claim("A DAN is within a point of the BiRNN, or better", "mtl-dan", "mtl-rnn", -0.01),
    Claim("Auxiliary tasks help the DAN", "mtl-dan", "stl-dan"),
    Claim("GloVe helps", "mtl-dan-glove", "mtl-dan"),
    Claim("Unigram regularisation helps one task", "gstl-dan", "stl-dan"),
    Claim("Unigram regularisation harms several", "mtl-dan", "gmtl-dan"),
    Claim("The BiRNN with label embeddings and transfer is best", "mtl-rnn-best", "mtl-dan"),
)
_UNIT = (
    "Two rows are compared seed by seed, on the seeds that both have. On Topic-5, a point is 0.01 "
    "less MAE."
)


class Tasks:
    """The eight data sets at the study's scale. Each is read when it is first needed."""

    def __init__(self, study: Study) -> None:
        self._study = study
        self.rows, self.dataset = cache(self._rows), cache(self._dataset)

    def _rows(self, task: str, split: str) -> Gold:
        if task == "multinli" and split == "train":
            return self._study.rows(task, split).take(slice(_MULTINLI_ROWS))
        if task == "multinli":
            return self._study.rows(task, "dev_matched", "dev").take(
                slice(split == "test", None, 2)
            )
        rows = self._study.rows(task, split)
        if task == "fnc1" and self._study.scale == "laptop":
            most = _LAPTOP_ARTICLE_WORDS
            cut = [(a, " ".join(b.split(maxsplit=most)[:most])) for a, b in rows.inputs]
            return Gold(Pairs(cut), rows.labels)
        return rows

    def _dataset(
        self, task: str, balance: bool | None, held: str = "dev", most: int | None = None
    ) -> Dataset:
        data = Task(self.rows(task, "train"), dev=self.rows(task, held).take(slice(most)))
        return datasets_of({task: data}, **OPTIONS[task], balance=balance)[0]

    def datasets(self, task: str, row: Variant) -> list[Dataset]:
        names = task, *EBNER[task] * row.joint
        if row.encoder == "fast":
            return [self.dataset(name, None) for name in names]
        # The paper weighs all rows alike. It stops by the main task alone, so the other tasks'
        # dev rows, which the trainer would score after every epoch, are cut to a batch.
        return [
            self.dataset(name, False, "dev", None if name == task else _BATCH) for name in names
        ]

    def run(self, name: str, task: str, seed: int, beta: float | None = None) -> dict[str, Any]:
        study, row = self._study, ROWS[name]
        settings: dict[str, Any] = {"encoder": row.encoder, "main": task}
        if row.encoder != "fast":
            settings |= {"preset": "paper", "vectors": study.vectors if row.glove else "none"}
            settings |= _LAPTOP if study.scale == "laptop" else {}
            if study.scale != "paper":
                settings["patience"] = self._patience(task, row)
        if row.extras:
            settings |= {"label_embeddings": task in _EMBEDS, "label_transfer": task in _TRANSFERS}
        return study.result(
            f"{name}-{task}{f'-beta{beta:g}' if beta else ''}-seed{seed}",
            {**settings, "seed": seed, **({"ugr_beta": beta} if beta else {})},
            partial(self.datasets, task, row),
            partial(self.measure, task),
        )

    def _patience(self, task: str, row: Variant) -> int:
        """An epoch is as long as the smallest task, so the paper's three can be a few steps."""
        smallest = min(len(dataset.train) for dataset in self.datasets(task, row))
        return max(_PATIENCE, math.ceil(_PATIENT_STEPS / math.ceil(smallest / _BATCH)))

    def measure(self, task: str, model: Model) -> dict[str, Any]:
        test = model.evaluate({task: self.rows(task, "test")}, details=True)[task]
        test = test.get("with_trained_on", test)  # The paper scores the whole split.
        return {
            "dev": model.summary()[task]["score"],
            "test": test[OPTIONS[task]["metric"]],
            "pooled_recall": mean(entry["recall"] for entry in test["classes"]),
        }

    def constant(self, task: str) -> dict[str, Any]:
        """Score the one answer that does best on the training rows."""
        dataset = self.dataset(task, False, "test")
        head, sign = plain_head(dataset), -1 if dataset.metric in ERRORS else 1
        train, test = (
            [
                head.score(rows.targets, np.full(len(rows), label), rows.topics)[head.metric]
                for label in range(head.width)
            ]
            for rows in (dataset.train, dataset.dev or dataset.train)
        )
        return {"test": test[np.argmax(sign * np.array(train))], "pooled_recall": 1 / head.width}


def reproduce(study: Study, rows: Sequence[str] | None, tasks: Sequence[str] | None) -> Findings:
    names, mains = chosen("row", rows, ROWS), chosen("task", tasks, EBNER)
    if not study.vectors and (need := [name for name in names if ROWS[name].glove]):
        remedy = "Give --vectors glove.6B.100d.txt."
        if rows:
            raise SettingError(f"The rows {listed(need)} start from GloVe. {remedy}")
        log.info(f"The rows {listed(need)} are left out. {remedy}")
        names = [name for name in names if name not in need]
    data = Tasks(study)
    results = {name: {task: _runs(study, data, name, task) for task in mains} for name in names}
    figures = {
        name: {
            task: {
                "runs": [
                    {k: v for k, v in run.items() if k not in ("settings", "commit")}
                    for run in runs
                ],
                "beta": runs[0].get("settings", {}).get("ugr_beta"),
                "paper": _fractions(ROWS[name].paper).get(task),
            }
            for task, runs in by_task.items()
        }
        for name, by_task in results.items()
    }
    claims = _claims(results, mains)
    tables = [_scores(results, mains, study.scale), _costs(results), table_of(claims, _UNIT)]
    as_json = {"scale": study.scale, "rows": figures, "claims": [c._asdict() for c in claims]}
    return Findings(as_json, [table for table in tables if table.rows])


def _claims(results: dict[str, dict[str, Any]], mains: list[str]) -> list[Finding]:
    """Judge each claim by the mean of the tasks that are scored in per cent, and by Topic-5."""
    findings = []
    for claim in (c for c in _CLAIMS if {c.better, c.worse} <= results.keys()):
        for tasks in [t for t in mains if t != "topic5"], [t for t in mains if t == "topic5"]:
            on = f"{len(tasks)} task{'s' * (len(tasks) > 1)}"
            sign, on = (-1, "Topic-5") if "topic5" in tasks else (1, on)
            names = claim.better, claim.worse
            scores = [[[sign * r["test"] for r in results[n][t]] for t in tasks] for n in names]
            if tasks and all(len(runs) > 1 for row in scores for runs in row):
                paper = [mean(_fractions(ROWS[name].paper)[t] for t in tasks) for name in names]
                gain = sign * (paper[0] - paper[1])
                findings.append(claim.judged(on, over_seeds(*scores), gain))
    return findings


def _runs(study: Study, data: Tasks, name: str, task: str) -> list[dict[str, Any]]:
    """Return a cell's run for each seed. The first seed's dev score chooses beta for all."""
    row = ROWS[name]
    if row.encoder is None:
        return [data.constant(task)]
    if row.extras and task not in _EMBEDS:
        name = "mtl-rnn"  # It is the same model.
    run = partial(data.run, name, task)
    # Rows share a task's seeds, so that they can be paired. Tasks share none, to be independent.
    for_dan = _TOPIC5_DAN_SEEDS if task == "topic5" else _DAN_SEEDS
    count = study.seeds or (for_dan if row.encoder == "dan" else _SEEDS)
    seeds = range([*EBNER].index(task), count * len(EBNER), len(EBNER))
    beta, sign = None, -1 if OPTIONS[task]["metric"] in ERRORS else 1
    if row.generative:
        betas = _LAPTOP_BETAS if study.scale == "laptop" else _BETAS
        beta = max(betas, key=lambda beta: sign * run(seeds[0], beta)["dev"])
    return [run(seed, beta) for seed in seeds]


def _fractions(printed: Sequence[float]) -> dict[str, float]:
    figures = zip(EBNER, printed, strict=False)
    return {t: x if OPTIONS[t]["metric"] in ERRORS else round(x / 100, 4) for t, x in figures}


def _scores(results: dict[str, dict[str, Any]], mains: list[str], scale: str) -> Printed:
    pooled = ["topic2"] if "topic2" in mains else []
    lines = []
    for name, cells in results.items():
        line = [shown([run["test"] for run in cells[t]], OPTIONS[t]["metric"]) for t in mains]
        line += [shown([run["pooled_recall"] for run in cells[task]]) for task in pooled]
        counts = ", ".join(dict.fromkeys(str(len(runs)) for runs in cells.values()))
        lines.append([name, counts if ROWS[name].encoder else "", *line])
        for label, printed in ("  paper", ROWS[name].paper), ("  quoted", _QUOTED.get(name, ())):
            if paper := _fractions(printed):
                line = [shown([paper[task]], OPTIONS[task]["metric"]) for task in mains]
                lines.append([label, "", *line, *[""] * len(pooled)])
    header = ["row", ">seeds", *(f">{t}" for t in mains), *(f">{t} pooled" for t in pooled)]
    return Printed(f"Table 3: test scores, at {scale} scale", header, lines)


def _costs(results: dict[str, dict[str, Any]]) -> Printed:
    lines = []
    for (task, name), (seconds, parameters) in _COSTS.items():
        if runs := results.get(name, {}).get(task):
            metric = OPTIONS[task]["metric"]
            line = [f"{mean(run['epoch_seconds'] for run in runs):.1f}", str(seconds)]
            line += [f"{runs[0]['parameters']:,}", f"{parameters:,}"]
            line += [shown([run["test"] for run in runs], metric)]
            lines.append([task, name, *line, shown([_fractions(ROWS[name].paper)[task]], metric)])
    ours = ">seconds an epoch", ">parameters", ">score"
    header = ["task", "row", *(text for name in ours for text in (name, ">paper"))]
    return Printed("Table 4: time and size", header, lines)
