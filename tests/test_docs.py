"""The manual's commands, links and tables."""

import os
import re
import shutil
import subprocess
import sys
from contextlib import ExitStack
from pathlib import Path

import pandas as pd
import pytest

import manyhead
from benchmarks import pages
from benchmarks.__main__ import SECTIONS
from manyhead.cli.commands.reproduce import STUDIES
from tests.reader import Reader
from tests.samples import EXAMPLES, real

ROOT = EXAMPLES.parent


def blocks(page):
    return re.findall(r"(?s)```sh\n(.*?)```", (ROOT / "docs" / page).read_text("utf-8"))


def shell(script, folder):
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    command = ["bash", "-euo", "pipefail", "-c", script]
    environment = {**os.environ, "PATH": path}
    done = subprocess.run(command, cwd=folder, env=environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stdout


def test_the_tutorial_does_what_it_says(cache, tmp_path):
    (cache / "banking77").mkdir()  # Where `manyhead data get` would have left it.
    for path in real("everyday/banking77").glob("*.csv"):
        rows = pd.read_csv(path, keep_default_na=False)
        rows.to_json(cache / "banking77" / f"{path.stem}.jsonl", orient="records", lines=True)
    *earlier, calibration, gate = (shell(block, tmp_path) for block in blocks("tutorial.md"))
    printed = "".join(earlier)
    first, last = map(float, re.findall(r"(?m)^accuracy +([\d.]+)", printed))
    assert (first, last) == pytest.approx((67, 80), abs=4)
    assert sum(pd.read_csv(tmp_path / "suspects.csv").row[:30] % 50 == 49) > 6
    assert re.findall(r"(?m)^(?:My new card|Who wrote).*?\t(.*?)\t", printed) == [
        "card_arrival",
        "",
    ]
    assert "chosen" in calibration
    assert re.search(r"(?s)\nfind_pin .*: better\..* excuses that the coverage", gate)
    assert float(re.findall(r"(?m)^precision +([\d.]+)", gate)[0]) > 94
    checked = pd.read_csv(tmp_path / "week1.csv").topic_checked.count()
    assert manyhead.load(tmp_path / "next").summary()["topic"]["rows"] == 600 + checked < 1500


def test_the_commands_on_the_examples(tmp_path, monkeypatch, run):
    shutil.copytree(EXAMPLES, tmp_path / "examples")
    monkeypatch.chdir(tmp_path)
    script = "".join(blocks("training.md")[1:] + blocks("using.md") + blocks("labelling.md"))
    with ExitStack() as stack:
        Reader(run, stack).sh(script)
    assert manyhead.load(tmp_path / "build/grown").tasks == ["topic", "urgency", "duplicates"]


@pytest.mark.parametrize("page", pages.PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for target, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text("utf-8")):
        path = page.parent / target if target else page
        assert path.exists(), target
        if anchor:
            titles = re.findall(r"(?m)^#+ (.*)", path.read_text("utf-8").lower())
            assert anchor in [re.sub(r"[^\w -]", "", t).replace(" ", "-") for t in titles], anchor


def test_the_source_files_that_internals_names_exist():
    named = re.findall(r"`([\w/]+(?:\.py|/))`", (ROOT / "docs" / "internals.md").read_text("utf-8"))
    roots = ROOT, ROOT / "src" / "manyhead"
    assert [name for name in named if not any((root / name).exists() for root in roots)] == []


@pytest.mark.parametrize("name", SECTIONS)
def test_a_benchmark_stands_once_and_says_where_it_was_measured(name):
    (content,) = pages.written(name).values()
    assert not content or re.search(r"\*Measured at commit [0-9a-f]{7,}, on .+\.\*$", content)


def test_the_readme_repeats_the_adapters_gain_as_it_was_measured():
    (table,) = pages.written("unseen").values()
    measured = re.search(r"\| All \| 25 \| \+(\S+) \| \+(\S+) \| \+(\S+) \|", table).groups()
    claim = re.search(r"adds (.+) with 200", (ROOT / "README.md").read_text("utf-8"))[1]
    assert tuple(re.findall(r"\d+\.\d", claim)) == measured


def test_every_table_in_the_manual_has_its_benchmark():
    manual = "".join(page.read_text("utf-8") for page in pages.PAGES)
    assert set(re.findall(r"<!-- (\w+) -->", manual)) - {*STUDIES} == set(SECTIONS)


def test_the_manual_can_be_read_in_an_evening():
    manual = [page for page in pages.PAGES if page.parent.name != "results"]
    assert sum(len(page.read_text("utf-8").split()) for page in manual) <= 22_000
