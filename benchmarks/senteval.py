"""`manyhead.senteval` against the same protocol, written plainly with scikit-learn."""

from pathlib import Path

import numpy as np
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV, PredefinedSplit, StratifiedKFold, cross_val_score
from threadpoolctl import threadpool_limits

import manyhead
from benchmarks import measure, sets
from manyhead.research.encoders import encoder_of
from manyhead.research.senteval.tasks import DEV, TEST, USUAL, Transfer, read_task


def _plain(task: Transfer, vectors: np.ndarray) -> float:
    first, *second = vectors[task.inputs.T]
    rows = np.hstack([abs(first - second[0]), first * second[0]]) if second else first
    folds, test = StratifiedKFold(10, shuffle=True, random_state=1111), task.splits == TEST
    costs = 2.0 ** (np.arange(-1, 6) if task.protocol == "folds" else np.arange(-2, 4))
    search = GridSearchCV(LogisticRegression(), {"C": costs}, cv=folds)
    if task.protocol == "nested":
        return cross_val_score(search, rows, task.targets, cv=folds).mean()
    if task.protocol == "dev":
        search.set_params(cv=PredefinedSplit((task.splits[~test] == DEV) - 1), refit=False)
    search.fit(rows[~test], task.targets[~test])
    if task.protocol == "dev":
        train = task.splits < DEV
        search = LogisticRegression(**search.best_params_).fit(rows[train], task.targets[train])
    return search.score(rows[test], task.targets[test])


def senteval(scratch: Path) -> str:
    measure.use_cores(1)
    names, ours, theirs = USUAL[:8], {}, {}

    def plain() -> None:
        encoder = encoder_of("wordllama")
        for task in (read_task(name, sets.ROOT) for name in names):
            theirs[task.name] = _plain(task, encoder.vectors(task.texts))

    manyhead.senteval("wordllama", sets.ROOT, ["STS13", "CR"])  # Loads the kernels and SciPy.
    with threadpool_limits(1):
        every = measure.seconds(lambda: manyhead.senteval("wordllama", sets.ROOT))
        some = measure.seconds(
            lambda: ours.update(manyhead.senteval("wordllama", sets.ROOT, names))
        )
        peer = measure.seconds(plain)
    gap = 100 * max(abs(ours[name]["accuracy"] - theirs[name]) for name in names)
    header = "All 15, seconds", "The 8", "The peer on those", "Times as fast", "Largest gap, points"
    return measure.table(header, [[every, some, peer, peer / some, gap]])
