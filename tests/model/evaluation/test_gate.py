import json

import numpy as np
import pytest

import manyhead
from manyhead import Task
from manyhead.model.calibration import plain_head
from manyhead.model.evaluation.gate import Delivery, Given, broken, gate
from tests.samples import ambiguous, as_csv, dataset, live, themed


def head(**options):
    return plain_head(dataset(themed(9), **options))


def delivery(answered, wrong, rows=1000):
    """The first rows are answered. The first of those that were given label 0 are wrong."""
    order = np.arange(rows)
    given = Given(order < answered, (order >= 3 * wrong) | (order % 3 > 0))
    return Delivery(given, given, order % 3, given.answered.astype(int))


def test_a_promise_is_broken_only_beyond_chance():
    promising = head(min_precision=0.9)
    assert broken(promising, delivery(300, 35)) == broken(promising, delivery(0, 0)) == []
    assert broken(promising, delivery(300, 45)) == [
        "the precision is 85.0% on 300 answers, where 90% is promised"
    ]
    (failure,) = broken(head(min_precision=0.9, per_label=True), delivery(300, 25))
    assert "of 'animal' is 75.0% on 100 answers" in failure


@pytest.mark.parametrize(
    ("new", "old", "fails"),
    [
        ((590, 0), (600, 0), False),
        ((500, 0), (600, 0), True),
        ((500, 0), (600, 200), False),  # The old model's coverage was bought with mistakes.
        ((0, 0), (600, 200), True),
    ],
)
def test_coverage_must_not_clearly_fall(new, old, fails):
    assert bool(gate(head(min_precision=0.9), delivery(*new), delivery(*old))["failed"]) == fails


def test_the_commands_fail_until_the_model_is_calibrated(run, write, tmp_path):
    old, new, file = tmp_path / "old", tmp_path / "new", tmp_path / "file"
    (model := manyhead.train(ambiguous(300), min_precision=0.7)).save(old)
    model.calibrate(live(600), min_precision=0.9).save(new)
    data = write("live.csv", as_csv(live(1000, seed=2)))
    page = tmp_path / "page.html"
    printed = run("evaluate", old, data, "--against", old, "--report", page, status=1).out
    assert "It fails, since the precision is" in printed
    assert "where 70% is promised" in page.read_text("utf-8")
    found = json.loads(run("evaluate", new, data, "--against", old, "--json").out)["label"]
    precision = found["against"]["abstention"]["precision"]
    assert precision["old"] < 0.8 < precision["new"] == found["precision"]
    export = "--format", "compact", "-o", file, "--check", data
    assert "is not written" in run("export", old, *export, status=1).out
    assert not file.exists()
    assert "coverage" in run("export", new, *export).out
    assert manyhead.load(file).heads["label"].promise == 0.9


def test_a_model_that_answers_less_fails():
    old, new = (manyhead.train(ambiguous(300), min_confidence=at) for at in (0.3, 0.9))
    against = new.evaluate(ambiguous(300, seed=1), against=old)["label"]["against"]
    assert (against["gain"], against["verdict"]) == (0, "worse")
    assert "the coverage clearly fell" in against["failed"][0]


@pytest.mark.parametrize("name", ["meal", "city"])
def test_old_models_and_old_files_go_through_aliases(name):
    old = manyhead.train(themed(60))
    new = manyhead.train(Task(themed(60), aliases={"Food": name}))
    assert "food" not in new.labels()
    texts, labels = themed(90, seed=1)
    result = new.evaluate((texts, [*labels[:-1], "huh"]), against=old, strays="skip")["label"]
    assert min(result["accuracy"], result["against"]["old"]) > 0.97
    assert result["against"]["rows"] == 89
    assert manyhead.train(themed(30), base=new).labels() == new.labels()
