import numpy as np
import pytest

import manyhead
from manyhead import DataError, Task
from tests.samples import dataset, datasets, themed

TEXTS, THEMES = themed(60)
TOLD = {
    "single-label": ("yes", "no"),
    "multi-label": (["yes", "also"], ["no"]),
    "regression": (2.5, -2.5),
}


def contradicted(kind, heavy, pair=False):
    """Each text comes with both answers, and one of them weighs more."""
    inputs = {"text_a": TEXTS * 2, "text_b": TEXTS[::-1] * 2} if pair else {"text": TEXTS * 2}
    first = np.array([theme == "food" for theme in THEMES])
    labels = [TOLD[kind][int(side)] for side in (*first, *~first)]
    weights = np.repeat([9, 1] if heavy else [1, 9], len(TEXTS))
    return Task({**inputs, "label": labels, "w": weights}, kind=kind, row_weight="w"), labels


def check_heavy_rows_win(kind, pair=False, **settings):
    for heavy in True, False:
        task, labels = contradicted(kind, heavy, pair)
        inputs = list(zip(TEXTS, TEXTS[::-1], strict=True)) if pair else TEXTS
        found = manyhead.train(task, **settings).predict(inputs)
        wanted = labels[: len(TEXTS)] if heavy else labels[len(TEXTS) :]
        if kind == "regression":
            assert np.corrcoef(found, wanted)[0, 1] > 0.8
        else:
            same = [sorted(a) == sorted(b) for a, b in zip(found, wanted, strict=True)]
            assert np.mean(same) > 0.85


@pytest.mark.parametrize("kind", TOLD)
@pytest.mark.parametrize(
    "how", [{}, {"pair": True}, {"encoder": "dan", "epochs": 25, "patience": 25}]
)
def test_heavy_rows_win(kind, how):
    check_heavy_rows_win(kind, **how)


def test_the_unit_of_the_weights_does_not_matter_and_zero_leaves_a_row_out():
    data = {"text": [*TEXTS, "dog"], "label": [*THEMES, "other"], "w": [500] * 60 + [0]}
    weighted, plain = manyhead.train(data, row_weight="w"), manyhead.train((TEXTS, THEMES))
    assert weighted.labels() == plain.labels()
    np.testing.assert_allclose(weighted.predict_proba(TEXTS), plain.predict_proba(TEXTS), atol=1e-4)


def written(tmp_path, cells, delimiter=","):
    rows = zip(["text", *TEXTS], ["topic", *THEMES], ["trust", *cells * 60], strict=False)
    (path := tmp_path / "rows.csv").write_text("\n".join(map(delimiter.join, rows)))
    return path


@pytest.mark.parametrize(
    ("cells", "delimiter"), [(["0.5", "", " 3"], ","), (["0,5", "1", "3,0"], ";")]
)
@pytest.mark.parametrize("key", ["row_weight", "rows.row_weight"])
def test_weights_are_read_as_people_save_them_and_are_no_task(tmp_path, cells, delimiter, key):
    found = dataset(written(tmp_path, cells, delimiter), **{key: "trust"})
    np.testing.assert_allclose(found.train.weights[:3], np.array([0.5, 1, 3]) / 1.5)
    assert not found.unused


@pytest.mark.parametrize(
    ("cells", "message"),
    [
        (["1", "high"], "line 3.*'high'.*weight"),
        (["1", "-2"], "line 3.*-2.*weight"),
        (["0"], "is 0"),
    ],
)
def test_bad_weights_are_refused_with_their_place(tmp_path, cells, message):
    with pytest.raises(DataError, match=message):
        dataset(written(tmp_path, cells), row_weight="trust")


def test_joined_data_sets_keep_their_weights_against_each_other():
    gold = Task({"text": TEXTS[:30], "label": THEMES[:30], "w": [3] * 30}, row_weight="w")
    (found,) = datasets({"t": [gold, Task((TEXTS[30:], THEMES[30:]))]}).values()
    np.testing.assert_allclose(found.train.weights, np.repeat([1.5, 0.5], 30))
