import numpy as np
import pytest
from scipy.stats import ttest_ind

from manyhead.research.claims import Claim, Gain, over_rows, over_seeds


@pytest.mark.parametrize(
    ("gain", "least", "verdict"),
    [
        (0.02, 0, "holds"),
        (0.005, 0, "cannot tell"),
        (-0.005, 0, "cannot tell"),
        (-0.02, 0, "does not hold"),
        (0.005, -0.01, "holds"),
    ],
)
def test_a_verdict_needs_the_whole_interval_on_one_side(gain, least, verdict):
    assert Claim("", "a", "b", least).judged("", Gain(gain, 0.01), None).verdict == verdict


def test_the_interval_over_seeds_is_welchs():
    better, worse = [0.7, 0.74, 0.71], [0.6, 0.69, 0.66, 0.61]
    gain, error = over_seeds([better], [worse])
    wanted = ttest_ind(better, worse, equal_var=False).confidence_interval()
    assert (gain - error, gain + error) == pytest.approx(tuple(wanted))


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
