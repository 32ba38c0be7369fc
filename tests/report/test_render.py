import re
from html.parser import HTMLParser

import numpy as np
import pandas as pd
import pytest

from manyhead.cli import app
from tests.samples import EXAMPLES, nonsense, sentence, themed

MARKUP = "<img src=x onerror=alert(1)>\"'&{{ 7*7 }}"


class Page(HTMLParser):
    def __init__(self, path):
        super().__init__()
        self.tags, self.text = [], ""
        self.feed(path.read_text("utf-8"))

    def handle_starttag(self, tag, attributes):
        self.tags.append((tag, dict(attributes)))

    def handle_data(self, data):
        self.text += data


@pytest.fixture(scope="module")
def crowded(tmp_path_factory):
    """The report on ten tasks, one with 77 labels, and markup in a name, a label and a text."""
    folder, rng = tmp_path_factory.mktemp("report"), np.random.default_rng(0)
    words = nonsense(rng, 77) * 3
    labels = [f"a_rather_long_name_for_an_intent_{word}" for word in words]
    tasks = {"intent": ([sentence(rng, word) for word in words], labels)}
    tasks |= {f"task_number_{n}": themed(24, n) for n in range(8)}
    texts, themes = themed(30)
    tasks["<b>odd"] = (
        [f"dog cat {MARKUP}{'x' * 500}", *texts],
        [MARKUP, *[MARKUP if t == "food" else t for t in themes]],
    )
    for name, (texts, labels) in tasks.items():
        pd.DataFrame({"text": texts, "label": labels}).to_csv(folder / f"{name}.csv", index=False)
    files = [str(folder / f"{name}.csv") for name in tasks]
    output = ["-o", str(folder / "model"), "--report", str(folder / "page.html")]
    assert app.run(["train", *files, *output, "-q"]) == 0
    return folder / "page.html"


def test_the_users_text_stays_text_and_nothing_is_fetched(crowded):
    page = Page(crowded)
    assert f"dog cat {MARKUP}" in page.text
    assert "with <b>odd" in page.text
    assert "script" not in {tag for tag, _ in page.tags}
    targets = [a[key] for _, a in page.tags for key in ("src", "href", "onerror") if key in a]
    assert targets
    assert all(target.startswith(("data:image/svg+xml;", "#task")) for target in targets)


@pytest.mark.parametrize("width", [1200, 400])
def test_in_a_browser(crowded, width, browser):
    page, events = browser.new_page(viewport={"width": width, "height": 800}), []
    for kind in ("console", "dialog", "pageerror"):
        page.on(kind, lambda event: events.append(event))
    page.goto(crowded.as_uri())
    assert page.locator("#gains td[title]").count() == 10 * 9
    assert page.locator("#task1 .classes td.label").count() == 77
    assert page.evaluate("[...document.images].every(image => image.naturalWidth > 100)")
    assert page.evaluate("document.documentElement.scrollWidth") <= width
    page.get_by_role("link", name="<b>odd").click()
    assert page.locator("#task10 h2").bounding_box()["y"] < 800
    assert events == []


def test_each_command_and_kind_of_task(run, write, tmp_path, desk_folder):
    texts, themes = themed(45)
    tags = [["a", "b"][: len(theme) // 3] for theme in themes]
    table = pd.DataFrame(
        {"text": texts, "tags": tags, "price": np.arange(45) % 3 + np.arange(45) / 99}
    )
    data, model, page = (
        write("t.jsonl", table.to_json(orient="records", lines=True)),
        tmp_path / "m",
        tmp_path / "new" / "r.html",
    )
    run("train", data, "-o", model, "--report", page)
    assert re.search(
        "(?s)Which data.*more labels.*Classes.*against gold.*label errors", Page(page).text
    )
    run("compare", data, "--main=price", "--report", page)
    assert "--main price" in Page(page).text
    pairs = EXAMPLES / "duplicates.csv"
    run("evaluate", desk_folder, pairs, "--against", desk_folder, "--report", page)
    assert re.search("(?s)old model.*confidence be trusted.*Confusions", Page(page).text)
    run("train", pairs, "-o", model, "--encoder=dan", "--set=epochs=1", "--report", page)
    assert re.search("(?s)run manyhead compare.*held out rows.*label errors", Page(page).text)


@pytest.mark.parametrize("name", ["t.csv", "t.csv/r.html"])
def test_a_page_that_cannot_be_written_is_refused_first(run, write, tmp_path, name):
    data = write("t.csv", "text,a,b\n")
    assert re.search(
        "web page|writable", run("compare", data, "--report", tmp_path / name, status=2).err
    )
