"""What fine-tuning trains: the shared encoder, and each task's heads and private adapter."""

from collections.abc import Sequence
from typing import cast

import numpy as np
import torch
from torch import Tensor, nn

from manyhead.arrays import Array, Ragged, joined, unit_rows
from manyhead.cascade.bert import Bert, LowRank
from manyhead.cascade.encoder import SharedEncoder
from manyhead.cascade.label_embedding import LabelEmbedding
from manyhead.cascade.name_prior import telling_names
from manyhead.cascade.reading import LinearHead, Reading
from manyhead.cascade.schedule import TuningTask
from manyhead.cascade.settings import CascadeSettings
from manyhead.cascade.tuned import Tuned
from manyhead.neural.devices import seeded
from manyhead.neural.losses.task import TaskLoss
from manyhead.neural.ragged import chunks, scaled_gradient

_BALANCE = 0.5  # A class weighs by its rarity to this power.
_EARLY = 0.3  # The weight of each early exit's loss, against the last one's.
# A large task's heads start at this share of their size. Sure ones would teach the encoder little.
_SHRUNK = 0.2


class TaskParts(nn.Module):
    """What only one task has."""

    def __init__(self, task: TuningTask, encoder: SharedEncoder, full: bool, private: bool) -> None:
        super().__init__()
        self.dataset = dataset = task.dataset
        self.loss = TaskLoss(dataset, _BALANCE)
        self.tokens = encoder.windows.read(dataset.train.inputs)
        self.early = task.early
        widths = [*[encoder.config.sizes.width] * len(task.early), encoder.width]
        self.heads = nn.ModuleList(heads := [nn.Linear(width, dataset.width) for width in widths])
        self.private = LowRank(encoder.config.sizes) if private else None
        # Where all is shared, the texts' vectors are held near these, so that they stay universal.
        self.before = unit_rows(encoder.vectors(dataset.train.inputs)) if full else None

        exclusive = dataset.kind in ("single-label", "ordinal")
        size, fitted = 1 if task.small else _SHRUNK, zip(heads, task.start, strict=False)
        start = {head: (size * one.matrix, size * one.bias) for head, one in fitted}
        named = full and exclusive and not dataset.pair and telling_names(dataset)
        self.names = LabelEmbedding(dataset, encoder.windows) if named else None
        if named:
            start[heads[-1]] = np.zeros((encoder.width, dataset.width)), np.zeros(dataset.width)
        shift = np.zeros(dataset.width)
        if exclusive and dataset.balanced:  # What the loss leaves of the classes' shares.
            shift = (1 - _BALANCE) * np.log(dataset.label_counts(weighted=True) + 0.5)
        for head, (matrix, bias) in start.items():
            head.weight.data = torch.tensor(matrix.T, dtype=torch.float32).contiguous()
            head.bias.data = torch.tensor(bias + shift, dtype=torch.float32)


class Learner(nn.Module):
    """One module, as the data-parallel wrapper needs."""

    def __init__(
        self,
        encoder: SharedEncoder,
        tasks: Sequence[TuningTask],
        settings: CascadeSettings,
        seed: int,
        frozen: bool,
        bf16: bool,
    ) -> None:
        """Each task has a private adapter if the encoder is frozen, or shared but not in full."""
        super().__init__()
        self.bert, self._start, self._bf16 = Bert(encoder, frozen), encoder, bf16
        self._frozen, quick = frozen, encoder.changed(quantized=True)
        self._hold, full = settings.hold, settings.sharing == "full"
        private = frozen or (len(tasks) > 1 and not full)
        self.parts: dict[str, TaskParts] = {}
        for task in tasks:
            with seeded(seed, "task", task.dataset.name):
                self.parts[task.dataset.name] = TaskParts(task, quick, full and not frozen, private)
        self.all_parts = nn.ModuleList(self.parts.values())  # A ModuleDict refuses some names.

    def forward(self, task: str, rows: Array) -> Tensor:
        """Return the loss of some training rows."""
        parts = self.parts[task]
        train, tokens = parts.dataset.train, parts.tokens.take(rows)
        if parts.names:
            labels, names = parts.names.drawn(train.targets[rows])
            tokens = joined([tokens, names])
        found = self._at_exits(parts, tokens)
        vectors, of_names = found[-1][: len(rows)], found[-1][len(rows) :]
        logits = [head(read[: len(rows)]) for head, read in zip(parts.heads, found, strict=True)]
        if parts.names:
            logits[-1] = logits[-1] + parts.names.logits(vectors, of_names, labels)
        weights = None if train.weights is None else train.weights[rows]
        wanted = parts.loss.wanted(train.targets[rows], vectors.device)
        *early, loss = (parts.loss(of_exit, wanted, weights) for of_exit in logits)
        loss = loss + _EARLY * sum(early)
        if parts.before is None:
            return loss
        cosines = torch.cosine_similarity(vectors, vectors.new_tensor(parts.before[rows]))
        return loss + self._hold * (1 - cosines).mean()

    @torch.no_grad()
    def tuned(self) -> Tuned:
        """Return what has been learned, in the form that prediction takes. It ends training."""
        self.eval()
        heads = {}
        for name, parts in self.parts.items():
            linears = cast("Sequence[nn.Linear]", parts.heads)
            matrices = [head.weight.cpu().T.clone().numpy() for head in linears]
            biases = [head.bias.cpu().clone().numpy() for head in linears]
            if parts.names:
                tokens = parts.names.tokens
                batches = chunks(tokens.lengths, False, self.bert.weights["words"].device)
                names = torch.cat(
                    [self._at_exits(parts, tokens.take(rows))[-1] for rows in batches]
                )
                matrices[-1] += parts.names.matrix(names).cpu().numpy()
            readings = [Reading(layers=layers) for layers in parts.early]
            readings.append(Reading(private=parts.private.adapter() if parts.private else None))
            heads[name] = [*map(LinearHead, readings, matrices, biases)]
        if self._frozen:
            return Tuned(self._start, heads)
        joins_pairs = any(parts.dataset.pair for parts in self.parts.values())
        return Tuned(self._start.changed(self.bert.tuned(), joins_pairs=joins_pairs), heads)

    def _at_exits(self, parts: TaskParts, tokens: Ragged) -> list[Tensor]:
        with torch.autocast(self.bert.weights["words"].device.type, torch.bfloat16, self._bf16):
            found = self.bert.at_exits(tokens, parts.private, parts.early)
        return [scaled_gradient(read.float(), parts.dataset.options.weight) for read in found]
