"""The confidence thresholds that keep a promised precision.

A threshold is the lowest from which the precision's lower bound reaches the promise. The held-out
precision itself would only just reach it there, and new rows would fall short.
"""

import math
from typing import NamedTuple, Self

import numpy as np

from manyhead import metrics
from manyhead.arrays import Array
from manyhead.errors import listed
from manyhead.model.head import Head
from manyhead.model.paths import parent_confidences, shared_levels
from manyhead.progress import log

_Z = 1.645  # For a one-sided bound at 95%.


class Outcomes(NamedTuple):
    """What a head would answer for held-out rows if it never abstained."""

    gold: Array
    probabilities: Array
    decided: Array
    confidences: Array
    right: Array

    @classmethod
    def of(cls, head: Head, gold: Array, probabilities: Array) -> Self:
        several = head.kind == "multi-label"
        decided = probabilities >= head.thresholds if several else probabilities.argmax(axis=1)
        whole = np.pad(decided, [(0, 0), (0, gold.shape[1] - head.width)]) if several else decided
        right = metrics.right(gold, whole) if len(gold) else np.zeros(0, bool)
        return cls(gold, probabilities, decided, head.confidences(probabilities, decided), right)


class _Curve(NamedTuple):
    """Each distinct confidence from the top, with the right and all answers down to it."""

    confidences: Array
    right: Array
    answered: Array

    @classmethod
    def of(cls, confidences: Array, right: Array, answered: Array | None = None) -> Self:
        levels, which = np.unique(-confidences, return_inverse=True)
        counts = (np.bincount(which, each, len(levels)).cumsum() for each in (right, answered))
        return cls(-levels, *counts)

    def lowest(self, enough: Array) -> float:
        if not enough.any():
            return 1.0
        return 0.0 if enough[-1] else min(float(self.confidences[enough][-1]), 1.0)

    def threshold(self, precision: float) -> float:
        return self.lowest(_lower_bound(self.right, self.answered) >= precision)


def rows_needed(precision: float) -> float:
    """Return how many answers without a mistake show a precision."""
    return _Z**2 * precision / max(1 - precision, 1e-9)


def promising(head: Head, held: Outcomes, precision: float) -> Head:
    """Return the head with thresholds for its labels, its catch-all and its parents.

    The catch-all keeps the promise by itself, or its many easy rows would hide others' mistakes.
    """
    caught = np.zeros(len(held.gold), bool)
    if head.catch_all is not None:
        caught = held.decided == head.catch_all
    curve = _Curve.of(held.confidences[~caught], held.right[~caught])
    own = np.full(head.width, common := curve.threshold(precision))
    if head.per_label and common < 1:
        own = _by_label(held, curve, common, precision)
    if head.catch_all is not None:
        of_caught = _Curve.of(held.confidences[caught], held.right[caught])
        own[head.catch_all] = of_caught.threshold(precision)
    each = tuple(own.tolist()) if (own != common).any() else ()
    head = head.model_copy(update={"min_confidence": common, "label_confidences": each})
    parents = _for_parents(head, held, precision) if head.paths else None
    return head.model_copy(update={"parent_confidence": parents})


def _by_label(held: Outcomes, pooled: _Curve, common: float, precision: float) -> Array:
    """Return each label's threshold, which is never under the `common` one.

    A label has too few rows for the bound. So it borrows some rows' worth of the precision that all
    labels have at the same threshold, though too few to pass without right answers of its own.
    """
    thresholds, borrowed = np.empty(held.probabilities.shape[1]), rows_needed(precision)
    for label in range(len(thresholds)):
        own = (held.decided == label) & (held.confidences >= common)
        curve = _Curve.of(held.confidences[own], held.right[own])
        usual = np.interp(-curve.confidences, -pooled.confidences, pooled.right / pooled.answered)
        bound = _lower_bound(curve.right + borrowed * usual, curve.answered + borrowed)
        enough = (bound >= precision) & (curve.right >= precision * curve.answered)
        thresholds[label] = max(curve.lowest(enough), common)
    return thresholds


def _for_parents(head: Head, held: Outcomes, precision: float) -> float:
    """The bound is on all paths. Those that stop at a parent must reach the promise alone too."""
    sure = held.confidences >= head.least_confidences(held.decided)
    gold, decided = held.gold[~sure], held.decided[~sure]
    confidences = parent_confidences(head.paths, held.probabilities[~sure], decided)
    known = gold < head.width
    right = shared_levels(head.paths, gold * known, decided)[:, :-1] & known[:, None]
    # As the threshold falls, a row is first answered at the top, and then its path grows.
    changes, given = np.diff(right.astype(int), prepend=0), confidences >= 0
    first = np.broadcast_to(np.arange(given.shape[1]) == 0, given.shape)
    curve = _Curve.of(confidences[given], changes[given], first[given])
    bound = _lower_bound(curve.right + held.right[sure].sum(), curve.answered + sure.sum())
    return curve.lowest((bound >= precision) & (curve.right >= precision * curve.answered))


def _lower_bound(right: Array, count: Array) -> Array:
    """Wilson's lower confidence bound on a share."""
    spread = _Z * np.sqrt((right * (count - right)).clip(0) / count + _Z**2 / 4)
    return (right + _Z**2 / 2 - spread) / (count + _Z**2)


def warn_of_silence(head: Head, held: Outcomes, precision: float) -> None:
    """Say why a task, or some of its labels, will never be answered."""
    start = f"Task {head.name!r} cannot promise a precision of {precision:g}"
    rows, curve = f"{len(held.gold):,} held-out rows", _Curve.of(held.confidences, held.right)
    if head.min_confidence < 1:
        silent = [head.labels[n] for n, at in enumerate(head.label_confidences) if at == 1]
        # Its precision depends on how much of the traffic fits no label, which only rows can show.
        if head.catch_all is not None and head.catch_all not in held.gold:
            silent = [label for label in silent if label != head.labels[head.catch_all]]
            log.warning(
                f"{start} for its catch_all, {head.labels[head.catch_all]!r}, since its {rows} "
                "have none of it. So it will abstain on inputs that fit no label. To have it "
                "answered, run manyhead calibrate on live rows that include such inputs."
            )
        if silent:
            log.warning(
                f"{start} for {listed(silent)}, so it will abstain in their place. Its {rows} "
                "have too few right answers of them. Calibrate on more rows, or ask for less."
            )
        return
    if precision == 1:
        cause = "No number of rows can show that. Ask for less."
    elif np.any(curve.right >= precision * curve.answered) or not len(curve.right):
        cause = (
            f"Its {rows} are too few to show it, which takes at least "
            f"{math.ceil(rows_needed(precision)):,} confident predictions without a mistake. Add "
            "rows, ask for less, or set min_confidence."
        )
    else:
        cause = f"On its {rows} no confidence threshold reaches it. Ask for less, or add rows."
    log.warning(f"{start}, so it will abstain. {cause}")
