import pytest
from sklearn.metrics import f1_score

import manyhead
from tests.samples import EXAMPLES, themed

ROWS = "text,label\ndog,animal\ncat,animal\nrome,city\nsoup,city\n"


@pytest.fixture(scope="module")
def model():
    return manyhead.train({"theme": themed(90)})


def test_scores_by_class_confusions_and_baseline(model, write):
    result = model.evaluate(write("rows.csv", ROWS), details=True)["theme"]
    assert (result["accuracy"], result["rows"], result["baseline"]["accuracy"]) == (0.75, 4, 0.5)
    assert result["macro_f1"] == pytest.approx((1 + 2 / 3 + 0) / 3)
    assert result["classes"][1] == {
        "label": "city",
        "rows": 2,
        "precision": 1,
        "recall": 0.5,
        "f1": 2 / 3,
    }
    assert result["confusions"] == [{"gold": "city", "predicted": "food", "rows": 1}]


def test_a_folder_gives_test_or_else_dev_and_never_train(model, write, caplog):
    caplog.set_level("INFO", "manyhead")
    folder = write("set/train.csv", ROWS).parent
    with pytest.raises(manyhead.DataError, match="no test or dev split"):
        model.evaluate(folder)
    write("set/validation.csv", ROWS)
    assert model.evaluate(folder)["theme"]["accuracy"] == 0.75
    assert "its dev split is scored" in caplog.text
    write("set/test.jsonl", '{"text": "dog", "label": "animal"}')
    result = model.evaluate(folder, details=True)["theme"]
    assert (result["split"], result["accuracy"]) == ("test", 1)


def test_unknown_labels_count_as_mistakes(model, caplog):
    assert model.evaluate((["dog", "oak"], ["animal", "tree"]))["theme"]["accuracy"] == 0.5
    assert "'tree'" in caplog.text
    with pytest.raises(manyhead.DataError, match="It knows 'animal'"):
        model.evaluate((["dog", "oak"], [0, 1]))


def test_labels_match_across_formats(write):
    texts, labels = themed(60)
    model = manyhead.train(
        {"n": (texts, [len(x) for x in labels]), "b": (texts, [x == "animal" for x in labels])}
    )
    for task, rows in ("n", "dog,6\nrome,4.0"), ("b", "dog,TRUE\nrome,false"):
        assert model.evaluate({task: write("t.csv", f"text,label\n{rows}")})[task]["accuracy"] == 1


def test_data_finds_its_tasks(desk, write):
    assert (
        list(desk.evaluate([EXAMPLES / "tickets.csv", EXAMPLES / "duplicates.csv"])) == desk.tasks
    )
    assert list(desk.evaluate(EXAMPLES / "tasks.toml")) == desk.tasks
    assert list(desk.evaluate(write("later.csv", "text,urgency\nhelp now,high"))) == ["urgency"]
    assert list(desk.evaluate(write("topic/test.csv", "text,label\nmy bill,billing"))) == ["topic"]
    with pytest.raises(manyhead.SettingError, match="Cannot tell which of the tasks"):
        desk.evaluate(write("other.csv", "text,label\nmy bill,billing"))
    with pytest.raises(manyhead.SettingError, match="Unknown task 'mood'"):
        desk.evaluate({"mood": (["a"], ["b"])})


@pytest.mark.parametrize("settings", [{}, {"encoder": "dan", "epochs": 1, "hidden": 4}])
def test_rows_that_were_trained_on_are_counted_apart(settings, tmp_path, caplog):
    (texts, labels), new = themed(90), themed(30, seed=1)
    manyhead.train({"theme": (texts, labels)}, **settings).save(tmp_path / "model")
    model = manyhead.load(tmp_path / "model")
    mixed = [f"Re: {text.upper()}!" for text in texts] + new[0], labels + new[1]
    result, clean = (model.evaluate(rows, details=True)["theme"] for rows in (mixed, new))
    assert result.pop("with_trained_on")["rows"] == 120
    assert result == clean | {"trained_on": 90}
    assert clean["trained_on"] == 0
    assert "every row" not in caplog.text
    result = model.evaluate((texts, labels), details=True)["theme"]
    assert (result["rows"], result["trained_on"]) == (90, 90)
    assert "trained on every row" in caplog.text


def test_beside_the_train_split_near_duplicates_are_too(model, run, write, tmp_path):
    def table(texts, labels):
        return "text,label\n" + "".join(map("{},{}\n".format, texts, labels))

    (texts, labels), new = themed(90), themed(30, seed=1)
    write("set/train.csv", table(texts, labels))
    write("set/test.csv", table([f"{text} a" for text in texts] + new[0], labels + new[1]))
    model.save(tmp_path / "model")
    shown = run("evaluate", tmp_path / "model", tmp_path / "set").out
    assert "30 rows of the test split" in shown
    assert "Left out are 90 that it was trained on" in shown
    other = manyhead.train({"theme": themed(90, seed=2)})
    assert other.evaluate(tmp_path / "set", details=True)["theme"]["rows"] == 120


def test_chance_alone_leaves_no_row_out(model):
    texts, labels = themed(5000, seed=3)
    rows = [f"{text} {number}" for number, text in enumerate(texts)], labels
    assert model.evaluate(rows, details=True)["theme"]["rows"] == 5000


@pytest.mark.parametrize("last", ["food", "other"])
def test_a_catch_all_is_a_class_only_with_gold_rows(last):
    parents = {"animal": "alive", "food": "alive"}
    model = manyhead.train({"theme": themed(90)}, catch_all="other", parents=parents)
    texts, gold = themed(30, 1)
    texts, gold = [*texts, "quantum tax law", "zzz qqq"], [*gold, "city", last]
    answers = model.predict(texts)
    assert "other" in answers
    result = model.evaluate((texts, gold), details=True)["theme"]
    top = ([parents.get(label, label) for label in labels] for labels in (gold, answers))
    for found, (truth, given) in (result, (gold, answers)), (result["levels"][0], top):
        expected = f1_score(truth, given, labels=[*{*truth}], average="macro")
        assert found["macro_f1"] == pytest.approx(expected)
