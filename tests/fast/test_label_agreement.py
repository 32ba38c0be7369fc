import numpy as np
import pytest

import manyhead
from manyhead.fast.label_agreement import label_agreements

OURS = ["negative", "positive"]


@pytest.fixture(scope="module")
def table():
    return manyhead.train({}).family.table


def test_a_label_speaks_for_the_one_with_its_name(table):
    sources = {"three": (["positive", "neutral", "negative"], 3), "two": (OURS[::-1], 1)}
    found = label_agreements(OURS, sources, table)
    assert np.sign(found["three"][[0, 2]]).tolist() == [[-1, 1], [1, -1]]
    assert np.sign(found["two"]).tolist() == [[1, -1]]


@pytest.mark.parametrize(
    ("ours", "theirs"),
    [(OURS, ["billing", "shipping"]), *((same, same) for same in ([0, 1], "01", [False, True]))],
)
def test_other_words_and_numbers_suggest_nothing(table, ours, theirs):
    assert label_agreements(ours, {"other": (theirs, 1)}, table) == {}


def test_each_of_many_sources_that_agree_counts_less(table):
    one, many = (
        label_agreements(OURS, {str(n): (OURS, 1) for n in range(count)}, table)["0"]
        for count in (1, 100)
    )
    assert 0 < many[0, 1] < one[0, 1] / 5
