import pytest

from tests.io.exports import LABELS, ROWS, TEXTS, assert_read, delimited, predicted_on
from tests.samples import dataset, datasets

TWO = [1, 2, 1, 2, 2, 1, 1]


@pytest.mark.parametrize(
    "name",
    [
        *("username", "Assignee", "created_by", "author", "annotator", "Reporter Name", "name"),
        *("retweet_count", "Votes", "numComments", "trade:confidence", "sha256", "_view_id"),
        *("trade_predicted", "trade_top1", "suggested label", "model_label", "user_timezone"),
        *("Assigned to", "ProfileName", "month", "from", "gpt4_label", "AssignmentStatus"),
    ],
)
def test_bookkeeping_is_no_task_unless_named(name):
    table = {"text": TEXTS, name: TWO, "trade": LABELS}
    assert dataset(table).columns.label == ("trade",)
    assert dataset(table, label=name).columns.label == (name,)


@pytest.mark.parametrize(
    "cell",
    [
        *("0{}/Mar/24 1:05 PM", "Mon Apr 0{} 22:19:45 PDT 2009", "{}nd March 2024", "2024-0{}"),
        *("{}h 30m", "PT{}M", "{} days ago", "@user{}", "a{}@example.org", "{}" + "ab12" * 8),
    ],
)
def test_dates_durations_and_handles_are_no_tasks(cell):
    table = {"text": TEXTS, "other": [cell.format(n) for n in TWO], "trade": LABELS}
    assert dataset(table).columns.label == ("trade",)


@pytest.mark.parametrize(
    "name",
    ["user_intent", "category_name", "score", "Class Index", "model", "assignment_group", "is_llm"],
)
def test_names_that_only_resemble_those(name):
    assert list(datasets({"text": TEXTS, name: TWO, "trade": LABELS})) == [name, "trade"]


@pytest.mark.parametrize("name", ["author", "year", "category_id"])
def test_some_of_them_are_the_label_where_nothing_else_is(name):
    assert dataset({"text": TEXTS, name: TWO}).columns.label == (name,)


@pytest.mark.parametrize(
    "names", [("target", "sentiment"), ("aspect", "label"), ("term", "polarity")]
)
def test_a_label_about_a_target_is_about_a_pair(write, names):
    pairs = [(word, text) for text in TEXTS for word in text.split()[:2]]
    labels = ["good", "bad"] * len(TEXTS)
    rows = [(text, word, x) for (word, text), x in zip(pairs, labels, strict=True)]
    assert_read(write("t.csv", delimited(rows, ("text", *names))), labels, pairs)


def test_one_aspect_a_text_is_a_pair_too():
    table = {"text": TEXTS, "aspect": [text.split()[1] for text in TEXTS], "polarity": TWO}
    assert dataset(table).columns.pair == ("aspect", "text")


def test_a_target_that_is_the_label_stays_so():
    assert dataset({"text": TEXTS, "target": LABELS, "sentiment": TWO}).columns.label == ("target",)


@pytest.mark.parametrize("header", ["v1,v2,,\n", "v1,v2,Unnamed: 2,Unnamed: 3\n"])
def test_a_text_that_spills_into_nameless_columns_is_named(write, caplog, header):
    path = write("t.csv", header + "".join(f"{x},{t},\n" for t, x in ROWS))
    found = dataset(path)
    assert (found.columns.text, found.columns.label) == (("v2",), ("v1",))
    predicted_on(path, found.columns)
    assert caplog.text.count("not read, at line 3.") == 2


@pytest.mark.parametrize("header", [("id", "text"), ("", "body"), ("id", "title")])
def test_a_missing_column_of_the_text_is_named(write, caplog, header):
    columns = dataset({"title": TEXTS, "text": TEXTS, "y": LABELS}, text=["title", "text"]).columns
    path = write("t.csv", delimited(enumerate(TEXTS), header))
    assert predicted_on(path, columns, text=header[1]) == TEXTS
    assert not caplog.text
    assert predicted_on(path, columns) == TEXTS
    assert f"lacks {'text' if 'title' in header else 'title'!r}" in caplog.text
