"""`manyhead export --format compact`: what goes in, how large it may be, and what that costs."""

import math
from dataclasses import replace
from operator import eq
from pathlib import Path
from typing import Any, cast

import numpy as np

from manyhead.errors import SettingError, listed
from manyhead.export.compact.builder import Builder
from manyhead.fast.family import FastFamily
from manyhead.model import compact
from manyhead.model.evaluation.data import evaluations_of
from manyhead.model.evaluation.gate import gate
from manyhead.model.evaluation.results import Evaluation
from manyhead.model.head import Head
from manyhead.model.model import Model
from manyhead.progress import log
from manyhead.storage.files import atomic_write
from manyhead.storage.guard import check_replaceable
from manyhead.version import __version__

_LOWEST_PRICE, _PRICE, _HIGHEST_PRICE = 1e-9, 1e-6, 10.0
_HALVINGS = 11
# What manyhead needs of a task to read its columns and to score it. Nothing here tells of one row.
_CARRIED = {"name", "table", "kind", "labels", "columns", "metric", "usual", "bounds", "classes"}
_CARRIED |= {"sharpness", "thresholds", "min_confidence", "summary"}
_OPTIONS = {"aliases", "min_precision", "per_label"}


def write(model: Model, path: Path, max_mb: float | None, check: Any) -> dict[str, Any]:
    if max_mb is not None and not 0 < max_mb < math.inf:
        raise SettingError(f"--max-mb cannot be {max_mb}. Give a number above 0.")
    check_replaceable(path, _is_compact, "is not a compact file")
    family, heads = contents(model)
    before = evaluations_of(model, check, {}) if check else {}
    if check and before.keys().isdisjoint(heads):
        raise SettingError(
            f"--check has data only for {listed(before)}, which the file leaves out. Give data "
            f"for {listed(heads)}."
        )
    carried = [_carried(head) for head in heads.values()]
    main = model.main if model.main in heads else None
    extra = {"manyhead": {"version": __version__, "tasks": carried}}
    builder = Builder(family, [*heads.values()], main, extra)
    data = builder.file(_PRICE) if max_mb is None else _within(builder, max_mb)
    after = compact.from_bytes(data, "The export")
    scores = {name: _compared(task, after) for name, task in before.items() if name in heads}
    if passed := not any(task["failed"] for task in scores.values()):
        path.parent.mkdir(parents=True, exist_ok=True)
        with atomic_write(path) as file:
            file.write(data)
    if novel := [name for name in heads if model.heads[name].needs_novelty]:
        log.info(
            f"The file cannot measure novelty, so for {listed(novel)} it tells what fits no label "
            "by the scores alone, with thresholds of its own."
        )
    return {"written": passed, "bytes": len(data), "tasks": [*heads], "check": scores}


def _carried(head: Head) -> dict[str, Any]:
    options = {name: value for name, value in (head.options or {}).items() if name in _OPTIONS}
    carried = head.model_dump(mode="json", include=_CARRIED) | head.extras()
    carried |= head.model_dump(include={"smoothing"}, exclude_defaults=True)
    carried["columns"] = head.columns.model_dump(mode="json", exclude_defaults=True)
    return carried | ({"options": options} if options else {})


def _is_compact(path: Path) -> bool:
    return path.is_file() and compact.is_compact_file(path)


def contents(model: Model) -> tuple[FastFamily, dict[str, Head]]:
    """Return what the file can hold, and refuse a model of which that would be of no use."""
    family, whole = model.family.first_stage()[0], model.heads
    single = {name: model.first_stage_head(name) for name in whole if not whole[name].pair}
    if not single:
        raise SettingError(
            "The format compact holds tasks on single texts, and this model has only pairs. Use "
            "manyhead serve."
        )
    if silent := [n for n in single if single[n].min_confidence == 1 > whole[n].min_confidence]:
        raise SettingError(
            f"A compact file has only the fast stage, without novelty, which cannot reach the "
            f"min_precision of {listed(silent)}, and would abstain on every row. Use manyhead "
            "serve, or ask for a lower min_precision."
        )
    return cast("FastFamily", family), single


def _within(builder: Builder, max_mb: float) -> bytes:
    """Return the most exact file that fits."""
    low, high, budget = _LOWEST_PRICE, _HIGHEST_PRICE, max_mb * 1e6
    if len(best := builder.file(high)) > budget:
        raise SettingError(
            f"This model does not fit {max_mb:g} MB: it takes {len(best) / 1e6:.3f} MB with hardly "
            "any weights. Raise --max-mb well above that."
        )
    for _ in range(_HALVINGS):
        price = math.sqrt(low * high)
        if len(data := builder.file(price)) <= budget:
            best, high = data, price
        else:
            low = price
    return best


def _compared(before: Evaluation, model: Model) -> dict[str, Any]:
    carried, metric = model.heads[before.head.name], before.head.metric
    head = before.head.deciding_as(carried)
    scores = model.scores(before.rows.inputs, [carried])[0]
    after = replace(before, head=head, scores=scores, novelties=None, offsets=None)
    same = float(np.mean([*map(eq, before.values(), after.values())])) if head.labels else None
    results = {"before": before.result(False), "after": after.result(False)}
    checks = gate(head, after.delivery, before.delivery)
    # The metric counts every row, so it says nothing of a task that abstains.
    abstains = any("coverage" in result for result in results.values())
    return {
        "rows": len(before.rows),
        "split": before.split,
        "metric": metric,
        **{when: result.get(metric) for when, result in results.items()},
        "same": same,
        "abstention": {
            name: {"before": both["old"], "after": both["new"]}
            for name, both in checks["abstention"].items()
            if abstains
        },
        "failed": checks["failed"],
    }
