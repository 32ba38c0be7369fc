"""`manyhead probe`: each system beside a baseline and an untrained encoder."""

from collections.abc import Callable, Mapping, Sequence
from functools import cache
from pathlib import Path
from typing import Any, Protocol

import numpy as np

from manyhead.errors import require_extra
from manyhead.research.encoders import Joined, of_model, systems_of
from manyhead.research.experiment import Printed, chosen
from manyhead.research.probes import corpora
from manyhead.research.scores import Scores, scores_for, side_by_side
from manyhead.research.untrained import without_tasks

PROBES = "length", "pos", "word_content", "word_order", "wsd", "ordering"
BASELINE, UNTRAINED = "baseline", "untrained BiLSTM"


class Probe(Protocol):
    def baseline(self) -> dict[str, float]: ...

    def score(self, system: Joined) -> dict[str, float]: ...


def read_probes(names: Sequence[str], data: Path, most: int | None = None) -> dict[str, Probe]:
    """`most` limits the treebank's training sentences, and the training stories."""
    require_extra("neural", "Probing", "torch")
    from manyhead.research.probes import meaning, syntax

    def sampled(splits: list[list[Any]]) -> list[list[Any]]:
        rows = np.sort(np.random.default_rng(0).permutation(len(splits[0]))[:most])
        return [[splits[0][row] for row in rows], *splits[1:]]

    treebank = cache(lambda: sampled(corpora.treebank(data)))
    makers: dict[str, Callable[[], Probe]] = {
        "length": lambda: syntax.length(treebank()),
        "pos": lambda: syntax.PartsOfSpeech(treebank()),
        "word_content": lambda: syntax.word_content(treebank()),
        "word_order": lambda: syntax.word_order(treebank()),
        "wsd": lambda: meaning.WordSenses(corpora.senses(data)),
        "ordering": lambda: meaning.Ordering(sampled(corpora.stories(data))),
    }
    return {name: makers[name]() for name in names}


def probed(
    encoders: list[str],
    data: Path,
    names: Sequence[str] | None,
    part: str,
    progress: bool,
    trust_code: bool,
) -> dict[str, Scores]:
    probes = read_probes(chosen("probe", names, PROBES), data.expanduser())
    systems = systems_of(encoders, part, trust_code)
    systems[UNTRAINED] = (of_model(UNTRAINED, without_tasks("bilstm", "wordllama"), "shared"),)
    scores = scores_for(systems, {n: p.score for n, p in probes.items()}, "Probing", progress)
    return {**scores, BASELINE: {name: probe.baseline() for name, probe in probes.items()}}


def with_control(scores: Scores) -> Scores:
    """Show what the two words alone tell about their order as a task of its own."""
    shown = {}
    for task, metrics in scores.items():
        shown[task] = metrics
        if "words_alone" in metrics:
            control = {
                k.replace("words_alone", "accuracy"): v for k, v in metrics.items() if "alone" in k
            }
            shown["words_alone"] = control
    return shown


def table_of(scores: Mapping[str, Scores]) -> Printed:
    return side_by_side("Probes", {name: with_control(tasks) for name, tasks in scores.items()})
