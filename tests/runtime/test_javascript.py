"""The TypeScript runtime against manyhead, in Node, in a page and in a worker."""

import base64
import csv
import json
import re
import shutil
import subprocess
import threading
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import numpy as np
import pytest

import manyhead
from manyhead.model.compact import from_bytes
from tests.runtime.samples import (
    ODD_ORDERS,
    VECTORS,
    assert_same,
    compact,
    exported,
    generated,
    promising_with_features,
    tickets,
    with_features,
)
from tests.runtime.test_model import damaged
from tests.samples import EXAMPLES, live, orders, real, themed

pytestmark = pytest.mark.js

PACKAGE = EXAMPLES.parent / "runtimes" / "js"
BUNDLE = PACKAGE / "dist" / "manyhead.min.js"
# Through JSON, as JavaScript gets them: two surrogates that happen to fit become one character.
TEXTS = [*generated(2000), *tickets(), *themed(100, seed=9)[0], *live(100)[0]]
TEXTS = json.loads(json.dumps(TEXTS))
ASK = """async (load, request) => {
  const { file, texts } = JSON.parse(request);
  const model = await load(Uint8Array.from(atob(file), (byte) => byte.charCodeAt(0)));
  const classes = model.tasks.filter((task) => model.labels(task).length);
  return JSON.stringify({
    labels: model.tasks.map((task) => model.labels(task)),
    main: model.predict(texts),
    predictions: classes.map((task) => model.predict(texts, task)),
    probabilities: classes.map((task) => model.predictProba(texts, task)),
    all: model.annotate(texts, undefined, { topK: 4 }),
    sure: model.annotate(texts, classes, { minConfidence: 0.8 }),
  });
}"""


def node(body, given):
    """Run an async function's body, which has `load` and `input`, and returns JSON."""
    script = (
        'import { load } from "manyhead-runtime"; import { text } from "node:stream/consumers";'
        f"console.log(await (async (input) => {{ {body} }})(await text(process.stdin)));"
    )
    command = ["node", "--input-type=module", "-e", script]
    done = subprocess.run(command, cwd=PACKAGE, input=given, capture_output=True, encoding="utf-8")
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)


def request(data, texts=()):
    return json.dumps({"file": base64.b64encode(data).decode(), "texts": texts})


def in_node(data, texts):
    return node(f"return ({ASK})(load, input);", request(data, texts))


def assert_agrees(found, data, texts):
    model = from_bytes(data, "")
    classes = [task for task in model.tasks if model.labels(task)]
    assert found["labels"] == [model.labels(task) for task in model.tasks]
    assert found["main"] == model.predict(texts)
    assert found["predictions"] == [model.predict(texts, task) for task in classes]
    for task, own in zip(classes, found["probabilities"], strict=True):
        np.testing.assert_allclose(own, model.predict_proba(texts, task), atol=1e-9)
    assert_same(model.annotate(texts, top_k=4), found["all"])
    assert_same(model.annotate(texts, classes, min_confidence=0.8), found["sure"])


@pytest.mark.parametrize("vectors", VECTORS)
def test_node_agrees(vectors):
    assert_agrees(in_node(exported(vectors), TEXTS), exported(vectors), TEXTS)


def test_node_agrees_on_records():
    data, records = compact(with_features()), orders(200, seed=1) + ODD_ORDERS
    assert_agrees(in_node(data, records), data, records)
    body = """const model = await load(Buffer.from(JSON.parse(input).file, "base64"));
    return JSON.stringify(JSON.parse(input).texts.map((record) => {
      try { return model.predict([record]); } catch (error) { return error.message; }
    }));"""
    wrong = [{"body": "a"}, {"subject": "", "body": ""}, records[0] | {"amount": "0x10"}]
    messages = node(body, request(data, wrong))
    assert [m.split()[2] for m in messages] == ["needs", "lacks", "has"]


def test_a_bare_text_is_refused_where_a_promise_rests_on_features():
    body = """const { file, texts } = JSON.parse(input);
    const model = await load(Buffer.from(file, "base64"));
    return JSON.stringify([
      () => model.predict(["a"]), () => model.annotate(["a"]), () => model.predict(texts),
      () => model.predict(["a"], "cost"), () => model.predictProba(["a"]),
      () => model.annotate(["a"], undefined, { minConfidence: 0 }),
    ].map((call) => { try { return call().length; } catch (error) { return error.message; } }));"""
    found = node(body, request(compact(promising_with_features()), orders(1)))
    assert all("give minConfidence" in message for message in found[:2])
    assert found[2:] == [1] * 4


@pytest.mark.parametrize("vectors", ["wordllama", "several"])
def test_a_page_and_its_worker_agree(vectors, browser):
    page, texts = browser.new_page(), TEXTS[::2]
    script, given = BUNDLE.read_text(), request(exported(vectors), texts)
    page.add_script_tag(content=script)
    found = page.evaluate(f"(input) => ({ASK})(manyhead.load, input)", given)
    assert_agrees(json.loads(found), exported(vectors), texts)
    worker = f"{script}; onmessage = async (e) => postMessage(await ({ASK})(manyhead.load, e.data))"
    in_worker = """([code, input]) => new Promise((resolve, reject) => {
      const worker = new Worker(URL.createObjectURL(new Blob([code])));
      [worker.onmessage, worker.onerror] = [(event) => resolve(event.data), reject];
      worker.postMessage(input);
    })"""
    assert page.evaluate(in_worker, [worker, given]) == found


@pytest.mark.parametrize(("name", "max_mb"), [("tweet_emotion", 0.3), ("banking77", None)])
def test_both_agree_on_real_texts(name, max_mb, browser):
    with real(f"everyday/{name}/test.csv").open(encoding="utf-8", newline="") as file:
        texts = [row["text"] for row in csv.DictReader(file)][::3]
    data = compact(manyhead.train(real(f"everyday/{name}")), max_mb)
    assert_agrees(in_node(data, texts), data, texts)
    page = browser.new_page()
    page.add_script_tag(path=BUNDLE)
    found = page.evaluate(f"(input) => ({ASK})(manyhead.load, input)", request(data, texts))
    assert_agrees(json.loads(found), data, texts)


def test_a_text_with_more_words_than_the_cache_holds():
    texts = ["a dog", " ".join(map(str, range(260_000))) + " tiger 259999", "7 tigers"]
    data = compact(manyhead.train(themed(30), vectors="none"))
    body = """const { file, texts } = JSON.parse(input);
    return JSON.stringify((await load(Buffer.from(file, "base64"))).predictProba(texts));"""
    wanted = from_bytes(data, "").predict_proba(texts)
    np.testing.assert_allclose(node(body, request(data, texts)), wanted, atol=1e-9)


def test_damage_is_an_error_or_changes_nothing():
    data = compact(manyhead.train(themed(6), vectors="none"))
    files = [data, data.replace(b'"version":"2"', b'"version":"3"'), *damaged(data)]
    body = """const found = [];
    for (const file of JSON.parse(input)) {
      const loading = load(Buffer.from(file, "base64"));
      found.push(await loading.then((model) => model.annotate(["the dog é"]), String));
    }
    return JSON.stringify(found);"""
    whole, newer, *others = node(body, json.dumps([base64.b64encode(f).decode() for f in files]))
    assert "format version 3" in newer
    refused = [found for found in others if found != whole]
    assert len(refused) > len(others) / 2
    assert all(found.startswith("ModelError: ") for found in refused)


def test_bad_input_is_named():
    calls = {
        'model.predict("a text")': "Give an array",
        'model.predict(["a", null])': "Input 1",
        'model.predict(["a"], "mood")': 'Unknown task "mood"',
        'model.predict(["a"], "theme", { minConfidence: 80 })': "from 0 to 1",
        'model.annotate(["a"], undefined, { top_k: 2 })': "topK",
        'model.annotate(["a"], undefined, { topK: 0 })': "topK cannot be 0",
        'model.predictProba(["a"], "price")': "Use predict",
        'load("model.safetensors")': "the file's bytes",
    }
    tried = ", ".join(f"(async () => {call})().catch(String)" for call in calls)
    body = f"""const model = await load(Buffer.from(JSON.parse(input).file, "base64"));
    return JSON.stringify(await Promise.all([{tried}]));"""
    for found, wanted in zip(node(body, request(exported("none"))), calls.values(), strict=True):
        assert wanted in found


def test_the_example_page_labels_as_you_type_with_no_server(browser, write):
    texts, themes = themed(30)
    data = compact(manyhead.train({"<i>theme": (texts, [f"<b>{theme}" for theme in themes])}))
    page = browser.new_page()
    page.goto((PACKAGE / "example" / "index.html").as_uri())
    page.set_input_files("#file", write("cut", data[:-1]))
    page.get_by_text("The model is damaged").wait_for()
    page.set_input_files("#file", write("whole", data))
    for text, label in ("a tiger", "animal"), ("some soup", "food"):
        page.fill("#text", text)
        assert page.inner_text("h2") == f"<i>theme: <b>{label}"
    assert page.locator("#results b, #results i").count() == 0


def test_the_example_page_finds_a_model_beside_it(browser, tmp_path):
    for folder in "dist", "example":
        shutil.copytree(PACKAGE / folder, tmp_path / folder)
    (tmp_path / "example" / "model.safetensors").write_bytes(exported("none"))
    handler = partial(SimpleHTTPRequestHandler, directory=tmp_path)
    with ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        page = browser.new_page()
        page.goto(f"http://127.0.0.1:{server.server_port}/example/")
        page.fill("#text", "we was in paris")
        server.shutdown()
    assert page.locator("h2").first.inner_text() == "theme: city"


def test_the_manuals_recipe(tmp_path):
    page = (EXAMPLES.parent / "docs" / "shipping.md").read_text("utf-8")
    (tmp_path / "model.safetensors").write_bytes(compact(manyhead.train(EXAMPLES / "tickets.csv")))
    (tmp_path / "node_modules").mkdir()
    (tmp_path / "node_modules" / "manyhead-runtime").symlink_to(PACKAGE)
    (tmp_path / "main.mjs").write_text(re.search(r"(?s)```js\n(.*?)```", page)[1])
    done = subprocess.run(["node", "main.mjs"], cwd=tmp_path, capture_output=True, text=True)
    assert "billing" in done.stdout, done.stderr
