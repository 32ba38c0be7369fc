"""What Windows does otherwise: code pages, pipes, and open files. `.ci/platforms` runs it there."""

import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

import manyhead
from tests.samples import as_csv, themed

MODEL = Path(__file__).parent / "releases" / "format2" / "fast"
TEXT = "a tiger 我的卡 ż"


def started(*arguments):
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    return subprocess.Popen([sys.executable, "-m", "manyhead", *map(str, arguments)], **pipes)


@pytest.mark.parametrize(
    ("name", "content"), [("ż 卡.csv", f"text\r\n{TEXT}\r\n"), ("a.jsonl", f'{{"text": "{TEXT}"}}')]
)
def test_predict_writes_over_its_input(run, write, name, content):
    run("predict", MODEL, path := write(name, content), "-o", path)
    assert all(part in path.read_text("utf-8") for part in (TEXT, "animal"))
    assert [*path.parent.iterdir()] == [path]


@pytest.mark.parametrize("name", ["ż.tsv", "ż.csv.gz", "ż.json", "ż.xlsx", "ż.parquet"])
def test_an_output_is_replaced_and_read_back(run, tmp_path, name):
    for text in "a dog", TEXT:
        run("predict", MODEL, "-o", tmp_path / name, stdin=text)
    assert TEXT in run("predict", MODEL, tmp_path / name, "--keep", "text").out
    assert [path.name for path in tmp_path.iterdir()] == [name]


def test_a_model_is_replaced_while_it_is_in_use(run, write, tmp_path):
    old = manyhead.load(folder := shutil.copytree(MODEL, tmp_path / "ż 卡"))
    data = write("theme.csv", as_csv(themed(60, seed=1)))
    run("calibrate", folder, f"theme={data}", "--min-precision", 0.6, "-o", folder)
    assert manyhead.load(folder).heads["theme"].promise == 0.6
    assert old.predict([TEXT], "theme") == ["animal"]
    assert len([*folder.glob("weights-*")]) == 1
    assert not [*tmp_path.rglob(".*")]


def test_a_missing_path_with_an_equals_sign_is_named_whole(run):
    assert (path := str(Path("data", "lang=en", "a.csv"))) in run("check", path, status=2).err


def test_what_is_piped_on_is_utf_8():
    assert "卡".encode() in started("explain", MODEL, TEXT, "--task", "theme").communicate()[0]
    assert TEXT.encode() in started("explain", TEXT).communicate()[1]


def test_a_pipe_is_answered_line_by_line_until_its_reader_leaves():
    with ThreadPoolExecutor(1) as pool, started("predict", MODEL, "--json") as process:
        process.stdin.write(f"{TEXT}\n".encode())
        process.stdin.flush()
        try:
            assert b"animal" in pool.submit(process.stdout.readline).result(timeout=120)
            process.stdout.close()
            process.stdin.write(b"a dog\n")
        finally:
            process.stdin.close()
        assert not process.stderr.read()
