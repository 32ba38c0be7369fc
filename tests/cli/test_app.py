import json
import re
import shutil
from pathlib import Path

import numpy as np
import pytest

import manyhead
from tests.samples import EXAMPLES, python

TICKETS = EXAMPLES / "tickets.csv"


def test_help_imports_nothing_heavy():
    done = python("-X", "importtime", "-m", "manyhead", "--help")
    assert "predict" in done.stdout
    assert not re.search(r"\| +(numpy|numba|pydantic|rich)$", done.stderr, re.MULTILINE)


def test_help_lists_the_commands_for_research_apart(run):
    everyday, research = run("--help").out.split("Commands for research:")
    assert re.findall(r"^  (\w+)", research, re.MULTILINE) == ["senteval", "probe", "reproduce"]
    assert "  predict " in everyday
    assert "senteval" not in everyday


def test_training_shows_progress_and_ends_with_a_table(run, tmp_path):
    done = run("train", TICKETS, f"same={EXAMPLES / 'duplicates.csv'}", "-o", tmp_path / "m")
    assert "Training topic" in done.err
    summary = manyhead.load(tmp_path / "m").summary()
    header, *rows = done.out.splitlines()
    assert {"rows", "dev", "majority"} <= {*header.split()}
    for row, (name, task) in zip(rows, summary.items(), strict=True):
        assert {
            name,
            str(task["rows"]),
            f"{100 * task['score']:.1f}",
            f"{100 * task['baseline']:.1f}",
        } <= {*row.split()}


def test_training_takes_columns_and_settings(run, tmp_path):
    settings = (
        "--set",
        "urgency.order=low,normal,high",
        "--set",
        "topic.min_confidence=0.5",
        "--set",
        "cost=1",
    )
    done = run("train", TICKETS, "-o", tmp_path / "m", "--text", "TEXT", *settings, "--json", "-q")
    summary = json.loads(done.out)
    assert (summary["urgency"]["kind"], summary["topic"]["min_confidence"], done.err) == (
        "ordinal",
        0.5,
        "",
    )


def test_evaluate(run, desk, desk_folder):
    shown = run("evaluate", desk_folder, TICKETS).out
    assert all(word in shown for word in ("topic: 230 rows", "majority", "recall", "billing"))
    result = json.loads(run("evaluate", desk_folder, TICKETS, "--json").out)
    assert result == desk.evaluate(TICKETS, details=True)


def test_embed_streams_to_a_numpy_file(run, desk, desk_folder, tmp_path):
    texts = [f"parcel number {i}" for i in range(9000)]
    run("embed", desk_folder, "-o", tmp_path / "v.npy", stdin="\n".join(texts))
    assert np.array_equal(np.load(tmp_path / "v.npy"), desk.embed(texts))
    run(
        "embed",
        desk_folder,
        EXAMPLES / "new_pairs.csv",
        "-o",
        tmp_path / "v.npy",
        "--part",
        "duplicates",
    )
    assert np.load(tmp_path / "v.npy").shape == (2, 2)


def test_embed_marks_a_skipped_row(run, desk_folder, write, tmp_path):
    path = write("t.jsonl", '{"text": "a"}\n{\n{"text": "b"}\n')
    run("embed", desk_folder, path, "-o", tmp_path / "v.npy", "--on-error", "skip")
    assert np.isnan(np.load(tmp_path / "v.npy")).all(axis=1).tolist() == [False, True, False]


def test_check_reports_what_looks_wrong(run, write):
    rows = "".join(f"text {i},billing\nother {i},shipping\n" for i in range(10))
    write(
        "set/train.csv", f"text,label\n{rows}a,Billing\nb,shiping\nTEXT 0,shipping\n,billing\nc,\n"
    )
    folder = write("set/test.csv", "text,label\ntext 3,billing\nnew,billing\n").parent
    report = json.loads(run("check", folder, "--json").out)["set"]
    assert (report["kind"], report["rows"]) == ("single-label", {"train": 23, "test": 2})
    shown = run("check", folder).out
    for finding in (
        "skips 1 row without a label",
        "under 5 rows of 'shiping'",
        "billing (11), shipping (11), shiping (1)",
        "labels 'shiping', 'shipping'",
        "skips 1 row without text",
        "conflicting labels, the first at lines 2, 24",
        "1 of its 2 test rows in train",
    ):
        assert finding in shown
    assert "Nothing looks wrong" in run("check", TICKETS).out


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("train missing.csv -o out", "There is no file missing.csv"),
        ("train one.csv -o out", "only the label 'x'"),
        ("train tickets.csv -o .", "is not a manyhead model"),
        ("train tickets.csv -o out --set cots=1", "Did you mean 'cost'"),
        ("train tickets.csv -o out --set cost", "KEY=VALUE"),
        ("train tickets.csv -o out --vectors nothing -q", "Cannot find the vectors"),
        ("predict . tickets.csv", "is not a model"),
        ("predict MODEL missing.csv -o out.csv", "There is no file"),
        ("predict MODEL . -o out.csv", "is a folder"),
        ("predict MODEL tickets.csv --task mood", "Unknown task 'mood'"),
        ("predict MODEL tickets.csv --task duplicates", "--pair"),
        ("predict MODEL tickets.csv --keep id", "Unknown column 'id'"),
        ("predict MODEL tickets.csv -o nowhere/out.csv", "Cannot write"),
        ("evaluate MODEL mood=tickets.csv", "Unknown task 'mood'"),
        ("evaluate MODEL topic=new.csv", "no column 'topic'"),
        ("embed MODEL tickets.csv -o out.csv", ".npy"),
        ("embed MODEL tickets.csv -o out.npy --part x", "Unknown part"),
    ],
)
def test_a_mistake_gets_one_message_and_status_2(
    run, desk_folder, write, monkeypatch, arguments, message
):
    monkeypatch.chdir(write("one.csv", "text,label\na,x\nb,x\n").parent)
    for name in ("tickets.csv", "new.csv"):
        shutil.copy(EXAMPLES / name, name)
    done = run(*(desk_folder if word == "MODEL" else word for word in arguments.split()), status=2)
    (line,) = done.err.splitlines()
    assert message in line
    assert (done.out, len(list(Path().iterdir()))) == ("", 3)


def test_reports_and_messages_cannot_control_a_terminal(run, write, tmp_path):
    path = write("t\x1b[2J.csv", "text,label\na,\x1b[31mred\nb,[bold]\x9b\u202e\n")
    outputs = [
        run("train", path, "-o", tmp_path / "m"),
        run("check", path),
        run("evaluate", tmp_path / "m", path),
        run("check", path, "--text", "x", status=2),
    ]
    assert not {*"".join(done.out + done.err for done in outputs)} & {*"\x1b\x9b\u202e"}
    assert "[bold]\\x9b" in outputs[2].out


def test_a_read_only_install_with_no_home_folder_works(desk_folder, tmp_path):
    # A file in the place of each cache folder stops even a privileged user from writing there.
    ignored = shutil.ignore_patterns("__pycache__")
    package = shutil.copytree(Path(manyhead.__file__).parent, tmp_path / "manyhead", ignore=ignored)
    (blocker := package / "kernels" / "__pycache__").touch()
    env = dict.fromkeys(("HOME", "XDG_CACHE_HOME", "NUMBA_CACHE_DIR"), str(blocker))
    lines = "my invoice\n" * 1000  # Too many to be interpreted.
    done = python("-m", "manyhead", "predict", desk_folder, env=env, cwd=tmp_path, input=lines)
    assert "billing" in done.stdout, done.stderr
    assert not list(tmp_path.rglob("*.nbi"))


def test_a_model_with_checkpoints_may_have_the_longest_name(run, write, tmp_path):
    data, model = (
        write("t.csv", "text,label\n" + "a dog,x\nthe soup,y\n" * 3),
        tmp_path / ("m" * 255),
    )
    run("train", data, "-o", model, "--encoder=dan", "--set=epochs=1")
    assert manyhead.load(model).tasks == ["t"]


@pytest.mark.parametrize(
    "command",
    [
        *("train T -o O", "check T", "compare T", "audit T", "evaluate M T", "calibrate M T -o O"),
        *("predict M T", "embed M T -o O.npy", "suggest M T --task topic", "dedupe T"),
        "neighbors M T query",
    ],
)
def test_each_command_that_reads_a_table_heeds_the_flags(command, run, desk_folder, tmp_path):
    places = {"T": TICKETS, "M": desk_folder, "O": tmp_path / "o", "O.npy": tmp_path / "o.npy"}
    arguments = [places.get(word, word) for word in command.split()]
    for flag in "--text", "--format", "--encoding":
        assert "'unheard'" in run(*arguments, flag, "unheard", status=2).err
