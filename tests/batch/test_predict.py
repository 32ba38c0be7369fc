import csv
import datetime
import gzip
import io
import json
import os
import signal
import subprocess
import sys
import time

import openpyxl
import pandas as pd
import pyarrow as pa
import pyarrow.parquet
import pytest

import manyhead
from manyhead.arrays import StringArray
from tests.samples import EXAMPLES, themed

ADDED = ["topic_predicted", "topic_confidence", "urgency_predicted", "urgency_confidence"]
FORMULAS = ["=1+1", "+SUM(A1)", "-2+3", "@user", "\t=1", " =1"]
posix = pytest.mark.skipif(os.name != "posix", reason="needs signals and terminals")


def parsed(text, **dialect):
    return list(csv.reader(io.StringIO(text, newline=""), **dialect))


def as_csv(rows):
    out = io.StringIO()
    csv.writer(out).writerows(rows)
    return out.getvalue()


def test_rows_order_and_columns_are_kept(run, desk, desk_folder, write):
    texts = ["my invoice", "", 'a "lost",\r\nparcel', "cr\ronly"] * 2500
    rows = [["id", "Text", "note"], *([f"{i:05}", text, "é"] for i, text in enumerate(texts))]
    header, *found = parsed(run("predict", desk_folder, write("t.csv", as_csv(rows))).out)
    assert [header, *(row[:3] for row in found)] == [rows[0] + ADDED, *rows[1:]]
    assert [row[3] for row in found] == desk.predict(texts, "topic")
    assert float(found[0][4]) == pytest.approx(
        desk.predict_proba(texts[:1], "topic").max(), abs=1e-4
    )


def test_an_empty_row_stays_empty(run, desk_folder, write):
    out = run(
        "predict", desk_folder, write("t.csv", "id,text\n1,my invoice\n,\n3,my invoice\n")
    ).out
    _, first, empty, last = parsed(out)
    assert (first[2], set(empty), last[2]) == ("billing", {""}, "billing")


def test_a_text_that_was_cut_is_marked(run, tmp_path):
    settings = {"encoder": "dan", "epochs": 1, "vectors": "none", "max_words": 8}
    manyhead.train({"t": themed(12)}, **settings).save(tmp_path / "m")
    texts = "a dog\n" + "a dog " * 5 + "\n"
    rows = parsed(run("predict", tmp_path / "m", stdin=texts).out, delimiter="\t")
    assert [row[-1] for row in rows] == ["t_truncated", "False", "True"]
    lines = run("predict", tmp_path / "m", "--json", stdin=texts).out.splitlines()
    assert [json.loads(x)["predictions"]["t"].get("truncated") for x in lines] == [None, True]


def test_choosing_tasks_columns_a_floor_and_more_labels(run, desk_folder):
    options = "--task", "topic", "--keep", "id", "--min-confidence", 1, "--top-k", 2
    header, first, *_ = parsed(run("predict", desk_folder, EXAMPLES / "new.csv", *options).out)
    assert header[:4] == ["id", *ADDED[:2], "topic_top1"]
    assert (len(header), first[1], first[3]) == (7, "", "billing")


@pytest.mark.parametrize(
    ("stdin", "texts"),
    [
        ('Question, about my bill\n\n"lost\n', ["Question, about my bill", "", '"lost']),
        ("thanks a lot;title\n", ["thanks a lot;title"]),
        ("id,text\n1,my bill\n", ["my bill"]),
        ('{"text": "my bill"}\n', ["my bill"]),
        ("", []),
    ],
)
def test_standard_input_gives_the_records_of_annotate(run, desk, desk_folder, stdin, texts):
    rows = [
        json.loads(line)
        for line in run("predict", desk_folder, "--json", stdin=stdin).out.splitlines()
    ]
    assert [row["text"] for row in rows] == texts
    assert [row["predictions"] for row in rows] == desk.annotate(texts)


def test_pairs_from_a_table_or_from_lines(run, desk, desk_folder):
    header, *_ = parsed(run("predict", desk_folder, EXAMPLES / "new_pairs.csv").out)
    assert header == ["text_a", "text_b", "duplicates_predicted", "duplicates_confidence"]
    done = run("predict", desk_folder, "--task", "duplicates", "--json", stdin="a dog\ta cat\n")
    assert [json.loads(done.out)["predictions"]] == desk.annotate([("a dog", "a cat")])


def test_a_model_remembers_its_columns(run, write, tmp_path):
    texts, labels = themed(30)
    table = {"head": ["so"] * 30, "rest": texts, "kind": labels}
    manyhead.train({"kind": manyhead.Task(table, text=["head", "rest"])}).save(tmp_path / "m")
    path = write("t.csv", "text,REST,head\nrome,dog,a\n")
    assert parsed(run("predict", tmp_path / "m", path).out)[1][3] == "animal"
    assert parsed(run("predict", tmp_path / "m", path, "--text", "text").out)[1][3] == "city"


def test_a_header_alone_and_a_second_run(run, desk_folder, write):
    out = run("predict", desk_folder, write("t.csv", "id,text\n")).out
    assert parsed(out) == [["id", "text", *ADDED]]
    assert "--keep" in run("predict", desk_folder, write("t.csv", out), status=2).err


def test_another_tools_confidence_is_kept(run, desk_folder, write):
    done = run("predict", desk_folder, write("t.csv", "text,topic_confidence\nmy invoice,7\n"))
    row = dict(zip(*parsed(done.out), strict=True))
    assert float(row["manyhead_topic_confidence"]) <= 1 < float(row["topic_confidence"])
    assert "manyhead_" in done.err


READERS = {
    "out.csv": pd.read_csv,
    "out.tsv": lambda path: pd.read_csv(path, sep="\t"),
    "out.csv.gz": lambda path: pd.read_csv(io.BytesIO(gzip.decompress(path.read_bytes()))),
    "out.jsonl": lambda path: pd.read_json(path, lines=True),
    "out.json": pd.read_json,
    "out.parquet": pd.read_parquet,
    "out.xlsx": pd.read_excel,
}


@pytest.mark.parametrize("name", READERS)
def test_each_output_format_holds_each_kind_of_answer(run, write, tmp_path, name):
    texts, labels = themed(60)
    table = {
        "text": texts,
        "one": labels,
        "many": [[x, "all"] for x in labels],
        "size": [len(x) + i % 2 / 10 for i, x in enumerate(labels)],
    }
    manyhead.train(table, vectors="none").save(tmp_path / "m")
    run(
        "predict",
        tmp_path / "m",
        write("t.jsonl", '{"text": "a dog"}\n{"text": "rome", "late": 7}\n'),
        "-o",
        tmp_path / name,
    )
    found = READERS[name](tmp_path / name)
    many = found["many_predicted"][0]
    assert found["one_predicted"].tolist() == ["animal", "city"]
    assert list(json.loads(many) if isinstance(many, str) else many) == ["all", "animal"]
    assert found["size_predicted"][0] > found["size_predicted"][1]
    assert found["late"][1] == 7


@pytest.mark.parametrize("name", READERS)
def test_half_a_surrogate_pair_is_spelled_out_in_every_format(run, desk_folder, write, name):
    half = "my invoice \ud83d"
    late = {"text": half, "tags": [half], "data": {half: half}, half: 1}
    rows = [{**late, "text": "é 😀", "tags": ["a"]}, late]
    path = write("t.jsonl", "\n".join(map(json.dumps, rows)))
    run("predict", desk_folder, path, "-o", out := path.with_name(name))
    if "json" in name:
        text = out.read_text("utf-8")
        written = json.loads(text if name == "out.json" else f"[{','.join(text.splitlines())}]")
        assert [{key: row[key] for key in late} for row in written] == rows
        return
    table, spelled = READERS[name](out), "my invoice \\ud83d"
    assert table["text"].tolist() == ["é 😀", spelled]
    assert (table[spelled][1], table["topic_predicted"][1]) == (1, "billing")
    assert list(table["tags"][1]) == ([spelled] if "parquet" in name else [*f'["{spelled}"]'])


def test_parquet_keeps_its_types(run, desk_folder, tmp_path):
    table = pa.table(
        {
            "text": ["a", None],
            "n": pa.array([None, 2], pa.int8()),
            "day": [datetime.date(2024, 1, 2)] * 2,
            "s": [{"x": 1}] * 2,
        }
    )
    pyarrow.parquet.write_table(table, tmp_path / "t.parquet")
    run("predict", desk_folder, tmp_path / "t.parquet", "-o", tmp_path / "out.parquet")
    assert pyarrow.parquet.read_table(tmp_path / "out.parquet").select(range(4)).equals(table)


def test_semicolons_stay_and_bring_decimal_commas(run, desk_folder, write):
    _, row = parsed(
        run("predict", desk_folder, write("t.csv", "text;n\nmy bill;1,5\n")).out, delimiter=";"
    )
    assert (row[1], row[3][:2]) == ("1,5", "0,")


def test_text_stays_text_in_a_spreadsheet(run, desk_folder, write, tmp_path):
    texts = [*FORMULAS, "-2", "+1.5e3", "007"]
    path = write("t.csv", as_csv([["text", "=name"], *([text, "\x07"] for text in texts)]))
    header, *rows = parsed(run("predict", desk_folder, path).out)
    assert [header[1], *(row[0] for row in rows)] == [
        f"'{t}" for t in ["=name", *FORMULAS]
    ] + texts[-3:]
    assert [row[0] for row in parsed(run("predict", desk_folder, path, "--exact").out)[1:]] == texts
    run("predict", desk_folder, path, "-o", tmp_path / "out.xlsx")
    page = openpyxl.load_workbook(tmp_path / "out.xlsx").active
    assert [cell.value for cell in page["A"][1:]] == [*FORMULAS, -2, "+1.5e3", "007"]
    assert "f" not in {cell.data_type for row in page for cell in row}


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("t.csv", b"id,text\n1,a\n2,b,c\n3,d\n"),
        ("t.csv", b'id,text\n1,a\n2,"b\n3,d\n'),
        ("t.csv", "id,text\n1,éé\n".encode() + b"2,\xff\n3,d\n"),
        ("t.jsonl", b'{"id": 1, "text": "a"}\n\n{"id": 2}\n{"id": 3, "text": "d"}\n'),
        ("t.txt", "éé\n".encode() + b"\n\xff\nd\n"),
    ],
)
def test_a_bad_row_stops_the_run_or_is_marked_and_counted(run, desk_folder, write, name, content):
    path, out = write(name, content), write("out.csv", "earlier")
    assert f"{name}, line 3" in run("predict", desk_folder, path, "-o", out, status=2).err
    assert out.read_text() == "earlier"
    assert len(list(out.parent.iterdir())) == 2
    assert "Skipped 1 of" in run("predict", desk_folder, path, "-o", out, "--on-error", "skip").err
    *_, bad, last = csv.DictReader(io.StringIO(out.read_text()))
    assert (bad["topic_predicted"], bad["manyhead_error"][:6]) == ("", "line 3")
    assert (last["text"], last["manyhead_error"], bool(last["topic_predicted"])) == ("d", "", True)


def started(*arguments, **streams):
    command = [sys.executable, "-m", "manyhead", "predict", *map(str, arguments)]
    return subprocess.Popen(command, stdin=subprocess.PIPE, **streams)


@posix
def test_a_pipe_is_answered_line_by_line_and_a_terminal_gets_no_controls(desk_folder):
    import pty
    import select

    ours, theirs = pty.openpty()
    with started(desk_folder, stdout=theirs) as process:
        process.stdin.write(b"my invoice \x1b]0;title\x07\n")
        process.stdin.flush()
        seen = b""
        while b"billing" not in seen and select.select([ours], [], [], 120)[0]:
            seen += os.read(ours, 4096)
    os.close(ours)
    os.close(theirs)
    assert b"\\x1b]0;title\\x07\tbilling" in seen


@posix
@pytest.mark.parametrize("name", ["SIGINT", "SIGTERM", "SIGHUP", "SIGKILL"])
def test_an_interrupted_run_leaves_no_output_under_its_name(run, desk_folder, tmp_path, name):
    out = tmp_path / f"{'long' * 20}.csv"

    def heard():  # The tests themselves may run under nohup.
        signal.signal(signal.SIGHUP, signal.SIG_DFL)
        signal.signal(signal.SIGINT, signal.SIG_DFL)

    with started(desk_folder, "-o", out, stderr=subprocess.PIPE, preexec_fn=heard) as process:
        process.stdin.write(b"my invoice\n")
        process.stdin.flush()
        while process.poll() is None and not any(p.stat().st_size for p in tmp_path.glob(".*ial")):
            time.sleep(0.05)
        process.send_signal(getattr(signal, name))
        assert process.wait() not in (0, 1, 2)
        assert b"Traceback" not in process.stderr.read()
    assert sorted(p.suffix for p in tmp_path.iterdir()) == [".lock", ".partial"] * (
        name == "SIGKILL"
    )
    run("predict", desk_folder, "-o", out, stdin="my invoice\n")
    assert [*tmp_path.iterdir()] == [out]


def test_json_keeps_times_and_durations_as_csv_has_them(run, desk_folder, tmp_path):
    moment = pd.Timestamp("2020-01-02 03:04:05.123456789")
    cells = {"text": ["a"], "at": [moment], "long": [pd.Timedelta(1)], "raw": [b"\xff"]}
    pd.DataFrame(cells).to_parquet(tmp_path / "in.parquet")
    row = json.loads(run("predict", desk_folder, tmp_path / "in.parquet", "--json").out)
    assert [row[name] for name in cells] == [str(cell) for (cell,) in cells.values()]


@pytest.mark.parametrize("name", ["t.txt", "t.csv", "t.parquet"])
def test_a_large_files_texts_reach_the_output_as_arrays(
    run, desk, desk_folder, write, monkeypatch, name
):
    texts = [f"{text} {i}" for i in range(900) for text in ("My invoice", 'a "lost", ＰＡＲＣＥＬ')]
    if name == "t.parquet":
        pyarrow.parquet.write_table(pa.table({"text": texts}), content := io.BytesIO())
        content = content.getvalue()
    else:
        rows = [["text", "id"], *zip(texts, range(len(texts)), strict=True)]
        content = as_csv(rows) if name == "t.csv" else "\r\n".join(texts)
    unpacked, tolist = [], StringArray.tolist
    monkeypatch.setattr(
        StringArray, "tolist", lambda self: unpacked.append(len(self)) or tolist(self)
    )
    monkeypatch.setattr("manyhead.batch.batch_reader._ROWS", 1)  # A header's sample is no array.
    monkeypatch.setattr("manyhead.model.drift._MOST_ROWS", 10)
    path = write(name, content)
    run("predict", desk_folder, path, "-o", out := path.with_name(f"out{path.suffix}"))
    if name == "t.parquet":
        found = pd.read_parquet(out)
    else:
        found = pd.read_csv(out, sep="," if name == "t.csv" else "\t")
    assert found["text"].tolist() == texts
    assert found["topic_predicted"].tolist() == desk.predict(texts, "topic")
    assert max(unpacked) < len(texts) / 2


def test_every_start_of_a_formula_is_guarded(run, desk_folder, write):
    spaces = [c for c in map(chr, range(0x3001)) if c.isspace() and c not in "\r\n"]
    texts = [f"{space}=1+1" for space in spaces] + [f"{mark}A1" for mark in "=+-@＝＋－＠"]
    out = run("predict", desk_folder, write("t.txt", "\n".join(["a bill", *texts]))).out
    assert [row[0] for row in parsed(out, delimiter="\t")[2:]] == [f"'{text}" for text in texts]


@posix
def test_a_run_whose_reader_stalls_can_be_ended(desk_folder, write):
    path = write("t.txt", "where is my invoice\n" * 40_000)
    command = [sys.executable, "-m", "manyhead", "predict", desk_folder, path]
    with subprocess.Popen(command, stdout=subprocess.PIPE) as process:
        try:
            process.stdout.read(1000)
            process.terminate()
            assert process.wait(30) == 128 + signal.SIGTERM
        finally:
            process.kill()
