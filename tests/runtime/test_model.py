import json
import pickle
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pytest
import safetensors.numpy

import manyhead
from manyhead import runtime
from manyhead.export.compact.container import packed
from manyhead.runtime import batch_scorer
from manyhead.runtime.container import Container
from tests.runtime.samples import VECTORS, assert_same, compact, exported, generated, tickets
from tests.samples import python, themed

TEXTS = [*generated(150), *tickets()[:50], *themed(50, seed=9)[0]]


@pytest.fixture(scope="module")
def model():
    return runtime.load(exported("wordllama"))


@pytest.fixture(scope="module")
def tiny():
    return compact(manyhead.train(themed(6), vectors="none"))


@pytest.mark.parametrize("vectors", VECTORS)
def test_it_agrees_with_manyhead_in_batches_and_singly(vectors, write):
    path = write("file", exported(vectors))
    ours, theirs = runtime.load(path), manyhead.load(path)
    for options in {"top_k": 9}, {"min_confidence": 0.8}:
        wanted = theirs.annotate(TEXTS, **options)
        assert_same(wanted, ours.annotate(TEXTS, **options))
        assert_same(wanted, [ours.annotate([text], **options)[0] for text in TEXTS])
    for task in [None, *ours.tasks]:
        assert ours.labels(task) == theirs.labels(task)
        for texts in TEXTS, TEXTS[-2:], []:
            if task == "price":
                assert ours.predict(texts, task) == pytest.approx(theirs.predict(texts, task))
                continue
            assert ours.predict(texts, task) == theirs.predict(texts, task)
            wanted = theirs.predict_proba(texts, task)
            np.testing.assert_allclose(ours.predict_proba(texts, task), wanted, atol=1e-9)


def test_a_full_cache_and_threads_change_nothing(model, monkeypatch):
    wanted = model.predict_proba(TEXTS)
    monkeypatch.setattr(batch_scorer, "_CACHED_WORDS", 100)
    small = pickle.loads(pickle.dumps(model))
    with ThreadPoolExecutor(3) as threads:
        for found in threads.map(small.predict_proba, [TEXTS] * 4):
            np.testing.assert_allclose(found, wanted, atol=1e-12)


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda m: m.predict("a text"), TypeError, "Give a list"),
        (lambda m: m.predict(pd.DataFrame({"text": ["a"]})), TypeError, "Give a list"),
        (lambda m: m.predict(["a", float("nan")]), TypeError, "Input 1 is a float"),
        (lambda m: m.annotate([("a", "b")]), TypeError, "single texts"),
        (lambda m: m.predict(["a"], "mood"), ValueError, "Unknown task 'mood'"),
        (lambda m: m.predict(["a"], min_confidence=80), ValueError, "from 0 to 1"),
        (lambda m: m.annotate(["a"], top_k=0), ValueError, "top_k"),
        (lambda _: runtime.load("."), runtime.ModelError, "is a folder"),
        (lambda m: m.predict_proba(["a"], "price"), ValueError, "Use predict"),
    ],
)
def test_bad_input_is_named(model, call, error, message):
    with pytest.raises(error, match=message):
        call(model)


def test_the_file_is_safetensors(tiny):
    assert safetensors.numpy.load(tiny)["manifest"].dtype == np.uint8


def damaged(data):
    places = [*range(0, 500, 3), *range(500, len(data), 41)]
    flipped = (data[:at] + bytes([data[at] ^ 1 << at % 8]) + data[at + 1 :] for at in places)
    return [*flipped, *(data[:at] for at in places[::9]), data + b"\n", b"<!doctype html>"]


def test_damage_is_an_error_or_changes_nothing(tiny):
    wanted, refused = runtime.load(tiny).annotate(TEXTS[-5:]), 0
    for data in (cases := damaged(tiny)):
        try:
            assert runtime.load(data).annotate(TEXTS[-5:]) == wanted
        except runtime.ModelError:
            refused += 1
    assert refused > len(cases) / 2


def test_a_newer_or_inconsistent_file_is_refused(tiny):
    with pytest.raises(runtime.ModelError, match=r"format version 3.*Upgrade"):
        runtime.load(tiny.replace(b'"version":"2"', b'"version":"3"'))
    with pytest.raises(runtime.ModelError, match=r"'classes\.starts' is missing"):
        runtime.load(packed(Container(tiny, "").manifest, {}, 1))


def test_it_runs_alone_and_labels_a_line_without_numpy(model, write, tmp_path):
    (tmp_path / "manyhead_runtime").symlink_to(runtime.__path__[0])
    code = (
        "import json, sys; sys.path.insert(0, '.'); import manyhead_runtime as r; "
        "print(json.dumps(r.load('file').annotate(['a tiger in Köln'])))"
    )
    write("file", model.data)
    done = python("-I", "-S", "-c", code, cwd=tmp_path)
    assert done.returncode == 0, done.stderr
    assert json.loads(done.stdout) == model.annotate(["a tiger in Köln"])
