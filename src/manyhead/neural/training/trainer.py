"""The training loop, for every encoder, loss and way of sharing."""

import math
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial, reduce
from operator import add
from typing import Any

import numpy as np
from torch import Tensor, nn

from manyhead.errors import SettingError
from manyhead.metrics import ERRORS
from manyhead.model.calibration import plain_head
from manyhead.model.family import in_units
from manyhead.neural.devices import Team, seeded, without_tf32
from manyhead.neural.settings import NeuralSettings
from manyhead.neural.training.checkpoints import RunFolder
from manyhead.neural.training.objective import Objective
from manyhead.neural.training.optimizers import Optimizer
from manyhead.neural.training.sampling import Epochs, Schedule, Turn
from manyhead.progress import Report, log

_DIVERGED = 1e12  # No sound loss or gradient comes near this.


@dataclass
class _State:
    """With the weights and the optimizer's, all that a resumed run needs."""

    epoch: int = 0
    step: int = 0  # Within the epoch.
    seconds: float = 0.0
    rate: float = 1.0  # As a share of the first.
    seen: dict[str, dict[str, float]] = field(default_factory=dict)  # Each task's sums this epoch.
    last: float = -math.inf
    best: tuple[float, float] = (-math.inf, -math.inf)
    best_epoch: int = 0
    best_weights: dict[str, Tensor] = field(default_factory=dict)
    records: list[dict[str, Any]] = field(default_factory=list)


class Trainer:
    def __init__(
        self,
        objective: Objective,
        settings: NeuralSettings,
        main: str | None,
        seed: int,
        team: Team,
        schedule: Schedule | None = None,
    ) -> None:
        self._objective, self._settings, self._seed, self._team = objective, settings, seed, team
        corpus = self._corpus = objective.corpus
        sizes = {task: len(rows) for task, rows in corpus.train.items()}
        self._schedule = schedule or Epochs(sizes, corpus.weights, settings, seed)
        self._optimizer = Optimizer(objective, settings)
        self._state = _State()
        weighted = [task for task in corpus.dev if corpus.weights[task]]
        self._watched = [main] if main and main in corpus.dev else weighted or list(corpus.dev)
        # A few rows make an epoch of a step or two, which is too little to judge by.
        steps = self._schedule.counted_steps
        self._epochs = settings.epochs or max(10, math.ceil(300 / steps))
        self._patience = settings.patience or max(2, math.ceil(80 / steps))

    def run(
        self,
        folder: RunFolder,
        stage: str,
        report: Report,
        after_epoch: Callable[[int], None] = lambda epoch: None,
    ) -> None:
        """Train, and leave the best epoch's weights in the objective."""
        try:
            self._run(folder, partial(report, stage), after_epoch)
        except KeyboardInterrupt:
            folder.interrupted()
            raise

    def _run(
        self, folder: RunFolder, report: Callable[[float], None], after_epoch: Callable[[int], None]
    ) -> None:
        self._begin(folder)
        model, state = self._team.parallel(self._objective), self._state
        while not self._done():
            turns = self._schedule.epoch(state.epoch)
            model.train()
            for turn in turns[state.step :]:
                report(self._schedule.progress(state.epoch, state.step) / self._epochs)
                self._step(model, turn)
                folder.save(self._snapshot)
            model.eval()
            after_epoch(state.epoch)
            self._end_epoch(self._team.agreed(self._dev_scores()))
            folder.write_log(state.records[-1:])
        folder.save(self._snapshot, finished=True)
        self._objective.load_state_dict(state.best_weights, strict=False)
        report(1)
        if self._watched:
            log.info(f"Kept the weights of epoch {state.best_epoch} of {state.epoch}")

    def _begin(self, folder: RunFolder) -> None:
        if saved := folder.earlier():
            self._objective.load_state_dict(saved.pop("weights"), strict=False)
            self._optimizer.load_state_dict(saved.pop("optimizer"))
            self._state = _State(**saved)
            log.info(f"Resuming after {self._state.epoch} epochs and {self._state.step} steps")
        else:
            trained = [p for p in self._objective.network.parameters() if p.requires_grad]
            start = {
                "event": "start",
                "parameters": sum(weights.numel() for weights in trained),
                "device": str(self._team.device),
                "processes": self._team.size,
                "sampling": self._settings.sampling,
                "steps": self._schedule.steps,
                "stops_by": self._watched,
            }
            self._state.records.append(start)
        folder.write_log(self._state.records, anew=True)

    def _done(self) -> bool:
        settings, state = self._settings, self._state
        waited = state.epoch - max(
            state.best_epoch, settings.label_transfer * settings.pretrain_epochs
        )
        too_slow = (
            state.epoch > 0 and state.rate * settings.learning_rate < settings.min_learning_rate
        )
        return state.epoch >= self._epochs or waited >= self._patience or too_slow

    def _step(self, model: nn.Module, turn: Turn) -> None:
        """Each process takes its share of one batch, so their mean gradient is the batch's."""
        state, team, start = self._state, self._team, time.perf_counter()
        rows = self._schedule.rows(turn)
        mine = rows[team.rank :: team.size]
        with seeded(self._seed, *turn, team.rank, device=team.device), without_tf32():
            terms = model(turn.task, mine if len(mine) else rows[:1], state.epoch)
            loss = reduce(add, terms.values())
            (loss * (len(mine) * team.size / len(rows))).backward()
        rate = state.rate * self._schedule.rate(state.epoch, state.step)
        self._check(self._optimizer.step(rate), turn.task)
        self._check(loss.item(), turn.task)

        sums = state.seen.setdefault(turn.task, {"rows": 0})
        sums["rows"] += len(rows)
        for name, term in terms.items():
            sums[name] = sums.get(name, 0.0) + term.item() * len(rows)
        state.step += 1
        state.seconds += time.perf_counter() - start

    def _check(self, value: float, task: str) -> None:
        if not abs(value) < _DIVERGED:
            raise SettingError(
                f"Training diverged on task {task!r}, at step {self._state.step + 1} of epoch "
                f"{self._state.epoch + 1}. Lower learning_rate from "
                f"{self._settings.learning_rate:g}, or tune_rate, or any extra loss's weight."
            )

    def _dev_scores(self) -> dict[str, dict[str, Any]]:
        """Score the held-out rows. `merit` is higher when better, and alike in scale for all."""
        scores = {}
        for task, rows in self._corpus.dev.items():
            logits, loss = self._objective.logits(task, rows)
            self._check(loss, task)
            split = self._corpus.splits[task]
            gold, topics = rows.examples.targets, rows.examples.topics
            head = plain_head(split.dataset)
            answers = head.decide(in_units(logits, split.units))
            merit = score = head.score(gold, answers, topics)[head.metric]
            if head.metric in ERRORS:
                merit = 1 - score / (head.baseline(gold, topics)[head.metric] or 1.0)
            scores[task] = {"metric": head.metric, "dev": score, "dev_loss": loss, "merit": merit}
        return scores

    def _end_epoch(self, scores: dict[str, dict[str, Any]]) -> None:
        settings, state = self._settings, self._state
        state.epoch += 1
        result = float(state.epoch), 0.0  # With nothing held out, the latest weights are the best.
        if self._watched:
            merit, loss = np.mean(
                [(scores[t]["merit"], scores[t]["dev_loss"]) for t in self._watched], axis=0
            )
            result = float(merit), -float(loss)
        if result > state.best:
            state.best, state.best_epoch = result, state.epoch
            state.best_weights = {
                name: w.to("cpu", copy=True) for name, w in self._weights().items()
            }

        tasks = {}
        for task in filter(state.seen.get, self._corpus.train):
            rows = (sums := state.seen[task]).pop("rows")
            dev = {key: value for key, value in scores.get(task, {}).items() if key != "merit"}
            tasks[task] = {"rows": rows, "losses": {n: s / rows for n, s in sums.items()}, **dev}
        record = {
            "event": "epoch",
            "epoch": state.epoch,
            "seconds": state.seconds,
            "learning_rate": state.rate * settings.learning_rate,
            "best": state.best_epoch == state.epoch,
            "tasks": tasks,
        }
        state.records.append(record)
        state.rate *= settings.decay / (settings.shrink if result[0] < state.last else 1)
        state.last, state.step, state.seconds, state.seen = result[0], 0, 0.0, {}

    def _weights(self) -> dict[str, Tensor]:
        """Return all but the frozen parameters."""
        return {
            name: tensor.detach()
            for name, tensor in self._objective.state_dict(keep_vars=True).items()
            if tensor.requires_grad or not isinstance(tensor, nn.Parameter)
        }

    def _snapshot(self) -> dict[str, Any]:
        optimizer = self._optimizer.state_dict()
        return {**vars(self._state), "weights": self._weights(), "optimizer": optimizer}
