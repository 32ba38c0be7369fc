"""The rows that carry Ahmad et al.'s claims, beside controls, on a BiLSTM or a transformer."""

import base64
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from statistics import mean
from typing import Any, TypeAlias

import numpy as np

from manyhead.arrays import Array
from manyhead.model.model import Model
from manyhead.neural.settings import NeuralSettings
from manyhead.progress import log
from manyhead.research.ahmad import published
from manyhead.research.ahmad.source import EVENLY, ROWS, SCORED, Source, paper_accuracy
from manyhead.research.claims import Claim, Finding, over_rows, table_of
from manyhead.research.encoders import Joined, encoder_of, of_model
from manyhead.research.experiment import Findings, Printed, Study, chosen, shown
from manyhead.research.senteval import protocols
from manyhead.research.senteval.tasks import read_task
from manyhead.research.untrained import without_tasks

_Systems: TypeAlias = dict[str, dict[str, Any]]  # Each system's packed hits, by task.
_Hits: TypeAlias = dict[str, dict[str, Array]]  # The same unpacked, with a row for each seed.

_SEVEN = "MR", "CR", "SUBJ", "MPQA", "SST2", "TREC", "MRPC"
_LAPTOP_ROWS = 10_000  # Of SST2's training split.
_RECURRENT = "snli", "allnli", "all-full", "all-private", "all-adversarial"
_TUNED = {"tuned-snli": "snli", "tuned-all": "all-full"}
_TRANSFORMER = "distilbert/distilroberta-base"
_TUNING = {"encoder": "transformer", "epochs": 2, "batch_size": 128, "decay": 0.5, **EVENLY}

_ON_TRANSFER = (
    Claim("Several tasks transfer better than one", "all-private", "snli"),
    Claim("They do so at the same width", "all-full", "snli"),
    Claim("The shared encoder alone does", "all-private#shared", "snli"),
    Claim("More NLI data transfers better", "allnli", "snli"),
    Claim("Shared-private transfers better than fully shared", "all-private", "all-full"),
    Claim("Adversarial training helps transfer", "all-adversarial", "all-private"),
    Claim("The encoder beats the mean of its word vectors", "all-adversarial", "vectors"),
    Claim("It beats an untrained one of its width", "all-adversarial", "untrained-x4"),
    Claim("The encoder of one task beats the mean of its word vectors", "snli", "vectors"),
    Claim("It beats an untrained one of its width", "snli", "untrained"),
    Claim("Tuning on one task helps transfer", "tuned-snli", "untuned"),
    Claim("Tuning on three does", "tuned-all", "untuned"),
    Claim("Three tasks transfer better than one", "tuned-all", "tuned-snli"),
    Claim("Static embeddings add to that", "tuned-all+vectors", "tuned-all"),
)
_ON_SOURCE = (
    Claim("Other tasks help a source task", "all-private", "snli"),
    Claim("Shared-private beats fully shared", "all-private", "all-full"),
    Claim("Adversarial training costs accuracy", "all-private", "all-adversarial"),
    Claim("Other tasks help a source task", "tuned-all", "tuned-snli"),
)


class Headline:
    """A run measures one or more systems, and keeps which test rows each got right."""

    def __init__(self, study: Study, tasks: Sequence[str] | None) -> None:
        self._study, self._source = study, Source(study)
        self._tasks = {name: read_task(name, study.data) for name in chosen("task", tasks, _SEVEN)}
        if study.scale == "laptop" and (sst := self._tasks.get("SST2")):
            self._tasks["SST2"] = sst.with_training_rows(_LAPTOP_ROWS, protocols.SEED)
        # Other tasks are other runs, so that a quick look does not replace a full one.
        self._suffix = "".join(f"-{name}" for name in self._tasks if len(self._tasks) < len(_SEVEN))

    def recurrent(self, name: str, seed: int) -> _Systems:
        if name == "vectors":
            return self._control(name, {}, lambda: {name: (encoder_of(self._source.vectors),)})
        if name == "untrained":
            given = {**self._source.settings("snli", seed), **self._study.settings}
            sizes: dict[str, Any] = {
                key: given[key] for key in ("preset", "hidden") if key in given
            }
            hidden = NeuralSettings.of("bilstm", sizes).hidden
            settings = {"hidden": hidden, "seed": seed}
            return self._control(name, settings, partial(self._untrained, hidden, seed))

        def systems(model: Model) -> dict[str, Joined]:
            private = model.tasks if ROWS[name].sharing in ("private", "adversarial") else []
            parts = tuple(of_model(part, model, part) for part in ("shared", *private))
            return {name: parts} | ({f"{name}#shared": parts[:1]} if private else {})

        return self._trained(name, name, self._source.settings(name, seed), systems)

    def pretrained(self, transformer: str, name: str, seed: int) -> _Systems:
        def systems(model: Model) -> dict[str, Joined]:
            own = of_model(name, model, "shared")
            return {name: (own,), f"{name}+vectors": (own, encoder_of(self._source.vectors))}

        settings = {"pretrained": transformer}
        if name == "untuned":
            return self._control(
                name, settings, lambda: systems(without_tasks("transformer", transformer))
            )
        return self._trained(name, _TUNED[name], _TUNING | settings | {"seed": seed}, systems)

    def _untrained(self, hidden: int, seed: int) -> dict[str, Joined]:
        """As many random BiLSTMs as a shared-private model of three tasks has."""
        models = (
            without_tasks("bilstm", self._source.vectors, hidden, 4 * seed + n) for n in range(4)
        )
        parts = tuple(of_model("untrained", model, "shared") for model in models)
        return {"untrained": parts[:1], "untrained-x4": parts}

    def _control(
        self, name: str, settings: dict[str, Any], systems: Callable[[], Mapping[str, Joined]]
    ) -> _Systems:
        settings = settings | {"vectors": self._source.vectors}
        run = self._run_name(name, settings)
        return self._study.once(run, settings, lambda: {"hits": self._hits(systems())})["hits"]

    def _trained(
        self,
        name: str,
        row: str,
        settings: dict[str, Any],
        systems: Callable[[Model], Mapping[str, Joined]],
    ) -> _Systems:
        def measure(model: Model) -> dict[str, Any]:
            found = self._hits(systems(model))
            tested = self._source.hits(ROWS[row], model, "test")
            found[name] |= {task: _packed(hits) for task, hits in tested.items()}
            dev = {task: summary["score"] for task, summary in model.summary().items()}
            return {"dev": dev, "hits": found}

        data = partial(self._source.datasets, ROWS[row])
        run, also = self._run_name(name, settings), {"measured with": self._source.vectors}
        return self._study.result(run, settings, data, measure, also=also)["hits"]

    def _run_name(self, name: str, settings: Mapping[str, Any]) -> str:
        return f"claims-{name}{self._suffix}-seed{settings.get('seed', 0)}"

    def _hits(self, systems: Mapping[str, Joined]) -> _Systems:
        found: _Systems = {name: {} for name in systems}
        for task in self._tasks.values():
            for name, system in systems.items():
                log.info(f"Measuring {name} on {task.name}")
                found[name][task.name] = _packed(np.equal(*protocols.predictions(system, task)))
            for encoder in (encoder for system in systems.values() for encoder in system):
                encoder.forget()
        return found


def recurrent(study: Study, rows: Sequence[str] | None, tasks: Sequence[str] | None) -> Findings:
    names = chosen("row", rows, ("vectors", "untrained", *_RECURRENT))
    return _findings(study, names, Headline(study, tasks).recurrent, "A BiLSTM")


def pretrained(
    study: Study, rows: Sequence[str] | None, tasks: Sequence[str] | None, transformer: str | None
) -> Findings:
    names, transformer = chosen("row", rows, ("untuned", *_TUNED)), transformer or _TRANSFORMER
    run = partial(Headline(study, tasks).pretrained, transformer)
    return _findings(study, names, run, transformer)


def _findings(
    study: Study, names: Sequence[str], run: Callable[[str, int], _Systems], encoder: str
) -> Findings:
    hits: _Hits = {}
    for name in names:
        seeds = 1 if name in ("vectors", "untuned") else study.seeds or 1
        runs = [run(name, seed) for seed in range(seeds)]
        for system, tasks in runs[0].items():
            hits[system] = {t: np.array([_unpacked(r[system][t]) for r in runs]) for t in tasks}
    scores = {
        system: {task: rows.mean(axis=1).tolist() for task, rows in tasks.items()}
        for system, tasks in hits.items()
    }
    claims = [*_judged(hits, _ON_TRANSFER, _SEVEN), *_judged(hits, _ON_SOURCE, [*SCORED])]
    seeds = study.seeds or 1
    title = f"{encoder} at {study.scale} scale, {seeds} seed{'s' * (seeds > 1)}: test accuracy"
    note = f"Intervals are over resampled test rows{' and over seeds' * (seeds > 1)}."
    tables = [_printed(title, scores), table_of(claims, note)]
    figures = {"scale": study.scale, "rows": scores, "claims": [c._asdict() for c in claims]}
    return Findings(figures, [table for table in tables if table.rows])


def _judged(hits: _Hits, claims: Sequence[Claim], among: Sequence[str]) -> list[Finding]:
    findings = []
    for claim in (c for c in claims if {c.better, c.worse} <= hits.keys()):
        names = claim.better, claim.worse
        tasks = [task for task in among if all(task in hits[name] for name in names)]
        gain = over_rows(*([hits[name][task] for task in tasks] for name in names))
        better, worse = map(_paper, names)
        paper = mean(better[t] - worse[t] for t in tasks) if better and worse else None
        on = "SentEval" if among is _SEVEN else "source tasks" if tasks[1:] else "SNLI"
        findings.append(claim.judged(on, gain, paper))
    return findings


def _paper(name: str) -> dict[str, float]:
    """Return the paper's accuracies for a row, from its Tables 2, 11 and 12."""
    text = (published.TABLE_11 | published.TABLE_12).get(name, "")
    cells = zip(published.TASKS_11, text.split(), strict=False)
    found = {task: float(cell.partition("/")[0]) / 100 for task, cell in cells if task in _SEVEN}
    source = paper_accuracy(ROWS[name]) if name in ROWS else {}
    return found | {task: source[f"{task}_test"] for task in SCORED if f"{task}_test" in source}


def _printed(title: str, scores: Mapping[str, Mapping[str, list[float]]]) -> Printed:
    tasks, source = (
        [task for task in names if any(task in own for own in scores.values())]
        for names in (_SEVEN, SCORED)
    )

    def line(label: str, own: Mapping[str, list[float]]) -> list[str]:
        means = np.mean([own[task] for task in tasks], axis=0).tolist()
        cells = {task: shown([mean(values)]) for task, values in own.items()}
        return [
            label,
            *map(cells.__getitem__, tasks),
            shown(means),
            *(cells.get(t, "") for t in source),
        ]

    lines = []
    for name, own in scores.items():
        lines.append(line(name, own))
        if paper := _paper(name):
            lines.append(line("  paper", {task: [value] for task, value in paper.items()}))
    columns = *tasks, "mean", *(SCORED[task] for task in source)
    return Printed(title, ["row", *(f">{name}" for name in columns)], lines)


def _packed(hits: Array) -> tuple[int, str]:
    return len(hits), base64.b64encode(np.packbits(hits).tobytes()).decode()


def _unpacked(packed: tuple[int, str]) -> Array:
    return np.unpackbits(np.frombuffer(base64.b64decode(packed[1]), np.uint8), count=packed[0])
