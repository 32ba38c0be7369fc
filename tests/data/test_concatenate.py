import pytest

import manyhead
from manyhead import Task
from tests.samples import answers, dataset, datasets, themed

FIRST = "text,label\none,yes\ntwo,no\n"
SECOND = "Sentence;Class\nthree;maybe\nfour;yes\n"


def test_data_sets_with_other_columns_and_labels_make_one_task(write, caplog):
    found = dataset({"all": [write("a.csv", FIRST), write("b.csv", SECOND)]})
    assert (found.name, found.train.inputs) == ("all", ["one", "two", "three", "four"])
    assert answers(found) == ["yes", "no", "maybe", "yes"]
    assert "b.csv adds the labels 'maybe'" in caplog.text


def test_a_repeated_name_joins_and_a_repeated_file_name_does_not(write, run):
    a, b = write("a/t.csv", FIRST), write("b/t.csv", SECOND)
    assert "yes (2), no (1), maybe (1)" in run("check", f"all={a}", f"all={b}").out
    with pytest.raises(manyhead.ManyheadError, match="'t'"):
        datasets([a, b])


def test_dev_rows_come_from_the_parts_that_have_them():
    found = dataset({"all": [Task(themed(9)), Task(themed(6, 1), dev=themed(3, 2))]})
    assert (len(found.train), found.dev.inputs) == (15, themed(3, 2)[0])


def test_sets_of_labels_keep_their_meaning():
    first, second = [["b"], ["b", "c"]], [["a", "c"], ["a"]]
    found = dataset({"all": [Task((["1", "2"], first)), Task((["3", "4"], second))]})
    assert [set(labels) for labels in answers(found)] == [set(labels) for labels in first + second]


def test_texts_and_pairs_are_not_joined():
    pairs = Task(([("a", "b"), ("c", "d")], ["yes", "no"]))
    with pytest.raises(manyhead.DataError, match=r"cannot join .* single texts.* pairs"):
        dataset({"all": [Task(themed(6)), pairs]})
