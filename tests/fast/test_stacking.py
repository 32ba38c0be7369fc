import numpy as np

from manyhead.fast.stacker import Stacker
from manyhead.fast.stacking import Evidence, matched


def test_matched_biases_answer_each_class_as_often_as_it_occurs():
    rng = np.random.default_rng(0)
    truth = rng.choice(3, 3000, p=[0.7, 0.2, 0.1])
    own = (np.eye(4)[truth] + rng.normal(size=(3000, 4))).astype(np.float32)
    own[:, 3] -= 9  # A class with no held-out rows.
    stacker = Stacker(1.0, np.zeros(4, np.float32), (), np.zeros((0, 4), np.float32))
    moved = matched(stacker, Evidence(own, {}, truth, np.ones(len(truth), np.float32)))
    for tuned, fits in (stacker, False), (moved, True):
        shares = np.bincount(tuned.apply(own, {}).argmax(axis=1)) / 3000
        assert np.allclose(shares, [0.7, 0.2, 0.1], atol=0.03) == fits
    assert moved.bias[3] == 0
