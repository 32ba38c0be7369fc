import numpy as np
import pytest
from scipy.stats import ttest_rel

from manyhead.research.claims import Claim, Gain, over_rows, over_seeds


@pytest.mark.parametrize(
    ("gain", "error", "least", "verdict"),
    [
        (0.02, 0.01, 0, "holds"),
        (0.005, 0.01, 0, "cannot tell"),
        (-0.005, 0.01, 0, "cannot tell"),
        (-0.02, 0.01, 0, "does not hold"),
        (0.005, 0.01, -0.01, "holds"),
        (0.002, 0.007, 0, "the effect is small"),
        (-0.002, 0.007, 0, "the effect is small"),
        (0.004, 0.003, 0, "holds"),
    ],
)
def test_a_verdict_needs_the_whole_interval_on_one_side_or_near_zero(gain, error, least, verdict):
    assert Claim("", "a", "b", least).judged("", Gain(gain, error), None).verdict == verdict


def test_the_interval_over_seeds_is_paired_on_those_that_both_have():
    better, worse = [0.7, 0.74, 0.71], [0.6, 0.69, 0.66, 0.1]
    gain, error = over_seeds([better], [worse])
    wanted = ttest_rel(better, worse[:3]).confidence_interval()
    assert (gain - error, gain + error) == pytest.approx(tuple(wanted))


def test_over_several_tasks_it_covers_the_truth_and_leaves_out_the_luck_of_a_seed():
    rng, gains = np.random.default_rng(0), []
    for _ in range(400):
        luck = rng.normal(0, 0.1, (6, 3))
        noise = rng.normal(0, 0.01, (2, 6, 3)) * np.linspace(0.5, 2, 6)[:, None]
        gains.append(over_seeds((luck + noise[0] + 0.02).tolist(), (luck + noise[1]).tolist()))
    assert 0.92 <= np.mean([abs(gain - 0.02) < error for gain, error in gains]) <= 0.98
    assert np.mean([error for _, error in gains]) < 0.015


def test_the_interval_over_rows_covers_the_truth_as_often_as_it_says():
    rng, covered = np.random.default_rng(0), []
    for _ in range(200):
        ease = [rng.random((1, rows)) for rows in (300, 1000)]  # Both systems find the same hard.
        better, worse = (
            [np.where(rng.random(e.shape) < 0.8, e, rng.random(e.shape)) < share for e in ease]
            for share in (0.8, 0.75)
        )
        gain, error = over_rows(better, worse)
        covered.append(abs(gain - 0.05) < error)
    assert 0.91 <= np.mean(covered) <= 0.98


def test_seeds_that_disagree_widen_it():
    ease = np.random.default_rng(0).random(2000)
    steady, shaky = (ease < np.array(shares)[:, None] for shares in ([0.8] * 3, [0.7, 0.8, 0.9]))
    worse = [ease[None] < 0.75]
    assert over_rows([shaky], worse).error > 5 * over_rows([steady], worse).error
