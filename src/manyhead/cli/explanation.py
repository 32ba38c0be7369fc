"""`manyhead explain`: which tasks to explain, and their words in colour."""

from collections.abc import Mapping, Sequence
from typing import Any

from rich.console import Console
from rich.text import Text

from manyhead.cli.display import say, table
from manyhead.data.cells import key_of
from manyhead.inputs import Inputs
from manyhead.progress import escape_controls
from manyhead.report.number_format import number

_LISTED = 8
_FOR, _AGAINST = (110, 190, 255), (255, 165, 80)  # Blue and orange are safe for the colour-blind.


def show(explained: Mapping[str, Mapping[str, Any]], item: str | tuple[str, str] | None) -> None:
    for place, (name, task) in enumerate(explained.items()):
        print(end="\n" * bool(place))
        strongest = task["strongest"]
        if item is not None:
            _decision(name, task, Inputs.of([item]).texts)
            strongest = [e for e in strongest if task["label"] in (None, e["label"])]
        if strongest:
            print(end="\n" * (item is not None))
            rows = [(str(entry["label"]), ", ".join(entry["words"])) for entry in strongest]
            table((name, "strongest words"), rows)


def _decision(name: str, task: Mapping[str, Any], texts: Sequence[str]) -> None:
    value, words = task["value"], task["words"]
    if task["label"] is None:
        say(f"{name}: {'no answer' if value is None else number(value, 6)}")
    else:
        answer = "no answer" if value is None else value
        if parents := task.get("path", [])[: None if value is None else -1]:
            answer = " > ".join(map(str, [*parents, answer]))
        say(f"{name}: {answer}, with a confidence of {task['confidence']:.2f}")
    print()
    largest = max((abs(word["part"]) for word in words), default=0) or 1
    for side, text in enumerate(texts):
        line, at = Text("  "), 0
        for word in (word for word in words if word["side"] == side):
            start = text.find(word["word"], at)
            line.append(" " * (start != at and len(line) > 2))
            line.append(escape_controls(word["word"]), _shade(word["part"] / largest))
            at = at if start < 0 else start + len(word["word"])
        Console(soft_wrap=True).print(line)
    print()
    for feature in task.get("features", ()):
        spelled = "blank" if feature["value"] is None else key_of(feature["value"])
        words = [*words, {"word": f"{feature['name']}={spelled}", "part": feature["part"]}]
    ranked = sorted(words, key=lambda word: -abs(word["part"]))
    shown = sorted(ranked[:_LISTED], key=lambda word: -word["part"])
    rows = [(word["word"], word["part"]) for word in shown]
    if task["method"] == "sum":
        if rest := ranked[_LISTED:]:
            rows.append((f"({len(rest):,} more)", sum(word["part"] for word in rest)))
        rows += [("(base)", task["base"]), ("(score)", task["score"])]
    toward = "the value" if task["label"] is None else task["label"]
    title = f"part in {toward}" if task["method"] == "sum" else f"what {toward} loses without it"
    table(("word", f">{title}"), [(word, f"{part:+z,.2f}") for word, part in rows])


def _shade(share: float) -> str:
    if abs(share) < 0.1:
        return ""
    colour = (round(255 - abs(share) * (255 - full)) for full in (_FOR if share > 0 else _AGAINST))
    return f"#000000 on #{bytes(colour).hex()}"
