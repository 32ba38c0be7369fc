"""An audit's findings on the terminal: how many of each kind, and the first few."""

from collections.abc import Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Any

from manyhead.cli.display import Results, say, table

_SHOWN, _CHARACTERS = 5, 60


def show(tasks: Results) -> None:
    for number, (name, task) in enumerate(tasks.items()):
        print(end="\n" * bool(number))
        say(f"{name}: {task['rows']:,} rows")
        at = partial(_place, len({s["file"] for s in task["suspects"]}) > 1)
        suspects = [
            (f"{s['score']:.3f}", at(s), _label(s["label"]), _label(s["suggested"]), _text(s))
            for s in task["suspects"]
        ]
        _part("Suspect labels", (">score", ">line", "label", "suggested", "text"), suspects)
        confused = [
            (*map(str, c["labels"]), c["rows"], f"{c['share']:.0%}") for c in task["confused"]
        ]
        _part("Labels that are often confused", ("label", "with", ">rows", ">share"), confused)
        conflicts = [
            [cell for row in c["rows"] for cell in (at(row), _label(row["label"]))]
            + [_text(c["rows"][0])]
            for c in task["conflicts"]
        ]
        header = ">line", "label", ">other line", "its label", "text"
        _part("Near-duplicates whose labels differ", header, conflicts)
        leaks = [(leak["split"], at(leak["train"]), _text(leak)) for leak in task["leaks"]]
        _part(
            "Dev and test rows that nearly repeat a training row",
            ("split", ">line in train", "text"),
            leaks,
        )


def _part(title: str, header: Sequence[str], rows: Sequence[Sequence[Any]]) -> None:
    if rows or title.startswith("Suspect"):
        print(f"\n{title}: {len(rows):,}" + f", of which the first {_SHOWN}" * (len(rows) > _SHOWN))
    if rows:
        table(header, rows[:_SHOWN])


def _place(with_file: bool, row: Mapping[str, Any]) -> Any:
    return f"{Path(row['file']).name}:{row['line']}" if with_file else row["line"]


def _label(label: Any) -> str:
    if isinstance(label, list):
        return ", ".join(map(str, label)) or "(none)"
    return f"{label:.4g}" if isinstance(label, float) else str(label)


def _text(row: Mapping[str, Any]) -> str:
    text = " ".join(
        (row["text"] if "text" in row else f"{row['text_a']} | {row['text_b']}").split()
    )
    return text if len(text) <= _CHARACTERS else text[: _CHARACTERS - 3] + "..."
