"""What fine-tuning gives, and each task's second stage from that."""

from typing import NamedTuple

from manyhead.cascade.encoder import SharedEncoder
from manyhead.cascade.frozen import FrozenHeads, logits_of
from manyhead.cascade.reading import LinearHead
from manyhead.cascade.schedule import TuningTask
from manyhead.cascade.stacking import SecondStage
from manyhead.progress import Report


class Tuned(NamedTuple):
    encoder: SharedEncoder
    heads: dict[str, list[LinearHead]]  # Each task's, by exit.


def second_stage(
    task: TuningTask, final: Tuned, unseen: Tuned, seed: int, report: Report
) -> SecondStage:
    """`unseen` has not learned from the task's held-out rows, and scores them.

    A few dozen steps leave a head far from its optimum, and no step teaches a label without rows.
    So such a head is fitted anew on the tuned encoder.
    """
    dataset = task.dataset
    heads, earlier = final.heads[dataset.name], unseen.heads[dataset.name]
    if not dataset.pair and (task.small or dataset.needs_names):
        first = FrozenHeads(unseen.encoder, seed, report, earlier[-1].reading.private)
        heads = earlier = first.heads(dataset, task.early, task.left_out)
        if len(task.left_out):
            private = final.heads[dataset.name][-1].reading.private
            heads = FrozenHeads(final.encoder, seed, report, private).heads(dataset, task.early)
    return SecondStage(heads, logits_of(unseen.encoder, task.held.rows.inputs, earlier), task.held)
