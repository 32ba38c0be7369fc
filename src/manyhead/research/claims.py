"""A paper's claim, the gain that was measured for it with a 95% interval, and the verdict."""

import math
from collections.abc import Sequence
from statistics import mean, variance
from typing import NamedTuple, TypeAlias

import numpy as np

from manyhead.arrays import Array
from manyhead.research.experiment import Printed

Runs: TypeAlias = Sequence[Sequence[float]]  # A system's scores, by task and then by seed.

_RESAMPLES = 4000
_SMALL = 0.01  # One point.


class Gain(NamedTuple):
    mean: float
    error: float  # Half the width of the interval.


class Finding(NamedTuple):
    claim: str
    better: str
    worse: str
    on: str
    gain: float
    low: float
    high: float
    paper: float | None
    verdict: str


class Claim(NamedTuple):
    """That the row `better` gains more than `least` over the row `worse`."""

    text: str
    better: str
    worse: str
    least: float = 0.0

    def judged(self, on: str, gain: Gain, paper: float | None) -> Finding:
        low, high = gain.mean - gain.error, gain.mean + gain.error
        if low > self.least:
            verdict = "holds"
        elif high <= self.least:
            verdict = "does not hold"
        else:
            verdict = "the effect is small" if max(-low, high) < _SMALL else "cannot tell"
        return Finding(self.text, self.better, self.worse, on, gain.mean, low, high, paper, verdict)


def over_seeds(better: Runs, worse: Runs) -> Gain:
    """The gain in the mean over tasks, each of which has runs of its own.

    Runs are compared seed by seed, as far as both systems have seeds, and a single run counts as
    exact. For one task this is the paired t interval. Several are joined as by Welch.
    """
    from scipy.stats import t

    gains = [_paired(*runs) for runs in zip(better, worse, strict=True)]
    gain = mean(map(mean, gains))
    parts = [(variance(g) / len(g) / len(gains) ** 2, len(g) - 1) for g in gains if len(g) > 1]
    if not (total := sum(part for part, _ in parts)):
        return Gain(gain, 0.0)
    freedom = total**2 / sum(part**2 / degrees for part, degrees in parts)
    return Gain(gain, float(t.ppf(0.975, freedom)) * math.sqrt(total))


def _paired(better: Sequence[float], worse: Sequence[float]) -> list[float]:
    seeds = min((len(runs) for runs in (better, worse) if len(runs) > 1), default=1)
    return np.subtract(better[:seeds], worse[:seeds]).tolist()


def over_rows(better: Sequence[Array], worse: Sequence[Array]) -> Gain:
    """The gain in mean accuracy. For each task, an array marks each seed's right test rows.

    The rows are resampled, for both systems alike. Where there are several seeds, their spread
    widens the interval.
    """
    rng, draws = np.random.default_rng(0), np.zeros(_RESAMPLES)
    for ours, theirs in zip(better, worse, strict=True):
        gains, counts = np.unique(ours.mean(axis=0) - theirs.mean(axis=0), return_counts=True)
        rows = counts.sum()
        draws += rng.multinomial(rows, counts / rows, _RESAMPLES) @ gains / rows / len(better)
    low, high = np.quantile(draws, [0.025, 0.975])
    # One model serves all tasks, so a seed has one score.
    means = (np.mean([hits.mean(axis=1) for hits in side], axis=0) for side in (better, worse))
    gain, error = over_seeds(*([scores.tolist()] for scores in means))
    return Gain(gain, math.hypot(error, (high - low) / 2))


def table_of(findings: Sequence[Finding], note: str) -> Printed:
    def points(value: float | None) -> str:
        return "" if value is None else f"{round(100 * value, 1) + 0:+.1f}"

    lines = [
        [
            *(f.claim, f"{f.better} over {f.worse}", f.on, points(f.gain)),
            *(f"{points(f.low)} to {points(f.high)}", points(f.paper), f.verdict),
        ]
        for f in findings
    ]
    header = ["claim", "rows", "on", ">gain", ">95% interval", ">paper", "verdict"]
    return Printed("Claims: gains in points", header, lines, note)
