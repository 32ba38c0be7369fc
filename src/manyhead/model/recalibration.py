"""`calibrate`: a trained model's confidences and thresholds, fitted again on trusted rows."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from threadpoolctl import threadpool_limits

from manyhead.arrays import Array
from manyhead.data.dataset import Examples
from manyhead.data.folds import FOLDS, units_of
from manyhead.data.task_options import TaskOptions
from manyhead.errors import DataError, SettingError, listed
from manyhead.logistic import Logistic
from manyhead.metrics import ERRORS
from manyhead.model.calibration import with_thresholds
from manyhead.model.evaluation.data import evaluations_of
from manyhead.model.evaluation.results import Evaluation
from manyhead.model.family import Scored
from manyhead.model.head import Head
from manyhead.model.model import Model
from manyhead.model.novelty import FEWEST, Novelty, novelty_of
from manyhead.model.out_of_scope import is_outside, is_scored
from manyhead.model.promise import Outcomes, promising, warn_of_silence
from manyhead.model.seen import SeenInputs
from manyhead.model.temperature import warn_of_ceiling, with_temperature
from manyhead.progress import log

_SHOWN = 0.5, 0.7, 0.8, 0.9, 0.95, 0.98, 0.99
_OF_TRAINING = "labels", "parents", "catch_all", "min_confidence", "max_novelty"


def calibrated(
    model: Model, data: Any, given: Mapping[str, Any]
) -> tuple[Model, dict[str, dict[str, Any]]]:
    """Return the new model, and for each task its precision against its coverage."""
    model.require_whole("be calibrated")
    evaluated, heads, reports = evaluations_of(model, data, given, True), {**model.heads}, {}
    if all(task.head.kind == "regression" for task in evaluated.values()):
        raise SettingError(
            f"The data is for {listed(evaluated)}, and numbers have no confidence. Give data for "
            "a task with labels."
        )
    for name, task in evaluated.items():
        if task.head.kind == "regression":
            log.info(f"Task {name!r} predicts numbers, which have no confidence. It stays as is.")
        else:
            heads[name], reports[name] = _recalibrated(model, task)
    return Model(model.family, heads.values(), model.main), reports


def _recalibrated(model: Model, task: Evaluation) -> tuple[Head, dict[str, Any]]:
    head, rows = _with_promise(model.heads[task.head.name], task.options), task.rows
    outside = is_outside(head, rows.targets)
    if task.trained_on and not task.given:
        raise DataError(
            f"Task {head.name!r} was trained on the rows of {task.source}, so they cannot show how "
            "often it is right. Calibrate on new rows."
        )
    if (known := int((~outside).sum())) < FEWEST:
        raise DataError(
            f"{task.source} has {known} new rows of the labels of {head.name!r}, and calibrating "
            f"takes {FEWEST}. Give a few hundred."
        )
    novelty, first = None, model.family.first_stage()[0]
    if model.family.novelty_scale(head.name):
        novelty = novelty_of(model.family, head.name, rows.inputs, task.scores)
    fitted, outcomes = _fitted(head, Scored(rows, task.scores), novelty)
    if fitted.promise:
        warn_of_silence(fitted, outcomes, fitted.promise)
    warn_of_ceiling(fitted)
    update: dict[str, Any] = {"calibrated_on": SeenInputs.of(rows.digests)}
    if fitted.needs_novelty or first is not model.family:
        scores = Model(first, [head]).scores(rows.inputs, [head])[0]
        start = _with_promise(model.first_stage_head(head.name), task.options)
        update["alone"] = _fitted(start, Scored(rows, scores), None)[0]
    familiar = np.ones(len(outcomes.gold), bool)
    if novelty and head.max_novelty is not None:
        familiar = novelty.values[rows.distinct] <= head.max_novelty
    report = {"rows": len(rows), "source": task.source, "out_of_scope": int(outside.sum())}
    report |= {"min_precision": fitted.promise, "curve": _curve(fitted, outcomes, familiar)}
    return fitted.model_copy(update=update), report


def _with_promise(head: Head, given: TaskOptions) -> Head:
    """A promise that is not given anew stays."""
    if fixed := [name for name in _OF_TRAINING if getattr(given, name) not in (None, {})]:
        raise SettingError(f"calibrate cannot set {listed(fixed)}. Give that in training.")
    options = {**(head.options or {})}
    if given.min_precision:
        options.pop("min_confidence", None)
    options |= given.model_dump(include={"min_precision", "per_label"}, exclude_none=True)
    if options.get("per_label") and not (options.get("min_precision") and head.exclusive):
        raise SettingError(
            f"Task {head.name!r}: per_label is for a task with one label a row, and a "
            "min_precision. Give that, or leave per_label out."
        )
    return head.model_copy(update={"options": options or head.options, "alone": None})


def _fitted(head: Head, held: Scored, novelty: Novelty | None) -> tuple[Head, Outcomes]:
    plain = with_temperature(head, held)
    # A multi-label task goes on choosing the same labels.
    unsmoothed = (np.array(head.thresholds) - head.least_probability) / (1 - head.smoothing)
    sharpness = plain.sharpness
    odds = (1 / unsmoothed.clip(1e-9, 1 - 1e-9) - 1) ** (sharpness / head.sharpness)
    thresholds = (*plain.smoothed(1 / (1 + odds)).tolist(),)
    plain = plain.model_copy(update={"sharpness": 1.0, "thresholds": thresholds})
    shifts, logits = _shifts(plain, held.rows, sharpness * held.scores.astype(np.float64))
    head, outcomes = with_thresholds(plain, Scored(held.rows, logits), novelty, trusted=True)
    return head.model_copy(update={"sharpness": sharpness, "shifts": shifts}), outcomes


def _shifts(head: Head, rows: Examples, logits: Array) -> tuple[tuple[float, ...], Array]:
    """Fit a bias for each label, and return them with logits from fits that did not see the row.

    Labels come at other rates in use than in training. But a task may have been balanced on
    purpose, so there are none where they would lower its metric.
    """
    if not head.exclusive:
        return (), logits
    inside, shifted = is_scored(head, Scored(rows, logits)), logits.copy()
    units = units_of(rows)
    folds = np.random.default_rng(0).permutation(units.max() + 1)[units] % FOLDS
    known = rows.take(np.flatnonzero(inside))
    wanted = known.targets[:, None] == np.arange(head.width)
    with threadpool_limits(1, "blas"):
        fit = Logistic(np.zeros((len(known), 1)), wanted, "softmax", logits[inside], bias_penalty=1)
        for fold in range(FOLDS + 1):  # The last leaves no row out.
            shifts = fit.plain(fit.solve(folds[None, inside] != fold, 1.0)[0])[1]
            shifted[folds == fold] += shifts
    before, after = (
        head.score(known.targets, some[inside].argmax(axis=1), known.topics)[head.metric]
        for some in (logits, shifted)
    )
    worse = after > before if head.metric in ERRORS else after < before
    return ((), logits) if worse else ((*shifts.tolist(),), shifted)


def _curve(head: Head, held: Outcomes, familiar: Array) -> list[dict[str, float | None]]:
    """Return what each of several promises would give on these rows."""
    points = []
    for precision in sorted({*_SHOWN, head.promise or _SHOWN[0]}):
        trial = promising(head, held, precision)
        answered = familiar & (held.confidences >= trial.least_confidences(held.decided))
        point: dict[str, float | None] = {
            "min_precision": precision,
            "min_confidence": trial.min_confidence,
            "coverage": float(answered.mean()),
            "precision": float(held.right[answered].mean()) if answered.any() else None,
        }
        points.append(point)
    return points
