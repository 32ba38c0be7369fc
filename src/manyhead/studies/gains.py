"""What one task gains from others, and from more rows of its own."""

from collections.abc import Sequence
from typing import Any, TypeAlias

import numpy as np

from manyhead.arrays import Array
from manyhead.data.dataset import Dataset
from manyhead.model.calibration import plain_head
from manyhead.model.judging import Judged
from manyhead.model.uncertainty import Bootstrap, Estimate, verdict
from manyhead.studies.rounds import Round, Rounds, varies
from manyhead.studies.trials import Outcome, Runner, Trial

Names: TypeAlias = tuple[str, ...]

_FEWEST_ROWS = 15  # Of a point on the learning curve.


class Gains:
    def __init__(self, rounds: Rounds, others: Sequence[Dataset], runner: Runner) -> None:
        self._rounds, self._runner, self._name = rounds, runner, rounds.task.name
        self._others = {other.name: other for other in others}
        self._partners = {other.name: rounds.partners(other) for other in others}
        self._outcomes: dict[Names, list[Outcome]] = {}
        self._owners = np.concatenate([round_.rows for round_ in rounds.all])
        repeats = np.repeat([r.repeat for r in rounds.all], [len(r.rows) for r in rounds.all])
        self._repeats = [np.flatnonzero(repeats == repeat) for repeat in range(rounds.repeats)]
        self._bootstrap = Bootstrap(
            plain_head(rounds.task), rounds.held, rounds.units, self._owners
        )
        self._measure([(), *((name,) for name in self._others)], "with each other task")
        self._alone = self._estimate(self._outcomes[()])

    def summary(self) -> dict[str, Any]:
        rounds = self._rounds
        return {
            "main": self._name,
            "metric": rounds.task.metric,
            "held_out": rounds.method,
            "held_out_rows": len(np.unique(self._owners)),
            "repeats": rounds.repeats,
            "alone": self._alone.score,
            "candidates": {name: self.gain((name,)) for name in self._others},
        }

    def gain(self, names: Names) -> dict[str, Any]:
        gain = self._bootstrap.gain(self._estimate(self._outcomes[names]), self._alone)
        return verdict(gain, "helps", "hurts")

    def greedy(self) -> Names:
        """Add the best partner until none improves on the set."""
        chosen: Names = ()
        while left := [name for name in self._others if name not in chosen]:
            sets = [tuple(n for n in self._others if n in (*chosen, name)) for name in left]
            self._measure(sets, f"with {len(chosen) + 1} other tasks")
            best = min([chosen, *sets], key=self._loss)
            if best == chosen:
                break
            chosen = best
        return chosen

    def curve(self) -> list[dict[str, Any]]:
        """Return the score alone, from an eighth of the training rows up to all."""
        points = []
        for eighths in (1, 2, 4, 8):
            rounds = self._rounds.thinned(eighths)
            rows = round(np.mean([len(round_.train.train) for round_ in rounds]))
            estimate = self._alone
            if eighths < 8:
                if rows < _FEWEST_ROWS or not all(varies(r.train.train) for r in rounds):
                    continue
                trials = [self._trial(n, round_, (), eighths) for n, round_ in enumerate(rounds)]
                stage = f"{self._name} with {eighths}/8 of its rows"
                estimate = self._estimate(self._runner.run(trials, stage))
                for round_ in rounds:
                    self._runner.forget(round_.train)
            gain = verdict(self._bootstrap.gain(self._alone, estimate), "helps", "hurts")
            points.append(
                {"rows": rows, "score": estimate.score, "margin": estimate.margin, **gain}
            )
        return points

    def judged(self, names: Names) -> Judged:
        """Return the first repeat's scores with these partners, each round's calibrated."""
        outcomes = self._outcomes[names]
        scores = np.concatenate([scores * head.sharpness for head, scores in outcomes])
        head, first = outcomes[0].head.model_copy(update={"sharpness": 1.0}), self._repeats[0]
        rounds = self._rounds
        rows = rounds.held.take(self._owners[first])
        return Judged(head, rows, scores[first], rounds.task.source, rounds.method)

    def close(self) -> None:
        """Drop what was fitted for this task only."""
        partners = (task for tasks in self._partners.values() for task in tasks if task)
        for task in {*partners, *(r.train for r in self._rounds.all)} - {*self._others.values()}:
            self._runner.forget(task)

    def _measure(self, sets: Sequence[Names], stage: str) -> None:
        if sets := [names for names in sets if names not in self._outcomes]:
            rounds = enumerate(self._rounds.all)
            trials = [self._trial(n, round_, names) for n, round_ in rounds for names in sets]
            outcomes = self._runner.run(trials, f"{self._name} {stage}")
            self._outcomes |= {names: outcomes[n :: len(sets)] for n, names in enumerate(sets)}

    def _trial(self, number: int, round_: Round, names: Names, eighths: int = 8) -> Trial:
        others = [partner for name in names if (partner := self._partners[name][number])]
        name = self._name, self._rounds.repeats, number, names, eighths
        inputs = self._rounds.held.take(round_.rows).inputs
        return Trial(name, round_.train, others, inputs, round_.seed)

    def _estimate(self, outcomes: Sequence[Outcome]) -> Estimate:
        answers: Array = np.concatenate([head.decide(scores) for head, scores in outcomes])
        return self._bootstrap.estimate(answers, self._repeats)

    def _loss(self, names: Names) -> float:
        return 0.0
