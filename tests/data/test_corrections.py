"""Files that `predict` wrote, on their way back."""

import pandas as pd
import pytest

import manyhead
from manyhead import DataError
from tests.samples import EXAMPLES, TREE, ambiguous, datasets

TICKETS = EXAMPLES / "tickets.csv"
NEW = ["=my parcel is lost", "I was charged twice", "the app crashes", "reset my password"]
FIXED = ["shipping", "returns"]  # No model would say the second.


@pytest.fixture
def predicted(run, desk_folder, tmp_path):
    """Write predictions, and open them as a spreadsheet would."""

    def predicted(texts=NEW, model=desk_folder):
        pd.DataFrame({"text": texts}).to_csv(tmp_path / "new.csv", index=False)
        options = "--top-k", 2, "--max-novelty", 1, "-o", tmp_path / "guesses.csv"
        run("predict", model, tmp_path / "new.csv", *options)
        return pd.read_csv(tmp_path / "guesses.csv", keep_default_na=False)

    return predicted


def corrected(table, marks=("x", "x", "", "")):
    return table.assign(topic_predicted=[*FIXED, *table.topic_predicted[2:]], topic_checked=marks)


def rows_of(dataset):
    rows = dataset.train
    return [*zip(rows.inputs, (dataset.labels[n] for n in rows.targets), strict=True)]


@pytest.mark.parametrize(
    "marks", [("x", "X ", "", ""), (True, True, False, False), (1, 1.0, 0, None)]
)
@pytest.mark.parametrize("suffix", ["csv", "xlsx", "json"])
def test_only_checked_rows_join_their_task(predicted, tmp_path, marks, suffix):
    table, path = corrected(predicted(), marks), tmp_path / f"back.{suffix}"
    if suffix == "csv":
        table.columns = [name.replace("_", " ").title() for name in table.columns]
        table.to_csv(path, index=False, sep=";", decimal=",", encoding="utf-8-sig")
    elif suffix == "xlsx":
        table.assign(text=NEW).to_excel(path, index=False)
    else:
        table.assign(text=NEW).to_json(path, orient="records")
    before, after = datasets(TICKETS), datasets([TICKETS, path])
    assert [*after] == ["topic", "urgency"]
    added = rows_of(after["topic"])[len(before["topic"].train) :]
    assert added[-1] == (NEW[1], FIXED[1])
    assert suffix == "xlsx" or added == [*zip(NEW, FIXED, strict=False)]  # Excel runs the first.
    assert rows_of(after["urgency"]) == rows_of(before["urgency"])
    assert not after["topic"].suggested


def test_unchecked_guesses_are_refused_on_every_way_in(predicted, desk, desk_folder, run, tmp_path):
    table = predicted().assign(channel=["mail", "chat"] * 2)
    table.to_csv(path := tmp_path / "back.csv", index=False)
    out = "-o", tmp_path / "out"
    for command in [
        ("train", path, *out),
        ("train", TICKETS, path, *out),
        ("train", f"topic={path}", "--from", desk_folder, *out),
        ("train", path, "--label", "topic_predicted", *out),
        ("train", path, "--label", "topic_top1", *out),
        ("train", TICKETS, "--dev", path, *out),
        ("calibrate", desk_folder, f"topic={path}", *out),
        ("evaluate", desk_folder, path),
        ("evaluate", desk_folder, f"topic={path}", "--label", "topic_predicted"),
    ]:
        assert "'topic_checked'" in run(*command, status=2).err, command
    assert [*datasets(path, label="channel")] == ["back"]


def test_no_column_of_predict_is_a_task(predicted, tmp_path):
    texts, labels = ambiguous(120)
    name = "what is this message all about"  # So long a name is taken for a survey's question.
    manyhead.train({name: manyhead.Task((texts, labels), **TREE)}).save(tmp_path / "m")
    table = predicted(texts, tmp_path / "m").assign(**{name: labels, f"{name}_truncated": False})
    assert {f"{name}_path", f"{name}_novelty"} < {*table}
    for kept in table, table.drop(columns=f"{name}_predicted"):
        assert [task.columns.label for task in datasets(kept).values()] == [(name,)]


def test_checked_rows_are_scored_and_held_out(predicted, desk):
    table = corrected(predicted(["my parcel is lost", *NEW[1:]]))
    result = desk.evaluate(table, details=True)
    assert [*result] == ["topic"]
    assert (result["topic"]["rows"], result["topic"]["accuracy"]) == (2, 0.5)
    (task,) = datasets({"topic": manyhead.Task(TICKETS, dev=table)}).values()
    assert [task.labels[n] for n in task.dev.targets] == FIXED
    found = datasets([TICKETS, EXAMPLES / "duplicates.csv"], **{"topic.dev": table})
    assert [name for name, task in found.items() if task.dev] == ["topic"]


def test_a_column_of_labels_must_agree_with_a_checked_row(predicted):
    table = corrected(predicted()).assign(topic=["Shipping", "", "technical", ""])
    assert [label for _, label in rows_of(datasets(table)["topic"])] == [
        *("Shipping", "returns", "technical")
    ]
    with pytest.raises(DataError, match=r"position 1 is checked, but .* 'topic' holds 'billing'"):
        datasets(table.assign(topic=["", "billing", "", ""]))
    with pytest.raises(DataError, match="position 2: 'topic_checked' holds 'later'"):
        datasets(table.assign(topic_checked=["x", "x", "later", ""]))


def test_old_marks_do_not_pass_to_new_predictions(run, write, desk_folder):
    path = write("again.csv", "text,Topic Checked\nI was charged twice,x\n")
    assert "would mark the new predictions" in run("predict", desk_folder, path, status=2).err
    assert "hecked" not in run("predict", desk_folder, path, "--keep", "text").out
