import json

import numpy as np
import pytest

import manyhead
from manyhead.data.validation import report
from tests.io.exports import LABELS, ROWS, TEXTS, assert_read, delimited
from tests.samples import answers, dataset

HEADER = "text", "label"


def classes(write, folder, rows=ROWS):
    for number, (text, label) in enumerate(rows):
        path = write(f"{folder}/{label}/{number}.txt", f"{text}\r\n")
    return path.parents[1]


def test_a_folder_for_each_class(write):
    rows = [*ROWS, ("Two\nlines", "training")]
    folder = classes(write, "set", rows)
    for name in "README.txt", "heat/.DS_Store", "heat/README", ".git/x", "__MACOSX/heat/x":
        write(f"set/{name}", "no row")
    texts, labels = map(list, zip(*sorted(rows, key=lambda row: row[1]), strict=True))
    assert_read(folder, labels, texts)


def test_class_folders_in_splits(write, caplog):
    folder = classes(write, "set/train", [*ROWS, ("Not labelled", "unsup")]).parent
    classes(write, "set/test", ROWS[:2])
    write("set/train/urls_pos.txt", "no row")
    assert report(dataset(folder))["rows"] == {"train": 7, "test": 2}
    assert "unsup holds unlabelled texts" in caplog.text


@pytest.mark.parametrize("inner", ["", "/test"])
def test_class_folders_are_predicted_as_one_table(write, run, desk_folder, tmp_path, inner):
    classes(write, f"set{inner}", rows := [*ROWS, ("Two\nlines", "power")])
    classes(write, f"set{inner and '/train'}", rows)
    lines = run("predict", desk_folder, tmp_path / "set", "--json").out.splitlines()
    found = [(row["text"], row["label"]) for row in map(json.loads, lines)]
    assert sorted(found) == sorted(rows * (1 + bool(inner)))
    run("embed", desk_folder, tmp_path / "set", "-o", tmp_path / "v.npy")
    assert len(np.load(tmp_path / "v.npy")) == len(found)


@pytest.mark.parametrize(
    "names",
    [
        ("train.csv", "validate.csv", "test.csv"),
        ("train.csv", "eval.csv", "holdout.csv"),
        ("traindata.csv", "valdata.csv", "tst.csv"),
        ("trainSet.csv", "devel.csv", "testset.csv"),
        ("data/train-00000-of-00001.csv", "data/valid-00000-of-00001.csv", "data/test.csv"),
        ("train/part-0.csv", "val/part-0.csv", "test/part-0.csv"),
    ],
)
def test_usual_names_of_splits(write, tmp_path, names):
    for name, size in zip(names, (7, 3, 2), strict=True):
        write(name, delimited(ROWS[:size], HEADER))
    assert report(dataset(tmp_path))["rows"] == {"train": 7, "dev": 3, "test": 2}


def test_a_file_that_is_not_read_is_named(write, tmp_path, caplog):
    for name, size in ("train", 7), ("dev", 3), ("eval", 2), ("more", 2):
        write(f"{name}.csv", delimited(ROWS[:size], HEADER))
    write("other.tsv", delimited(ROWS, HEADER, delimiter="\t"))
    assert len(dataset(tmp_path).dev) == 3
    assert "'more.csv', 'other.tsv' is not read" in caplog.text
    assert "and not 'eval.csv'" in caplog.text


@pytest.mark.parametrize("row", [list, lambda row: dict(zip(HEADER, row, strict=True))])
def test_splits_in_one_file(write, row):
    parts = {"val": ROWS[:3], "train": ROWS, "test": ROWS[:2], "oos_train": [("Sing to me", "oos")]}
    path = write("t.json", json.dumps({key: [*map(row, rows)] for key, rows in parts.items()}))
    found = dataset(path)
    assert (found.train.inputs, answers(found)) == ([*TEXTS, "Sing to me"], [*LABELS, "oos"])
    assert report(found)["rows"] == {"train": 8, "dev": 3, "test": 2}
    model = manyhead.train(path, vectors="none")
    assert model.evaluate(path, details=True)["t"]["rows"] == 2


def test_a_column_of_splits_is_not_passed_over_in_silence(caplog):
    dataset({"text": TEXTS, "label": LABELS, "split": ["train"] * 5 + ["test"] * 2})
    assert "whatever 'split' says" in caplog.text
