from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import manyhead
from manyhead import Task
from manyhead.progress import silent
from manyhead.training.distillation import with_pseudo_labels
from tests.runtime.samples import with_features
from tests.samples import dataset, nonsense, orders, sentence

RNG = np.random.default_rng(0)
WORDS = nonsense(RNG, 60)
LEVELS = np.arange(60) % 3
TEXTS, RAW, TEST = ([sentence(RNG, word) for word in WORDS * 3] for _ in range(3))
ANSWERS = {
    "single-label": [["z", "y", "x"][n] for n in LEVELS],
    "two labels": [bool(n) for n in LEVELS],
    "ordinal": LEVELS.tolist(),
    "multi-label": [["a", "b"][:n] for n in LEVELS],
    "regression": (100.0 * LEVELS).tolist(),
}


def task(kind, rows, pair=False):
    inputs = [(text, "a") for text in TEXTS] if pair else TEXTS
    data = inputs[:rows], (ANSWERS[kind] * 3)[:rows]
    return Task(data, kind=kind.replace("two labels", "single-label"))


@pytest.fixture(scope="module")
def teacher():
    return manyhead.train({"t": task("single-label", 180)})


@pytest.mark.parametrize("pair", [False, pytest.param(True, marks=pytest.mark.slow)])
@pytest.mark.parametrize("kind", ANSWERS)
def test_a_student_learns_words_that_only_its_teacher_knows(kind, pair):
    raw, test = ([(text, "a") for text in texts] if pair else texts for texts in (RAW, TEST))

    def right(**options):
        answers = manyhead.train({"t": task(kind, 12, pair)}, **options).predict(test)
        if kind == "regression":
            answers = np.round(answers, -2).tolist()
        return np.mean([a == b for a, b in zip(answers, ANSWERS[kind] * 3, strict=True)])

    better = manyhead.train({"t": task(kind, 180, pair)})
    assert right(teacher=better, unlabelled=raw) > right() + 0.15


def test_from_files_and_a_toml(teacher, run, write, tmp_path):
    teacher.save(tmp_path / "teacher")
    table = pd.DataFrame({"body": TEXTS[:12], "label": ANSWERS["single-label"][:12]})
    few = write("few.csv", table.to_csv(index=False))
    write("raw.txt", "\n".join(["", *RAW, *RAW, *TEXTS[:12]]))
    write("raw.csv", pd.DataFrame({"id": range(180), "body": RAW}).to_csv(index=False))
    toml = write(
        "t.toml", 'teacher = "teacher"\nunlabelled = "raw.csv"\n[tasks.few]\ndata = "few.csv"'
    )
    flags = "--teacher", tmp_path / "teacher", "--unlabelled", tmp_path / "raw.txt"
    for number, arguments in enumerate([(few, *flags), (toml,)]):
        done = run("train", *arguments, "-o", tmp_path / str(number))
        assert "Labelling 180 rows" in done.err
        assert "no dev split" in done.err
    first, second = (manyhead.load(tmp_path / name) for name in "01")
    assert first.annotate(TEST) == second.annotate(TEST)
    assert first.summary()["few"]["rows"] == first.summary()["few"]["held_out_rows"] == 12


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"unlabelled": None}, "together"),
        ({"teacher": 3}, "must be a model"),
        ({"encoder": "dan"}, "Only the encoder 'fast'"),
        ({"unlabelled": ["", TEXTS[0].upper()]}, "blank or in the labelled data"),
        ({"unlabelled": [("a", "b")]}, "no single texts"),
        ({"unlabelled": pd.DataFrame({"a": [1], "b": [2]})}, "has no column"),
        ({"data": task("ordinal", 12)}, "on the same task"),
        ({"data": task("single-label", 12, True)}, "on the same task"),
        ({"data": {"a": task("ordinal", 12), "b": task("ordinal", 12)}}, "NAME=PATH"),
    ],
)
def test_mistakes(teacher, changes, message):
    arguments = {"data": task("single-label", 12), "teacher": teacher, "unlabelled": RAW}
    with pytest.raises(manyhead.ManyheadError, match=message):
        manyhead.train(**arguments | changes)


@pytest.mark.parametrize("pair", [False, True])
def test_a_teacher_does_not_give_held_out_labels_away(pair):
    words = nonsense(np.random.default_rng(1), 90)
    inputs, raw = ([(w + end, "a") if pair else w + end for w in words] for end in ("", " today"))
    data = inputs, np.random.default_rng(0).choice(["a", "b"], 90).tolist()
    teacher = manyhead.train(data)
    student = manyhead.train(data, teacher=teacher, unlabelled=raw)
    assert student.summary()["label"]["score"] < teacher.summary()["label"]["score"] + 0.1


@pytest.mark.parametrize("kind", ["ordinal", "regression"])
def test_a_teacher_of_something_else_is_refused(kind):
    other = np.array(ANSWERS[kind] * 3)
    other = 20 * other if kind == "regression" else np.random.default_rng(0).permutation(other)
    wrong = manyhead.train(Task((TEXTS, other), kind=kind))
    with pytest.raises(manyhead.SettingError, match="near chance"):
        manyhead.train(task(kind, 180), teacher=wrong, unlabelled=RAW)


def test_several_raw_files_and_empty_cells(teacher, write):
    files = [str(write(f"{n}.txt", "\n".join(RAW[n::2]))) for n in (0, 1)]
    for raw in files, [None, *RAW], pd.DataFrame({"id": range(181), "text": [None, *RAW]}):
        (found,) = with_pseudo_labels([dataset(task("single-label", 12))], teacher, raw, silent)
        assert sorted(found.pseudo.rows.inputs) == sorted(RAW)


@pytest.mark.parametrize(
    "names", [["raw.txt", "lost.txt"], ["lost", "raw.txt"], ["lost.txt"], ["lost.csv", "lost.txt"]]
)
@pytest.mark.parametrize("form", [str, Path])
def test_a_missing_raw_file_is_named(teacher, write, monkeypatch, names, form):
    monkeypatch.chdir(write("raw.txt", "\n".join(RAW)).parent)
    with pytest.raises(manyhead.DataError, match="lost"):
        manyhead.train(task("single-label", 12), teacher=teacher, unlabelled=[*map(form, names)])


def test_a_text_that_names_a_file_stays_a_text(teacher, write, monkeypatch):
    monkeypatch.chdir(write("raw.txt", "unread").parent)
    raw = ["raw.txt", *RAW]
    (found,) = with_pseudo_labels([dataset(task("single-label", 12))], teacher, raw, silent)
    assert found.pseudo.rows.inputs == raw


@pytest.mark.parametrize("features", [(), ("plan",)])
def test_raw_rows_in_any_form_are_labelled_as_predict_would(features, write):
    teacher, records = with_features(), orders(60, seed=5)
    table, student = pd.DataFrame(records), dataset({"queue": orders(200)}, features=features)
    path = write("raw.csv", table.to_csv(index=False))
    bare = [f"{record['subject']} {record['body']}" for record in records]
    assert teacher.predict(records, "queue") != teacher.predict(bare, "queue")
    texts = [{key: record[key] for key in ("subject", "body")} for record in records]
    forms = [(raw, records) for raw in (records, (None, *records), table, path)]
    for raw, like in *forms, (texts, bare):
        (found,) = with_pseudo_labels([student], teacher, raw, silent)
        assert found.pseudo.rows.inputs == bare
        answers = [student.labels[number] for number in found.pseudo.rows.targets]
        assert answers == teacher.predict(like, "queue")


def test_records_train_a_student_with_a_teacher_or_without():
    data, raw = {"queue": Task(orders(200), features="plan")}, orders(60, seed=5)
    for options in {"teacher": with_features()}, {"labels": with_features().labels("queue")}:
        model = manyhead.train(data, unlabelled=raw, **options)
        same = manyhead.train(data, unlabelled=pd.DataFrame(raw), **options)
        assert model.annotate(raw) == same.annotate(raw)


def test_a_teacher_is_checked_with_the_features_that_it_will_teach_with(caplog, write):
    def plans(rows, seed, keys=("body", "plan", "gold")):
        records = (r | {"gold": str(r["plan"] == "Gold")} for r in orders(rows, seed))
        return [{key: record[key] for key in keys} for record in records]

    def taught(data, raw=("body", "plan"), **options):
        caplog.clear()
        with caplog.at_level("INFO", "manyhead"):
            options |= {"teacher": teacher, "unlabelled": plans(30, 9, raw), "label": "gold"}
            manyhead.train(data, vectors="none", **options)
        return caplog.text

    teacher = manyhead.train(plans(200, 0), features="plan", label="gold", vectors="none")
    bare, dev = plans(90, 1, ("body", "gold")), pd.DataFrame(plans(90, 2))
    assert "has a macro_f1 of 1 on" in taught(plans(90, 1))
    assert "has a macro_f1 of 1 on" in taught(Task(bare, dev=dev))
    assert "has a macro_f1 of 1 on" in taught(bare, dev=write("d.csv", dev.to_csv(index=False)))
    assert "lack its features 'plan'" in taught(bare)
    for options in {}, {"features": "plan"}:
        with pytest.raises(manyhead.SettingError, match="unlabelled rows its features 'plan'"):
            taught(plans(90, 1), raw=("body",), **options)
