"""Many logistic regressions on the same rows, solved together.

Each is scikit-learn's problem: C times the summed log loss, plus half the squared weights, with a
free bias. They differ in their training rows, so one matrix product serves all of them.
"""

from collections.abc import Iterator, Sequence

import numpy as np

from manyhead.arrays import Array

CURVATURE = 0.15  # About p(1 - p) over a typical task's rows.
_TOLERANCE = 1e-6


class Logistic:
    def __init__(self, features: Array, targets: Array) -> None:
        # Centring and rotating change no prediction, and leave the features uncorrelated.
        centred = features - features.mean(axis=0)
        if centred.shape[1] <= len(centred):
            squares, axes = np.linalg.eigh((centred.T @ centred).astype(np.float64))
            rotated = centred @ axes.astype(np.float32)
        else:
            squares, axes = np.linalg.eigh((centred @ centred.T).astype(np.float64))
            rotated = axes * np.sqrt(squares.clip(0))
        self._rows = np.column_stack([rotated, np.ones(len(rotated))]).astype(np.float32)
        self._squares = np.append(squares.clip(0), len(rotated))
        self._penalised = np.arange(len(self._squares)) < len(squares)
        classes = targets.max() + 1
        self._wanted = (targets == np.arange(classes)[1 if classes == 2 else 0 :, None]).astype(
            np.float32
        )

    def path(self, masks: Array, costs: Sequence[float]) -> Iterator[Array]:
        """For each C in turn, give each problem's answers for all rows. `masks` marks its own."""
        weights = np.zeros((len(masks), len(self._wanted), len(self._squares)))
        for cost in costs:
            weights = self._solve(weights, masks, cost)
            logits = self._logits(weights, self._rows)
            yield logits.argmax(axis=1) if logits.shape[1] > 1 else (logits[:, 0] > 0).astype(int)

    def _logits(self, weights: Array, rows: Array) -> Array:
        flat = weights.reshape(-1, rows.shape[1]).astype(np.float32)
        return (flat @ rows.T).reshape(*weights.shape[:2], -1)

    def _solve(self, start: Array, masks: Array, cost: float) -> Array:
        from scipy.optimize import minimize

        used = masks.any(axis=0)
        rows, wanted = (
            (self._rows, self._wanted) if used.all() else (self._rows[used], self._wanted[:, used])
        )
        shares = np.ascontiguousarray(masks[:, None, used], np.float32)
        penalty = self._penalised / cost
        scale = (CURVATURE * masks.mean() * self._squares + penalty) ** -0.5

        def loss(point: Array) -> tuple[float, Array]:
            weights = point.reshape(start.shape) * scale
            losses, errors = _losses(self._logits(weights, rows), wanted)
            errors *= shares
            gradient = (errors.reshape(-1, len(rows)) @ rows).reshape(start.shape)
            value = (losses * shares).sum(dtype=np.float64) + (penalty * weights**2).sum() / 2
            return value, ((gradient + penalty * weights) * scale).ravel()

        options = {"ftol": _TOLERANCE, "maxiter": 500}
        found = minimize(
            loss, (start / scale).ravel(), jac=True, method="L-BFGS-B", options=options
        )
        return found.x.reshape(start.shape) * scale


def _losses(logits: Array, wanted: Array) -> tuple[Array, Array]:
    """Return each row's loss and its gradient. Two classes have one logit."""
    if len(wanted) == 1:
        signs = 1 - 2 * wanted
        logits *= signs
        odds = np.exp(np.clip(logits, -30, 80, out=logits), out=logits)
        totals = odds + 1
        odds /= totals
        odds *= signs
        return np.log(totals, out=totals), odds
    logits -= logits.max(axis=1, keepdims=True)
    powers = np.exp(np.maximum(logits, -30))  # Smaller ones end up subnormal, which is slow.
    totals = powers.sum(axis=1, keepdims=True)
    return np.log(totals) - (logits * wanted).sum(axis=1, keepdims=True), powers / totals - wanted
