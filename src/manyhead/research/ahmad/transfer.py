"""The transfer tasks, probes and analyses of Ahmad et al.: sections 5.2 and 5.3."""

import re
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from manyhead.errors import SettingError, require_extra
from manyhead.neural.settings import NeuralSettings
from manyhead.research.ahmad import published
from manyhead.research.ahmad.harness import Harness
from manyhead.research.ahmad.source import LAPTOP_ROWS, OTHERS, TUNED
from manyhead.research.ahmad.systems import MEAN, RANDOM, UNTUNED, VECTORS, WIDE, WORDS, model_of
from manyhead.research.experiment import Findings, Printed, Study, chosen
from manyhead.research.probes.run import BASELINE, PROBES, with_control
from manyhead.research.scores import Scores, averaged, cell, note_for
from manyhead.research.senteval.tasks import USUAL

_CONTEXTUAL = "cove", "elmo"  # `WORDS` stands in for each that `--also` does not give.
_WEIGHED = "all-private", "all-adversarial"  # The rows of Figure 2.
_SIZED = *_CONTEXTUAL, "all-private#shared", "cove+elmo+all-private#shared"  # Those of Figure 3,
_SIZED_TASKS, _FRACTIONS = ("SST2", "SICKEntailment"), (64, 16, 4, 1)  # and its points.
_ONE_FIGURE = {"SICKRelatedness": ("pearson",)}


class PaperTable(NamedTuple):
    title: str
    tasks: Sequence[str]
    paper: Mapping[str, str]
    rows: dict[str, list[str]]  # Ours, each with those of the paper that it stands beside.
    metrics: tuple[str, ...] | None


def _ours(row: str, also: Sequence[str]) -> str:
    names = (WORDS if n in _CONTEXTUAL and n not in also else n for n in row.split("+"))
    return "+".join(dict.fromkeys(names))


def _tables(also: Sequence[str]) -> list[PaperTable]:
    def table(
        title: str,
        tasks: Sequence[str],
        paper: Mapping[str, str],
        more: Sequence[str] = (),
        metrics: tuple[str, ...] | None = None,
    ) -> PaperTable:
        ours = {row: _ours(row, also) for row in paper}
        rows = {row: [r for r in paper if ours[r] == row] for row in (*ours.values(), *more)}
        return PaperTable(title, tasks, paper, rows, metrics)

    others = [*OTHERS, MEAN, *also, VECTORS, RANDOM]
    private = [f"{row}#{task}" for row in _WEIGHED for task in ("quora", "snli", "multinli")]
    wide, half = [*others, WIDE], ["quora+snli-half"]
    return [
        table("Table 5: transfer", published.TASKS_5, published.TABLE_5, wide),
        table("Table 6: Spearman", published.TASKS_6, published.TABLE_6, wide, ("spearman",)),
        table("Table 9: probes", PROBES, published.TABLE_9, [*private, *others]),
        table("Table 11: sets of source tasks", published.TASKS_11, published.TABLE_11, half),
        table("Table 12: each encoder alone", published.TASKS_11, published.TABLE_12),
    ]


def reproduce(
    study: Study,
    rows: Sequence[str] | None,
    tasks: Sequence[str] | None,
    transformer: str | None,
    also: Sequence[str],
) -> Findings:
    require_extra("research", "ahmad-transfer", "torch", "transformers", "matplotlib")
    from manyhead.research.ahmad import plots

    extra = _named(also)
    tables, sized = _tables([*extra]), [_ours(row, [*extra]) for row in _SIZED]
    known = dict.fromkeys(row for table in tables for row in table.rows)
    names = chosen("row", rows and [*rows, *extra], known)
    if study.scale == "laptop" and not rows:
        names = [n for n in names if n != MEAN and model_of(n, extra) in ("", RANDOM, *LAPTOP_ROWS)]
    asked = chosen("task", tasks, [*USUAL, *PROBES])
    work = {row: work for row in names if (work := _work(row, tables, asked, row in sized))}
    transformer = transformer or NeuralSettings.model_fields["pretrained"].default
    harness = Harness(study, work, transformer, extra)
    scores = {row: averaged(runs) for row, runs in harness.scores().items()}
    scores[BASELINE] = {name: probe.baseline() for name, probe in harness.probes.items()}

    weights = {
        row: {t: by_task[f"weights:{t}"] for t in asked if f"weights:{t}" in by_task}
        for row in _WEIGHED
        if (by_task := scores.get(row))
    }
    sizes = {
        task: {
            row: {
                harness.training_rows(task, n): scores[row][_part(task, n)]["accuracy"]
                for n in _FRACTIONS
            }
            for row in sized
            if row in scores
        }
        for task in _SIZED_TASKS
        if task in asked
    }
    images = (
        *plots.weights(weights, study.out / "figure2.png"),
        *plots.sizes(sizes, study.out / "figure3.png"),
    )
    printed = [_printed(table, scores, asked, study.scale) for table in tables]
    printed.insert(2, _more_tasks(scores, asked))
    figures = {"scale": study.scale, "rows": scores, "figure2": weights, "figure3": sizes}
    return Findings(figures, [table for table in printed if table.rows], images)


def _named(also: Sequence[str]) -> dict[str, str]:
    rows = (row for table in _tables([]) for row in table.rows)
    taken = {BASELINE, UNTUNED, *TUNED, *(name for row in rows for name in row.split("+"))}
    encoders = {}
    for entry in also:
        name, _, encoder = entry.partition("=")
        if not (encoder and re.fullmatch(r"\w[\w.-]*", name)) or name in taken:
            raise SettingError(f"Write --also {entry} as NAME=ENCODER, with a plain, new name.")
        encoders[name] = encoder
    return encoders


def _part(task: str, fraction: int) -> str:
    return task if fraction == 1 else f"{task}/{fraction}"


def _work(row: str, tables: Sequence[PaperTable], asked: Sequence[str], sized: bool) -> list[str]:
    work = [task for task in asked if any(row in t.rows and task in t.tasks for t in tables)]
    if row in _WEIGHED:
        work += [f"weights:{task}" for task in published.TASKS_5 if task in asked]
    if sized:
        work += [_part(task, n) for task in _SIZED_TASKS if task in asked for n in _FRACTIONS]
    return [*dict.fromkeys(work)]


def _printed(
    table: PaperTable, scores: Mapping[str, Scores], asked: Sequence[str], scale: str
) -> Printed:
    tasks = [task for task in table.tasks if task in asked]
    tasks += ["words_alone"] * ("word_order" in tasks)
    lines = []
    for row in [*table.rows, *[BASELINE] * (table.tasks is PROBES)] if tasks else ():
        if not (by_task := with_control(scores.get(row, {}))):
            continue
        lines.append(
            [row, *(cell(by_task.get(t, {}), table.metrics or _ONE_FIGURE.get(t)) for t in tasks)]
        )
        for name in table.rows.get(row, ()):
            paper = dict(zip(table.tasks, table.paper[name].split(), strict=True))
            label = "  paper" if name == row else f"  paper's {name}"
            lines.append([label, *(paper.get(task, "").strip("-") for task in tasks)])
    header = ["row", *(f">{task}" for task in tasks)]
    return Printed(f"{table.title}, at {scale} scale", header, lines, note_for(lines))


def _more_tasks(scores: Mapping[str, Scores], asked: Sequence[str]) -> Printed:
    tasks, lines = [task for task in published.TASKS_11 if task in asked], []

    def figure(row: str, task: str) -> float:
        metrics = scores[row][task]
        return metrics["accuracy" if "accuracy" in metrics else "pearson"]

    for row, text in published.TABLE_7.items():
        if tasks and row in scores and "snli" in scores:
            gains = (figure(row, task) - figure("snli", task) for task in tasks)
            paper = dict(zip(published.TASKS_11, text.split(), strict=True))
            lines += [
                [row, *(f"{100 * gain:+.1f}" for gain in gains)],
                ["  paper", *map(paper.__getitem__, tasks)],
            ]
    title = "Table 7: gain over snli from one more task, with as many rows in all and with more"
    return Printed(title, ["row", *(f">{task}" for task in tasks)], lines)
