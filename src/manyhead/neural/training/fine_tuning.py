"""Fine-tuning a pretrained encoder on all tasks at once, with a linear head for each.

There is no early stopping, so the held-out rows stay fit for stacking and calibration.
"""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from manyhead.arrays import Array, Ragged, Tensors
from manyhead.data.dataset import Dataset, Examples, Inputs
from manyhead.neural.devices import Team, has_bf16, seeded
from manyhead.neural.encoders.bert import Bert
from manyhead.neural.network import Network
from manyhead.neural.protocols import Encoded
from manyhead.neural.seeds import seed_of
from manyhead.neural.settings import NeuralSettings
from manyhead.neural.training.checkpoints import RunFolder
from manyhead.neural.training.corpus import Corpus, Split
from manyhead.neural.training.objective import Objective
from manyhead.neural.training.sampling import Turn
from manyhead.neural.training.trainer import Trainer
from manyhead.neural.vocabulary import Read
from manyhead.progress import Report

SMALL = 1000  # Rows. A task under this is tuned on last, and in the end on all of its rows.
_SMALL_BATCH, _FEWEST_STEPS, _MOST_PASSES = 16, 100, 30
_PASSES = (5_000, 4), (20_000, 3), (math.inf, 2)  # For tasks of up to so many rows.
_WARM_UP, _DECAY = 0.06, 0.7  # Shares of all steps.
_ROOM = 2.5  # The small tasks' steps are spread over this many times as many last steps.
_REJOINED = 0.4  # The share of a small task's steps that come after its held-out rows are scored.
_BALANCE = 0.5  # A class weighs by its rarity to this power.


class TuningTask(NamedTuple):
    dataset: Dataset
    held: Examples  # Dev rows, or with `ids` some training rows.
    left_out: Array  # The training rows that are not learned from until those are scored.

    @property
    def small(self) -> bool:
        return len(self.dataset.train) < SMALL

    @property
    def rejoins(self) -> bool:
        return self.small and len(self.left_out) > 0


class TunedHead(NamedTuple):
    matrix: Array
    bias: Array
    held: Array  # The logits of the held-out rows.


class _LinearHead(nn.Linear):
    held: Tensor  # A buffer, so that checkpoints keep it.

    def forward(self, parts: Sequence[Encoded]) -> Tensor:  # type: ignore[override]
        return super().forward(parts[0].vectors).float()


class _Schedule:
    """Two stretches of steps. Between them, the small tasks' held-out rows are scored."""

    def __init__(self, tasks: Mapping[str, TuningTask], settings: NeuralSettings, seed: int):
        self._batches = {name: _batches(task, settings, seed) for name, task in tasks.items()}
        self.steps = {name: len(batches) for name, batches in self._batches.items()}
        self.counted_steps = total = sum(self.steps.values())
        span = min(_ROOM * sum(self.steps[n] for n in tasks if tasks[n].small) / total, 1) or 1
        times: dict[Turn, float] = {}
        for name, steps in self.steps.items():
            own = (np.arange(steps) + 0.5) / steps
            late = 1 - span * (1 - own) if tasks[name].small else own
            times |= {Turn(name, number): time for number, time in enumerate(late)}
        order = sorted(times, key=times.__getitem__)
        cut = sum(time < 1 - span * _REJOINED for time in times.values())
        self._stretches = order[:cut], order[cut:]

    def epoch(self, epoch: int) -> list[Turn]:
        return self._stretches[epoch]

    def rows(self, turn: Turn) -> Array:
        return self._batches[turn.task][turn.number]

    def progress(self, epoch: int, step: int) -> float:
        return 2 * (epoch * len(self._stretches[0]) + step + 0.5) / self.counted_steps

    def rate(self, epoch: int, step: int) -> float:
        done = self.progress(epoch, step) / 2
        return min(done / _WARM_UP, 1, (1 - done) / _DECAY)


def _batches(task: TuningTask, settings: NeuralSettings, seed: int) -> list[Array]:
    rng = np.random.default_rng(seed_of(seed, "rows", task.dataset.name))
    rows = np.delete(np.arange(len(task.dataset.train)), task.left_out)
    size = min(settings.batch_size, _SMALL_BATCH) if task.small else settings.batch_size
    count = math.ceil(len(rows) / size)
    usual = next(passes for most, passes in _PASSES if len(rows) <= most)
    passes = settings.epochs or min(max(usual, math.ceil(_FEWEST_STEPS / count)), _MOST_PASSES)

    def drawn(rows: Array, steps: int) -> list[Array]:
        count = math.ceil(len(rows) / size)
        rounds = (np.array_split(rng.permutation(rows), count) for _ in range(-(-steps // count)))
        return [batch for batches in rounds for batch in batches][:steps]

    steps = passes * count
    if not task.rejoins:
        return drawn(rows, steps)
    before = int(steps * (1 - _REJOINED) + 0.5 + 1e-6)
    everything = np.concatenate([rows, task.left_out, task.left_out])  # These have to catch up.
    return drawn(rows, before) + drawn(everything, steps - before)


def fine_tune(
    encoder: Bert,
    tasks: Mapping[str, TuningTask],
    read: Callable[[Inputs], Ragged],
    settings: NeuralSettings,
    seed: int,
    report: Report,
) -> tuple[Tensors, dict[str, TunedHead]]:
    """Return the encoder's changed weights, and each task's head."""
    team = Team.join(settings.device)
    if settings.bf16 is None and team.device.type == "cpu":
        settings = settings.model_copy(update={"bf16": has_bf16(team.device)})
    splits = []
    for dataset, held, _ in tasks.values():  # To the network, a joined pair is one text.
        single = replace(dataset, columns=dataset.columns.model_copy(update={"pair": None}))
        splits.append(Split(single, dataset.train, held))
    corpus = Corpus(splits, max(len(task.held) for task in tasks.values()), seed)
    corpus.read = Read(read(corpus.texts), np.zeros((0, 0), np.float32), 0, str)
    origin = [corpus.digest(), seed, settings.epochs]
    held_out, corpus.dev = corpus.dev, {}

    heads = {}
    network = Network(settings, {s.dataset.name: s.shape for s in splits}, 0, encoder, seed)
    for number, (name, shape) in enumerate(network.tasks.items()):
        with seeded(seed, "task", name):
            network.heads[number] = heads[name] = _LinearHead(encoder.width, shape.outputs)
        heads[name].register_buffer("held", torch.zeros(len(tasks[name].held), shape.outputs))
    objective = Objective(network, corpus, settings, None, seed, team, _BALANCE)

    def score(stretch: int) -> None:
        for name, rows in held_out.items():
            if tasks[name].rejoins == (stretch == 0):
                heads[name].held.copy_(torch.from_numpy(objective.logits(name, rows)[0]))

    schedule, both = _Schedule(tasks, settings, seed), settings.model_copy(update={"epochs": 2})
    folder = RunFolder(settings, "", origin, writes=team.rank == 0)
    Trainer(objective, both, None, seed, team, schedule).run(folder, "Fine-tuning", report, score)
    return encoder.tuned(), {
        name: TunedHead(*(t.detach().cpu().numpy() for t in (head.weight.T, head.bias, head.held)))
        for name, head in heads.items()
    }
