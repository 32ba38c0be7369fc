"""Finding wrong labels, in Python and on the command line."""

import json

import numpy as np
import pandas as pd
import pytest

import manyhead
from manyhead import Task
from tests.samples import EXAMPLES, THEMES, themed

TEXTS, LABELS = themed(240)
SWAPPED = [5, 77, 130, 238]
NOISY = [LABELS[row - 1] if row in SWAPPED else label for row, label in enumerate(LABELS)]
NUMBERS = {name: number for number, name in enumerate(THEMES)}
KINDS = {
    "single-label": lambda label: label,
    "ordinal": NUMBERS.get,
    "multi-label": lambda label: [label],
    "regression": lambda label: NUMBERS[label] * 1.5,
}


@pytest.mark.parametrize("kind", KINDS)
def test_swapped_labels_come_first(kind):
    answer = KINDS[kind]
    found = manyhead.audit({"t": (TEXTS, [*map(answer, NOISY)])}, kind=kind)
    assert sorted(record["row"] for record in found[:4]) == SWAPPED
    assert len(found) < 12
    for record in found[:4]:
        assert [*record] == ["task", "row", "label", "suggested", "score"]
        assert record["label"] == answer(NOISY[record["row"]])
        right = answer(LABELS[record["row"]])
        assert record["suggested"] == (
            pytest.approx(right, abs=0.7) if kind == "regression" else right
        )
    scores = [record["score"] for record in found]
    assert [1, *scores, 0] == sorted([1, *scores, 0], reverse=True)


def test_every_row_is_checked_whatever_training_would_hold_out():
    texts, labels = themed(6000)
    wrong = [*range(7, 6000, 200)]
    for row in wrong:
        labels[row] = labels[row - 1]
    labels[1] = "fod"  # The only row of its label.
    rows = pd.DataFrame({"text": texts, "label": labels, "day": range(6000)})
    found = manyhead.audit(Task(rows, label="label", time="day", dev=themed(3000, 1)))
    assert sorted(record["row"] for record in found) == [1, *wrong]


def test_copies_of_a_wrong_row_do_not_vouch_for_each_other():
    found = manyhead.audit((TEXTS + ["my dog"] * 4, LABELS + ["city"] * 4))
    assert sorted(record["row"] for record in found[:4]) == [240, 241, 242, 243]


def test_rows_count_unlabelled_ones_and_go_on_through_files():
    first, second = (["no label", *TEXTS[:99]], [None, *NOISY[:99]]), (TEXTS[99:], NOISY[99:])
    found = manyhead.audit({"t": [Task(first), Task(second)]})
    assert sorted(record["row"] - 1 for record in found[:4]) == SWAPPED


def test_sampled_negatives_are_never_suspects():
    pairs = [*zip(TEXTS[:60], TEXTS[60:120], strict=True)]
    found = manyhead.audit((pairs, ["same"] * 60), negatives=1)
    assert {record["label"] for record in found} == {"same"}


@pytest.mark.parametrize("suffix", ["csv", "jsonl", "xlsx", "parquet"])
def test_the_file_has_each_suspects_place_text_and_other_cells(run, write, tmp_path, suffix):
    rows = pd.DataFrame({"id": range(1000, 1240), "body": TEXTS, "label": NOISY, "score": 0.5})
    data, output = write("tickets.csv", rows.to_csv(index=False)), tmp_path / f"out.{suffix}"
    shown = run("audit", data, "--label", "label", "-o", output).out
    read = getattr(pd, "read_" + {"xlsx": "excel", "jsonl": "json"}.get(suffix, suffix))
    found = read(output, **({"lines": True} if suffix == "jsonl" else {}))[:4].sort_values("row")
    own = ["task", "row", "file", "line", "text", "label", "suggested", "score"]
    assert [*found] == [*own, "id", "score_2"]
    assert [*found.row] == [*found.line - 2] == [*found.id.astype(int) - 1000] == SWAPPED
    assert ({*found.file}, [*found.text]) == ({str(data)}, [TEXTS[row] for row in SWAPPED])
    assert TEXTS[77] in shown


def test_confused_labels_conflicts_and_leaks_are_listed(run, write, tmp_path):
    labels = ["meal" if row % 6 == 1 else label for row, label in enumerate(LABELS)]
    train = pd.DataFrame({"text": [*TEXTS, f"{TEXTS[0]}!"], "label": [*labels, "city"]})
    test = pd.DataFrame({"text": ["Something else", f"{TEXTS[2]}."], "label": "city"})
    write("set/train.csv", train.to_csv(index=False))
    kept = write("set/test.csv", test.to_csv(index=False))
    found = json.loads(run("audit", tmp_path / "set", "--json").out)["set"]
    assert [entry["labels"] for entry in found["confused"]] == [["food", "meal"]]
    conflicts = [[(r["line"], r["label"]) for r in entry["rows"]] for entry in found["conflicts"]]
    assert [(2, "animal"), (242, "city")] in conflicts
    assert [(x["split"], x["row"], x["train"]["line"]) for x in found["leaks"]] == [("test", 1, 4)]
    assert "nearly repeat a training row: 1" in run("audit", tmp_path / "set").out
    assert "would be lost" in run("audit", tmp_path / "set", "-o", kept, status=2).err


def test_several_tasks_and_pairs_share_one_file(run):
    shown = run("audit", EXAMPLES / "tasks.toml", "-o", "-").out
    assert shown.startswith("task,row,file,line,text,text_a,text_b,label,suggested,score")
    assert {line.split(",")[0] for line in shown.splitlines()[1:]} == {
        "topic",
        "urgency",
        "duplicates",
    }


def test_clean_data_gives_a_file_without_rows(run, write, tmp_path):
    data = write("t.csv", pd.DataFrame({"text": TEXTS, "label": LABELS}).to_csv(index=False))
    assert "Suspect labels: 0" in run("audit", data, "-o", tmp_path / "out.csv").out
    assert pd.read_csv(tmp_path / "out.csv").empty


def test_what_cannot_be_audited_is_refused():
    for data in themed(4), Task(labels=[*THEMES]):
        with pytest.raises(manyhead.DataError, match="Label more rows"):
            manyhead.audit(data)
    with pytest.raises(manyhead.SettingError, match="An audit needs one of"):
        manyhead.audit(themed(9), encoder="dan")


def test_it_does_without_vectors():
    found = manyhead.audit((TEXTS, NOISY), vectors="none")
    assert np.isin(SWAPPED, [record["row"] for record in found]).all()


def test_no_input_is_written_over_and_lines_name_their_files(run, write):
    rows = pd.DataFrame({"text": TEXTS, "label": NOISY})
    a, b = (write(f"{n}.csv", rows[n : n + 120].to_csv(index=False)) for n in (0, 120))
    names = write("names.txt", "\n".join({*NOISY}))
    for kept in b, names:
        assert (
            "lost" in run("audit", f"t={a}", f"t={b}", "--labels", names, "-o", kept, status=2).err
        )
    assert "0.csv:79" in run("audit", f"t={a}", f"t={b}").out
