"""Fine-tuning the shared encoder on all tasks at once.

There is no early stopping, so the held-out rows stay fit for stacking and calibration.
"""

from collections import Counter
from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor, nn

from manyhead.cascade.encoder import SharedEncoder
from manyhead.cascade.learner import Learner
from manyhead.cascade.schedule import TuningTask, schedule
from manyhead.cascade.settings import CascadeSettings
from manyhead.cascade.tuned import Tuned
from manyhead.data.label_names import name_texts
from manyhead.neural.devices import Processes, has_bf16, seeded
from manyhead.neural.losses.task import check_divergence
from manyhead.neural.training.checkpoints import RunFolder, digest_of, start_record, trained_weights
from manyhead.progress import Report, log

_WARM_UP, _DECAY = 0.06, 0.7  # Shares of all steps.
_PRIVATE_RATE = 20  # Against the encoder's.
_CLIP = 1.0  # The gradient's largest norm.


def fine_tune(
    encoder: SharedEncoder,
    tasks: Sequence[TuningTask],
    settings: CascadeSettings,
    seed: int,
    report: Report,
    frozen: bool = False,
) -> tuple[Tuned, Tuned]:
    """Return the result, and what it was before any left-out row was learned from.

    If the encoder is `frozen`, only heads and private adapters are trained.
    """
    processes = Processes.join(settings.device)
    bf16 = has_bf16(processes.device) if settings.bf16 is None else settings.bf16
    learner = Learner(encoder, tasks, settings, seed, frozen, bf16)
    learner.to(processes.device)
    steps, rejoining = schedule(tasks, settings, seed)
    rate, parts = settings.tune_rate or _usual_rate(encoder), learner.parts.values()
    rates = rate, settings.learning_rate, _PRIVATE_RATE * rate
    modules = [learner.bert], [p.heads for p in parts], [p.private for p in parts if p.private]
    groups = [{"params": nn.ModuleList(some).parameters()} for some in modules]
    optimizer = torch.optim.Adam(groups, fused=True)

    records = [start_record(learner, processes, counts := Counter(step.task for step in steps))]
    earlier: dict[str, Tensor] = {}  # The weights at the step `rejoining`.
    identity = _identity(learner, tasks, settings, seed) | {"encoder": encoder.fingerprint}
    folder = RunFolder(settings, identity, writes=processes.rank == 0)
    if saved := folder.earlier():
        learner.load_state_dict(saved["weights"], strict=False)
        optimizer.load_state_dict(saved["optimizer"])
        records, earlier = saved["records"], saved["earlier"]
        log.info(f"Resuming after {len(records) - 1} of {len(steps)} steps")
    folder.write_log(records, anew=True)

    def snapshot() -> dict[str, Any]:
        trained = {"weights": trained_weights(learner), "optimizer": optimizer.state_dict()}
        return {**trained, "records": records, "earlier": earlier}

    model = processes.parallel(learner)
    with folder.noting_interrupts():
        for done in range(len(records) - 1, len(steps)):
            report("Fine-tuning", share := (done + 0.5) / len(steps))
            if done == rejoining and any(task.rejoins for task in tasks):
                earlier |= {k: w.to("cpu", copy=True) for k, w in trained_weights(learner).items()}

            task, number, rows = steps[done]
            mine, factor = processes.share_of(rows)
            with seeded(seed, task, number, processes.rank, device=processes.device):
                loss = model(task, mine)
                (factor * loss).backward()
            norm = nn.utils.clip_grad_norm_(learner.parameters(), _CLIP)
            check_divergence([loss.item(), norm.item()], task, f"step {done + 1}", rates[1])
            # A task's own parts follow its own steps, however late those come.
            shares = share, *[(number + 0.5) / counts[task]] * 2
            for group, rate, share in zip(optimizer.param_groups, rates, shares, strict=True):
                group["lr"] = min(share / _WARM_UP, 1, (1 - share) / _DECAY) * rate
            optimizer.step()
            optimizer.zero_grad()

            records.append({"event": "step", "task": task, "rows": len(rows), "loss": loss.item()})
            folder.write_log(records[-1:])
            folder.save(snapshot)
        folder.save(snapshot, finished=True)
    report("Fine-tuning", 1)

    final = learner.tuned()
    learner.load_state_dict(earlier, strict=False)
    return final, learner.tuned() if earlier else final


def _usual_rate(encoder: SharedEncoder) -> float:
    """Wider and deeper encoders need smaller steps."""
    sizes = encoder.config.sizes
    return min(1e-4 * (384 / sizes.width) * (6 / sizes.layers) ** 0.5, 1e-3)


def _identity(
    learner: Learner, tasks: Sequence[TuningTask], settings: CascadeSettings, seed: int
) -> dict[str, Any]:
    """Return all that decides the run. Unlike a neural encoder's, its rates depend on `epochs`."""
    data: list[Any] = [seed]
    for dataset, _, left_out, early, _ in tasks:
        data += [dataset.name, dataset.kind, dataset.options.weight, dataset.balanced, left_out]
        data += [*learner.parts[dataset.name].tokens, name_texts(dataset), early]
        data += [dataset.train.targets, dataset.train.weights]
    deciding = {"pretrained", "epochs", "batch_size", "learning_rate", "tune_rate"}
    deciding |= {"sharing", "hold"}
    return settings.model_dump(include=deciding) | {"data or seed": digest_of(data)}
