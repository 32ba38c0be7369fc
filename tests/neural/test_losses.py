"""Each loss against a small case that can be followed on paper."""

from math import log
from types import SimpleNamespace

import numpy as np
import pytest
import torch
from torch import nn

from manyhead import SettingError, Task
from manyhead.arrays import Ragged
from manyhead.neural import Encoded, Layout, Shape, Step
from manyhead.neural.losses.adversarial import Adversarial
from manyhead.neural.losses.label_transfer import LabelTransfer, diversity
from manyhead.neural.losses.orthogonality import Orthogonality
from manyhead.neural.losses.task import TaskLoss
from manyhead.neural.losses.unigram import Unigram
from tests.neural.parts import records
from tests.samples import dataset, themed

pytestmark = pytest.mark.gpu
LAYOUT = Layout(dict.fromkeys("ab", Shape("single-label", False, 2)), "a", 2)


def floats(values):
    return torch.tensor(values, dtype=torch.float32, requires_grad=True)


def encoded(rows, lengths=(1,)):
    return Encoded(rows, rows, rows, np.array(lengths))


def step(task="a", rows=1, shared=None, private=None, epoch=0, logits_of=None):
    targets = torch.tensor([[1.0, 0.0]] * rows)
    return Step(task, epoch, np.arange(rows), targets, targets, shared, private, logits_of)


def ragged(*texts):
    return Ragged(np.concatenate(texts), np.cumsum([0, *map(len, texts)]))


def zeroed(module):
    for weights in module.parameters():
        nn.init.zeros_(weights)
    return module


def task_loss(labels, logits, **options):
    found = dataset(([f"text {n}" for n in range(len(labels))], labels), **options)
    loss = TaskLoss(found)
    return loss(floats(logits), loss.wanted(found.train.targets, torch.device("cpu"))).item()


def test_cross_entropy_plain_and_balanced():
    labels, logits = ["x", "x", "x", "y"], [[log(3), 0]] * 4  # The chances are 3/4 and 1/4.
    assert task_loss(labels, logits, balance=False) == pytest.approx((3 * log(4 / 3) + log(4)) / 4)
    assert task_loss(labels, logits, balance=True) == pytest.approx((log(4 / 3) + log(4)) / 2)


def test_multi_label_and_regression():
    loss = task_loss([["x"], ["y"]], [[log(3), 0]] * 2)
    assert loss == pytest.approx((log(4 / 3) + log(2) + log(4) + log(2)) / 4)
    # 10 and 30 are the standard scores -1 and 1.
    assert task_loss([10.0, 30.0], [[0], [3]], kind="regression") == pytest.approx((1 + 4) / 2)


def test_the_encoder_climbs_the_loss_that_the_discriminator_descends():
    # The tasks stand at 1 and -1. If the logits differ by d = 2w, the discriminator minimises
    # log(1 + exp(-d)) + 0.01 w^2, so 1 / (1 + exp(d)) = 0.005 d, and d is 3.913.
    loss = Adversarial(LAYOUT, beta=0.1)
    for _ in range(3):
        loss(step("b", shared=encoded(floats([[-1, 0]]))))
        value = loss(step("a", shared=encoded(vectors := floats([[1, 0]]))))
    value.backward()
    wrong = 0.005 * 3.913
    assert value.item() == pytest.approx(-log(1 - wrong), rel=0.02)
    # Descending this gradient moves the vector towards the other task.
    assert vectors.grad[0].tolist() == pytest.approx([0.1 * wrong * 3.913, 0], rel=0.02)


@pytest.mark.parametrize("rows", [1, 100, 700])
def test_the_discriminator_keeps_up_when_tasks_swap_places(rows):
    loss = Adversarial(LAYOUT, beta=0.1)
    for place in (1, -1):
        for _ in range(-(-128 // rows)):
            loss(step("b", rows, encoded(floats([[-place, 0]] * rows))))
            value = loss(step("a", rows, encoded(floats([[place, 0]] * rows))))
        assert value.item() < 0.05


def test_orthogonality_by_hand():
    # Hs'Hp is [[1, 3], [2, 4]] for the first text, and [[0, 2], [0, 0]] for the second.
    shared = encoded(floats([[1, 2], [3, 4], [2, 0]]), [2, 1])
    private = encoded(floats([[1, 0], [0, 1], [0, 1]]), [2, 1])
    assert Orthogonality(0.5)(step(rows=2, shared=shared, private=private)).item() == 0.5 * 34 / 2


def test_the_gram_matrices_give_the_papers_value():
    torch.manual_seed(0)
    lengths = [1, 300, 7, 40, 2]
    shared, private = torch.randn(350, 6), torch.randn(350, 4)
    texts = zip(shared.split(lengths), private.split(lengths), strict=True)
    paper = sum(torch.linalg.matrix_norm(s.T @ p) ** 2 for s, p in texts)
    ours = Orthogonality(1)(
        step(shared=encoded(shared, lengths), private=encoded(private, lengths))
    )
    assert ours.item() == pytest.approx(paper.item(), rel=1e-3)


@pytest.mark.parametrize(("most", "of_second"), [(9, 2 * log(6)), (1, 2 * log(2))])
def test_the_unigram_loss_sums_over_words(most, of_second):
    # Word 5 has half of the count. With room for one word, the other three become one.
    words = {"a": ragged([5, 5, 5, 7], [8, 9])}
    loss = Unigram(LAYOUT, {"a": 0.1, "b": 0}, words, first_width=2, most=most)
    nn.init.zeros_(loss.decoder.weight)
    value = loss(step(rows=2, shared=encoded(floats([[1, 2], [3, 4]]))))
    assert value.item() == pytest.approx(0.1 * (3 * log(2) + 1.5 * of_second) / 2)
    assert loss(step("b")) is None


def test_the_decoder_reads_the_task_the_label_and_the_first_text():
    loss = Unigram(LAYOUT, {"a": 1, "b": 1}, dict.fromkeys("ab", ragged([1, 2])), 2, 9)
    seen = []
    loss.decoder.register_forward_pre_hook(lambda _, given: seen.extend(given[0][0].tolist()))
    loss(step("b", shared=encoded(floats([[7, 8]]))))
    assert seen == [0, 1, *loss.labels[1].weight[:, 0].tolist(), 7, 8]


def test_diversity_features():
    first, _ = diversity(ragged([1, 1, 2], [3]))  # Words 1 and 2 have the shares 1/2 and 1/4.
    renyi = log(0.5**0.99 + 0.25**0.99) / 0.01
    assert first.tolist() == pytest.approx([2, 2 / 3, log(2) / 2 + log(4) / 4, 5 / 16, renyi])


def test_label_transfer_learns_from_gold_and_later_teaches_the_main_head():
    logits = {"a": floats([[log(3), 0]]), "b": floats([[0, log(3)]])}
    embeddings = floats([[4, 0], [0, 8]])
    words = dict.fromkeys("ab", ragged([1, 2]))
    loss = zeroed(LabelTransfer(LAYOUT, words, lambda task: embeddings, pretrain_epochs=2))
    seen = SimpleNamespace()
    loss.layers.register_forward_pre_hook(lambda _, given: setattr(seen, "inputs", given[0]))

    on_gold = loss(step("a", logits_of=logits.get))
    assert on_gold.item() == pytest.approx(log(2))
    assert seen.inputs[0, :2].tolist() == pytest.approx([1, 6])
    assert not seen.inputs.requires_grad
    assert loss(step("b", epoch=1, logits_of=logits.get)) is None
    pseudo = loss(step("b", epoch=2, logits_of=logits.get))
    pseudo.backward()
    assert pseudo.item() == pytest.approx(2 * (1 / 4) ** 2)
    assert logits["a"].grad.any()
    assert all(weights.grad is None for weights in loss.parameters())


def test_label_transfer_begins_after_pretraining(train, tmp_path):
    data = {"a": themed(30), "b": themed(30, seed=1)}
    settings = {"label_embeddings": True, "label_transfer": True, "pretrain_epochs": 3}
    train("conditional", data, main="a", epochs=4, patience=1, checkpoints=tmp_path, **settings)
    begun = ["label_transfer" in r["tasks"]["b"]["losses"] for r in records(tmp_path)[1:]]
    assert begun == [False, False, False, True]
    with pytest.raises(SettingError, match="needs a main task"):
        train("conditional", data, **settings)


def test_alpha_and_beta_are_set_for_each_task(train, tmp_path):
    data = {"a": Task(themed(30)), "b": Task(themed(30, seed=1))}
    weights = {"ugr_beta": 0.1, "b.ugr_beta": "0", "ugr_alpha": {"a": 0}}
    train("dan", data, checkpoints=tmp_path, **weights)
    a, b = (task["losses"] for task in records(tmp_path)[1]["tasks"].values())
    assert (a["task"], a["unigram"] > 0, b["task"] > 0, list(b)) == (0, True, True, ["task"])
