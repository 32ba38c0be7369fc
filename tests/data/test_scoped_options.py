"""A task that replaces another keeps its options."""

import numpy as np
import pandas as pd
import pytest

import manyhead
from manyhead import DataError, SettingError
from manyhead.training.job import prepare
from tests.samples import THEMES, themed

TEXTS, LABELS = themed(90)
TABLE = {"text": TEXTS, "theme": LABELS, "echo": LABELS, "box": [*range(30)] * 3}
ORDER = ["food", "city", "animal"]


def head(model):
    return model.heads["theme"]


@pytest.mark.parametrize(
    "options",
    [
        {"min_precision": 0.8, "max_novelty": 0.95},
        {"min_confidence": 0.7, "balance": False, "weight": 2},
        {"order": ORDER, "metric": "accuracy"},
        {"labels": {name: f"about {name}" for name in THEMES}},
        {"group": "box"},
        {"row_weight": "box"},
        {"split": "box:test=0"},
    ],
)
def test_options_carry_over(options, tmp_path):
    old = manyhead.train(TABLE, **{f"theme.{key}": value for key, value in options.items()})
    old.save(tmp_path / "m")
    new = manyhead.train(TABLE, base=tmp_path / "m")
    assert {*options} <= {*head(new).options}
    assert head(new).options == head(old).options
    assert (head(new).labels, head(new).summary.rows) == (head(old).labels, head(old).summary.rows)
    assert head(new).min_confidence == pytest.approx(head(old).min_confidence, abs=0.1)
    assert new.tasks == old.tasks


def test_given_options_win_and_none_drops_one():
    data = {"theme": (TEXTS, LABELS)}
    old = manyhead.train(data, min_precision=0.8, order=ORDER, metric="mae")
    new = manyhead.train(data, base=old, min_confidence=0.6, kind="single-label")
    assert head(new).options == {"min_confidence": 0.6, "kind": "single-label"}
    for nothing in None, "":
        new = manyhead.train(data, base=old, min_precision=nothing)
        assert head(new).options == {"order": ORDER, "metric": "mae"}


def test_an_option_may_be_an_array():
    data = {"theme": (TEXTS, LABELS)}
    old = manyhead.train(data, labels=np.array(ORDER))
    assert [
        *head(manyhead.train(data, base=old, labels=np.array(ORDER))).options["labels"]
    ] == ORDER


def test_the_columns_of_the_text_carry_over():
    data = {"theme": {"title": TEXTS[::-1], "body": TEXTS, "label": LABELS}}
    new = manyhead.train(data, base=manyhead.train(data, text="body"))
    assert head(new).columns.text == ("body",)


def test_an_option_that_the_new_data_does_not_fit_is_named():
    old = manyhead.train({"theme": TABLE}, group="box")
    with pytest.raises(DataError, match=r"'box'.*keeps group.*--set group="):
        manyhead.train({"theme": (TEXTS, LABELS)}, base=old)


def test_a_task_of_format_1_is_known_by_its_effects():
    options = {"order": ORDER, "metric": "accuracy", "min_confidence": 0.7}
    old = manyhead.train({"theme": (TEXTS, LABELS)}, **options)
    old.heads["theme"] = head(old).model_copy(update={"options": None})
    assert head(manyhead.train({"theme": (TEXTS, LABELS)}, base=old)).options == options


ROWS = pd.DataFrame({"text": TEXTS, "queue": LABELS, "team": [x[0] for x in LABELS]})
ROWS["noise"] = ["p", "q"] * 45


def checked(task):
    texts, labels = themed(12, 1)
    return pd.DataFrame({"text": texts, f"{task}_predicted": labels, f"{task}_checked": "x"})


def read(data, base, **options):
    found = prepare(data, options, base).datasets
    return {task.name: (*task.columns.label, len(task.train)) for task in found}


def test_the_label_column_carries_over(write):
    table, back = write("o.csv", ROWS.to_csv(index=False)), manyhead.Task(checked("o"))
    old = manyhead.train(table, label="queue")
    for data in [table, back], [{"o": manyhead.Task(ROWS)}, back], {"o": [table, back]}:
        assert read(data, old) == {"o": ("queue", 102)}
    suggested = pd.DataFrame({"text": TEXTS[:12], "o_model_guess": "food", "o": LABELS[:12]})
    for data in back, {"o": back}, suggested:
        assert read(data, old) == {"o": ("queue", 12)}
    assert (
        "against"
        in manyhead.train(back, base=old).evaluate(
            ROWS.assign(text=ROWS.text + " anew"), against=old
        )["o"]
    )

    assert read(table, old, label="team") == {"o": ("team", 90)}
    assert read({"o": ROWS[["text", "team"]]}, old) == {"o": ("team", 90)}
    assert read({"o": (ROWS.to_dict("records"), LABELS)}, old) == {"o": ("label", 90)}
    renamed = manyhead.Task(ROWS.rename(columns={"queue": "desk"}))
    for data in [{"o": renamed}, back], {"o": [renamed, back]}:
        with pytest.raises(SettingError, match="name 'desk' with --label"):
            read(data, old)
        assert read(data, old, label="desk") == {"o": ("desk", 102)}


def test_a_table_keeps_all_its_tasks_and_gains_none(write):
    table = write("o.csv", ROWS.assign(echo=LABELS).to_csv(index=False))
    old, back = manyhead.train(table, label=["queue", "team"]), manyhead.Task(checked("queue"))
    for base in old, manyhead.train(back, base=old):
        assert read([table, back], base) == {"queue": ("queue", 102), "team": ("team", 90)}
    assert read({"team": table}, old) == {"team": ("team", 90)}


def test_columns_of_flags_carry_over_if_they_were_named():
    flags = pd.get_dummies(ROWS.queue, dtype=int).assign(text=TEXTS)
    more = {"o": flags.assign(odd=[0, 1] * 45)}
    named = manyhead.train({"o": flags}, label=["city", "food"], kind="multi-label")
    assert read(more, named) == {"o": ("city", "food", 90)}
    assert read(checked("o"), named) == {"o": ("city", "food", 12)}
    assert "odd" in read(more, manyhead.train({"o": flags}))["o"]
