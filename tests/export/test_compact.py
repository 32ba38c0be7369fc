import json
import pickle
import re
from collections import Counter
from itertools import pairwise

import numpy as np
import pytest

import manyhead
from manyhead import runtime
from manyhead.data.digests import digests
from manyhead.errors import ModelError, SettingError
from manyhead.model.compact import from_bytes
from manyhead.runtime.container import Container
from manyhead.runtime.hashing import combine, word_key
from manyhead.runtime.scorer import TextScorer
from tests.cascade.parts import QUICK, first_word, noisy
from tests.embeddings.made_up import language_model
from tests.neural.parts import write_transformer
from tests.runtime.samples import VECTORS, compact, exported, generated, tickets, trained
from tests.samples import EXAMPLES, ODD, real, themed
from tests.servers import call, serving

TICKETS = EXAMPLES / "tickets.csv"


@pytest.fixture(scope="module")
def file(desk, tmp_path_factory):
    path = tmp_path_factory.mktemp("compact") / "desk.safetensors"
    path.write_bytes(compact(desk))
    return path


@pytest.mark.parametrize("vectors", VECTORS)
def test_every_kind_of_task_stays_close_to_the_model(vectors):
    model, small = trained(vectors), from_bytes(exported(vectors), "")
    assert any(task["borrows_from"] for task in model.summary().values())
    assert model.summary()["careful"]["min_confidence"]
    # The file has no novelty, so its catch-all is the one that goes by the scores alone.
    model = manyhead.Model(model.family, map(model.first_stage_head, model.tasks))
    assert small.summary() == model.summary()
    assert small.predict(["a tiger"]) == ["animal"]
    for texts, limit in (themed(100, seed=9)[0], 0.005), (generated(100), 0.05):
        for task in model.tasks:
            predict = "predict" if task == "price" else "predict_proba"
            ours, theirs = (np.array(getattr(m, predict)(texts, task)) for m in (small, model))
            assert np.abs(ours - theirs).mean() < limit * (250 if task == "price" else 1), task


def test_a_replaced_source_task_still_serves_its_targets():
    base = trained("none")
    (sources, *_) = (t["borrows_from"] for t in base.summary().values() if t["borrows_from"])
    model = manyhead.train({sources[0]: (["up", "down"] * 5, ["u", "d"] * 5)}, base=base)
    texts, small = themed(50, seed=9)[0], runtime.load(compact(model))
    for task in set(model.tasks) - {"price"}:
        gaps = small.predict_proba(texts, task) - model.predict_proba(texts, task)
        assert np.abs(gaps).mean() < 0.005, task


def test_the_command_leaves_out_only_if_asked_and_checks(run, desk, desk_folder, file, tmp_path):
    path = tmp_path / "new" / "file"
    arguments = "export", desk_folder, "--format=compact", "-o", path, "--check", TICKETS
    assert "pairs: 'duplicates'. Pass --partial" in run(*arguments, status=2).err
    assert not path.exists()
    arguments += ("--partial",)
    done = run(*arguments, "--check", EXAMPLES / "duplicates.csv")
    assert "pairs: 'duplicates'" in done.err
    assert re.search(r"topic +230 +macro_f1", done.out)
    assert path.read_bytes() == file.read_bytes()
    found = json.loads(run(*arguments, "--max-mb=0.014", "--json").out)
    assert 12_000 < found["bytes"] == path.stat().st_size <= 14_000
    for task, own in found["check"].items():
        assert own["before"] == desk.evaluate(TICKETS)[task][own["metric"]]
        assert own["after"] == manyhead.load(path).evaluate(TICKETS)[task][own["metric"]]
    assert list(found["check"]) == ["topic", "urgency"]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--max-mb=0.001"], "does not fit 0.001 MB"),
        (["--max-mb=nan"], "above 0"),
        (["--check=missing.csv"], "missing.csv"),
        (["--check", EXAMPLES / "duplicates.csv"], "which the file leaves out"),
        (["--format=static", "--max-mb=1"], "for --format compact"),
    ],
)
def test_a_refusal_keeps_the_earlier_file(arguments, message, run, desk_folder, file, write):
    path = write("file", file.read_bytes())
    done = run(
        "export", desk_folder, "--format=compact", "--partial", "-o", path, *arguments, status=2
    )
    assert message in done.err
    assert path.read_bytes() == file.read_bytes()


def test_only_a_compact_file_is_replaced(run, desk_folder, write):
    notes = write("notes.txt", "mine")
    for taken in notes, desk_folder, next(desk_folder.glob("*.safetensors")):
        done = run("export", desk_folder, "--format=compact", "--partial", "-o", taken, status=2)
        assert ("left alone" if taken == notes else "would be lost") in done.err
    assert notes.read_text() == "mine"


def test_models_that_it_cannot_hold_are_refused(tmp_path):
    language_model(tmp_path, "plain")
    with pytest.raises(SettingError, match="only the tokenizers library"):
        compact(manyhead.train(themed(12), vectors=str(tmp_path)))
    texts, themes = themed(12)
    with pytest.raises(SettingError, match="only pairs"):
        compact(manyhead.train((list(zip(texts, texts, strict=True)), themes)))


def test_of_a_cascade_it_holds_the_fast_stage_and_other_formats_refuse(run, tmp_path):
    write_transformer(bert := tmp_path / "bert")
    model = manyhead.train(noisy(60), encoder="cascade", pretrained=bert, tune=False, escalate=1)
    model.save(tmp_path / "m")
    assert "encoder" in run("export", tmp_path / "m", "--format=compact", status=2).err
    assert "--escalate 0" in run("export", tmp_path / "m", "--format=compact", "--partial").err
    texts, small = noisy(50, seed=9)[0], runtime.load(tmp_path / "m-compact.safetensors")
    first, both = (model.predict_proba(texts, escalate=share) for share in (0, 1))
    assert np.abs(small.predict_proba(texts) - first).mean() < 0.005 < np.abs(both - first).mean()
    for form in "static", "onnx":
        refusal = run("export", tmp_path / "m", "--format", form, status=2).err
        assert "cannot hold a cascade model" in refusal
        assert "Use --format compact" in refusal


def test_a_fast_stage_that_would_always_abstain_is_refused(run, tmp_path):
    write_transformer(bert := tmp_path / "bert")
    task = manyhead.Task(first_word(600), min_precision=0.9)
    model = manyhead.train(task, encoder="cascade", pretrained=bert, escalate=1, **QUICK)
    assert any(model.predict(first_word(20, seed=9)[0]))
    model.save(tmp_path / "m")
    for options in [], ["--partial"]:
        done = run("export", tmp_path / "m", "--format=compact", *options, status=2)
        assert "abstain on every row" in done.err
    assert not (tmp_path / "m-compact.safetensors").exists()


def test_the_check_counts_abstentions(run, write, tmp_path):
    data = write("t.csv", "text,label\n" + "".join(map("{},{}\n".format, *noisy(150, seed=9))))
    model = manyhead.train({"t": noisy(150)}, min_confidence=0.8, max_novelty=0.5)
    model.save(tmp_path / "m")
    arguments = "export", tmp_path / "m", "--format=compact", "--check", data
    assert "max_novelty of 't'" in run(*arguments, status=2).err
    assert re.search(r"t +150 +coverage", run(*arguments, "--partial").out)
    check = json.loads(run(*arguments, "--partial", "--json").out)["check"]["t"]
    small = manyhead.load(tmp_path / "m-compact.safetensors")
    before, after = (np.array(m.predict(noisy(150, seed=9)[0]), object) for m in (model, small))
    assert check["same"] == (before == after).mean() < 0.9
    coverage = {"before": before.astype(bool).mean(), "after": after.astype(bool).mean()}
    assert check["abstention"]["coverage"] == coverage


def test_the_file_has_no_checksum_of_a_training_text(file):
    known = {"name", "table", "kind", "labels", "columns", "metric", "usual", "bounds", "classes"}
    known |= {"sharpness", "smoothing", "thresholds", "min_confidence", "summary"}
    container = Container(file.read_bytes(), "")
    assert [set(task) for task in container.manifest["manyhead"]["tasks"]] == [known] * 2
    numbers = set(map(int, re.findall(r"\d{5,}", json.dumps(container.manifest))))
    assert numbers.isdisjoint(digests(tickets()).tolist())


def test_no_training_row_can_be_spelled_from_the_file(file):
    """With a list of words, one could follow a row's own bigrams from its start to its end."""
    scorer = TextScorer(Container(file.read_bytes(), ""))
    rows = ([0, *map(word_key, scorer.splitter.split(text))] for text in tickets())
    counts = Counter(combine(*pair) for row in rows for pair in set(pairwise(row)))
    lone, shared = (
        np.mean([scorer.feature_keys.find(k) >= 0 for k, n in counts.items() if (n > 1) == many])
        for many in (False, True)
    )
    assert lone < 0.01 < 0.5 < shared  # Now and then an absent key finds a row.


def test_the_commands_take_the_file(run, file, desk_folder, write, tmp_path):
    assert ",billing," in run("predict", file, EXAMPLES / "new.csv").out
    compared = run("evaluate", file, TICKETS, "--against", desk_folder, status=1).out
    assert "topic: 230 rows" in compared
    assert "only the old model has the task 'duplicates'" in compared
    assert "charged" in run("explain", file, "I was charged twice", "--task=topic").out
    write("in/a.txt", "I was charged twice\n")
    run("predict", file, tmp_path / "in", "-o", tmp_path / "out")
    assert "billing" in next((tmp_path / "out").glob("a*")).read_text()
    with serving(file) as server:
        _, found = call(server, "/v1/predict", {"input": "I was charged twice"})
        assert found["predictions"][0]["topic"]["value"] == "billing"
        assert call(server, "/v1/embeddings", {"input": "a", "model": "m"})[0] == 400
        assert call(server, "/")[0] == call(server, "/openapi.json")[0] == 200


def test_it_only_predicts_and_says_so(run, file, tmp_path):
    model = pickle.loads(pickle.dumps(manyhead.load(file)))
    assert np.isfinite(model.predict_proba(ODD, "topic")).all()
    for arguments in (
        ("embed", file, EXAMPLES / "new.csv", "-o", tmp_path / "v.npy"),
        ("train", TICKETS, "--from", file, "-o", tmp_path / "m"),
        ("export", file, "--format=static", "-o", tmp_path / "s"),
    ):
        assert "only predicts" in run(*arguments, status=2).err
    with pytest.raises(SettingError, match="only predicts"):
        model.save(tmp_path / "m")
    assert not [*tmp_path.iterdir()]


def test_predictions_do_not_replace_the_file(run, file):
    assert "would be lost" in run("predict", file, TICKETS, "-o", file, status=2).err
    assert manyhead.load(file).tasks


def test_a_damaged_file_is_named(file, write):
    data = file.read_bytes()
    for content, message in (data[:-9], "cut is damaged"), (b"", "cut is not a model"):
        with pytest.raises(ModelError, match=message):
            manyhead.load(write("cut", content))


def test_the_manuals_function(file, write, monkeypatch):
    monkeypatch.chdir(write("model.safetensors", file.read_bytes()).parent)
    page = (EXAMPLES.parent / "docs" / "shipping.md").read_text("utf-8")
    code = re.search(r"(?s)```python\n(.*?)```", page)[1]
    exec(code.replace("import manyhead_runtime", ""), names := {"manyhead_runtime": runtime})
    answer = names["handler"]({"body": json.dumps({"texts": ["I was charged twice"]})}, None)
    assert json.loads(answer["body"])[0]["topic"]["value"] == "billing"


def test_a_small_file_keeps_the_predictions_on_real_texts(run, tmp_path):
    manyhead.train(real("everyday/tweet_emotion")).save(tmp_path / "m")
    check = "--check", f"tweet_emotion={real('everyday/tweet_emotion/dev.csv')}"
    done = run("export", tmp_path / "m", "--format=compact", "--max-mb=0.3", *check, "--json")
    assert (tmp_path / "m-compact.safetensors").stat().st_size <= 300_000
    assert json.loads(done.out)["check"]["tweet_emotion"]["same"] > 0.96
