"""The loop that tunes the encoder, and its schedule."""

from dataclasses import replace

import numpy as np
import pytest
import torch

import manyhead
from manyhead import Task
from manyhead.cascade import fine_tuning
from manyhead.cascade import train as training
from manyhead.cascade.learner import Learner
from manyhead.cascade.schedule import TuningTask
from manyhead.errors import SettingError
from tests.cascade.parts import QUICK, first_word, noisy
from tests.neural.parts import ordered_pairs, records, same_weights, torchrun, weights
from tests.samples import EXAMPLES

pytestmark = pytest.mark.gpu


def test_a_tasks_weight_scales_what_it_teaches_the_encoder(train):
    def fingerprint(**others):
        return train({"theme": noisy(40), **others}, quantize=False).fingerprint

    none, half, whole = (fingerprint(x=Task(first_word(40), weight=w)) for w in (0, 0.5, 1))
    assert fingerprint() == none
    frozen = train(noisy(40), tune=False, quantize=False).fingerprint
    assert len({frozen, none, half, whole}) == 4


def test_a_small_task_is_tuned_on_last_and_held_out_rows_are_unseen(train, monkeypatch):
    steps, tasks, forward, schedule = [], [], Learner.forward, fine_tuning.schedule

    def learning(self, task, rows):
        steps.append((task, {*rows.tolist()}))
        return forward(self, task, rows)

    monkeypatch.setattr(Learner, "forward", learning)
    monkeypatch.setattr(fine_tuning, "schedule", lambda *a: tasks.extend(a[0]) or schedule(*a))
    train({"large": noisy(1200), "small": first_word(50)}, epochs=2)
    assert len(tasks) == 2
    large, small = (set().union(*(r for n, r in steps if n == t.dataset.name)) for t in tasks)
    assert len(tasks[0].held.rows) > 0
    assert large.isdisjoint(tasks[0].held.rows.ids.tolist())
    assert [task for task, _ in steps].index("small") > len(steps) / 2
    assert small == {*range(50)}


@pytest.mark.parametrize("added", [False, True])
@pytest.mark.parametrize(
    "data", [noisy(60), noisy(1100), ordered_pairs(60)], ids=["small", "large", "pairs"]
)
def test_held_out_rows_are_scored_by_weights_that_never_saw_them(
    train, tuned, monkeypatch, data, added
):
    """Other labels for those rows change nothing: not the start, the encoder or the head."""
    stages, of, second_stage = [], TuningTask.of, training.second_stage

    def relabelled(*given):
        task = of(*given)
        targets = task.dataset.train.targets.copy()
        targets[task.left_out] = np.roll(targets[task.left_out], len(stages))
        rows = replace(task.dataset.train, targets=targets)
        return task._replace(dataset=replace(task.dataset, train=rows))

    monkeypatch.setattr(TuningTask, "of", relabelled)
    monkeypatch.setattr(
        training, "second_stage", lambda *a: stages.append(second_stage(*a)) or stages[-1]
    )
    for _ in range(2):
        settings = QUICK | {"epochs": 2 if len(data[0]) < 1000 else 1}
        if added:
            del settings["vectors"]
            manyhead.train({"t": data}, base=tuned, **settings)
        else:
            train({"t": data}, **settings)
    assert len(stages[0].logits[-1]) > 0
    assert np.array_equal(stages[0].logits, stages[1].logits)
    matrices = (stage.heads[-1].matrix for stage in stages)
    assert np.array_equal(*matrices) == (len(data[0]) > 1000)


@pytest.mark.parametrize("steps", [2, 5, 7])  # The held-out rows are scored after five.
def test_a_resume_equals_an_unbroken_run(train, tmp_path, monkeypatch, steps):
    data, forward, left = noisy(60), Learner.forward, iter(range(steps, -100, -1))

    def interrupted(*given):
        if not next(left):
            raise KeyboardInterrupt
        return forward(*given)

    monkeypatch.setattr(Learner, "forward", interrupted)
    with pytest.raises(KeyboardInterrupt):
        train(data, checkpoints=tmp_path / "broken", checkpoint_seconds=0)
    resumed = train(data, checkpoints=tmp_path / "broken", resume=True)
    assert -next(left) == 9 - steps + 1  # Of its nine steps, none was taken twice.
    assert same_weights(resumed, train(data, checkpoints=tmp_path / "whole"))
    start, *logged = records(tmp_path / "broken")
    assert [start, *logged] == records(tmp_path / "whole")
    assert (start["steps"], len(logged)) == ({"label": 9}, 9)


def test_a_checkpoint_of_another_run_is_not_resumed(train, tmp_path):
    settings = {"data": noisy(30), "checkpoints": tmp_path}
    assert same_weights(train(**settings), train(**settings, resume=True))
    changes = {"epochs": 4}, {"tune_rate": 0.5}, {"seed": 1}, {"data": noisy(30, 1)}
    for change in changes:
        with pytest.raises(SettingError, match=f"differs in its .*{next(iter(change))}"):
            train(**settings | change, resume=True)
    with pytest.raises(SettingError, match="without checkpoints"):
        train(noisy(30), resume=True)


def test_divergence_names_the_task_the_step_and_a_remedy(train):
    with pytest.raises(SettingError, match=r"task 'theme', at step 2\. Lower learning_rate"):
        train({"theme": noisy(30)}, learning_rate=1e30)


def test_bf16_trains_and_the_callers_random_state_stays(train):
    state, settings = torch.get_rng_state(), {"tune_rate": 1e-3, "quantize": False}
    half, full = (train(noisy(30), bf16=b, **settings).embed(["a dog"]) for b in (True, False))
    assert not np.array_equal(half, full)
    assert np.allclose(half, full, atol=0.05)
    assert torch.equal(state, torch.get_rng_state())


@pytest.mark.slow
def test_two_processes_tune_much_as_one_does(bert, tmp_path):
    """Each process has its own dropout, and batches of three rows leave them unequal shares."""
    data = [EXAMPLES / "tickets.csv", EXAMPLES / "duplicates.csv"]
    settings = QUICK | {"pretrained": bert, "epochs": 1, "batch_size": 3, "tune_rate": 1e-3}
    options = [f"--set={key}={value}" for key, value in settings.items()]
    torchrun("train", *data, "-o", tmp_path / "two", "--encoder=cascade", *options)
    assert records(tmp_path / "two.run")[0]["processes"] == 2
    one, frozen = (
        manyhead.train(data, encoder="cascade", **settings | {"tune": tune})
        for tune in (True, False)
    )
    by_one, by_two = (
        (weights(model)[name := "shared.0.up.weight"] - weights(frozen)[name]).ravel()
        for model in (one, manyhead.load(tmp_path / "two"))
    )
    assert np.corrcoef(by_one, by_two)[0, 1] > 0.8
