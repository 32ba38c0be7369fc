"""Transfer between tasks: a small linear model over a task's own scores and those of others.

This is the label transfer of Augenstein et al. (2018), fitted on held-out scores. Each lender
gets a Gaussian prior on its weights, as wide as the evidence of those rows supports, and a lender
without evidence is left out. A task that borrows from none answers exactly as it would alone.
"""

from collections.abc import Mapping
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from manyhead.arrays import Array
from manyhead.fast.objective import BALANCE, Objective, as_logits
from manyhead.fast.stacker import SourceTask, Stacker

# Prior widths of a weight on a standardised score, and the log Bayes factor that a lender needs.
_WIDTHS = np.array([0.03, 0.06, 0.12, 0.25])
_EVIDENCE = 0.25
_SIGNAL = 3.0  # Standard errors by which a task must beat chance on its own rows in order to lend.
_BIAS_WIDTH = {"single-label": 0.5, "ordinal": 0.5, "multi-label": 2.0, "regression": 1.0}
_LOG_GAIN_WIDTH = 0.3
_SOFTNESS, _MATCHING_STEPS = 0.2, 20  # An answer is counted by a softmax at this temperature.


class Evidence(NamedTuple):
    """Held-out rows: a task's own scores, what others would lend, and the truth."""

    own: Array
    borrowed: dict[SourceTask, Array]
    targets: Array
    weights: Array

    def take(self, rows: Array) -> "Evidence":
        borrowed = {source: scores[rows] for source, scores in self.borrowed.items()}
        return Evidence(self.own[rows], borrowed, self.targets[rows], self.weights[rows])


def has_learned(own: Array, targets: Array, objective: Objective) -> bool:
    """Tell whether held-out scores agree with the truth by more than they would if shuffled.

    Scores learned from noise are a random view of the text, which can look helpful by luck.
    """
    if len(targets) < 2:
        return False
    logits, wanted = as_logits(own, objective.width), objective.wanted(targets).astype(np.float32)
    logits, wanted = logits - logits.mean(axis=0), wanted - wanted.mean(axis=0)
    variance = ((logits.T @ logits).astype(np.float64) * (wanted.T @ wanted)).sum() / (len(own) - 1)
    return bool((logits * wanted).sum() > _SIGNAL * np.sqrt(max(variance, 0)))


def matched(stacker: Stacker, rows: Evidence) -> Stacker:
    """Move the biases until each class is the answer about as often as it is the truth.

    That balances precision and recall, which is close to the best thresholds for F1, and it
    overfits far less than a search for those would.
    """
    if not len(rows.targets):
        return stacker
    logits = stacker.apply(rows.own, rows.borrowed) / np.float32(_SOFTNESS)
    powers = np.exp(np.maximum(logits - logits.max(axis=1, keepdims=True), -60))
    truths = np.bincount(rows.targets, rows.weights, len(stacker.bias))
    factors = np.ones(len(truths), np.float32)
    for _ in range(_MATCHING_STEPS):
        with np.errstate(invalid="ignore"):  # With AVX-512, OpenBLAS can raise it for nothing.
            answers = factors * ((rows.weights / (powers @ factors)) @ powers)
        factors *= np.where(truths, (truths + 1) / (answers + 1), 1)
        factors.clip(1e-2, 1e2, out=factors)
    return replace(stacker, bias=stacker.bias + np.float32(_SOFTNESS) * np.log(factors))


def no_surer(stacker: Stacker, rows: Evidence, others: Array, objective: Objective) -> Stacker:
    """Scale the logits until they decide by the same mean margin as the `others` do."""

    def margin(logits: Array) -> float:
        lead = np.diff(np.sort(logits)[:, -2:]) if objective.exclusive else np.abs(logits)
        return max(float(lead.mean()), 1e-3)

    factor = np.float32(margin(others) / margin(stacker.apply(rows.own, rows.borrowed)))
    return Stacker(
        float(stacker.gain * factor),
        stacker.bias * factor,
        stacker.sources,
        stacker.matrix * factor,
    )


def fit_stacker(
    rows: Evidence, objective: Objective, weights: Mapping[str, float], usual_gain: float
) -> Stacker:
    """`weights` scale each lender's prior, and `usual_gain` is the prior for the own scores."""
    nothing = np.zeros((0, objective.width), np.float32)
    if not len(rows.targets):
        return Stacker(usual_gain, np.zeros(objective.width, np.float32), (), nothing)
    fit = _Fit(rows, objective, usual_gain)
    gain, bias, _ = fit.solve(np.zeros((len(rows.own), 0), np.float32))
    expected, _ = objective.respond(gain * fit.own + bias)

    sources, centres, factors = [], [], []
    for source, scores in rows.borrowed.items():
        centre = np.average(scores, axis=0, weights=fit.weights)
        spread = np.maximum(scores.std(axis=0), 1e-3)
        if width := fit.supported_width((scores - centre) / spread, expected):
            sources.append(source)
            centres.append(centre)
            factors.append(weights[source.task] * width / spread)
    if not sources:
        return Stacker(gain, bias, (), nothing)
    centre, factor = np.concatenate(centres), np.concatenate(factors)
    borrowed = np.hstack([rows.borrowed[source] for source in sources])
    gain, bias, matrix = fit.solve(((borrowed - centre) * factor).astype(np.float32))
    matrix = (matrix * factor[:, None]).astype(np.float32)
    return Stacker(gain, (bias - centre @ matrix).astype(np.float32), tuple(sources), matrix)


class _Fit:
    def __init__(self, rows: Evidence, objective: Objective, usual_gain: float) -> None:
        self._objective, self._usual = objective, np.log(usual_gain)
        self.own = as_logits(rows.own, objective.width)
        self._wanted = objective.wanted(rows.targets).astype(np.float32)
        self.weights = objective.row_weights(rows.targets, BALANCE) * rows.weights
        self._precision = 1.0
        if objective.kind == "regression":
            self._precision = 1 / max(float(np.mean((self.own - self._wanted) ** 2)), 1e-3)

    def solve(self, borrowed: Array) -> tuple[float, Array, Array]:
        """Return the likeliest gain, bias and matrix, with unit priors on the matrix."""
        from scipy.optimize import minimize

        objective, width = self._objective, self._objective.width
        bias_width = np.float32(_BIAS_WIDTH[objective.kind])
        inputs = np.column_stack([borrowed, np.full(len(borrowed), bias_width)])
        weights = self.weights * np.float32(self._precision)

        def loss(point: Array) -> tuple[float, Array]:
            gain = np.exp(self._usual + _LOG_GAIN_WIDTH * point[0])
            own = np.float32(gain) * self.own
            logits = own + inputs @ point[1:].reshape(-1, width).astype(np.float32)
            expected, partitions = objective.respond(logits)
            losses = partitions - np.einsum("ij,ij->i", logits, self._wanted)
            errors = (expected - self._wanted) * weights[:, None]
            slope = _LOG_GAIN_WIDTH * np.einsum("ij,ij->i", errors, own).sum(dtype=np.float64)
            value = (weights * losses).sum(dtype=np.float64) + point @ point / 2
            return value, np.append(slope, inputs.T @ errors) + point

        start = np.zeros(1 + inputs.shape[1] * width)
        bounds = [(-12.0, 12.0)] + [(-np.inf, np.inf)] * (len(start) - 1)
        options = {"maxiter": 100, "ftol": 1e-6}
        point = minimize(loss, start, jac=True, method="L-BFGS-B", bounds=bounds, options=options).x
        matrix = point[1:].reshape(-1, width).astype(np.float32)
        gain = float(np.exp(self._usual + _LOG_GAIN_WIDTH * point[0]))
        return gain, matrix[-1] * bias_width, matrix[:-1]

    def supported_width(self, borrowed: Array, expected: Array) -> float:
        """Return the prior width with the most evidence, or zero if even that has too little.

        The evidence is Laplace's approximation around the fit without loans, with the curvature
        taken as that of the lent scores times the mean one of the outputs.
        """
        weights = self.weights.astype(np.float64)
        weighted = expected * weights[:, None]
        if self._objective.kind == "regression":
            outputs = np.ones((1, 1))
        elif self._objective.exclusive:
            outputs = (np.diag(weighted.sum(axis=0)) - weighted.T @ expected) / weights.sum()
        else:
            outputs = np.diag((weighted * (1 - expected)).sum(axis=0)) / weights.sum()
        output_sizes, output_axes = np.linalg.eigh(outputs)
        lent_sizes, lent_axes = np.linalg.eigh((borrowed * weights[:, None]).T @ borrowed)
        gradient = borrowed.T @ ((self._wanted - expected) * weights[:, None])
        # Unequal weights leave fewer effective rows than their sum.
        trust = self._precision * weights.sum() / (weights @ weights)
        gradient = trust * lent_axes.T @ gradient @ output_axes
        curvature = trust * np.maximum(np.outer(lent_sizes, output_sizes), 0)
        evidence = [
            (gradient**2 * v / (1 + v * curvature) - np.log1p(v * curvature)).sum() / 2
            for v in _WIDTHS**2
        ]
        return float(_WIDTHS[np.argmax(evidence)]) if max(evidence) > _EVIDENCE else 0.0
