"""`manyhead.senteval`."""

import os
from collections.abc import Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Any

from manyhead.research.encoders import Joined, systems_of
from manyhead.research.experiment import chosen
from manyhead.research.scores import TRAINED_ON, Scores, scores_for, was_trained_on
from manyhead.research.senteval import protocols
from manyhead.research.senteval.tasks import ALIASES, READERS, USUAL, Transfer, read_task


def senteval(
    encoder: Any,
    data: str | os.PathLike[str],
    tasks: Sequence[str] | None = None,
    *,
    part: str = "shared",
    progress: bool = False,
) -> dict[str, dict[str, Any]]:
    """Score a sentence encoder on SentEval's transfer tasks.

    Args:
        encoder: A `Model` or its folder; static embeddings, as `vectors` takes them; a
            sentence-transformers model or its name; or a function from a list of strings to an
            array. A tuple of these is joined. A list, or `{name: encoder}`, is several systems.
        data: SentEval's `downstream` folder.
        tasks: SentEval's names. By default all but SST5.
        part: Which part of our own models to read.
        progress: Whether to show progress on standard error.

    Returns:
        `{task: {metric: fraction}}`, or for several systems that under each one's name.
    """
    scores = measured(encoder, Path(data), tasks, part, progress)
    return scores if isinstance(encoder, list | Mapping) else next(iter(scores.values()))


def measured(
    encoder: Any,
    data: Path,
    names: Sequence[str] | None,
    part: str,
    progress: bool,
    trust_code: bool = False,
) -> dict[str, Scores]:
    tasks = [read_task(name, data.expanduser()) for name in chosen("task", names or USUAL, READERS)]
    measures = {task.name: partial(scored, task=task) for task in tasks}
    return scores_for(systems_of(encoder, part, trust_code), measures, "Measuring", progress)


def scored(system: Joined, task: Transfer) -> dict[str, Any]:
    return protocols.score(system, task) | mark_of(system, task)


def mark_of(system: Joined, task: Transfer) -> dict[str, Any]:
    marked = was_trained_on(system, (task.name, *ALIASES.get(task.name, ())), task.texts)
    return {TRAINED_ON: True} if marked else {}
