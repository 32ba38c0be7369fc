import base64
import json
import re
from html.parser import HTMLParser

import numpy as np
import pandas as pd
import pytest

import manyhead
from manyhead.cli import app
from manyhead.report.number_format import interval, number
from tests.cascade.parts import noisy
from tests.samples import EXAMPLES, FILLER, nonsense, sentence, themed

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
        [f"tiger sheep rabbit horse dog cat {MARKUP}{'x' * 500}", *texts],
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


CLIPPED = """sides => [...document.querySelectorAll("html, .scrolls")].filter(
    box => sides.some(side => box["scroll" + side] > box["client" + side] + 1)
).map(box => box.className)"""


@pytest.mark.parametrize(("width", "media"), [(1200, "screen"), (360, "screen"), (720, "print")])
def test_in_a_browser(crowded, width, media, browser):
    page, events = browser.new_page(viewport={"width": width, "height": 800}), []
    page.emulate_media(media=media)
    for kind in ("console", "dialog", "pageerror"):
        page.on(kind, lambda event: events.append(event))
    page.goto(crowded.as_uri())
    verdicts = page.locator("#gains .verdict:visible").all_inner_texts()
    assert len(verdicts) == 10 * 9
    assert {*verdicts} <= {"helps", "hurts", "unclear", "no effect"}
    assert page.locator("#task1 .classes td.label").count() == 77
    assert page.evaluate("[...document.images].every(image => image.naturalWidth > 100)")
    assert page.evaluate(CLIPPED, ["Width"]) == []
    assert page.locator("#task10 .place").first.is_visible()
    if media == "print":
        assert page.evaluate(CLIPPED, ["Height"]) == [""]  # Only the page itself.
    else:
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


def test_each_likely_label_error_is_placed_and_what_is_left_out_is_said(run, write, tmp_path):
    def table(name, rows, seed, wrong):
        texts, themes = themed(rows, seed)
        lines = [f"{text},{theme}" for text, theme in zip(texts, themes, strict=True)]
        lines[3:3] = ["no label,", f"{FILLER[seed]} dog cat horse {seed},{wrong}"]
        return write(name, "\n".join(["text,label", *lines]))

    def listed(*command):
        run(*command, "--report", page := tmp_path / "r.html")
        text = " ".join(Page(page).text.split())
        return {*re.findall(r"dog cat horse (\d)\S*[/\\](\S+, line \d+)", text)}, text

    one, two = table("a/train.csv", 60, 1, "food"), table("more.csv", 30, 2, "city")
    table("a/dev.csv", 120, 3, "food")
    tiny = write("tiny.csv", "text,label\na,x\nb,y\n")
    found, text = listed("train", f"a={one.parent}", f"a={two}", tiny, "-o", tmp_path / "m")
    assert found == {
        ("1", "train.csv, line 6"),
        ("2", "more.csv, line 6"),
        ("3", "dev.csv, line 6"),
    }
    assert "too few rows to hold any out: tiny." in text

    found, text = listed("compare", one.parent, two, "--main=a", "--repeats=1")
    assert found == {("3", "dev.csv, line 6")}
    assert "Of the task's 182 rows, 61 were not held out" in text
    assert "Recommended for a: train it alone, since nothing clearly helps." in text

    swapped = write("swapped.csv", "text,label\n" + "my dog,food\n" * 30)
    new = table("new.csv", 30, 4, "city")
    found, text = listed("evaluate", tmp_path / "m", f"a={swapped}", f"a={new}")
    assert re.search(r"disagrees with 3\d of 61 rows, and only the 20 most suspect", text)
    assert "swapped.csv, line 2" in text


@pytest.mark.parametrize("command", ["compare", "train"])
def test_a_task_has_one_score(run, write, tmp_path, command):
    texts, themes = noisy(45)  # So that other folds give another score.
    table = pd.DataFrame({"text": texts, "theme": themes, "other": sorted(themes)})
    data = write("t.csv", table.to_csv(index=False)), "--label=theme", "--label=other"
    page, output = tmp_path / "r.html", ["-o", tmp_path / "m"] * (command == "train")
    printed = run(command, *data, *output, "--report", page).out
    text = " ".join(Page(page).text.split())
    scores = re.findall(r"macro_f1 (\d+\.\d)|(\d+\.\d) macro_f1", text)
    assert len(scores) == 2
    assert all("".join(score) in printed for score in scores)
    assert "No effect: the task scored exactly the same" in text
    assert ("no effect" in printed) == ("No effect: " in printed)


def test_large_numbers_have_no_exponent(run, write, tmp_path):
    texts, themes = themed(60)
    prices = [3_712_000.5 * len(theme) + row for row, theme in enumerate(themes)]
    data = write("t.csv", pd.DataFrame({"text": texts, "price": prices}).to_csv(index=False))
    run("train", data, "--label=price", "-o", tmp_path / "m", "--report", tmp_path / "r.html")
    page = Page(tmp_path / "r.html")
    assert re.search(r"\d\d,\d{3},\d{3}", page.text)
    assert not re.search(r"\de[+-]\d", page.text)
    chart = [attributes["src"] for tag, attributes in page.tags if tag == "img"][-1]
    labels = re.findall("<!-- (.*) -->", base64.b64decode(chart.partition(",")[2]).decode())
    assert "20,000,000" in labels
    assert "1e7" not in labels


@pytest.mark.parametrize(
    ("value", "written"),
    [(371_234.5, "371,234"), (999.7, "1,000"), (-1.2345e-5, "-0.0000123"), (-0.0, "0"), (2, "2")],
)
def test_numbers_are_plain(value, written):
    assert number(value, 3) == written


def test_intervals_stay_in_range(run, write, tmp_path):
    texts, themes = themed(60)
    manyhead.train({"t": (texts, themes)}).save(tmp_path / "old")
    swapped = [{"food": "city", "city": "food"}.get(theme, theme) for theme in themes]
    manyhead.train({"t": (texts, swapped)}).save(tmp_path / "new")
    table = pd.DataFrame(dict(zip(("text", "label"), themed(18, seed=5), strict=True)))
    table.loc[table.label.eq("food").idxmax(), "label"] = "city"
    data, page = write("t.csv", table.to_csv(index=False)), tmp_path / "r.html"
    arguments = tmp_path / "new", data, "--against", tmp_path / "old", "--report", page, "--json"
    against = json.loads(run("evaluate", *arguments, status=1).out)["t"]["against"]
    assert against["fell"]
    for change in against, *against["fell"]:
        assert 0 <= change["old"] + change["low"] <= change["old"] + change["high"] <= 1
        assert interval("f1", change) in Page(page).text


def test_no_gain_is_shown_as_minus_zero():
    assert interval("f1", {"gain": -1e-5, "low": -0.01, "high": -0.0}) == "+0.0 (-1.0 to +0.0)"


@pytest.mark.parametrize("name", ["t.csv", "t.csv/r.html"])
def test_a_page_that_cannot_be_written_is_refused_first(run, write, tmp_path, name):
    data = write("t.csv", "text,a,b\n")
    assert re.search(
        "web page|writable", run("compare", data, "--report", tmp_path / name, status=2).err
    )
