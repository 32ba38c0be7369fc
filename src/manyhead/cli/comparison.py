"""What `compare` found, as people read it."""

import csv
import io
import shlex
from collections.abc import Mapping, Sequence
from typing import Any

from manyhead.cli.display import say, table
from manyhead.model.registry import spec_of
from manyhead.report.number_format import advice, bounds, score, scored_on, verdict
from manyhead.training.job import Job

_FLAGS = {"encoder", "sharing", "vectors", "main", "seed", "preset"}
_FLAGS |= {"text", "pair", "label", "kind", "format", "encoding", "sheet"}


def comparison(tasks: Sequence[Mapping[str, Any]]) -> None:
    for task in tasks:
        name, metric = task["main"], task["metric"]
        say(f"{name} alone: {metric} {score(metric, task['alone'])}, on {scored_on(task)} rows")
        print()
        ranked = sorted(task["candidates"].items(), key=lambda entry: -entry[1]["gain"])
        rows = [
            (other, "0", "", word)
            if (word := verdict(gain)) == "no effect"
            else (other, score(metric, gain["gain"], "+"), bounds(metric, gain), word)
            for other, gain in ranked
        ]
        table(("with", ">gain", ">95% interval", "verdict"), rows)
        print()
        for sentence in advice(task):
            say(sentence)
        if task["promising"]:
            say(f"  {task['promising']['command']}")
        print()
    say("To train as recommended:")
    for task in tasks:
        say(task["command"])


def command(
    data: Sequence[str], given: Mapping[str, Any], job: Job, task: Mapping[str, Any]
) -> str:
    """Return the shell command that trains a task with its recommended set.

    A promising set gets its own, as its `command`.
    """
    if unsure := task.get("promising"):
        tried = {"main": task["main"], "recommended": unsure["tasks"]}
        unsure["command"] = command(data, given, job, tried)
    names = io.StringIO()
    csv.writer(names, lineterminator="").writerow(task["recommended"])
    settings = {**given, "main": task["main"], "auxiliary": names.getvalue()}
    spec = spec_of(job.general.encoder)
    if not task["recommended"]:  # A TOML file's setting can only be overruled.
        settings |= {key: alone for key, alone in spec.ALONE.items() if key in job.given}
    words = ["manyhead", "train", *(f"./{a}" if a.startswith("-") else a for a in data)]
    for key, value in settings.items():
        other, _, name = key.rpartition(".")
        if name in spec.PER_TASK and other not in ("", task["main"], *task["recommended"]):
            continue
        if isinstance(value, list):
            words += [word for entry in value for word in (f"--{key}", entry)]
        elif isinstance(value, tuple):
            words += [f"--{key}", *value]
        elif key in _FLAGS and key != "pair":
            words += [f"--{key}", str(value)]
        else:
            words += ["--set", f"{key}={value}"]
    number = [dataset.name for dataset in job.datasets].index(task["main"]) + 1
    return shlex.join([*words, "-o", "model" if job.general.main else f"model{number}"])
