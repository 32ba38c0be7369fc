from itertools import pairwise

import numpy as np
import pytest

import manyhead
from manyhead.data.folds import NEVER, assign_folds
from tests.samples import dataset, themed


def test_folds_are_seeded_and_stratified():
    found = dataset(([f"row {i}" for i in range(101)], ["a"] * 90 + ["b"] * 10 + ["once"]))
    folds = assign_folds(found, 0)
    assert np.bincount(folds[:90]).tolist() == [18] * 5
    assert np.bincount(folds[90:100]).tolist() == [2] * 5
    assert folds[100] == NEVER
    assert np.array_equal(folds, assign_folds(found, 0))
    assert not np.array_equal(folds, assign_folds(found, 1))


def test_repeats_stay_on_one_side():
    texts, labels = themed(40)
    folds = assign_folds(dataset((texts + [f" {t.upper()}" for t in texts], labels * 2)), 0)
    assert np.array_equal(folds[:40], folds[40:])
    pairs = list(pairwise(texts))
    folds = assign_folds(dataset((pairs + [p[::-1] for p in pairs], labels[1:] * 2)), 0)
    assert np.array_equal(folds[:39], folds[39:])


def test_groups_stay_on_one_side_and_a_repeat_joins_them():
    texts, labels = themed(60)
    texts[0] = texts[59]
    found = dataset(
        {"text": texts, "theme": labels, "user": [i // 6 for i in range(60)]}, group="user"
    )
    folds = assign_folds(found, 0).reshape(10, 6)
    assert (folds == folds[:, :1]).all()
    assert folds[0, 0] == folds[9, 0]
    assert len(np.unique(folds)) == 5


def test_a_time_column_holds_out_the_latest_rows():
    texts, labels = themed(30)
    table = {"text": texts, "theme": labels, "day": [f"2024-03-{30 - i:02}" for i in range(30)]}
    assert assign_folds(dataset(table, time="day"), 0).tolist() == [0] * 6 + [NEVER] * 24
    summary = manyhead.train(table, time="day").summary()["label"]
    assert (summary["held_out"], summary["held_out_rows"], summary["rows"]) == ("latest", 6, 30)
    table["day"][4] = "01/02/2024"
    with pytest.raises(manyhead.DataError, match=r"position 4: .*year first"):
        dataset(table, time="day")
