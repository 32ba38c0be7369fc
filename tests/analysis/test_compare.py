import json
import shlex

import numpy as np
import pandas as pd
import pytest

import manyhead
from manyhead import Task
from manyhead.analysis.resampling import Rounds
from manyhead.cli import comparison
from manyhead.fast import cached_fits
from manyhead.training import job
from tests.related import LARGE, SMALL, TEST
from tests.samples import EXAMPLES, datasets, nonsense, sentence, themed

RNG = np.random.default_rng(0)
NOISE = LARGE[0], RNG.integers(3, size=2000)
DATA = {"small": SMALL, "large": LARGE, "noise": NOISE, "theme": themed(60)}


def test_it_tells_help_from_noise_and_recommends_what_train_takes():
    found = manyhead.compare(DATA, main="small")
    verdicts = {name: gain["verdict"] for name, gain in found["candidates"].items()}
    assert verdicts == {"large": "helps", "noise": "unclear", "theme": "unclear"}
    gain = found["candidates"]["large"]
    assert 0 < gain["low"] < gain["gain"] < gain["high"]
    assert (found["main"], found["recommended"]) == ("small", ["large"])
    scores = [
        manyhead.train(DATA, main="small", auxiliary=names).evaluate({"small": TEST})["small"]
        for names in ([], found["recommended"])
    ]
    assert scores[1]["macro_f1"] - scores[0]["macro_f1"] == pytest.approx(gain["gain"], abs=0.2)


def test_only_what_clearly_helps_is_recommended(run, write):
    """A few more rows of the same task may lower the loss, and yet be too few to prove it."""
    unsure = 0
    for first, count in (0, 100), (100, 150), (300, 200), (600, 300), (1300, 250):
        parts = {"small": SMALL, "few": [part[first : first + count] for part in LARGE]}
        files = [
            write(f"{name}.csv", pd.DataFrame({"text": texts, "label": labels}).to_csv(index=False))
            for name, (texts, labels) in parts.items()
        ]
        found = json.loads(run("compare", *files, "--main=small", "--repeats=1", "--json").out)
        assert bool(found["recommended"]) == (found["candidates"]["few"]["verdict"] == "helps")
        if found["promising"]:
            unsure += 1
            assert (found["promising"]["tasks"], found["together"]["gain"]) == (["few"], 0)
            assert found["promising"]["low"] <= 0 < found["promising"]["gain"]
            assert "auxiliary=few" in found["promising"]["command"]
            assert "auxiliary= " in found["command"]
    assert unsure


def test_a_trial_scores_as_real_training_does():
    tasks = datasets({"small": SMALL, "large": LARGE})
    model = manyhead.train({"small": SMALL, "large": LARGE})
    bench = cached_fits.CachedFits(model.family.table, cached_fits.FastSettings(), 0)
    _, scores = bench.run(tasks["small"], [tasks["large"]], TEST[0], 0)
    assert np.allclose(scores, model.family.scores(TEST[0], ["small"])[0], atol=1e-3)


@pytest.mark.parametrize("pair", [False, pytest.param(True, marks=pytest.mark.slow)])
def test_a_task_that_has_the_same_rows_cannot_leak_their_labels(pair):
    """Only the rows' own nonsense words tell the labels that both tasks have."""
    themes, labels = themed(150)
    texts = [sentence(RNG, word) for word in nonsense(RNG, 150)]
    main = [("about", text) for text in texts] if pair else texts
    data = {"main": (main, labels), "copy": (texts + themes, labels + labels)}
    assert manyhead.compare(data, main="main")["candidates"]["copy"]["gain"] < 0.1
    main, copy = datasets(data).values()
    rounds = Rounds(main, 0, None)
    for round_, partner in zip(rounds.all, rounds.partners(copy), strict=True):
        assert {*copy.train.inputs} - {*partner.train.inputs} == {texts[n] for n in round_.rows}


@pytest.mark.parametrize("pair", [False, True])
def test_near_copies_of_the_scored_rows_leave_the_partners(pair):
    rng, labels = np.random.default_rng(1), themed(30)[1]
    texts = [" ".join(nonsense(rng, 9)) for _ in labels]
    copies = [[f"Re: {text}", f"{text}!", text[:-1]][row % 3] for row, text in enumerate(texts)]
    copies = [("about", text) for text in copies] if pair else copies
    main, copy = datasets({"main": (texts, labels), "copy": (copies, labels)}).values()
    rounds = Rounds(main, 0, 1)
    for round_, partner in zip(rounds.all, rounds.partners(copy), strict=True):
        assert {*copies} - {*partner.train.inputs} == {copies[row] for row in round_.rows}


def test_groups_stay_out_of_the_partners_too(write):
    lines = "".join(
        f"text {n},{n // 4},{'xy'[n % 2] * (n % 4 < 2)},{'xy'[n % 2]}\n" for n in range(80)
    )
    a, b = datasets(write("t.csv", f"text,user,a,b\n{lines}"), group="user").values()
    rounds = Rounds(a, 0, 1)
    for round_, partner in zip(rounds.all, rounds.partners(b), strict=True):
        assert {*partner.groups} == {*round_.train.groups}


def test_each_partner_is_fitted_once_and_an_interrupted_run_goes_on(monkeypatch, cache):
    whole = manyhead.compare(DATA, main="small", workers=2)
    fitted, ran, fit, run = [], [], cached_fits.Fitted, cached_fits.CachedFits.run
    monkeypatch.setattr(
        cached_fits, "Fitted", lambda task, *a: fitted.append(task.name) or fit(task, *a)
    )

    def watched(*arguments):
        ran.append(arguments)
        if len(ran) == 41:
            raise KeyboardInterrupt
        return run(*arguments)

    monkeypatch.setattr(cached_fits.CachedFits, "run", watched)
    with pytest.raises(KeyboardInterrupt):
        manyhead.compare(DATA, main="small", workers=1)
    assert fitted.count("theme") == 1
    next(cache.rglob("*.npz")).write_bytes(b"PK")
    assert manyhead.compare(DATA, main="small", workers=1) == whole
    assert len(ran) == 15 * (1 + 3 + 2) + 2  # The cut-off one and the damaged one ran twice.
    assert not list(cache.rglob("*.npz"))


def test_every_kind_of_task_in_turn():
    texts, themes = themed(45)
    ranks = [len(theme) + (theme == "food") for theme in themes]
    pairs = [(theme[0], text) for theme, text in zip(themes[::-1], texts, strict=True)]
    data = {
        "tags": (texts, [["a", "b"][: rank - 4] for rank in ranks]),
        "stars": Task((texts, ranks), kind="ordinal", dev=(themed(90, 1)[0], ranks * 2)),
        "price": Task((texts, ranks), kind="regression"),
        "pairs": Task((pairs, themes), metric="topic_recall"),
    }
    found = json.loads(json.dumps(manyhead.compare(data, repeats=1), allow_nan=False))["tasks"]
    assert [task["held_out"] for task in found.values()] == ["folds", "dev", "folds", "folds"]
    assert all({*task["candidates"], name} == {*data} for name, task in found.items())


@pytest.mark.parametrize(
    ("data", "settings", "message"),
    [
        ({"a": SMALL}, {}, "only one task"),
        (DATA, {"main": "smal"}, "Did you mean 'small'"),
        (DATA, {"repeats": 1, "encoder": "dan"}, "luck of the seed"),
        (DATA, {"repeats": 0}, "repeats cannot be 0"),
        ({"a": (["x", "y"], [0, 1]), "b": SMALL}, {}, "too few"),
    ],
)
def test_mistakes(data, settings, message):
    with pytest.raises(manyhead.ManyheadError, match=message):
        manyhead.compare(data, **settings)


def test_the_last_line_trains_the_set_and_test_files_stay_shut(run, write, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name, (texts, labels) in {"small": SMALL, "it's, $large": LARGE, "noise": NOISE}.items():
        write(f"{name}/train.csv", pd.DataFrame({"a": texts, "b": labels}).to_csv(index=False))
        write(f"{name}/test.csv", b"\xff\xfe\x00")
    arguments = "small", "it's, $large", "noise", "--main=small", "--text=a", "--label=b"
    arguments += ("--set=cost=0.5",)
    command = run("compare", *arguments).out.splitlines()[-1]
    assert json.loads(run("compare", *arguments, "--json").out)["command"] == command
    assert "cost=0.5" in command
    run(*shlex.split(command)[1:])
    assert manyhead.load("model").tasks == ["small", "it's, $large"]


def test_a_neural_encoder_in_two_processes():
    data = {"a": Task(themed(24), dev=themed(24, 1)), "b": themed(24, 2)}
    settings = {"encoder": "dan", "sharing": "adversarial", "hidden": 8, "epochs": 2, "repeats": 2}
    settings["learning_rate"] = 0.03  # Two models at chance would have no interval.
    one, two = (manyhead.compare(data, main="a", workers=n, **settings) for n in (1, 2))
    assert one["alone"] == pytest.approx(two["alone"])
    assert one["candidates"]["b"] == pytest.approx(two["candidates"]["b"], abs=0.02)
    assert one["candidates"]["b"]["low"] < one["candidates"]["b"]["high"]


def test_the_command_drops_what_only_partners_could_use(run, write, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    tasks = "".join(f'[tasks.{t}]\ndata = "{EXAMPLES}/tickets.csv"\n' for t in ("topic", "urgency"))
    write("t.toml", f'encoder = "dan"\nsharing = "adversarial"\nepochs = 1\n{tasks}')
    given = {"topic.ugr_alpha": "0.1"}
    task = {"main": "urgency", "recommended": [], "promising": None}
    comparison.add_commands(task, ["t.toml"], given, job.prepare("t.toml", given))
    assert "urgency" in run(*shlex.split(task["command"])[1:]).out


@pytest.mark.parametrize("given", [{}, {"main": "a"}])
def test_no_command_replaces_the_model_of_another(given):
    prepared = job.prepare({"a": themed(12), "b": themed(12, 1)}, given)
    folders = []
    for main, other in ["ab"] if given else ["ab", "ba"]:
        task = {"main": main, "recommended": [], "promising": {"tasks": [other]}}
        comparison.add_commands(task, ["t.csv"], given, prepared)
        folders += [entry["command"].split(" -o ")[1] for entry in (task, task["promising"])]
    each = ["model1", "model1-trial", "model2", "model2-trial"]
    assert folders == (["model", "model-trial"] if given else each)
