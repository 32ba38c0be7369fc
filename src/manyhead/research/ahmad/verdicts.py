"""Ahmad et al.'s claims, judged by which test rows each system got right."""

from collections.abc import Mapping, Sequence
from statistics import mean

import numpy as np

from manyhead.research.ahmad import published
from manyhead.research.ahmad.harness import Hits
from manyhead.research.ahmad.source import ROWS, SCORED, paper_accuracy
from manyhead.research.claims import Claim, Finding, over_rows, table_of
from manyhead.research.experiment import Findings, Printed, Study, shown

SEVEN = "MR", "CR", "SUBJ", "MPQA", "SST2", "TREC", "MRPC"

_ON_TRANSFER = (
    Claim("Several tasks transfer better than one", "all-private", "snli"),
    Claim("They do so at the same width", "all-full", "snli"),
    Claim("The shared encoder alone does", "all-private#shared", "snli"),
    Claim("More NLI data transfers better", "allnli", "snli"),
    Claim("Shared-private transfers better than fully shared", "all-private", "all-full"),
    Claim("Adversarial training helps transfer", "all-adversarial", "all-private"),
    Claim(
        "Sentence vectors transfer better than biattention's words",
        "all-private",
        "all-biattention",
    ),
    Claim("The encoder beats the mean of its word vectors", "all-adversarial", "vectors"),
    Claim("It beats an untrained one of its width", "all-adversarial", "untrained-x4"),
    Claim("It adds to its word vectors", "all-adversarial+vectors", "vectors"),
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
    Claim("Biattention is best on the source tasks", "all-biattention", "all-private"),
)


def findings(study: Study, hits: Hits, encoder: str) -> Findings:
    scores = {
        system: {task: rows.mean(axis=1).tolist() for task, rows in tasks.items()}
        for system, tasks in hits.items()
    }
    claims = [*_judged(hits, _ON_TRANSFER, SEVEN), *_judged(hits, _ON_SOURCE, [*SCORED])]
    seeds = study.seeds or 1
    title = f"{encoder} at {study.scale} scale, {seeds} seed{'s' * (seeds > 1)}: test accuracy"
    note = f"Intervals are over resampled test rows{' and over seeds' * (seeds > 1)}."
    tables = [_printed(title, scores), table_of(claims, note)]
    figures = {"scale": study.scale, "rows": scores, "claims": [c._asdict() for c in claims]}
    return Findings(figures, [table for table in tables if table.rows])


def _judged(hits: Hits, claims: Sequence[Claim], among: Sequence[str]) -> list[Finding]:
    findings = []
    for claim in (c for c in claims if {c.better, c.worse} <= hits.keys()):
        names = claim.better, claim.worse
        tasks = [task for task in among if all(task in hits[name] for name in names)]
        gain = over_rows(*([hits[name][task] for task in tasks] for name in names))
        better, worse = map(_paper, names)
        paper = mean(better[t] - worse[t] for t in tasks) if better and worse else None
        on = "SentEval" if among is SEVEN else "source tasks" if tasks[1:] else "SNLI"
        findings.append(claim.judged(on, gain, paper))
    return findings


def _paper(name: str) -> dict[str, float]:
    """Return the paper's accuracies for a row, from its Tables 2, 5, 11 and 12."""
    text = (published.TABLE_5 | published.TABLE_11 | published.TABLE_12).get(name, "")
    cells = zip(published.TASKS_11, text.split(), strict=False)
    transfer = {task: float(cell.partition("/")[0]) / 100 for task, cell in cells if task in SEVEN}
    source = paper_accuracy(ROWS[name]) if name in ROWS else {}
    return transfer | {task: source[f"{task}_test"] for task in SCORED if f"{task}_test" in source}


def _printed(title: str, scores: Mapping[str, Mapping[str, list[float]]]) -> Printed:
    tasks, source = (
        [task for task in names if any(task in by_task for by_task in scores.values())]
        for names in (SEVEN, SCORED)
    )

    def line(label: str, by_task: Mapping[str, list[float]]) -> list[str]:
        means = np.mean([by_task[task] for task in tasks], axis=0).tolist()
        cells = {task: shown([mean(values)]) for task, values in by_task.items()}
        return [
            label,
            *map(cells.__getitem__, tasks),
            shown(means),
            *(cells.get(t, "") for t in source),
        ]

    lines = []
    for name, by_task in scores.items():
        lines.append(line(name, by_task))
        if paper := _paper(name):
            lines.append(line("  paper", {task: [value] for task, value in paper.items()}))
    columns = *tasks, "mean", *(SCORED[task] for task in source)
    return Printed(title, ["row", *(f">{name}" for name in columns)], lines)
