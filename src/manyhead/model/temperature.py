"""Fitting a task's temperature and smoothing, which turn its scores into probabilities.

Some rows are wrong however sure the scores are. A temperature alone would allow for them by
lowering every confidence, and would still give the surest rows 1.
"""

from collections.abc import Callable

import numpy as np

from manyhead.arrays import Array
from manyhead.model.family import Scored
from manyhead.model.head import Head, leads_of
from manyhead.model.out_of_scope import is_scored
from manyhead.progress import log

_SHARPNESSES, _MOST_SMOOTHING = (0.01, 100), 0.7
_GOLD = 0.1  # The share of the gold label's log loss. The rest is that of the confidence.
_FEW = 1000  # Among more rows, only exact copies are looked for.


def with_temperature(head: Head, held: Scored) -> Head:
    """Return the head with the likeliest sharpness and smoothing.

    By the rule of succession, n distinct rows show no confidence above (n + 1) / (n + 2). As in
    Platt scaling, one row's worth of doubt also keeps the sharpness finite where all are right.
    """
    head, inside = head.uncalibrated(), np.flatnonzero(is_scored(head, held))
    if not len(inside):
        return head
    scores, targets = held.scores[inside].astype(np.float64), held.rows.targets[inside]
    rows = held.rows.take(inside)
    doubt = 1 / (len(rows.distinct if len(rows) <= _FEW else {*rows.inputs}) + 2)
    fit = (_of_one_label if head.exclusive else _of_several)(scores, targets, doubt)
    sharpness = float(np.exp(_lowest(lambda power: fit(np.exp(power))[0], *np.log(_SHARPNESSES))))
    return head.model_copy(update={"sharpness": sharpness, "smoothing": fit(sharpness)[1]})


def warn_of_ceiling(head: Head) -> None:
    """Say so if no confidence can reach the `min_confidence` that the user set."""
    least = head.least_probability
    most = 1 - head.smoothing + least if head.exclusive else (1 - least) ** head.width
    if not head.promise and head.min_confidence > most:
        log.warning(
            f"Task {head.name!r} will always abstain, since its held-out rows show no confidence "
            f"above {most:.4f}. Lower min_confidence, or label more rows."
        )


# From a sharpness to the loss, and the smoothing that goes with it.
_Fit = Callable[[float], tuple[float, float]]


def _of_one_label(scores: Array, targets: Array, doubt: float) -> _Fit:
    right, width = scores.argmax(axis=1) == targets, scores.shape[1]
    lead, gaps = leads_of(scores).mean(), scores - scores.max(axis=1, keepdims=True)
    gold = gaps[np.arange(len(gaps)), targets]
    evens = np.append(np.where(right, 1, width - 1), np.ones(len(gaps))) / width
    weights = np.repeat([1 - _GOLD, _GOLD], len(gaps))

    def fit(sharpness: float) -> tuple[float, float]:
        top = 1 / np.exp(sharpness * gaps).sum(axis=1)
        chances = np.append(np.where(right, top, 1 - top), top * np.exp(sharpness * gold))

        def loss(smoothing: float) -> float:
            return -(weights * np.log(chances + smoothing * (evens - chances))).sum()

        smoothing = _lowest(loss, doubt * width / (width - 1), _MOST_SMOOTHING)
        return loss(smoothing) + sharpness * lead, smoothing

    return fit


def _of_several(scores: Array, targets: Array, doubt: float) -> _Fit:
    """The confidence is that of all labels together, so they share the doubt."""
    margins = np.where(targets[:, : scores.shape[1]], scores, -scores)
    smoothing, total = 2 * (1 - (1 - doubt) ** (1 / scores.shape[1])), margins.sum()

    def fit(sharpness: float) -> tuple[float, float]:
        return np.logaddexp(0, -sharpness * margins).sum() + doubt * sharpness * total, smoothing

    return fit


def _lowest(loss: Callable[[float], float], low: float, high: float) -> float:
    from scipy.optimize import minimize_scalar

    return float(minimize_scalar(loss, bounds=(low, high), options={"xatol": 1e-3}).x)
