"""Results as people read them. Whatever came from the user is made inert before it is printed."""

import json
import sys
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from rich.cells import cell_len

from manyhead.progress import escape_controls
from manyhead.report.number_format import interval, score, scored_on

Results = Mapping[str, Mapping[str, Any]]


def as_json(results: Any) -> None:
    print(json.dumps(results, indent=2, allow_nan=False))


def training(summary: Results) -> None:
    rows = [
        (
            name,
            _kind(task),
            task["rows"],
            task["metric"],
            score(task["metric"], task["score"]),
            score(task["metric"], task["baseline"]),
            scored_on(task),
            ", ".join(task["borrows_from"]) or "-",
        )
        for name, task in summary.items()
    ]
    header = "task", "kind", ">rows", "metric", ">dev", ">majority", "scored on", "borrows from"
    columns = len(header) - (not any(task["borrows_from"] for task in summary.values()))
    table(header[:columns], [row[:columns] for row in rows])
    for name, task in summary.items():
        _thresholds(name, task)


def _thresholds(name: str, task: Mapping[str, Any]) -> None:
    if own := task.get("label_confidences"):
        say(f"{name} abstains under a confidence of {min(own):.3f} to {max(own):.3f}, by label")
    elif task["min_confidence"]:
        say(f"{name} abstains under a confidence of {task['min_confidence']:.3f}")
    if task.get("parent_confidence", 1) < 1:
        say(f"{name} then gives a parent from a confidence of {task['parent_confidence']:.3f}")
    if "max_novelty" in task:
        say(f"{name} abstains above a novelty of {task['max_novelty']:g}")


def calibration(reports: Results, summary: Results) -> None:
    for number, (name, task) in enumerate(reports.items()):
        print(end="\n" * bool(number))
        outside = f", of which {task['out_of_scope']:,} fit no label" * bool(task["out_of_scope"])
        say(f"{name}: {task['rows']:,} rows of {task['source']}{outside}")
        rows = [
            (
                f"{point['min_precision']:g}",
                f"{point['min_confidence']:.3f}",
                *(score(share, point[share]) for share in ("precision", "coverage")),
                "chosen" * (point["min_precision"] == task["min_precision"]),
            )
            for point in task["curve"]
        ]
        print()
        table((">min_precision", ">min_confidence", ">precision", ">coverage", ""), rows)
        print()
        _thresholds(name, summary[name])
        if not task["min_precision"]:
            say(f"{name} promises no precision. To choose one, give --min-precision.")


def escalation(summary: Results, speeds: Mapping[str, Sequence[float]]) -> None:
    """Show what a cascade's tasks gain and cost at several values of `escalate`."""
    for name, rates in speeds.items():
        task = summary[name]
        rows = [
            (
                f"{point['escalate']:g}",
                score(task["metric"], point["score"]),
                int(float(f"{rate:.2g}")),
                "default" * (point["escalate"] == task["escalate"]),
            )
            for point, rate in zip(task["escalation"], rates, strict=True)
        ]
        print()
        table((f">{name}: escalate", f">{task['metric']}", ">rows a second a core", ""), rows)


def evaluation(results: Results) -> None:
    for number, (name, result) in enumerate(results.items()):
        split = f"the {result['split']} split, " if result["split"] else ""
        print(end="\n" * bool(number))
        say(f"{name}: {result['rows']:,} rows of {split}{result['source']}")
        if everything := result.get("with_trained_on"):
            metric = next(iter(result))
            say(
                f"Left out are {result['trained_on']:,} that it was trained on. With them, "
                f"{metric} is {score(metric, everything[metric])}."
            )
        scores = [
            (metric, score(metric, value), score(metric, result["baseline"].get(metric)))
            for metric, value in result.items()
            if isinstance(value, float)
        ]
        print()
        table(("metric", ">score", ">majority" if result["classes"] else ">mean"), scores)
        if levels := result.get("levels"):
            names = ("accuracy", "macro_f1", "coverage", "precision")[
                : 4 if "coverage" in result else 2
            ]
            print()
            table(
                [f">{name}" for name in ("level", *names)],
                [(level["level"], *(score(n, level[n]) for n in names)) for level in levels],
            )
        if result["classes"]:
            shares = "precision", "recall", "f1"
            rows = [
                (str(c["label"]), c["rows"], *(score(share, c[share]) for share in shares))
                for c in result["classes"]
            ]
            print()
            table(("label", ">rows", ">precision", ">recall", ">f1"), rows)
        if result["confusions"]:
            rows = [(str(c["gold"]), str(c["predicted"]), c["rows"]) for c in result["confusions"]]
            print()
            table(("gold", "mistaken for", ">rows"), rows)
        if old := result.get("against"):
            metric = old["metric"]
            print()
            say(
                f"Against the old model's {metric} of {score(metric, old['old'])} on "
                f"{old['rows']:,} rows, the gain is {interval(metric, old)}: {old['verdict']}."
            )
            for share, both in old["abstention"].items():
                before, now = (score(share, both[when]) for when in ("old", "new"))
                say(f"The {share.replace('_', ' ')} went from {before} to {now}.")
            for failure in old["failed"]:
                say(f"It fails, since {failure}.")
            for fall in old["excused"]:
                say(f"The old model breaks the new one's promise, which excuses that {fall}.")
            for lost in old["lost"]:
                say(f"It fails, since only the old model has {lost}.")
            for fell in old["fell"]:
                say(
                    f"The F1 of {fell['label']!r} clearly fell from {score('f1', fell['old'])}, "
                    f"by {interval('f1', fell)}."
                )
        else:
            for promise in result.get("broken", ()):
                say(f"A promise is broken: {promise}.")


def tables(titled: Iterable[tuple[str, Sequence[str], Iterable[Sequence[str]], str]]) -> None:
    for number, (title, header, rows, note) in enumerate(titled):
        print("\n" * bool(number) + title, end="\n\n")
        table(header, rows)
        if note:
            print(f"\n{note}")


def checks(reports: Results) -> None:
    for number, (name, task) in enumerate(reports.items()):
        print(end="\n" * bool(number))
        say(f"{name}: {_kind({**task, 'labels': len(task['labels'])})}, from {task['source']}")
        columns = task["columns"]
        say(f"  input:  {(', ' if task['pair'] else ' + ').join(columns['input'])}")
        say(f"  label:  {', '.join(columns['label']) or 'none; negatives are sampled'}")
        if columns["unused"]:
            say(f"  unused: {', '.join(map(str, columns['unused']))}")
        say("  rows:   " + ", ".join(f"{n:,} {split}" for split, n in task["rows"].items()))
        if task["labels"]:
            counts = sorted(task["labels"], key=lambda entry: -entry["rows"])
            shown = [f"{entry['label']} ({entry['rows']:,})" for entry in counts]
            say("  labels: " + ", ".join([*shown[:8], "...", *shown[-3:]] if shown[12:] else shown))
        else:
            say("  values: {:g} to {:g}".format(*task["range"]))
        for warning in task["warnings"] or ["Nothing looks wrong."]:
            say(f"  {'! ' * bool(task['warnings'])}{warning}")


def catalogue(sets: Results) -> None:
    rows = [(name, entry["about"], entry["credit"], entry["terms"]) for name, entry in sets.items()]
    table(("name", "what", "credit", "terms"), rows)


def _kind(task: Mapping[str, Any]) -> str:
    kind = task["kind"] + (f" ({task['labels']:,})" if task["labels"] else "")
    return f"{kind} on pairs" if task["pair"] else kind


def say(line: str) -> None:
    print(escape_controls(line))


def table(header: Sequence[str], rows: Iterable[Sequence[str | int]]) -> None:
    """Print aligned columns, never cut or wrapped. A name that begins with > aligns right."""
    cells = [[name.removeprefix(">") for name in header]]
    cells += [[escape_controls(c) if isinstance(c, str) else f"{c:,}" for c in row] for row in rows]
    widths = [max(map(cell_len, column)) for column in zip(*cells, strict=True)]
    for number, row in enumerate(cells):
        gaps = [" " * (width - cell_len(cell)) for cell, width in zip(row, widths, strict=True)]
        line = "  ".join(
            gap + cell if name.startswith(">") else cell + gap
            for name, cell, gap in zip(header, row, gaps, strict=True)
        ).rstrip()
        print(f"\x1b[1m{line}\x1b[0m" if not number and sys.stdout.isatty() else line)
