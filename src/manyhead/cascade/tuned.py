"""What fine-tuning gives, and each task's second stage from that."""

from typing import NamedTuple

from manyhead.arrays import Array
from manyhead.cascade.adapter import Adapter
from manyhead.cascade.encoder import SharedEncoder
from manyhead.cascade.frozen import FrozenHeads
from manyhead.cascade.routing import Reading
from manyhead.cascade.schedule import TuningTask
from manyhead.cascade.stacking import SecondStage
from manyhead.fast.train import one_blas_thread
from manyhead.progress import Report


class TunedHead(NamedTuple):
    matrix: Array
    bias: Array
    private: Adapter | None


class Tuned(NamedTuple):
    encoder: SharedEncoder
    heads: dict[str, TunedHead]


def second_stage(
    task: TuningTask, final: Tuned, unseen: Tuned, seed: int, report: Report
) -> SecondStage:
    """`unseen` has not learned from the task's held-out rows, and scores them.

    A few dozen steps leave a head far from its optimum, and no step teaches a label without rows.
    So such a head is fitted anew on the tuned encoder.
    """
    dataset, held = task.dataset, task.held
    head, earlier = final.heads[dataset.name], unseen.heads[dataset.name]
    if dataset.pair or not (task.small or dataset.needs_names):
        vectors = unseen.encoder.vectors(held.rows.inputs, earlier.private)
        with one_blas_thread():
            logits = vectors @ earlier.matrix + earlier.bias
        return SecondStage(head.matrix, head.bias, Reading(private=head.private), *held, logits)

    last = FrozenHeads(final.encoder, seed, report, head.private)
    first = last if unseen is final else FrozenHeads(unseen.encoder, seed, report, earlier.private)
    logits = first.scores(dataset, task.left_out, held.rows.inputs)
    return SecondStage(*last.head(dataset), *held, logits)
