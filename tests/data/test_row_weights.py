import numpy as np
import pytest

import manyhead
from manyhead import DataError, Task
from tests.data.contradictions import TEXTS, THEMES, TOLD, check_heavy_rows_win
from tests.samples import dataset, datasets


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
def test_weights_are_read_as_people_save_them_and_are_no_task(
    tmp_path, cells, delimiter, key, caplog
):
    found = dataset(written(tmp_path, cells, delimiter), **{key: "trust"})
    np.testing.assert_allclose(found.train.weights[:3], np.array([0.5, 1, 3]) / 1.5)
    assert not found.unused
    assert ("line 3: 'trust' has no weight" in caplog.text) == ("" in cells)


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
