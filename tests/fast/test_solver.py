import numpy as np
import pytest

import manyhead
from manyhead.fast import solver
from tests.samples import themed

TEXTS, THEMES = themed(45)
HARD = {
    "high cost": ((TEXTS * 2, THEMES + THEMES[1:] + THEMES[:1]), 100),
    "many copies": ((["thank you"] * 603 + TEXTS, ["animal"] * 600 + ["rare"] * 3 + THEMES), 0.6),
}


@pytest.mark.parametrize("case", HARD)
def test_texts_that_recur_with_other_labels_converge_or_are_reported(case, caplog, monkeypatch):
    data, cost = HARD[case]
    manyhead.train({"t": data}, cost=cost)
    assert "converge" not in caplog.text
    monkeypatch.setattr(solver, "_MOST_SWEEPS", 20)
    manyhead.train({"t": data}, cost=cost)
    assert caplog.text.count("Task 't' did not converge") == 1
    assert "Lower its cost" in caplog.text


def test_a_text_with_two_labels_scores_alike_for_both():
    data, cost = HARD["high cost"]
    scores = manyhead.train(data, cost=cost).embed(TEXTS, "label", normalize=False)
    assert np.abs(np.sort(scores)[:, 1:]).max() < 0.1  # The optimum is 0, between -1 and +1.
