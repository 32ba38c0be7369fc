"""The manual's commands and links."""

import json
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pandas as pd
import pytest

import manyhead
from tests.samples import EXAMPLES, real

ROOT = EXAMPLES.parent
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]


def blocks(page):
    return re.findall(r"(?s)```sh\n(.*?)```", (ROOT / "docs" / page).read_text("utf-8"))


def shell(script, folder):
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    command = ["bash", "-euo", "pipefail", "-c", script]
    environment = {**os.environ, "PATH": path}
    done = subprocess.run(command, cwd=folder, env=environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stdout


def fill(cache):
    """Put the real sets where `manyhead data get` would have left them."""
    for name in ("tweet_emotion", "tweet_offensive", "banking77"):
        (cache / name).mkdir()
        for path in real(f"everyday/{name}").glob("*.csv"):
            rows = pd.read_csv(path, keep_default_na=False)
            rows.to_json(cache / name / f"{path.stem}.jsonl", orient="records", lines=True)
    reviews = [
        json.dumps({"text": line, "label": label})
        for label in ("pos", "neg")
        for line in real(f"senteval/MR/rt-polarity.{label}").read_text("latin-1").splitlines()
    ]
    (cache / "mr").mkdir()
    (cache / "mr" / "train.jsonl").write_text("\n".join(reviews))


def test_the_tutorial_runs_and_trains_what_compare_suggests(cache, tmp_path):
    fill(cache)
    printed = [shell(block, tmp_path) for block in blocks("tutorial.md")]
    assert blocks("tutorial.md")[2].splitlines()[0] in map(str.strip, printed[1].splitlines())
    assert "card_arrival" in printed[-1]
    assert len(pd.read_csv(tmp_path / "labelled.csv")) == 1421


def test_the_commands_on_the_examples(tmp_path):
    shutil.copytree(EXAMPLES, tmp_path / "examples")
    shell("".join(blocks("training.md")[1:] + blocks("using.md")), tmp_path)
    assert manyhead.load(tmp_path / "build/grown").tasks == ["topic", "urgency", "duplicates"]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for target, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text("utf-8")):
        path = page.parent / target if target else page
        assert path.exists(), target
        if anchor:
            titles = re.findall(r"(?m)^#+ (.*)", path.read_text("utf-8").lower())
            assert anchor in [re.sub(r"[^\w -]", "", t).replace(" ", "-") for t in titles], anchor
