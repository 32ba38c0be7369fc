import json

import pytest

from manyhead import DataError, SettingError, Task
from manyhead.data.taxonomy import Names
from manyhead.model.calibration import plain_head
from tests.samples import answers, dataset

TABLE = """label,description,parent,aliases
money,Anything about money,,
refund,Money back,Money,"chargeback; money, back"
card fee,,money,fees
late parcel,,delivery,
"""
ENTRIES = {
    "money": {"description": "Anything about money"},
    "refund": {"parent": "Money", "aliases": ["chargeback", "money, back"]},
    "card fee": {"parent": "money", "aliases": "fees"},
    "late parcel": {"parent": "delivery"},
}
GIVEN = ["Refund.", "CHARGEBACK", "money back", "**Card-Fee**", "fees", "lateParcel"]
MEANT = ["refund"] * 3 + ["card fee"] * 2 + ["late parcel"]


def rows(labels):
    return [f"text {n}" for n in range(len(labels))], labels


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("t.csv", TABLE),
        ("t.txt", TABLE),
        ("t.json", json.dumps(ENTRIES)),
        ("t.yaml", json.dumps([{"label": name, **entry} for name, entry in ENTRIES.items()])),
    ],
)
def test_a_file_gives_parents_and_aliases(write, name, content):
    found = dataset(Task(rows(GIVEN), labels=write(name, content)))
    assert answers(found) == MEANT
    paths = ("money", "card fee"), ("delivery", "late parcel"), ("money", "refund")
    assert plain_head(found).paths == paths


def test_a_parent_with_rows_is_a_label_too(write):
    head = plain_head(dataset(Task(rows([*GIVEN, "MONEY"]), labels=write("t.csv", TABLE))))
    assert head.paths[head.labels.index("money")] == ("money",)


@pytest.mark.parametrize("stray", ["C++", "C#", "BBB-", "-15", "1.5", "pre-sales?", "A*"])
def test_punctuation_that_tells_labels_apart_is_kept(stray):
    assert Names(["C", "BBB", "15", "pre sales", "presales", "A"], {}).find(stray) is None


def test_strays_are_counted_or_skipped(write, caplog):
    caplog.set_level("INFO")
    given = {"data": rows([*GIVEN, "N/A", "sorry", "N/A"]), "labels": write("t.csv", TABLE)}
    with pytest.raises(DataError, match=r"3 of 9 rows.* 'N/A' \(2\), 'sorry' \(1\).*strays=skip"):
        dataset(Task(**given))
    found = dataset(Task(**given, strays="skip"))
    assert (answers(found), found.unlabelled) == (MEANT, 0)
    assert "They are skipped" in caplog.text


def test_dev_rows_and_batches_go_through_the_taxonomy(write):
    task = {"data": rows(MEANT), "labels": write("t.csv", TABLE)}
    dev = dataset(Task(**task, dev=(["one", "two"], ["Fees", "huh"]), strays="skip")).dev
    assert dev.targets.tolist() == [0]
    with pytest.raises(DataError, match="'huh'"):
        dataset(Task(**task, dev=(["one", "two"], ["Fees", "huh"])))
    batch = "manyhead_row,text,t_model_guess,t_model_confidence,label\n1,one,refund,0.5,{}\n"
    sources = [{"t": Task(**task)}, write("batch.csv", batch.format("Fees"))]
    assert answers(dataset(sources)) == [*MEANT, "card fee"]
    write("batch.csv", batch.format("huh"))
    with pytest.raises(DataError, match="'huh'"):
        dataset(sources)


def test_aliases_merge_the_labels_of_one_row():
    found = dataset(rows([["cat", "kitten"], ["Kitten"], ["dog"]]), aliases={"kitten": "cat"})
    assert answers(found) == [["cat"], ["cat"], ["dog"]]


def test_columns_of_flags_are_renamed_and_merged_too():
    table = {"text": ["a", "b", "c"], "cat": [1, 0, 0], "kitten": [0, 1, 0], "dog": [0, 0, 1]}
    found = dataset(table, aliases={"kitten": "cat"})
    assert (found.labels, answers(found)) == (("cat", "dog"), [["cat"], ["cat"], ["dog"]])


def test_a_catch_all_needs_no_rows_and_no_names():
    found = dataset(rows(MEANT), labels=[*{*MEANT}], catch_all="other")
    assert (found.labels[found.catch_all], found.needs_names) == ("other", False)
    assert answers(dataset(rows([*MEANT, "OTHER"]), catch_all="other"))[-1] == "other"


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("label,parent\nrefund,fee\nfee,refund\n", "its own ancestor"),
        ("label,parent\nrefund,money\nfee,\nrefund,fee\n", "two parents"),
        ("label,aliases\nrefund,money\nfee,money\n", "alias 'money' to two labels"),
        ("label,aliases\nrefund,fee\nfee,\n", "a label and an alias"),
    ],
)
def test_a_file_that_contradicts_itself_is_refused(write, content, message):
    with pytest.raises((DataError, SettingError), match=message):
        dataset(Task(rows(["refund", "fee"]), labels=write("t.csv", content)))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"parents": {"refnud": "money"}}, "Did you mean 'refund'"),
        ({"labels": [*{*MEANT}], "aliases": {"old": "refnud"}}, "Did you mean 'refund'"),
        ({"kind": "multi-label", "catch_all": "other"}, "no parents or catch_all"),
        ({"catch_all": " "}, "none blank"),
        ({"catch_all": "other", "encoder": "dan"}, "'fast', 'cascade'"),
        ({"strays": "skip"}, "List the others"),
        ({"per_label": True}, "and a min_precision"),
    ],
)
def test_options_that_do_not_fit_are_refused(options, message):
    with pytest.raises(SettingError, match=message):
        dataset(rows(MEANT), **options)
