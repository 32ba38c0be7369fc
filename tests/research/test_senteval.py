import json

import numpy as np
import pytest
import torch
from safetensors.numpy import load_file
from tokenizers import Tokenizer

import manyhead
from manyhead.embeddings.pretrained import wordllama_files
from manyhead.logistic import Logistic
from manyhead.neural.devices import chosen_device
from manyhead.research.classifiers.pooling import attended, part_weights
from manyhead.research.encoders import SentenceEncoder
from manyhead.research.senteval import protocols, relatedness
from manyhead.research.senteval.tasks import READERS, USUAL, read_task
from manyhead.research.senteval.torch_logistic import TorchLogistic
from tests.neural.parts import write_transformer
from tests.research.layouts import write_senteval
from tests.samples import THEMES, python, real, themed
from tests.servers import COMMIT, hub

pytestmark = pytest.mark.gpu
# What the original SentEval gave for the mean of WordLlama's rows.
ORIGINAL = {
    "accuracy": {
        "MR": 0.694,
        "CR": 0.7709,
        "SUBJ": 0.8513,
        "MPQA": 0.8446,
        "SST2": 0.7359,
        "TREC": 0.696,
        "MRPC": 0.7072,
        "SICKEntailment": 0.8121,
    },
    "f1": {"MRPC": 0.8013},
    "pearson": {
        "SICKRelatedness": 0.8337,
        "STSBenchmark": 0.754,
        "STS12": 0.6576,
        "STS13": 0.6673,
        "STS14": 0.7601,
        "STS15": 0.7875,
        "STS16": 0.7641,
    },
    "spearman": {
        "SICKRelatedness": 0.7487,
        "STSBenchmark": 0.7511,
        "STS12": 0.6497,
        "STS13": 0.6741,
        "STS14": 0.7171,
        "STS15": 0.7933,
        "STS16": 0.7702,
    },
    "spearman_weighted": {"STS13": 0.7294},
    "spearman_pooled": {"STS13": 0.7552},
}
LONG = "SUBJ", "SST2", "STSBenchmark"  # A quicker task has the protocol of each.


@pytest.fixture(scope="module")
def data(tmp_path_factory):
    return write_senteval(tmp_path_factory.mktemp("senteval"))


def by_theme(texts):
    return [[5.0 * bool({*text.split()} & {*words}) for words in THEMES.values()] for text in texts]


@pytest.fixture(scope="module")
def mean():
    weights, tokenizer = wordllama_files()
    table, tokenizer = load_file(weights)["embedding.weight"], Tokenizer.from_file(str(tokenizer))

    def mean(texts):
        encoded = tokenizer.encode_batch([text.lower() for text in texts], add_special_tokens=False)
        return [table[e.ids].astype(np.float32).sum(axis=0) / max(len(e.ids), 1) for e in encoded]

    return mean


@pytest.mark.parametrize(
    "task", [pytest.param(task, marks=[pytest.mark.slow] * (task in LONG)) for task in USUAL]
)
def test_it_agrees_with_the_original(mean, task):
    scores = manyhead.senteval(mean, real("senteval"), [task])[task]
    original = {metric: tasks[task] for metric, tasks in ORIGINAL.items() if task in tasks}
    allowed = 0.001 if "STS1" in task else 0.01 if "accuracy" in original else 0.015
    assert original
    assert {metric: scores[metric] for metric in original} == pytest.approx(original, abs=allowed)


@pytest.mark.parametrize(("classes", "width"), [(2, 10), (4, 10), (2, 300)])
def test_pytorch_finds_the_same_regressions(classes, width):
    rng = np.random.default_rng(0)
    rows = (rng.normal(size=(200, width)) * rng.random(width) + 1).astype(np.float32)
    gold = (rows[:, :classes] + rng.normal(size=(200, classes))).argmax(axis=1)
    wanted, masks = gold[:, None] == np.arange(classes), rng.random((3, 200)) < 0.6
    problem = (rows, wanted[:, 1:], "sigmoid") if classes == 2 else (rows, wanted, "softmax")
    ours, theirs = (
        np.array([*protocols._path(solver, masks, (0.05, 4))])
        for solver in (Logistic(*problem), TorchLogistic(*problem, chosen_device()))
    )
    assert (ours == theirs).mean(axis=2).min() >= 0.99


def test_the_regressors_labels_and_gradient():
    wanted = relatedness.soft_labels(np.array([3.6, 5, 0.5]))
    assert np.allclose(wanted, [[0, 0, 0.4, 0.6, 0], [0, 0, 0, 0, 1], [0.5, 0, 0, 0, 0]])
    rows, weights = (
        np.random.default_rng(0).normal(size=(3, 4)),
        torch.eye(5, 4).double().requires_grad_(),
    )
    ((torch.tensor(rows) @ weights.T).softmax(1) - torch.tensor(wanted)).square().sum().backward()
    assert np.allclose(2 * relatedness._gradient(np.eye(5, 4), rows, wanted), weights.grad)


def test_every_task_is_solved_by_the_right_encoder_and_each_text_embedded_once(data):
    seen = []
    scores = manyhead.senteval(
        lambda texts: seen.extend(texts) or by_theme(texts), data, [*READERS]
    )
    assert len(scores) == 16
    assert min(min(metrics.values()) for metrics in scores.values()) > 0.85  # Ties cap Spearman.
    assert len(seen) == len({*seen})


@pytest.mark.parametrize("words", [False, True])
def test_no_test_row_is_learned_from(tmp_path, words):
    """Each text has random vectors, which can be memorised and tell nothing."""
    rng = np.random.default_rng(0)
    encoder = SentenceEncoder(
        "noise",
        lambda texts: rng.normal(size=(len(texts), 300)),
        lambda texts: [([], rng.normal(size=(6, 300))) for _ in texts],
        words,
    )
    write_senteval(tmp_path, 150)
    for name in ("CR", "TREC", "SST2"):
        assert protocols.score((encoder,), read_task(name, tmp_path))["accuracy"] < 0.72


def test_attention_and_weights_find_what_tells_the_label():
    rng = np.random.default_rng(0)
    gold, inputs = rng.integers(2, size=600), np.arange(600)[:, None]
    states = rng.normal(size=(600, 12, 4))
    states[:, 3, 0], states[:, 3, 1] = 4, 2 * gold - 1  # One marked word has the label.
    pooled = attended([*states, np.zeros((0, 4))], inputs, np.eye(2, dtype=np.float32)[gold], 0)
    assert ((states.mean(axis=1)[:, 1] > 0) == gold).mean() < 0.7
    assert ((pooled[:-1, 1] > 0) == gold).mean() > 0.85
    assert not pooled[-1].any()
    parts = [states[:, n].astype(np.float32) for n in (2, 3, 4)]
    assert part_weights(parts, inputs, np.eye(2, dtype=np.float32)[gold], 0)[1] > 0.7


@pytest.mark.parametrize(
    ("encoder", "message"),
    [
        (lambda texts: np.full((len(texts), 2), np.nan), "NaN"),
        (lambda texts: np.ones(len(texts)), r"shape \(30,\)"),
        (lambda texts: np.ones((1, 2)), r"shape \(1, 2\)"),
        (lambda texts: np.ones((len(texts), len(texts))), "all of one length"),
        (lambda texts: [text.split() for text in texts], "no array"),
        (lambda texts: None, "shape"),
        (3, "no encoder"),
        ("modle", "Cannot find the encoder 'modle'"),
    ],
)
def test_bad_encoders(data, encoder, message):
    with pytest.raises(manyhead.ManyheadError, match=message):
        manyhead.senteval(encoder, data, ["CR", "MRPC"])


@pytest.mark.parametrize(
    "name", ["MR/rt-polarity.neg", "SICK/SICK_trial.txt", "STS/STS16-en-test/STS.gs.headlines.txt"]
)
@pytest.mark.parametrize("damage", ["missing", "empty", "cut off"])
def test_a_bad_file_is_named_before_any_work(tmp_path, name, damage):
    path = write_senteval(tmp_path) / name
    content = path.read_bytes()
    path.unlink()
    if damage != "missing":
        path.write_bytes(content[:-7] if damage == "cut off" else b"")
    with pytest.raises(manyhead.DataError, match=f"{path.name}.* is {damage}"):
        manyhead.senteval(lambda texts: pytest.fail("work began"), tmp_path)


def test_systems_side_by_side_with_seeds_joins_and_marks(run, data, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    task = read_task("CR", data)
    for name, seed, cost in ("a", 0, 1), ("b", 1, 1), ("c", 0, 2):
        manyhead.train({"x": (task.texts, task.targets)}, seed=seed, cost=cost).save(name)
    command = "senteval", "a", "b", "c#x+wordllama", "--data", data, "--tasks=CR,STS13"
    scores = json.loads(run(*command, "--json").out)
    assert list(scores) == ["a, b", "c#x+wordllama"]
    assert scores["a, b"]["CR"]["accuracy_spread"] == 0
    assert scores["c#x+wordllama"]["CR"] == {"accuracy": 1, "trained_on": True}
    assert "trained_on" not in scores["a, b"]["STS13"]
    assert "100.0*" in (done := run(*command)).out
    assert "not the published 2,407" in done.err
    assert manyhead.senteval(manyhead.train({"cr": themed(9)}), data, "CR")["CR"]["trained_on"]


def test_only_the_same_partners_make_seeds_one_row(data):
    a, b = (manyhead.train(themed(9), seed=seed) for seed in (0, 1))
    one, other = (lambda texts, n=n: np.full((len(texts), 1), n) for n in (1, 2))
    systems = {"a": (a, one), "b": (b, one), "c": (a, other)}
    assert list(manyhead.senteval(systems, data, ["STS13"])) == ["a, b", "c"]


def test_a_sentence_transformers_model_and_its_words(data):
    name = "sentence-transformers/all-MiniLM-L6-v2"
    whole, words = manyhead.senteval([name, f"words:{name}"], data, ["CR", "STS13"]).values()
    assert words["STS13"]["pearson"] == pytest.approx(whole["STS13"]["pearson"], abs=1e-3)
    assert words["CR"]["accuracy"] > 0.8


@pytest.mark.slow
def test_a_revision_changes_only_the_version_of_a_hub_model(data, tmp_path):
    (folder := tmp_path / "maker" / "tiny").mkdir(parents=True)
    write_transformer(folder)
    script = f"""if True:
        from manyhead.research.encoders import encoder_of
        for name in "maker/tiny@{COMMIT}", "maker/tiny":
            print(encoder_of(name).vectors(["dog soup", "soup dog"]).tolist())
    """
    with hub(tmp_path) as (variables, _):
        done = python("-c", script, env=variables, cwd=data)
    assert done.returncode == 0, done.stderr
    pinned, latest = map(json.loads, done.stdout.splitlines())
    assert pinned == latest
    assert pinned[0] != pinned[1]  # Static embeddings would not see the order.


def test_it_needs_no_pytorch(data):
    script = (
        "import sys, manyhead\n"
        "manyhead.senteval('wordllama', sys.argv[1])\n"
        "print({'torch', 'sklearn'} & {*sys.modules})"
    )
    assert python("-c", script, data).stdout == "set()\n"
