"""Fine-tuning the shared encoder on all tasks at once, with a linear head for each.

There is no early stopping, so the held-out rows stay fit for stacking and calibration.
"""

from collections import Counter
from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from manyhead.arrays import Array, Ragged, joined, unit_rows
from manyhead.cascade.bert import Bert, LowRank
from manyhead.cascade.encoder import SharedEncoder
from manyhead.cascade.label_embedding import BALANCE, LabelEmbedding
from manyhead.cascade.schedule import TuningTask, schedule
from manyhead.cascade.settings import CascadeSettings
from manyhead.cascade.stacking import SecondStage
from manyhead.data.label_names import name_texts, wordings
from manyhead.neural.devices import Processes, has_bf16, seeded
from manyhead.neural.losses.task import TaskLoss, check_divergence
from manyhead.neural.ragged import chunks, scaled_gradient
from manyhead.neural.training.checkpoints import RunFolder, digest_of, start_record, trained_weights
from manyhead.progress import Report, log

_WARM_UP, _DECAY = 0.06, 0.7  # Shares of all steps.
_PRIVATE_RATE = 20  # Against the encoder's.
_HOLD = 1.5  # The weight of a vector's cosine distance from its start, against the task's loss.
_CLIP = 1.0  # The gradient's largest norm.


class _TaskParts(nn.Module):
    """What only one task has."""

    def __init__(self, task: TuningTask, encoder: SharedEncoder, full: bool, private: bool) -> None:
        super().__init__()
        self.dataset = dataset = task.dataset
        self.loss = TaskLoss(dataset, BALANCE)
        self.tokens = encoder.windows.read(dataset.train.inputs)
        self.head = nn.Linear(encoder.width, dataset.width)
        self.private = LowRank(encoder.config.sizes) if private else None
        self.names, start = None, task.start
        # Where all is shared, the texts' vectors are held near these, so that they stay universal.
        self.before = unit_rows(encoder.vectors(dataset.train.inputs)) if full else None
        if full and dataset.train.targets.ndim == 1 and name_texts(dataset):
            self.names = LabelEmbedding(dataset, encoder.windows)
            # The bias takes what the loss leaves of the classes' shares, so the names need not.
            shares = np.log(dataset.label_counts(weighted=True) + 0.5)
            start = np.zeros((encoder.width, dataset.width)), (1 - BALANCE) * shares
        if start:
            self.head.weight.data = torch.tensor(start[0].T, dtype=torch.float32).contiguous()
            self.head.bias.data = torch.tensor(start[1], dtype=torch.float32)


class _Learner(nn.Module):
    """The encoder and the tasks' parts: one module, as the data-parallel wrapper needs."""

    def __init__(self, bert: Bert, parts: dict[str, _TaskParts], bf16: bool) -> None:
        super().__init__()
        self.bert, self.parts, self._bf16 = bert, parts, bf16
        self.all_parts = nn.ModuleList(parts.values())  # A ModuleDict refuses some names.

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
        return loss + _HOLD * (1 - cosines).mean()

    def scored(self, task: str, tokens: Ragged) -> Tensor:
        """Return the logits of any number of inputs."""
        matrix, bias = self.linear(task)
        return self._evaluated(self.parts[task], tokens) @ matrix + bias

    def linear(self, task: str) -> tuple[Tensor, Tensor]:
        """Return the head's matrix and bias."""
        parts = self.parts[task]
        matrix = parts.head.weight.detach().cpu().T
        if parts.names:
            matrix = matrix + parts.names.matrix(self._evaluated(parts, parts.names.tokens))
        return matrix, parts.head.bias.detach().cpu()

    @torch.no_grad()
    def _evaluated(self, parts: _TaskParts, tokens: Ragged) -> Tensor:
        self.eval()
        batches = chunks(tokens.lengths, False, parts.head.weight.device)
        vectors = [self._vectors(parts, tokens.take(rows)).cpu() for rows in batches]
        self.train()
        return torch.cat([torch.zeros(0, parts.head.in_features), *vectors])

    def _vectors(self, parts: _TaskParts, tokens: Ragged) -> Tensor:
        with torch.autocast(parts.head.weight.device.type, torch.bfloat16, self._bf16):
            vectors = self.bert(tokens, parts.private).float()
        return scaled_gradient(vectors, parts.dataset.options.weight)


def fine_tune(
    encoder: SharedEncoder,
    tasks: Sequence[TuningTask],
    settings: CascadeSettings,
    seed: int,
    report: Report,
    frozen: bool = False,
) -> tuple[SharedEncoder, dict[str, SecondStage]]:
    """Return the tuned encoder, and each task's head with its logits for the held-out rows.

    If the encoder is `frozen`, or several tasks share it but not fully, each has a private adapter.
    """
    processes = Processes.join(settings.device)
    bf16 = has_bf16(processes.device) if settings.bf16 is None else settings.bf16
    full, parts = settings.sharing == "full" and not frozen, {}
    quick = encoder.changed(quantized=True)
    for task in tasks:
        with seeded(seed, "task", task.dataset.name):
            private = frozen or (len(tasks) > 1 and not full)
            parts[task.dataset.name] = _TaskParts(task, quick, full, private)
    learner = _Learner(Bert(encoder, frozen), parts, bf16).to(processes.device)
    steps, rejoining = schedule(tasks, settings, seed)
    held = {task.dataset.name: encoder.windows.read(task.held.rows.inputs) for task in tasks}
    rate = settings.tune_rate or _usual_rate(encoder)
    rates = rate, settings.learning_rate, _PRIVATE_RATE * rate
    modules = [learner.bert], *zip(*((p.head, p.private) for p in parts.values()), strict=True)
    groups = [{"params": nn.ModuleList(filter(None, some)).parameters()} for some in modules]
    optimizer = torch.optim.Adam(groups, fused=True)

    records = [start_record(learner, processes, counts := Counter(step.task for step in steps))]
    logits: dict[str, Tensor] = {}  # Of the held-out rows.
    identity = _identity(
        tasks, [*(p.tokens for p in parts.values()), *held.values()], settings, seed
    )
    identity |= {"encoder": encoder.fingerprint}
    folder = RunFolder(settings, identity, writes=processes.rank == 0)
    if saved := folder.earlier():
        learner.load_state_dict(saved["weights"], strict=False)
        optimizer.load_state_dict(saved["optimizer"])
        records, logits = saved["records"], saved["logits"]
        log.info(f"Resuming after {len(records) - 1} of {len(steps)} steps")
    folder.write_log(records, anew=True)

    def snapshot() -> dict[str, Any]:
        trained = {"weights": trained_weights(learner), "optimizer": optimizer.state_dict()}
        return {**trained, "records": records, "logits": logits}

    model = processes.parallel(learner)
    with folder.noting_interrupts():
        for done in range(len(records) - 1, len(steps)):
            report("Fine-tuning", share := (done + 0.5) / len(steps))
            if done == rejoining:
                names = [task.dataset.name for task in tasks if task.rejoins]
                logits |= {name: learner.scored(name, held[name]) for name in names}

            name, number, rows = steps[done]
            mine, factor = processes.share_of(rows)
            with seeded(seed, name, number, processes.rank, device=processes.device):
                loss = model(name, mine)
                (factor * loss).backward()
            norm = nn.utils.clip_grad_norm_(learner.parameters(), _CLIP)
            check_divergence([loss.item(), norm.item()], name, f"step {done + 1}", rates[1])
            # A task's own parts follow its own steps, however late those come.
            shares = share, *[(number + 0.5) / counts[name]] * 2
            for group, rate, share in zip(optimizer.param_groups, rates, shares, strict=True):
                group["lr"] = min(share / _WARM_UP, 1, (1 - share) / _DECAY) * rate
            optimizer.step()
            optimizer.zero_grad()

            records.append({"event": "step", "task": name, "rows": len(rows), "loss": loss.item()})
            folder.write_log(records[-1:])
            folder.save(snapshot)
        logits |= {name: learner.scored(name, held[name]) for name in held if name not in logits}
        folder.save(snapshot, finished=True)
    report("Fine-tuning", 1)

    stages = {}
    for task, (name, of_task) in zip(tasks, parts.items(), strict=True):
        matrix, bias = (tensor.numpy() for tensor in learner.linear(name))
        adapter = of_task.private.adapter() if of_task.private else None
        stages[name] = SecondStage(matrix, bias, False, *task.held, logits[name].numpy(), adapter)
    if frozen:
        return encoder, stages
    joins_pairs = any(task.dataset.pair for task in tasks)
    return encoder.changed(learner.bert.tuned(), joins_pairs=joins_pairs), stages


def _usual_rate(encoder: SharedEncoder) -> float:
    """Wider and deeper encoders need smaller steps."""
    sizes = encoder.config.sizes
    return min(1e-4 * (384 / sizes.width) * (6 / sizes.layers) ** 0.5, 1e-3)


def _identity(
    tasks: Sequence[TuningTask], tokens: Sequence[Ragged], settings: CascadeSettings, seed: int
) -> dict[str, Any]:
    """Return all that decides the run. Unlike a neural encoder's, its rates depend on `epochs`."""
    data: list[Any] = [seed, *(array for ragged in tokens for array in ragged)]
    for dataset, _, left_out, _ in tasks:
        data += [dataset.name, dataset.kind, dataset.options.weight, dataset.balanced, left_out]
        data += [dataset.train.targets, dataset.train.weights, wordings(dataset)]
    deciding = {"pretrained", "epochs", "batch_size", "learning_rate", "tune_rate", "sharing"}
    return settings.model_dump(include=deciding) | {"data or seed": digest_of(data)}
