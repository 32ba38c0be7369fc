"""`manyhead export --format compact`: what goes in, how large it may be, and what that costs."""

import math
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any, cast

from manyhead import metrics
from manyhead.errors import SettingError, listed
from manyhead.export.compact.builder import Builder
from manyhead.fast.family import FastFamily
from manyhead.model import compact
from manyhead.model.evaluation.results import Evaluation
from manyhead.model.family import Staged
from manyhead.model.head import Head
from manyhead.model.model import Model, evaluations_of, family_of, heads_of, main_of, scores_of
from manyhead.progress import log
from manyhead.storage.files import atomic_write
from manyhead.version import __version__

_LOWEST_PRICE, _PRICE, _HIGHEST_PRICE = 1e-9, 1e-6, 10.0
_HALVINGS = 11
_DECIDING = {"sharpness", "thresholds", "min_confidence"}
# What manyhead needs of a task to read its columns and to score it.
_CARRIED = _DECIDING | {"name", "table", "kind", "labels", "columns", "metric", "usual", "bounds"}
_CARRIED |= {"classes", "sample", "summary"}


def write(model: Model, path: Path, max_mb: float | None, check: Any) -> dict[str, Any]:
    if max_mb is not None and not 0 < max_mb < math.inf:
        raise SettingError(f"--max-mb cannot be {max_mb}. Give a number above 0.")
    if path.exists() and not (path.is_file() and _replaceable(path)):
        raise SettingError(f"{path} is not a compact file, so it is left alone. Give another -o.")
    family, heads, notes = _contents(model)
    before = evaluations_of(model, check, {}, names_split=True) if check else {}
    if check and before.keys().isdisjoint(heads):
        raise SettingError(
            f"--check has data only for {listed(before)}, which the file leaves out. Give data "
            f"for {listed(heads)}."
        )
    carried = [head.model_dump(mode="json", include=_CARRIED) for head in heads.values()]
    main = main_of(model) if main_of(model) in heads else None
    extra = {"manyhead": {"version": __version__, "tasks": carried}}
    builder = Builder(family, [*heads.values()], main, extra)
    data = builder.file(_PRICE) if max_mb is None else _within(builder, max_mb)
    after = compact.from_bytes(data, "The export")
    scores = {name: _compared(own, after) for name, own in before.items() if name in heads}
    path.parent.mkdir(parents=True, exist_ok=True)
    with atomic_write(path) as file:
        file.write(data)
    for note in notes:
        log.warning(note)
    return {"bytes": len(data), "tasks": [*heads], "notes": notes, "check": scores}


def _replaceable(path: Path) -> bool:
    return not path.stat().st_size or compact.is_compact_file(path)


def _contents(model: Model) -> tuple[FastFamily, dict[str, Head], list[str]]:
    """Return what the file can hold, and notes on the rest."""
    family, notes = family_of(model), []
    heads: Mapping[str, Head] = heads_of(model)
    if isinstance(family, Staged):
        family, heads = family.first_stage()
        notes.append(
            "The file has only the cascade's fast stage, so it predicts as with --escalate 0."
        )
    single = {name: head for name, head in heads.items() if not head.pair}
    if not single:
        raise SettingError(
            "The format compact holds tasks on single texts, and this model has only pairs. Use "
            "manyhead serve."
        )
    if pairs := [name for name in heads if name not in single]:
        notes.append(f"The file leaves out the tasks on pairs: {listed(pairs)}.")
    if limited := [name for name, head in single.items() if head.max_novelty is not None]:
        notes.append(
            f"The file leaves out the max_novelty of {listed(limited)}, so it answers novel inputs "
            "too. Use manyhead serve if it must not."
        )
    return cast("FastFamily", family), single, notes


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
    own, metric = heads_of(model)[before.head.name], before.head.metric
    head = before.head.model_copy(update=own.model_dump(include=_DECIDING))
    after = replace(before, head=head, scores=scores_of(model, before.rows.inputs, [own])[0])
    same = float(metrics.right(before.decided, after.decided).mean()) if own.labels else None
    return {
        "rows": len(before.rows),
        "split": before.split,
        "metric": metric,
        "before": before.result(False).get(metric),
        "after": after.result(False).get(metric),
        "same": same,
    }
