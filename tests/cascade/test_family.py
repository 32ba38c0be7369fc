"""Prediction by two routes."""

import json
import os
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import manyhead
from manyhead.cascade.windows import Windows
from manyhead.errors import SettingError
from tests.cascade.parts import every_kind, noisy
from tests.samples import python, themed
from tests.servers import call, serving

TEXTS = noisy(400, 1)[0]


@pytest.fixture
def encoded(monkeypatch):
    """Every input that reaches the encoder."""
    seen, of = [], Windows.of
    monkeypatch.setattr(Windows, "of", lambda *given: seen.extend(given[1]) or of(*given))
    return seen


def test_at_zero_it_is_the_fast_model(tuned, encoded):
    fast = manyhead.train(every_kind(), vectors="none")
    for task in ("tags", "stars", "price", "theme"):
        wanted = fast.predict(TEXTS, task)
        wanted = pytest.approx(wanted) if task == "price" else wanted
        assert tuned.predict(TEXTS, task, escalate=0) == wanted
    assert np.allclose(
        tuned.predict_proba(TEXTS, "theme", escalate=0), fast.predict_proba(TEXTS, "theme")
    )
    assert not encoded


@pytest.mark.parametrize("share", [0.1, 0.3, 0.7, 1])
def test_about_that_share_goes_on_and_it_is_the_least_sure(tuned, encoded, share):
    first, found = (tuned.predict_proba(TEXTS, "theme", escalate=s) for s in (0, share))
    sent = np.isin(TEXTS, encoded)
    assert sent.mean() == pytest.approx(share, abs=0.1)
    assert first.max(axis=1)[sent].max() <= first.max(axis=1)[~sent].min(initial=1)
    assert np.array_equal(found[~sent], first[~sent])
    assert np.array_equal(found[sent], tuned.predict_proba(TEXTS, "theme", escalate=1)[sent])


def test_a_row_goes_its_way_whatever_is_beside_it(tuned):
    together = tuned.predict_proba(TEXTS[:50], "theme", escalate=0.3)
    alone = [tuned.predict_proba([text], "theme", escalate=0.3) for text in TEXTS[:50]]
    assert np.allclose(together, np.vstack(alone), atol=1e-6)


UNREADABLE = ["สวัสดีครับ", "ขอบคุณมากสำหรับความช่วยเหลือ a dog", "😀😀😀", "🍕🍕🍕🍕 a"]


def test_rows_that_the_encoder_cannot_read_stay_with_fast(tuned, encoded):
    texts = [*UNREADABLE, "the dog was here 😀"]
    for task in ("theme", "price"):
        first, both = (tuned.annotate(texts, [task], 3, escalate=share) for share in (0, 1))
        assert [a == b for a, b in zip(first, both, strict=True)] == [True] * 4 + [False]
    tuned.predict([("a dog", UNREADABLE[0])], "side", escalate=1)
    assert encoded == texts[-1:] * 2


@pytest.mark.parametrize("tune", [False, True])
def test_on_a_script_that_the_encoder_lacks_it_scores_as_fast_does(train, tune):
    texts, labels = noisy(90)
    thai = [text.translate({n: n - 97 + 0xE01 for n in range(97, 123)}) for text in texts]
    model = train((thai, labels), tune=tune)
    (summary,) = model.summary().values()
    assert len({point["score"] for point in summary["escalation"]}) == 1
    assert np.allclose(
        model.predict_proba(thai),
        manyhead.train((thai, labels), vectors="none").predict_proba(thai),
    )


def test_a_record_says_when_the_encoder_cut_its_text(tuned):
    full, over = "dog " * 1024, "dog " * 1025
    for inputs, task in ([full, over], "theme"), ([(full, full), ("a", over)], "side"):
        for share, wanted in (1, [None, True]), (0, [None, None]):
            records = tuned.annotate(inputs, [task], escalate=share)
            assert [record[task].get("truncated") for record in records] == wanted


FORK = """
import os, signal, sys, threading, manyhead
model, building = manyhead.load(sys.argv[1]), threading.Event()
predict = lambda: model.predict(["a dog"], "theme", escalate=1)[0]
# The first thread stops halfway through an import, until the fork is under way.
forking = threading.Event()
os.register_at_fork(before=forking.set)
def pause(event, details):
    if event == "import" and details[0] == "onnxruntime" and not building.is_set():
        building.set()
        forking.wait()
sys.addaudithook(pause)
threading.Thread(target=predict).start()
building.wait()
if not os.fork():
    signal.alarm(60)
    print(predict(), flush=True)
    os._exit(0)
os.wait()
"""


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
def test_a_child_that_is_forked_during_the_first_escalation_answers(tuned, tmp_path):
    tuned.save(tmp_path)
    done = python("-c", FORK, tmp_path)
    assert done.stdout == "animal\n", done.stderr


def test_the_encoder_runs_once_for_all_heads(tuned, encoded):
    records = tuned.annotate(TEXTS[:30], escalate=1)
    assert sorted(encoded) == sorted(TEXTS[:30])
    for task in records[0]:
        assert [r[task]["value"] for r in records] == tuned.predict(TEXTS[:30], task, escalate=1)


@pytest.mark.parametrize("share", [-0.1, 1.5, float("nan"), True, "all"])
def test_a_share_is_from_zero_to_one(tuned, share):
    with pytest.raises(SettingError, match="from 0 to 1"):
        tuned.predict(["a dog"], "theme", escalate=share)


def test_only_a_cascade_takes_a_share(desk):
    with pytest.raises(SettingError, match="encoder=cascade"):
        desk.predict(["a dog"], "topic", escalate=0.3)


def test_all_joins_the_static_embedding_to_the_encoder(train):
    model = train(noisy(30), tune=False, vectors="wordllama")
    shared, both = (model.embed(TEXTS[:3], part) for part in ("shared", "all"))
    static = manyhead.train(noisy(30)).embed(TEXTS[:3])
    assert np.allclose(both, np.hstack([shared, static]) / np.sqrt(2), atol=1e-6)


@pytest.mark.parametrize(("share", "method"), [(0, "sum"), (1, "occlusion")])
def test_an_explanation_is_of_the_route_that_the_text_takes(train, share, method):
    model, text = train(themed(90), escalate=share, tune=False), "the dog was here"
    found = model.explain(text)
    assert (found["method"] == "sum") == (method == "sum")
    assert found["label"] == model.predict([text])[0] == "animal"
    assert max(found["words"], key=lambda word: word["part"])["word"] == "dog"


def test_loading_predicting_and_adding_tasks_need_no_torch(tuned, bert, tmp_path):
    tuned.save(tmp_path / "model")
    script = f"""
import sys, manyhead
sys.modules.update(torch=None, transformers=None)
data = ["a dog", "the soup", "a cat", "the rice"] * 3, ["x", "y"] * 6
added = manyhead.train({{"new": data}}, base={str(tmp_path / "model")!r})
frozen = manyhead.train(data, encoder="cascade", tune=False, pretrained={str(bert)!r})
print(*added.predict(["a dog"], "theme", escalate=1), *frozen.predict(["a dog"]))
"""
    done = python("-c", script)
    assert done.stdout.split() == ["animal", "x"], done.stderr


def test_the_commands_take_the_share(run, bert, write, tmp_path, encoded):
    rows = "".join(f"{text},{label}\n" for text, label in zip(*noisy(150), strict=True))
    data, model = write("themes.csv", f"text,label\n{rows}"), tmp_path / "model"
    settings = "--set", f"pretrained={bert}", "--set", "tune=false", "--escalate", 0.25
    done = run("train", data, "-o", model, "--encoder", "cascade", *settings)
    (line,) = [line for line in (done.out + done.err).splitlines() if line.endswith("default")]
    assert line.split()[0] == "0.25"
    for command in (("predict", model, data), ("evaluate", model, data, "--json")):
        for share, count in (0, 0), (1, 150):
            encoded.clear()
            done = run(*command, "--escalate", share)
            assert len(encoded) == count
    assert json.loads(done.out)["themes"]["accuracy"] > 0.6


def test_the_server_takes_the_share_for_all_requests_or_for_one(tuned, tmp_path):
    tuned.save(tmp_path)
    body = {"input": TEXTS[:8], "tasks": ["theme"]}
    wanted = {share: tuned.annotate(TEXTS[:8], ["theme"], escalate=share) for share in (0, 0.5, 1)}
    assert wanted[0] != wanted[0.5] != wanted[1]
    with serving(tmp_path, options=["--escalate=1"]) as server, ThreadPoolExecutor(4) as threads:
        asked = [body | {"escalate": share} for share in wanted] + [body]
        answers = threads.map(lambda one: call(server, "/v1/predict", one)[1], asked)
        assert [answer["predictions"] for answer in answers] == [*wanted.values(), wanted[1]]
        explained = call(server, "/v1/explain", {"input": TEXTS[0], "tasks": ["theme"]})[1]
        confidence = explained["explanations"]["theme"]["confidence"]
        assert confidence == pytest.approx(wanted[1][0]["theme"]["confidence"], abs=1e-4)
        assert call(server, "/v1/predict", body | {"escalate": 2})[0] == 400
