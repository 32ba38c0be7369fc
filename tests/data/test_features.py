"""Records as input, and categories and numbers beside the text."""

import json
import pickle
import re
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pytest

import manyhead
import manyhead.runtime
from manyhead import DataError, SettingError, Task
from tests.runtime.samples import (
    ODD_ORDERS,
    assert_same,
    compact,
    promising_with_features,
    with_features,
)
from tests.samples import dataset, orders
from tests.servers import call, serving

NEW = orders(300, seed=1)
GOLD = np.array([record["queue"] for record in NEW])
JOINED = [f"{record['subject']} {record['body']}" for record in NEW]


@pytest.fixture(scope="module")
def model():
    return with_features()


@pytest.fixture(scope="module")
def folder(model, tmp_path_factory):
    model.save(path := tmp_path_factory.mktemp("models") / "orders")
    return path


@pytest.fixture(scope="module")
def plain():
    return manyhead.train({"queue": orders(600)})


def test_a_record_is_its_joined_texts(plain, desk):
    assert plain.annotate(NEW) == plain.annotate(JOINED) == plain.annotate(pd.DataFrame(NEW))
    assert plain.annotate([{"subject": None, "body": "a dog"}]) == plain.annotate(["a dog"])
    assert desk.annotate([{"text": "a refund", "id": 7}]) == desk.annotate(["a refund"])
    with pytest.raises(DataError, match=r"position 0 needs the keys \['subject', 'body'\]"):
        plain.predict([{"subject": "a", "bdy": "b"}])
    with pytest.raises(DataError, match="position 1 lacks 'body'"):
        plain.predict([NEW[0], {"subject": "a"}])


def test_features_are_learned_and_saved(model, plain, folder):
    assert np.mean(plain.predict(NEW) == GOLD) < 0.6 < 0.9 < np.mean(model.predict(NEW) == GOLD)
    wanted = model.predict_proba(NEW)
    assert np.array_equal(manyhead.load(folder).predict_proba(pd.DataFrame(NEW)), wanted)
    assert np.array_equal(model.predict_proba(NEW[7:8]), wanted[7:8])
    assert np.array_equal(model.predict_proba([r | {"noise": "a"} for r in NEW]), wanted)
    amounts = [record["amount"] for record in NEW]
    assert np.corrcoef(model.predict(NEW, "cost"), amounts)[0, 1] > 0.8
    assert np.array_equal(model.embed([{"subject": "a", "body": "b"}]), model.embed(["a b"]))


def test_no_text_can_pose_as_a_feature(model, plain):
    """With no features, the scores are those of the words, which the features never entered."""
    posing = ["plan=gold", "Gold", "plan gold amount 900", json.dumps(NEW[0] | {"plan": "Gold"})]
    free = {"subject": "", "plan": "free", "amount": 1, "noise": "a"}
    assert "vip" not in model.predict([free | {"body": text} for text in posing])
    assert np.array_equal(model.embed(posing, "queue"), plain.embed(posing, "queue"))


def test_values_are_read_alike_and_bad_ones_are_refused(model):
    record = NEW[0] | {"plan": "Gold", "amount": 200}
    same = [
        record,
        record | {"plan": " GOLD ", "amount": "2e2"},
        record | {"amount": np.int64(200)},
    ]
    assert len({*map(tuple, model.predict_proba(same))}) == 1
    unknown = record | {"plan": "platinum", "amount": None}
    assert np.array_equal(model.predict_proba([unknown]), model.predict_proba(JOINED[:1]))
    for wrong, message in [
        ({"amount": "a lot"}, "position 0 has 'a lot' as 'amount'"),
        ({"amount": float("inf")}, "position 0 has 'inf' as 'amount'"),
        ({"plan": ["free"]}, "position 0 has a list as 'plan'"),
    ]:
        with pytest.raises(DataError, match=message):
            model.predict([record | wrong])
    with pytest.raises(DataError, match="lacks the feature 'plan'"):
        model.predict(pd.DataFrame(NEW).drop(columns="plan"))


def test_how_a_table_gives_its_features(write):
    rows = "".join(f"a text {n};{n},5;00{n % 2};{'ab'[n % 2]}\n" for n in range(20))
    path = write("t.csv", f"text;price;shop;kind\n{rows}more;n/a;;a\n")
    found = dataset(path, features="Price,shop")
    assert (found.columns.label, found.columns.numbers) == (("kind",), ("price",))
    inputs = pickle.loads(pickle.dumps(found.train.inputs.items))
    assert [inputs[1].features, inputs[-1].features] == [
        {"price": 1.5, "shop": "001"},
        {"price": "", "shop": ""},
    ]
    with pytest.raises(DataError, match="line 22: 'price' holds 'free'"):
        dataset(write("u.csv", f"text;price;shop;kind\n{rows}more;free;;a\n"), features="price")
    other = write("v.csv", "text,price,kind\none,$3,a\ntwo,$4,b\n")
    with pytest.raises(DataError, match=r"'price' holds categories in .*v\.csv"):
        dataset({"kind": [path, other]}, features="price")
    with pytest.raises(SettingError, match="cannot be a feature and its text or label"):
        dataset(path, features="kind", label="kind")
    with pytest.raises(SettingError, match="features needs one of the encoders"):
        manyhead.train(path, features="price", label="kind", encoder="dan")


def test_an_explanation_adds_up(model, folder, run):
    record = NEW[0] | {"plan": "Gold"}
    found = model.explain(record)
    parts = {feature["name"]: feature["part"] for feature in found["features"]}
    words = sum(word["part"] for word in found["words"])
    assert found["base"] + words + sum(parts.values()) == pytest.approx(found["score"], abs=1e-4)
    assert (found["value"], parts["noise"]) == ("vip", 0)
    assert parts["plan"] > max(2, abs(words))
    assert "plan=Gold" in run("explain", folder, "--record", json.dumps(record)).out


def test_the_commands_read_features(model, folder, run, tmp_path):
    table = pd.DataFrame(NEW)
    table.to_csv(path := tmp_path / "new.csv", index=False, sep=";", decimal=",")
    rows = map(json.loads, run("predict", folder, path, "--json").out.splitlines())
    assert [row["predictions"] for row in rows] == model.annotate(NEW)
    lines = "".join(json.dumps(r) + "\n" for r in (NEW[0], NEW[1] | {"amount": "x"}))
    first, bad = run("predict", folder, "--on-error", "skip", stdin=lines).out.splitlines()
    assert json.loads(first)["queue_predicted"] == model.predict(NEW[:1])[0]
    assert "'amount' holds 'x'" in json.loads(bad)["manyhead_error"]
    assert "by text alone" in run("predict", folder, stdin="a dog\n").err
    table[["subject", "body"]].to_csv(path, index=False)
    assert "lacks the feature 'plan'" in run("predict", folder, path, status=2).err
    run("embed", folder, path, "-o", tmp_path / "v.npy")


def test_each_model_of_a_comparison_gets_its_features(model, plain):
    accuracy = model.evaluate({"queue": (NEW, GOLD.tolist())})["queue"]["accuracy"]
    assert accuracy > 0.9
    against = plain.evaluate(
        {"queue": NEW}, against=manyhead.Model(model.family, [model.heads["queue"]])
    )
    assert against["queue"]["against"]["verdict"] == "worse"
    assert against["queue"]["against"]["old"] > 0.9
    calibrated = model.calibrate({"queue": NEW}, min_precision=0.9)
    assert calibrated.evaluate({"queue": orders(200, seed=2)})["queue"]["coverage"] > 0.9


def test_a_compact_file_has_the_features(model, plain):
    data = compact(model)
    assert b'"version":"2"' in data[:100]
    alone, records = manyhead.runtime.load(data), NEW + ODD_ORDERS
    assert np.abs(alone.predict_proba(records) - model.predict_proba(records)).mean() < 0.005
    assert np.allclose(alone.predict(records, "cost"), model.predict(records, "cost"), atol=3)
    assert_same([alone.annotate([r])[0] for r in records[-9:]], alone.annotate(records)[-9:])
    with pytest.raises(ValueError, match="Input 1 lacks 'plan'"):
        alone.predict([NEW[0], {"subject": "", "body": "", "amount": 1}])
    data = compact(plain)
    assert manyhead.runtime.load(data).predict(NEW) == manyhead.runtime.load(data).predict(JOINED)


def test_the_server_takes_records(model, folder):
    with serving(folder) as server:
        for records in NEW[:1], NEW:
            status, answer = call(server, "/v1/predict", {"input": records})
            assert (status, answer["predictions"]) == (200, model.annotate(records))
        explained = call(server, "/v1/explain", {"input": NEW[0]})[1]["explanations"]["queue"]
        assert explained["features"] == model.explain(NEW[0])["features"]
        status, answer = call(server, "/v1/predict", {"input": NEW[0] | {"amount": "x"}})
        assert (status, answer["error"]["param"]) == (400, "input")
        task = call(server, "/v1/models")[1]["data"][0]["tasks"]["queue"]
        assert task["text"] + task["features"] == ["subject", "body", "plan", "amount", "noise"]


def test_the_page_asks_for_features(folder, browser):
    with serving(folder) as server:
        page = browser.new_page()
        page.goto(server.url)
        page.get_by_label("plan").fill("gold")
        page.get_by_label("Text", exact=True).fill("a dog")
        page.get_by_role("button").click()
        page.get_by_role("heading", name="queue: vip").wait_for(timeout=10_000)
        assert "plan = gold: +" in page.inner_text("#answers")


def test_a_task_that_replaces_another_keeps_its_features(model):
    grown = manyhead.train({"queue": Task(orders(200, seed=3))}, base=model)
    assert np.mean(grown.predict(NEW) == GOLD) > 0.8
    assert grown.predict(NEW, "cost") == model.predict(NEW, "cost")


def test_every_door_refuses_a_bare_text_where_a_promise_rests_on_features(run, tmp_path):
    model, blank = promising_with_features(), [NEW[0] | {"plan": None, "amount": None}]
    model.save(folder := tmp_path / "model")
    (file := tmp_path / "file").write_bytes(compact(model))
    refusal = "only with (its|the) features.*give min_confidence"
    for each in manyhead.load(folder), manyhead.load(file), manyhead.runtime.load(file):
        for answer in each.predict, each.annotate:
            with pytest.raises((DataError, ValueError), match=refusal):
                answer(JOINED[:2])
            assert len(answer(blank)) == len(answer(JOINED[:1], min_confidence=0.5)) == 1
            assert answer([]) == []
        assert each.predict(JOINED[:1], "cost") != [None]
        assert each.predict_proba(JOINED[:1]).any()
    with pytest.raises(DataError, match=refusal):
        model.explain(JOINED[0])
    assert "vip" in run("explain", folder).out
    exec(re.search(r"model\.annotate.*", (folder / "README.md").read_text("utf-8"))[0])

    assert re.search(refusal, run("predict", folder, stdin="a dog\n", status=2).err)
    assert "by text alone" in run("predict", folder, "--min-confidence", 0, stdin="a dog\n").err
    lines = f"{json.dumps(NEW[0] | {'amount': 'x'})}\n{{\n{json.dumps(blank[0])}\n"
    assert run("predict", folder, "--on-error", "skip", stdin=lines).out.count("\n") == 3

    with serving(folder) as server, ThreadPoolExecutor(8) as pool:  # Some will share a batch.
        bodies = [{"input": JOINED[0]}, {"input": blank}, {"input": JOINED}] * 8
        found = [*pool.map(lambda body: call(server, "/v1/predict", body), bodies)]
        assert [status for status, _ in found] == [400, 200, 400] * 8
        assert re.search(refusal, found[0][1]["error"]["message"])
        assert call(server, "/v1/explain", bodies[0])[0] == 400
        assert call(server, "/v1/predict", bodies[0] | {"min_confidence": 0})[0] == 200
