"""How scores are written for people: per cent, but errors in the task's own units."""

from collections.abc import Mapping
from typing import Any

from manyhead.metrics import ERRORS

HELD_OUT = {"folds": "cross-validated", "sample": "held out"}


def score(metric: str, value: float | None, sign: str = "") -> str:
    if value is None:
        return "-"
    if metric not in ERRORS:
        return f"{100 * value:{sign}.1f}"
    return f"{value:{sign},.0f}" if abs(value) >= 1000 else f"{value:{sign}.3g}"


def bounds(metric: str, gain: Mapping[str, Any]) -> str:
    return f"{score(metric, gain['low'], '+')} to {score(metric, gain['high'], '+')}"


def interval(metric: str, gain: Mapping[str, Any]) -> str:
    return f"{score(metric, gain['gain'], '+')} ({bounds(metric, gain)})"


def scored_on(task: Mapping[str, Any]) -> str:
    rows, method = task["held_out_rows"], task["held_out"]
    return f"{rows:,} {HELD_OUT.get(method, method)}" if rows else "too few rows"
