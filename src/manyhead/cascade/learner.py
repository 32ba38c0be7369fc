"""What fine-tuning trains: the shared encoder, and each task's head and private adapter."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor, nn

from manyhead.arrays import Array, Ragged, joined, unit_rows
from manyhead.cascade.bert import Bert, LowRank
from manyhead.cascade.encoder import SharedEncoder
from manyhead.cascade.label_embedding import LabelEmbedding
from manyhead.cascade.name_prior import telling_names
from manyhead.cascade.schedule import TuningTask
from manyhead.cascade.settings import CascadeSettings
from manyhead.cascade.tuned import Tuned, TunedHead
from manyhead.neural.devices import seeded
from manyhead.neural.losses.task import TaskLoss
from manyhead.neural.ragged import chunks, scaled_gradient

_BALANCE = 0.5  # A class weighs by its rarity to this power.


class TaskParts(nn.Module):
    """What only one task has."""

    def __init__(self, task: TuningTask, encoder: SharedEncoder, full: bool, private: bool) -> None:
        super().__init__()
        self.dataset = dataset = task.dataset
        self.loss = TaskLoss(dataset, _BALANCE)
        self.tokens = encoder.windows.read(dataset.train.inputs)
        self.head = nn.Linear(encoder.width, dataset.width)
        self.private = LowRank(encoder.config.sizes) if private else None
        # Where all is shared, the texts' vectors are held near these, so that they stay universal.
        self.before = unit_rows(encoder.vectors(dataset.train.inputs)) if full else None

        exclusive, start = dataset.kind in ("single-label", "ordinal"), task.start
        named = full and exclusive and not dataset.pair and telling_names(dataset)
        self.names = LabelEmbedding(dataset, encoder.windows) if named else None
        if named:
            start = np.zeros((encoder.width, dataset.width)), np.zeros(dataset.width)
        if start:
            matrix, bias = start
            if exclusive and dataset.balanced:  # What the loss leaves of the classes' shares.
                bias = bias + (1 - _BALANCE) * np.log(dataset.label_counts(weighted=True) + 0.5)
            self.head.weight.data = torch.tensor(matrix.T, dtype=torch.float32).contiguous()
            self.head.bias.data = torch.tensor(bias, dtype=torch.float32)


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
        if parts.names is None:
            logits = parts.head(vectors := self._vectors(parts, tokens))
        else:
            labels, names = parts.names.drawn(train.targets[rows])
            both = self._vectors(parts, joined([tokens, names]))
            vectors, of_names = both.split([len(rows), len(labels)])
            logits = parts.head(vectors) + parts.names.logits(vectors, of_names, labels)
        weights = None if train.weights is None else train.weights[rows]
        loss = parts.loss(logits, parts.loss.wanted(train.targets[rows], logits.device), weights)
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
            matrix, bias = parts.head.weight.cpu().T.clone(), parts.head.bias.cpu().clone()
            if parts.names:
                tokens = parts.names.tokens
                batches = chunks(tokens.lengths, False, parts.head.weight.device)
                names = torch.cat([self._vectors(parts, tokens.take(rows)) for rows in batches])
                matrix += parts.names.matrix(names).cpu()
            private = parts.private.adapter() if parts.private else None
            heads[name] = TunedHead(matrix.numpy(), bias.numpy(), private)
        if self._frozen:
            return Tuned(self._start, heads)
        joins_pairs = any(parts.dataset.pair for parts in self.parts.values())
        return Tuned(self._start.changed(self.bert.tuned(), joins_pairs=joins_pairs), heads)

    def _vectors(self, parts: TaskParts, tokens: Ragged) -> Tensor:
        with torch.autocast(parts.head.weight.device.type, torch.bfloat16, self._bf16):
            vectors = self.bert(tokens, parts.private).float()
        return scaled_gradient(vectors, parts.dataset.options.weight)
