import json

import numpy as np
import pytest

import manyhead
import manyhead.runtime
from manyhead import DataError, SettingError, Task
from tests.runtime.samples import compact, trained
from tests.samples import ambiguous, as_csv, live, themed

TRAIN, TRUSTED, NEW = ambiguous(300), live(600), live(1000, seed=2)


@pytest.fixture(scope="module")
def model():
    return manyhead.train(TRAIN, min_precision=0.7)


@pytest.fixture(scope="module")
def calibrated(model):
    return model.calibrate(TRUSTED, min_precision=0.9)


def test_the_promise_holds_on_traffic_with_other_subjects(model, calibrated):
    before, after = (each.evaluate(NEW, details=True)["label"] for each in (model, calibrated))
    assert before.get("precision", before["accuracy"]) < 0.6
    assert "where 70% is promised" in before["broken"][0]
    assert (after["precision"] > 0.88, after["coverage"] > 0.3, after["broken"]) == (True, True, [])


def test_labels_follow_their_rates_in_use_unless_that_lowers_the_metric():
    def traffic(seed):
        """Cats are rare, and come with a dog."""
        texts, labels = ambiguous(1200, seed)
        texts[1::6] = [text if "dog" in text else f"{text} dog" for text in texts[1::6]]
        rows = [row for row, label in enumerate(labels) if label != "cat" or row % 120 == 1]
        return [texts[row] for row in rows], [labels[row] for row in rows]

    model, text = manyhead.train(TRAIN, metric="accuracy"), "the cat and the dog"
    shifted = model.calibrate(traffic(1))
    before, after = (each.evaluate(traffic(2))["label"]["accuracy"] for each in (model, shifted))
    assert after > before + 0.01
    file = compact(shifted)
    for each in shifted, manyhead.runtime.load(file):
        assert each.predict_proba([text])[0, shifted.labels().index("dog")] > 0.7
    explained = shifted.explain(text)
    parts = sum(word["part"] for word in explained["words"])
    assert explained["label"] == "dog"
    assert explained["base"] + parts == pytest.approx(explained["score"], abs=1e-4)
    rows = {"text": TRAIN[0], "label": TRAIN[1], "desk": ["a"] * 300}
    recalling = manyhead.train(rows, label="label", metric="topic_recall", topic="desk")
    texts, labels = traffic(1)
    kept = recalling.calibrate({"text": texts, "label": labels, "desk": ["a"] * len(texts)})
    assert kept.predict(texts) == recalling.predict(texts)


def test_confidences_allow_for_inputs_that_fit_no_label(calibrated):
    records = [record["label"] for record in calibrated.annotate(NEW[0])]
    right = np.mean([r["top"][0][0] == label for r, label in zip(records, NEW[1], strict=True)])
    confidences = [record["confidence"] for record in records]
    assert np.mean(confidences) == pytest.approx(right, abs=0.03)
    assert calibrated.predict_proba(NEW[0]).max(axis=1).tolist() == confidences
    assert [calibrated.annotate([text])[0]["label"] for text in NEW[0][::100]] == records[::100]
    assert calibrated.predict([]) == calibrated.predict_proba([]).tolist() == []


def test_a_compact_file_keeps_the_promise_without_novelty(calibrated):
    answers = manyhead.runtime.load(compact(calibrated)).predict(NEW[0])
    right = [answer == label for answer, label in zip(answers, NEW[1], strict=True) if answer]
    assert len(right) > 250
    assert np.mean(right) > 0.88


def test_the_command_prints_the_choices_and_saves(model, calibrated, run, write, tmp_path):
    model.save(folder := tmp_path / "m")
    data = write("live.csv", as_csv(TRUSTED))
    command = "calibrate", folder, data, "-o", folder
    printed = run(*command, "--min-precision", 0.9).out
    assert "600 rows" in printed
    assert "300 fit no label" in printed
    assert manyhead.load(folder).annotate(NEW[0]) == calibrated.annotate(NEW[0])
    report = json.loads(run(*command, "--json").out)["label"]
    coverages = [point["coverage"] for point in report["curve"]]
    assert (report["min_precision"], coverages) == (0.9, sorted(coverages, reverse=True))
    assert "was calibrated on 600 of the 600 rows" in run("evaluate", folder, data).err


def test_rows_that_show_nothing_are_refused(model, write):
    with pytest.raises(DataError, match="Calibrate on new rows"):
        model.calibrate(TRAIN)
    with pytest.raises(DataError, match="calibrating takes 20"):
        model.calibrate(live(20))
    with pytest.raises(SettingError, match="min_precision cannot be 90"):
        model.calibrate(TRUSTED, min_precision=90)
    with pytest.raises(SettingError, match="cannot set 'catch_all'"):
        model.calibrate(TRUSTED, catch_all="unknown")
    write("set/train.csv", as_csv(TRAIN))
    folder = write("set/test.csv", as_csv(NEW)).parent
    with pytest.raises(DataError, match="a test split is kept for scoring"):
        model.calibrate(folder)
    write("set/dev.csv", as_csv(TRUSTED))
    assert model.calibrate(folder).summary() == model.calibrate(TRUSTED).summary()


def test_other_kinds_keep_their_answers():
    model, (texts, _) = trained("wordllama"), themed(90, seed=7)
    tags = [["a", "b", "new"][: (row + (row % 10 == 0)) % 3 + (row == 2)] for row in range(90)]
    calibrated = model.calibrate({"tags": (texts, tags), "price": (texts, [1.5] * 90)})
    assert calibrated.heads["tags"].sharpness < model.heads["tags"].sharpness
    for task in "tags", "price", "theme":
        assert calibrated.predict(texts, task) == model.predict(texts, task)
    with pytest.raises(SettingError, match="numbers have no confidence"):
        model.calibrate({"price": (texts, [1.5] * 90)})
    with pytest.raises(SettingError, match="one label a row"):
        model.calibrate({"tags": (texts, tags)}, min_precision=0.8, per_label=True)


def test_a_large_dev_split_alone_sets_the_thresholds(run, write, tmp_path):
    rng, (texts, labels) = np.random.default_rng(0), themed(900)
    noisy = [rng.choice(labels[:3]) if rng.random() < 0.4 else label for label in labels]
    train, dev = write("t.csv", as_csv((texts, noisy))), write("d.csv", as_csv(themed(400, 1)))
    run("train", train, "--dev", dev, "--set", "min_precision=0.95", "-o", tmp_path / "m")
    result = manyhead.load(tmp_path / "m").evaluate(themed(300, 2))["t"]
    assert result.get("coverage", 1) > 0.8
    assert result.get("precision", result["accuracy"]) > 0.95
    few = manyhead.train(Task((texts, noisy), dev=themed(30, 1), min_precision=0.95))
    assert few.evaluate(themed(300, 2))["label"]["coverage"] < 0.2
    both = "train", train, f"other={train}", "-o", tmp_path / "m", "--dev"
    assert "--dev NAME=FILE" in run(*both, dev, status=2).err
    summary = json.loads(run(*both, f"other={dev}", "--json").out)
    assert [task["held_out"] for task in summary.values()] == ["folds", "dev"]
