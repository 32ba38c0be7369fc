"""Whatever is passed over, merged or guessed is said aloud."""

import numpy as np
import pandas as pd
import polars as pl
import pytest

import manyhead
from tests.samples import EXAMPLES, answers, dataset, themed

ROWS = "".join(f"{text},{label}\n" for text, label in zip(*themed(30), strict=True))


@pytest.mark.parametrize("command", ["predict", "embed"])
def test_a_first_row_that_may_be_a_text(run, write, desk_folder, tmp_path, command):
    out = ["-o", tmp_path / "v.npy"] if command == "embed" else []
    sentences, words = (
        write("a.csv", "Where is my parcel?\nRefund\n"),
        write("b.csv", "Refund\nHi\n"),
    )
    assert "--format lines" in run(command, desk_folder, sentences, *out, status=2).err
    assert "'Refund' is taken as the header" in run(command, desk_folder, words, *out).err
    assert "Warning" not in run(command, desk_folder, sentences, "--format=lines", *out).err


@pytest.mark.parametrize(
    ("content", "warning"),
    [
        ("text\none\n\n\ntwo\n\n", "lacks 2 empty"),
        ('id,text\n1,"a\nb\r\nc"\n,\n2,d\n', "lacks 1 empty"),
        ("id,text\n1,\n2,d\n", "1 of 2 rows have no text"),
        ('id,text\n1,"a\n\nb"\n2,d\n', None),
    ],
)
def test_predict_counts_empty_rows_and_texts(run, write, desk_folder, content, warning):
    notes = run("predict", desk_folder, write("a.csv", content)).err
    assert warning in notes if warning else not notes


def test_evaluate_counts_them_too(desk, write, caplog):
    desk.evaluate(write("a.csv", "text,topic\n,billing\nhello,\nrefund,returns\n"))
    assert "1 of 3 rows have no label" in caplog.text
    assert "1 of 3 rows have no text" in caplog.text


def test_two_stray_quotes(write, caplog):
    dataset(write("a.csv", f'text,label\n"Dear all\nhello",food\n{ROWS}'))
    assert "quotes" not in caplog.text
    dataset(write("a.csv", f'text,label\n"one,food\ntwo,city\nthree",food\n{ROWS}'))
    assert "one row of lines 2 to 4" in caplog.text


def test_unused_files_of_a_split(write, caplog):
    write("set/train_part2.csv", f"text,label\n{ROWS}")
    dataset(write("set/train.csv", f"text,label\n{ROWS}").parent)
    assert "not 'train_part2.csv'" in caplog.text


def test_codes_that_look_like_numbers(caplog):
    manyhead.train((themed(30)[0], ["1.1", "1.2", "2.1"] * 10))
    assert "only 3 values" in caplog.text


def test_columns_of_ticks(write):
    path = write("a.csv", "text,cheap,fast\nit is one,x,\nit is two,,\nit is three,x,x\n")
    with pytest.raises(manyhead.DataError, match="ticks"):
        dataset(path)
    assert answers(dataset(path, kind="multi-label")) == [["cheap"], [], ["cheap", "fast"]]


@pytest.mark.parametrize("frame", [pd.DataFrame, pl.DataFrame])
def test_a_frame_is_read_by_the_names_of_its_columns(desk, frame):
    texts = ["I was charged twice", "Where is my parcel?"]
    table = frame({"id": ["a", "b"], "text": texts})
    assert desk.predict(table, "topic") == desk.predict(texts, "topic")
    assert desk.annotate(table) == desk.annotate(texts)
    assert np.array_equal(desk.embed(table), desk.embed(texts))
    pairs = frame({"text_b": texts, "text_a": ["x", "y"]})
    assert desk.annotate(pairs) == desk.annotate([("x", texts[0]), ("y", texts[1])])
    with pytest.raises(manyhead.DataError, match="the model reads"):
        desk.predict(frame({"a": texts, "b": texts}))


def test_keep_never_drops_columns_from_the_input_itself(run, write, desk_folder):
    path = write("a.csv", content := "id,text\n1,hello\n")
    assert "would lose" in run("predict", desk_folder, path, "-o", path, "--keep=id", status=2).err
    assert path.read_text() == content


@pytest.mark.parametrize(
    ("content", "warning"),
    [
        (b"6 2\ndog 1 2\ncat 2 1\n", "has 2 of the 6 vectors"),
        (b"hund 1 2\nkatze 2 1\n", "only 0% of the words"),
        (b"dog 1 2\ncaf\xe9 2 1\n", "1 words that are not UTF-8"),
    ],
)
def test_vectors_that_are_cut_off_foreign_or_garbled(write, caplog, content, warning):
    manyhead.train(themed(9), vectors=write("v.txt", content))
    assert warning in caplog.text


@pytest.mark.parametrize(
    "extra",
    [("--encoder=dan", "--set=checkpoints={}/run"), ("--report={}/a.html",)],
    ids=["checkpoints", "report"],
)
def test_nothing_else_goes_into_the_models_folder(run, tmp_path, extra):
    flags = [flag.format(tmp_path / "model") for flag in extra]
    done = run("train", EXAMPLES / "tickets.csv", "-o", tmp_path / "model", *flags, status=2)
    assert "for the model alone" in done.err
    assert "Training" not in done.err
