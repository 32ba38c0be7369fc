"""Whether a model that abstains keeps its promise, and answers as much as another did."""

from typing import Any, NamedTuple

import numpy as np

from manyhead.arrays import Array
from manyhead.model.head import Head

_Z, _CHANCE = 1.96, 0.05
_TOLERATED = 0.01  # On many rows, even a trifling fall in coverage is clear.


class Given(NamedTuple):
    """Marks the rows that got an answer, and those whose answer is right, or would have been."""

    answered: Array
    right: Array

    @property
    def coverage(self) -> float:
        return float(self.answered.mean())

    @property
    def precision(self) -> float | None:
        return float(self.right[self.answered].mean()) if self.answered.any() else None


class Delivery(NamedTuple):
    """What a model gave for some rows. Without parents, a path is just the label."""

    labels: Given
    paths: Given
    decided: Array
    depths: Array  # The length of each path.


def broken(head: Head, delivery: Delivery) -> list[str]:
    """Name each precision that is too far under the head's promise for that to be chance."""
    from scipy.special import bdtr

    if not head.promise:
        return []
    labels, checks = delivery.labels, [("the precision", delivery.labels, _CHANCE)]
    if (delivery.paths.answered != labels.answered).any():
        checks.append(("the precision of the paths", delivery.paths, _CHANCE))
    given = np.unique(delivery.decided[labels.answered]).tolist() if head.per_label else []
    for number in given:
        own = labels._replace(answered=labels.answered & (delivery.decided == number))
        # Bonferroni's correction.
        checks.append((f"the precision of {head.labels[number]!r}", own, _CHANCE / len(given)))
    return [
        f"{name} is {right[answered].mean():.1%} on {answered.sum():,} answers, where "
        f"{100 * head.promise:g}% is promised"
        for name, (answered, right), chance in checks
        if bdtr(right[answered].sum(), answered.sum(), head.promise) < chance
    ]


def gate(head: Head, new: Delivery, old: Delivery) -> dict[str, Any]:
    """Return both models' coverage and precision, and as `failed` why the new one must not ship.

    A fall in coverage is `excused` where the old model breaks the new one's promise.
    """
    failed, excused, figures = broken(head, new), list[str](), dict[str, Any]()
    no_claim = new.paths.answered.any() and broken(head, old)
    kinds = {"": (new.labels, old.labels)}
    if any((d.paths.answered != d.labels.answered).any() for d in (new, old)):
        kinds["path_"] = new.paths, old.paths
    for kind, (now, before) in kinds.items():
        figures[f"{kind}coverage"] = {"old": before.coverage, "new": now.coverage}
        if head.labels:
            figures[f"{kind}precision"] = {"old": before.precision, "new": now.precision}
        changes = now.answered.astype(float) - before.answered
        if changes.mean() + _Z * changes.std() / len(changes) ** 0.5 < -_TOLERATED:
            (excused if no_claim else failed).append(
                f"the coverage{' of the paths' * bool(kind)} clearly fell, from "
                f"{before.coverage:.1%} to {now.coverage:.1%}"
            )
    return {"abstention": figures, "failed": failed, "excused": excused}
