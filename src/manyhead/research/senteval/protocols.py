"""How each kind of task is scored, as SentEval does it with scikit-learn and ten folds."""

import sys
from collections.abc import Callable, Iterator, Sequence
from itertools import combinations

import numpy as np

from manyhead import metrics
from manyhead.arrays import Array, unit_rows
from manyhead.data.folds import dealt
from manyhead.logistic import Logistic
from manyhead.research.encoders import Joined, joined_vectors
from manyhead.research.senteval import relatedness
from manyhead.research.senteval.tasks import DEV, TEST, TRAIN, Transfer

SEED, _FOLDS = 1111, 10
_WIDE = 1024
_COSTS = [2.0**power for power in range(-2, 4)]
_COSTS_WITH_FOLDS = [2.0**power for power in range(-1, 6)]


def score(system: Joined, task: Transfer) -> dict[str, float]:
    if task.protocol == "cosine":
        return _cosine(system, task)
    if task.protocol == "relatedness":
        train, dev, test = (np.flatnonzero(task.splits == split) for split in (TRAIN, DEV, TEST))
        features = _features(system, task, task.splits == TRAIN)
        values = relatedness.predicted(features, task.targets, train, dev, SEED)
        return _correlations(task.targets[test], values[test])
    return class_scores(task, *predictions(system, task))


def class_scores(task: Transfer, gold: Array, answers: Array) -> dict[str, float]:
    scores = {"accuracy": float((answers == gold).mean())}
    if task.name == "MRPC":
        scores["f1"] = metrics.class_f1(gold, answers, [1])
    return scores


def predictions(system: Joined, task: Transfer) -> tuple[Array, Array]:
    """Return the true and the predicted class of each row that a classification task tests."""
    gold = task.targets
    if task.protocol == "nested":
        return gold, _nested(system, task)
    train, dev, test = (task.splits == split for split in (TRAIN, DEV, TEST))
    logistic = _logistic(_features(system, task, train), gold)
    if task.protocol == "dev":
        trials = (answers for (answers,) in _path(logistic, train[None], _COSTS))
        answers = max(trials, key=lambda answers: (answers == gold)[dev].sum())
    else:
        held = _folds(gold, train) == np.arange(_FOLDS)[:, None]
        path = _path(logistic, train & ~held, _COSTS_WITH_FOLDS)
        best = np.argmax([(answers == gold)[held].sum() for answers in path])
        (answers,) = next(_path(logistic, train[None], [_COSTS_WITH_FOLDS[best]]))
    return gold[test], answers[test]


def _logistic(features: Array, gold: Array) -> Logistic:
    """Wide features go to the GPU, if the encoder has brought in PyTorch and there is one."""
    solver: Callable[..., Logistic] = Logistic
    torch = sys.modules.get("torch")
    if features.shape[1] >= _WIDE and torch and torch.cuda.is_available():
        from manyhead.research.senteval.torch_logistic import TorchLogistic

        solver = TorchLogistic
    ideal = gold[:, None] == np.arange(gold.max() + 1)
    if ideal.shape[1] == 2:  # As in scikit-learn, two classes have one logit.
        return solver(features, ideal[:, 1:], "sigmoid")
    return solver(features, ideal, "softmax")


def _path(logistic: Logistic, masks: Array, costs: Sequence[float]) -> Iterator[Array]:
    """For each C in turn, give each problem's answers for all rows. `masks` marks its own."""
    weights = None
    for cost in costs:
        logits = logistic.logits(weights := logistic.solve(masks, cost, weights))
        yield logits.argmax(axis=1) if logits.shape[1] > 1 else (logits[:, 0] > 0).astype(int)


def _nested(system: Joined, task: Transfer) -> Array:
    """The other nine folds are a fold's inner ones, so a fit without two folds serves both."""
    gold, folds = task.targets, _folds(task.targets, task.splits == TRAIN)
    # An attention is learned on one half of the folds, to serve when the other half is tested.
    groups = np.array_split(np.arange(_FOLDS), 1 + any(encoder.attended for encoder in system))
    predicted = np.zeros_like(gold)
    for tested in groups:
        logistic = _logistic(_features(system, task, ~np.isin(folds, tested)), gold)
        pairs = [pair for pair in combinations(range(_FOLDS), 2) if {*pair} & {*tested.tolist()}]
        left_out = [*pairs, *((fold,) for fold in tested)]
        masks = np.array([~np.isin(folds, some) for some in left_out])
        # By C, by the fold that is tested, and by the fold that is scored.
        hits = np.zeros((len(_COSTS), _FOLDS, _FOLDS))
        path = np.array([*_path(logistic, masks, _COSTS)])
        for table, answers in zip(hits, path, strict=True):
            for some, correct in zip(left_out, answers == gold, strict=True):
                counts = np.bincount(folds, correct, _FOLDS)
                table[some[0], some[-1]], table[some[-1], some[0]] = counts[[some[-1], some[0]]]
        outer = hits[:, tested, tested]
        best = (hits[:, tested].sum(axis=2) - outer).argmax(axis=0)
        for fold, cost in zip(tested, best, strict=True):
            predicted[folds == fold] = path[cost, left_out.index((fold,)), folds == fold]
    return predicted


def _cosine(system: Joined, task: Transfer) -> dict[str, float]:
    first, second = unit_rows(joined_vectors(system, task.texts))[task.inputs.T]
    cosines = np.einsum("ij,ij->i", first, second).astype(np.float64)
    subsets, sizes = np.unique(task.splits, return_counts=True)
    each = [
        _correlations(task.targets[task.splits == s], cosines[task.splits == s]) for s in subsets
    ]
    scores = {}
    for name, pooled in _correlations(task.targets, cosines).items():
        values = [subset[name] for subset in each]
        scores[name] = float(np.mean(values))
        scores[f"{name}_weighted"] = float(np.average(values, weights=sizes))
        scores[f"{name}_pooled"] = pooled
    return scores


def _correlations(gold: Array, values: Array) -> dict[str, float]:
    scores = metrics.value_scores(gold, values)
    return {name: scores[name] for name in ("pearson", "spearman")}


def _folds(gold: Array, train: Array) -> Array:
    folds = np.full(len(gold), -1)
    folds[train] = dealt(np.arange(train.sum()), gold[train], _FOLDS, np.random.default_rng(SEED))
    return folds


def _features(system: Joined, task: Transfer, train: Array) -> Array:
    """`train` marks the rows on which an attention may be learned."""
    parts = []
    for encoder in system:
        if encoder.attended:
            from manyhead.research.classifiers.pooling import attended

            states = [states for _, states in encoder.words(task.texts)]
            parts.append(attended(states, task.inputs[train], wanted(task)[train], SEED))
        else:
            parts.append(encoder.vectors(task.texts))
    vectors = np.hstack(parts)
    if task.inputs.shape[1] == 1:
        return vectors[task.inputs[:, 0]]
    first, second = vectors[task.inputs.T]
    return np.hstack([np.abs(first - second), first * second])


def wanted(task: Transfer) -> Array:
    """Return each row's answer as probabilities."""
    if task.protocol == "relatedness":
        return relatedness.soft_labels(task.targets.clip(1))
    return np.eye(task.targets.max() + 1, dtype=np.float32)[task.targets]
