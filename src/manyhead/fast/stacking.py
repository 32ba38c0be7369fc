"""Stacking: a small linear model over other models' scores, fitted on held-out rows.

The cascade joins its two stages by it. In `fast` it is the label transfer of Augenstein et al.
(2018). A source task's weights have a spike-and-slab prior that expects about one useful source
however many there are, so each of many needs more evidence than one of few. A task with no sources
answers as it would alone.
"""

from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from manyhead.arrays import Array
from manyhead.fast.objective import BALANCE, Objective
from manyhead.fast.stacker import SourceTask, Stacker, as_logits
from manyhead.fast.tokens import basis_of
from manyhead.runtime.records import Feature

# The slab's width on a source's scores, all together. They are not standardised: a source that has
# little to say about the target's texts gives them all much the same score, and so moves little.
_WIDTH = 0.7
_EVIDENCE, _PROBABLE = 0.25, 0.05  # The log Bayes factor and the posterior that a source needs.
_FEATURE_WIDTHS, _FEATURE_EVIDENCE = 0.05 * 2.0 ** np.arange(8), 1.0
_SIGNAL = 3.0  # Standard errors by which a task must beat chance on its rows to be a source.
_BIAS_WIDTH = {"single-label": 0.5, "ordinal": 0.5, "multi-label": 2.0, "regression": 1.0}
_LOG_GAIN_WIDTH = 0.3
_SOFTNESS, _MATCHING_STEPS = 0.2, 20  # An answer is counted by a softmax at this temperature.


class Evidence(NamedTuple):
    """Held-out rows: the scores of a task and of its possible sources, and the truth."""

    scores: Array
    sources: dict[SourceTask, Array]
    targets: Array
    weights: Array
    tokens: Mapping[Feature, Array] = {}

    def take(self, rows: Array) -> "Evidence":
        sources = {source: scores[rows] for source, scores in self.sources.items()}
        tokens = {feature: tokens[rows] for feature, tokens in self.tokens.items()}
        return Evidence(self.scores[rows], sources, self.targets[rows], self.weights[rows], tokens)

    def stacked(self, stacker: Stacker) -> Array:
        return stacker.apply(self.scores, self.sources, self.tokens)


def has_learned(scores: Array, targets: Array, objective: Objective) -> bool:
    """Tell whether held-out scores agree with the truth by more than they would if shuffled.

    Scores learned from noise are a random view of the text, which can look helpful by luck.
    """
    if len(targets) < 2:
        return False
    logits = as_logits(scores, objective.width)
    wanted = objective.wanted(targets).astype(np.float32)
    logits, wanted = logits - logits.mean(axis=0), wanted - wanted.mean(axis=0)
    products = (logits.T @ logits).astype(np.float64) * (wanted.T @ wanted)
    variance = products.sum() / (len(scores) - 1)
    return bool((logits * wanted).sum() > _SIGNAL * np.sqrt(max(variance, 0)))


def matching_bias(logits: Array, targets: Array, weights: Array) -> Array:
    """Return a bias with which each class is the answer about as often as it is the truth.

    That balances precision and recall, which is close to the best thresholds for F1, and it
    overfits far less than a search for those would.
    """
    logits = logits / np.float32(_SOFTNESS)
    powers = np.exp(np.maximum(logits - logits.max(axis=1, keepdims=True), -60))
    truths = np.bincount(targets, weights, logits.shape[1])
    factors = np.ones(len(truths), np.float32)
    for _ in range(_MATCHING_STEPS):
        with np.errstate(invalid="ignore"):  # With AVX-512, OpenBLAS can raise it for nothing.
            answers = factors * ((weights / (powers @ factors)) @ powers)
        factors *= np.where(truths, (truths + 1) / (answers + 1), 1)
        factors.clip(1e-2, 1e2, out=factors)
    return np.float32(_SOFTNESS) * np.log(factors)


def with_margin_of(
    stacker: Stacker, rows: Evidence, others: Array, objective: Objective
) -> Stacker:
    """Scale the logits until they decide by the same mean margin as the `others` do."""

    def margin(logits: Array) -> float:
        lead = np.diff(np.sort(logits)[:, -2:]) if objective.exclusive else np.abs(logits)
        return max(float(lead.mean()), 1e-3)

    factor = np.float32(margin(others) / margin(rows.stacked(stacker)))
    return Stacker(
        float(stacker.gain * factor),
        stacker.bias * factor,
        stacker.sources,
        stacker.matrix * factor,
        {feature: weights * factor for feature, weights in stacker.features.items()},
    )


def fit_stacker(
    rows: Evidence,
    objective: Objective,
    weights: Mapping[str, float],
    agreements: Mapping[str, Array],
    usual_gain: float,
) -> Stacker:
    """`weights` scale each source's prior, and `usual_gain` is the prior for the task's scores.

    `agreements` are the matrices that the labels' names suggest. They are one hypothesis with one
    gain, so the held-out rows need only prefer it to none.
    """
    nothing = np.zeros((0, objective.width), np.float32)
    if not len(rows.targets):
        return Stacker(usual_gain, np.zeros(objective.width, np.float32), (), nothing)
    logits = as_logits(rows.scores, objective.width)
    fit = StackerFit([logits], rows.targets, rows.weights, objective, usual_gain)
    (gain,), bias, _ = fit.solve()
    alone = gain * logits + bias
    bases = _scaled_bases(fit, rows.tokens, alone)
    own = [basis[rows.tokens[feature]] for feature, basis in bases.items()]
    if own:  # A source must add to what the features say.
        (gain,), bias, matrix = fit.solve(np.hstack(own))
        alone = gain * logits + bias + np.hstack(own) @ matrix
    centres = {s: np.average(scores, 0, fit.weights) for s, scores in rows.sources.items()}
    centred = {s: (rows.sources[s] - centre).astype(np.float32) for s, centre in centres.items()}
    widths = _posterior_widths(fit, centred, alone)

    means = {
        source: agreements[source.task] * min(weights[source.task], 1) / usual_gain
        for source in centred
        if source.task in agreements
    }
    if means:
        named = np.sum([centred[source] @ mean for source, mean in means.items()], axis=0)
        both = StackerFit([logits, named], rows.targets, rows.weights, objective, usual_gain)
        gains, other_bias, matrix = both.solve(np.hstack(own) if own else None)
        other_bias = other_bias + (np.hstack(own) @ matrix if own else 0)
        losses = objective.losses(gains[0] * logits + gains[1] * named + other_bias, rows.targets)
        helps = fit.weights @ (objective.losses(alone, rows.targets) - losses) > 0
        fit, means = (both, means) if helps else (fit, {})

    sources = tuple(source for source in centred if source in widths or source in means)
    if not (sources or own):
        return Stacker(gain, bias, (), nothing)
    sizes = [len(centres[source]) for source in sources]
    factor = np.repeat([weights[s.task] * widths.get(s, 0) for s in sources], sizes)
    joined = np.hstack([logits[:, :0], *(centred[source] for source in sources)])
    gains, bias, matrix = fit.solve(np.hstack([joined * factor, *own]).astype(np.float32))
    matrix, *blocks = np.split(matrix, np.cumsum([len(factor), *(x.shape[1] for x in own)])[:-1])
    features = {f: basis @ block for (f, basis), block in zip(bases.items(), blocks, strict=True)}
    if not sources:
        return Stacker(gains[0], bias, (), nothing, features)
    matrix = (matrix * factor[:, None]).astype(np.float32)
    for source, block in zip(sources, np.split(matrix, np.cumsum(sizes)[:-1]), strict=True):
        if source in means:
            block[:] += gains[1] * means[source]
    bias = bias - np.concatenate([centres[source] for source in sources]) @ matrix
    return Stacker(gains[0], bias.astype(np.float32), sources, matrix, features)


def _scaled_bases(
    fit: "StackerFit", tokens: Mapping[Feature, Array], alone: Array
) -> dict[Feature, Array]:
    """Return the basis of each feature that helps, times the likeliest width of its prior.

    It is centred, so the last row, of zeros, makes an unknown value count as an average one.
    """
    bases = {}
    for feature, own in tokens.items():
        if not (known := own >= 0).any():
            continue
        basis = basis_of(feature)
        basis -= np.average(basis[own[known]], 0, fit.weights[known]).astype(np.float32)
        basis = np.pad(basis, ((0, 1), (0, 0)))
        evidence = [fit.log_bayes_factor(width * basis[own], alone) for width in _FEATURE_WIDTHS]
        if max(evidence) > _FEATURE_EVIDENCE:
            bases[feature] = basis * np.float32(_FEATURE_WIDTHS[np.argmax(evidence)])
    return bases


def _posterior_widths(
    fit: "StackerFit", sources: Mapping[SourceTask, Array], alone: Array
) -> dict[SourceTask, float]:
    """Return the width of a Gaussian prior for each source that may well help.

    Its variance is the slab's times the probability that the source helps, from prior odds of one
    to the number of sources. So a doubtful source counts a little, and like ones are averaged.
    """
    widths = {}
    for source, scores in sources.items():
        slab = _WIDTH / scores.shape[1] ** 0.5
        if (evidence := fit.log_bayes_factor(slab * scores, alone)) > _EVIDENCE:
            probability = 1 / (1 + len(sources) * np.exp(-evidence))
            if probability > _PROBABLE:
                widths[source] = slab * probability**0.5
    return widths


def _gaussian(point: Array) -> tuple[float, Array]:
    return point @ point / 2, point


class StackerFit:
    """Logits as each stage's times its gain, plus a bias, plus a matrix times sources' scores."""

    def __init__(
        self,
        stages: Sequence[Array],
        targets: Array,
        weights: Array,
        objective: Objective,
        usual_gain: float,
    ) -> None:
        self._stages, self._objective, self._usual = stages, objective, np.log(usual_gain)
        self._wanted = objective.wanted(targets).astype(np.float32)
        self.weights = objective.row_weights(targets, BALANCE) * weights
        self._precision = 1.0
        if objective.kind == "regression":
            noise = min(float(np.mean((stage - self._wanted) ** 2)) for stage in stages)
            self._precision = 1 / max(noise, 1e-3)

    def solve(
        self,
        sources: Array | None = None,
        prior: Callable[[Array], tuple[float, Array]] = _gaussian,
    ) -> tuple[list[float], Array, Array]:
        """Return the likeliest gains, bias and matrix.

        `prior` gives the penalty on a point, and its gradient. A point holds the log gains, the
        matrix and the bias, each as its distance from the usual value, in standard widths.
        """
        from scipy.optimize import minimize

        objective, width, count = self._objective, self._objective.width, len(self._stages)
        bias_width = np.float32(_BIAS_WIDTH[objective.kind])
        inputs = np.full((len(self._wanted), 1), bias_width)
        inputs = inputs if sources is None else np.hstack([sources, inputs])
        weights = self.weights * np.float32(self._precision)

        def unpacked(point: Array) -> tuple[list[float], Array]:
            gains = np.exp(self._usual + _LOG_GAIN_WIDTH * point[:count])
            return gains.tolist(), point[count:].reshape(-1, width).astype(np.float32)

        def loss(point: Array) -> tuple[float, Array]:
            gains, matrix = unpacked(point)
            scaled = [np.float32(g) * stage for g, stage in zip(gains, self._stages, strict=True)]
            expected, partitions = objective.respond(logits := sum(scaled, inputs @ matrix))
            losses = partitions - np.einsum("ij,ij->i", logits, self._wanted)
            errors = (expected - self._wanted) * weights[:, None]
            slopes = [np.einsum("ij,ij->i", errors, part).sum(dtype=np.float64) for part in scaled]
            gradient = np.append(_LOG_GAIN_WIDTH * np.array(slopes), inputs.T @ errors)
            penalty, pull = prior(point)
            return (weights * losses).sum(dtype=np.float64) + penalty, gradient + pull

        start = np.zeros(count + inputs.shape[1] * width)
        bounds = [(-12.0, 12.0)] * count + [(-np.inf, np.inf)] * (len(start) - count)
        options = {"maxiter": 100, "ftol": 1e-6}
        point = minimize(loss, start, jac=True, method="L-BFGS-B", bounds=bounds, options=options).x
        gains, matrix = unpacked(point)
        return gains, matrix[-1] * bias_width, matrix[:-1]

    def log_bayes_factor(self, scores: Array, logits: Array) -> float:
        """Return the evidence for adding these scores to the logits, with standard normal weights.

        It is Laplace's approximation around the logits, with the curvature taken as that of the
        scores times the mean one of the outputs.
        """
        expected, _ = self._objective.respond(logits)
        weights = self.weights.astype(np.float64)
        weighted = expected * weights[:, None]
        if self._objective.kind == "regression":
            outputs = np.ones((1, 1))
        elif self._objective.exclusive:
            outputs = (np.diag(weighted.sum(axis=0)) - weighted.T @ expected) / weights.sum()
        else:
            outputs = np.diag((weighted * (1 - expected)).sum(axis=0)) / weights.sum()
        output_sizes, output_axes = np.linalg.eigh(outputs)
        source_sizes, source_axes = np.linalg.eigh((scores * weights[:, None]).T @ scores)
        gradient = scores.T @ ((self._wanted - expected) * weights[:, None])
        # Unequal weights leave fewer effective rows than their sum.
        trust = self._precision * weights.sum() / (weights @ weights)
        gradient = trust * source_axes.T @ gradient @ output_axes
        curvature = trust * np.maximum(np.outer(source_sizes, output_sizes), 0)
        return float((gradient**2 / (1 + curvature) - np.log1p(curvature)).sum() / 2)
