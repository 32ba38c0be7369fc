import json
import shutil
import sys
from pathlib import Path
from typing import get_args, get_type_hints

import openpyxl
import pytest
from typer.models import OptionInfo

import manyhead
from manyhead.cli import app
from manyhead.errors import SettingError
from manyhead.export.formats import export
from manyhead.storage.files import atomic_write
from manyhead.storage.guard import guarding, note_input
from tests.samples import themed

MODEL = ["m/manifest.json", "m/README.md", "m/weights"]
TASKS = ["tasks.toml", "a.csv", "dev.csv", "names.txt", "set/train.csv", "set/test.csv", "v.txt"]
# For each command: its arguments up to the output, the suffix which that needs, and what it reads.
WRITING = {
    "train": [
        ("tasks.toml -o new --report", ".html", [*TASKS[:5], "v.txt"]),
        ("a.csv --teacher m --unlabelled raw.txt -o new --report", ".html", ["raw.txt", *MODEL]),
        ("a.csv --teacher m -o", "", ["m"]),
        ("a.csv -o", "", ["a.csv", "."]),
    ],
    "predict": [
        ("m book.xlsx -o", ".csv", ["book.xlsx", *MODEL]),
        ("small raw.txt -o", ".csv", ["small", "raw.txt"]),
        ("m set -o", "", ["set", "m"]),
    ],
    "calibrate": [("m a.csv -o", "", ["a.csv", ".", *MODEL])],
    "embed": [("m a.csv -o", ".npy", ["a.csv", *MODEL])],
    "suggest": [("m raw.txt -o", ".csv", ["raw.txt", *MODEL])],
    "audit": [
        ("tasks.toml -o", ".csv", TASKS),
        ("a.csv --labels names.txt -o", ".csv", ["names.txt"]),
    ],
    "dedupe": [("a.csv --against dev.csv --model m -o", ".csv", ["a.csv", "dev.csv", *MODEL])],
    "neighbors": [
        ("m a.csv --queries raw.txt --index index -o", ".csv", ["a.csv", "raw.txt", "index"]),
        ("m a.csv dog --index", "", ["a.csv", *MODEL]),
    ],
    "export": [
        ("m --format compact --check a.csv -o", "", ["a.csv", "m", *MODEL]),
        ("m --format static -o", "", ["m", *MODEL]),
    ],
    "compare": [("tasks.toml --report", ".html", TASKS[:5])],
    "evaluate": [("m a.csv --against small --report", ".html", ["a.csv", "small", *MODEL])],
    "reproduce": [
        ("ebner --data . --vectors v.txt -o runs --markdown", ".md", ["v.txt"]),
    ],
}
READ_OPTIONS = {"against", "queries", "unlabelled", "data"}


def table(rows, seed):
    return "text,a\n" + "".join(map("{},{}\n".format, *themed(rows, seed)))


def workbook(path, *sheets):
    book = openpyxl.Workbook(write_only=True)
    for rows in sheets:
        sheet = book.create_sheet()
        for row in rows:
            sheet.append(row)
    book.save(path)


def contents():
    return {path: path.read_bytes() for path in Path().rglob("*") if path.is_file()}


@pytest.fixture(scope="module")
def prepared(tmp_path_factory):
    folder = tmp_path_factory.mktemp("guard")
    (folder / "set").mkdir()
    for name, content in {
        **{name: table(12, seed) for seed, name in enumerate(TASKS) if name.endswith(".csv")},
        "names.txt": "animal\nfood\ncity\n",
        "raw.txt": "it was a dog\nthe soup is here\n",
        "v.txt": "dog 1 0\nsoup 0 1\nthe 1 1\n",
        "tasks.toml": 'vectors = "v.txt"\n[tasks.set]\ndata = "set"\n'
        '[tasks.a]\ndata = "a.csv"\ndev = "dev.csv"\nlabels = "names.txt"\n',
    }.items():
        (folder / name).write_text(content)
    workbook(folder / "book.xlsx", [["text"], ["a dog"]])
    model = manyhead.train(folder / "a.csv", vectors=folder / "v.txt")
    model.save(folder / "m")
    export(model, "compact", folder / "small")
    manyhead.neighbors([], ["a dog"], model=model, index=folder / "index")
    return folder


@pytest.fixture(autouse=True)
def files(prepared, tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(prepared, tmp_path / "files"))


def test_every_option_that_names_a_path_is_guarded_or_only_read():
    writing = set()
    program = app.program()
    data = program.registered_groups[0].typer_instance
    for command in (*program.registered_commands, *data.registered_commands):
        name = command.callback.__name__
        for parameter, hint in get_type_hints(command.callback, include_extras=True).items():
            kind, option = get_args(hint) or (None, None)
            if isinstance(option, OptionInfo) and "Path" in repr(kind):
                assert bool(option.callback) != (parameter in READ_OPTIONS), (name, parameter)
                writing |= {name} if option.callback else set()
    assert writing == {*WRITING}


@pytest.mark.parametrize("command", WRITING)
def test_no_command_writes_over_what_it_reads(run, command):
    before = contents()
    for arguments, suffix, inputs in WRITING[command]:
        for name in inputs:
            path = next(Path().glob("m/weights*")) if name == "m/weights" else Path(name)
            (link := Path(f"../link{suffix}")).unlink(missing_ok=True)
            link.symlink_to(path.absolute())
            for output in path, link:
                done = run(command, *arguments.split(), output, status=2)
                assert (done.out, contents()) == ("", before), (arguments, output)
                assert "Training" not in done.err
            refusals = "would be lost", "left alone", "two outputs", "lie in one another"
            assert any(words in done.err for words in refusals), (arguments, name, done.err)


def test_a_write_that_no_option_named_is_checked_too():
    with guarding():
        note_input(Path("a.csv"))
        with pytest.raises(SettingError, match="would be lost"), atomic_write(Path("set/../a.csv")):
            pass
    with atomic_write(Path("a.csv")) as file:
        file.write(b"a program's own business")


def test_a_file_on_standard_input_is_an_input(monkeypatch, capsys):
    before = contents()
    with Path("a.csv").open() as file:
        monkeypatch.setattr(sys, "stdin", file)
        assert app.run(["dedupe", "-", "-o", "a.csv"]) == 2
    assert "would be lost" in capsys.readouterr().err
    assert contents() == before


def test_a_table_replaces_only_a_table_even_where_that_is_not_read(run):
    shutil.copytree("m", "other")
    workbook("sheets.xlsx", [["text"]], [["notes"]])
    workbook("formula.xlsx", [["sum"], ["=1+1"]])
    before = contents()
    kept = "sheets.xlsx", "formula.xlsx", "tasks.toml", "small", "index", "other/manifest.json"
    for name in *kept, *Path("other").glob("weights*"):
        assert "left alone" in run("predict", "m", "a.csv", "-o", name, status=2).err
    assert contents() == before
    for name in 2 * ["out.xlsx", "out.parquet", "out.json", "out.csv.gz", "out", "m/out.csv"]:
        run("predict", "m", "a.csv", "-o", name)


def test_an_output_that_cannot_be_written_is_refused_before_the_work(run):
    for output in "nowhere/out.csv", "a.csv/out.csv", "set":
        (line,) = run("audit", "a.csv", "-o", output, status=2).err.splitlines()
        assert output in line
    arguments = "m", "a.csv", "--queries", "raw.txt", "--index", "new", "-o", "./new"
    assert "two outputs" in run("neighbors", *arguments, status=2).err


def test_a_model_may_be_trained_again_or_grow_in_its_own_folder(run):
    run("train", "a.csv", "--vectors=v.txt", "-o", "m")
    run("train", "set", "--from", "m", "-o", "m")
    assert manyhead.load("m").tasks == ["a", "set"]


@pytest.mark.parametrize(
    ("name", "content", "options"),
    [
        ("t.csv", 'id,text\n007,"a ""dog"",\nhere"\n2,soup\n', []),
        ("t.csv", "text;n\na dog;1,5\n", ["--on-error=skip"]),
        ("t.tsv", "id\ttext\n1\t@you a dog\n", ["--exact"]),
        ("t.jsonl", '{"text":"a dog","n":{"x":[1.5,null]}}\n{"text":"soup","late":7}\n', []),
    ],
)
def test_predict_may_add_its_columns_to_a_file_that_it_writes_back_whole(
    run, name, content, options
):
    Path(name).write_text(content)
    wanted = run("predict", "m", name, *options).out
    run("predict", "m", name, "-o", name, *options)
    assert Path(name).read_bytes().decode() == wanted
    assert wanted.startswith(content.partition("\n")[0].removesuffix("}"))


@pytest.mark.parametrize(
    ("name", "content", "options"),
    [
        ("t.csv", b"id,text\n1,a dog\n", ["--keep=text"]),
        ("t.csv", b"id,text\n1,a dog\n2,soup,and more\n3,rome\n", ["--on-error=skip"]),
        ("t.csv", b"Tickets of May\n\nid,text\n1,a dog\n2,soup\n", []),
        ("t.csv", "id,text\n1,a café\n".encode("utf-16"), []),
        ("t.jsonl", b'{"text": "a dog"}\n{"text": \n', ["--on-error=skip"]),
        ("t.json", json.dumps({"version": 3, "rows": [{"text": "a dog"}]}).encode(), []),
        ("t.txt", b"id,text\n1,a dog\n", ["--json"]),
    ],
)
def test_but_not_to_one_that_would_lose_anything(run, name, content, options):
    Path(name).write_bytes(content)
    assert "would be lost" in run("predict", "m", name, "-o", name, *options, status=2).err
    assert Path(name).read_bytes() == content
    run("predict", "m", name, *options)
