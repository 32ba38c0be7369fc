"""Making a task's head from held-out scores: temperature, thresholds and summary."""

import numpy as np

from manyhead.arrays import Array
from manyhead.data.dataset import Dataset
from manyhead.data.taxonomy import paths_of
from manyhead.model.family import Family, HeldOut, Scored
from manyhead.model.head import Head, Summary, leads_of
from manyhead.model.novelty import Novelty, novelty_of
from manyhead.model.out_of_scope import with_out_of_scope
from manyhead.model.promise import Outcomes, promising, rows_needed, warn_of_silence
from manyhead.model.seen import SeenInputs
from manyhead.model.temperature import warn_of_ceiling, with_temperature
from manyhead.progress import log

_OWN_THRESHOLD_FROM = 3  # A label with fewer held-out rows takes the common threshold.
_OWN_LOGITS = np.linspace(-4, 2.5, 40)
_BLUR, _BELIEF = 0.25, 0.4  # A decision's width in logits, and the weight of the probability.
_HEAVIEST = 30
# The options that only say how a file is read.
_READING = {"text", "pair", "label", "separator", "decimal", "format", "encoding", "sheet"}
# A dev split alone says when to abstain from so many rows, and times those that a promise needs.
_ENOUGH_DEV, _TIMES_NEEDED = 200, 4
_THRESHOLDS = np.linspace(0.05, 0.95, 37)


def plain_head(dataset: Dataset) -> Head:
    """Return a task's head before any calibration."""
    targets = dataset.train.targets
    return Head(
        name=dataset.name,
        table=dataset.table,
        kind=dataset.kind,
        labels=dataset.labels,
        columns=dataset.columns,
        metric=dataset.metric,
        usual=_usual(dataset),
        bounds=(0.0, 0.0) if dataset.labels else (targets.min(), targets.max()),
        thresholds=(0.5,) * len(dataset.labels) if dataset.kind == "multi-label" else (),
        classes=dataset.classes,
        min_confidence=dataset.options.min_confidence or 0.0,
        max_novelty=dataset.options.max_novelty,
        paths=paths_of(dataset.labels, dataset.options.parents),
        catch_all=dataset.catch_all,
        options=dataset.options.model_dump(mode="json", exclude=_READING, exclude_defaults=True),
    )


def has_enough_dev(dataset: Dataset) -> bool:
    """Whether the dev split can do without held-out training rows."""
    needed = _TIMES_NEEDED * rows_needed(dataset.options.min_precision or 0)
    return dataset.dev is not None and len(dataset.dev) >= max(_ENOUGH_DEV, needed)


def fit_head(
    dataset: Dataset, held: HeldOut, family: Family | None = None, warns: bool = True
) -> Head:
    """With the trained `family`, a catch-all goes by novelty too."""
    head, pooled = plain_head(dataset), held.pooled()
    head = head.model_copy(update={"smoothing": held.smoothing})
    abstains = head.promise or head.min_confidence or head.catch_all is not None
    basis = held.dev if abstains and held.dev and has_enough_dev(dataset) else pooled
    if len(pooled.rows) and dataset.kind != "regression":
        weighted = _by_weight(pooled)
        if not held.calibrated:
            head = with_temperature(head, weighted if basis is pooled else basis)
        # Folds did without any teacher, and would give thresholds for a weaker model.
        if dataset.kind == "multi-label" and not (dataset.pseudo and len(held.folds.rows)):
            head = head.model_copy(update={"thresholds": _thresholds(head, weighted)})

    def novelty(some: Scored) -> Novelty | None:
        if head.catch_all is None or not (family and family.novelty_scale(head.name)):
            return None
        if some is held.dev:
            return novelty_of(family, head.name, some.rows.inputs)
        # Training rows look familiar to the final model. The ranks of their leads stand in.
        ranks = np.argsort(np.argsort(-leads_of(some.scores)))
        return Novelty(ranks / len(ranks), some.scores[:, :0])

    if head.promise or head.catch_all is not None:
        plain, trusted = head, basis is held.dev
        head, outcomes = with_thresholds(plain, basis, novelty(basis), trusted)
        if warns and head.promise:
            warn_of_silence(head, outcomes, head.promise)
        if family and head.needs_novelty and family.first_stage()[0] is family:
            head = head.model_copy(
                update={"alone": with_thresholds(plain, basis, None, trusted)[0]}
            )
        if warns and family and head.catch_all is not None and not head.out_of_scope:
            log.warning(
                f"Task {head.name!r} has no held-out rows to show what fits its labels, so it will "
                "seldom answer with its catch_all. Label some, and see manyhead calibrate."
            )

    if warns:
        warn_of_ceiling(head)
    rows, scores = scored = held.dev or held.folds
    gold, topics = rows.targets, rows.topics
    if head.catch_all is None:
        decided = head.decide(scores)
    elif head.catch_all in gold:
        scope, measured = head.out_of_scope, novelty(scored)
        decided = head.decide(scores, scope.offsets(*measured) if scope and measured else None)
    else:  # These rows could show only what the catch-all costs.
        decided = scores.argmax(axis=1)
    source = "dev" if held.dev else held.method if dataset.times is None else "latest"
    summary = Summary(
        rows=len(dataset.train),
        held_out=source if len(gold) else "none",
        held_out_rows=len(gold),
        score=head.score(gold, decided, topics)[head.metric] if len(gold) else None,
        baseline=head.baseline(gold, topics)[head.metric] if len(gold) else None,
        borrows_from=held.borrows_from,
        settings=held.settings or {},
    )
    seen = SeenInputs.of(dataset.train.digests, dataset.train.text_digests)
    return head.model_copy(update={"summary": summary, "seen": seen})


def with_thresholds(
    head: Head, held: Scored, novelty: Novelty | None, trusted: bool
) -> tuple[Head, Outcomes]:
    """Fit what is out of scope, and then the thresholds that keep the head's promise, if any.

    Copies of a row are no further evidence, so each counts once.
    """
    rows = held.rows.distinct
    held = Scored(held.rows.take(rows), held.scores[rows])
    head, probabilities = with_out_of_scope(head, held, novelty and novelty.take(rows), trusted)
    outcomes = Outcomes.of(head, held.rows.targets, probabilities)
    return promising(head, outcomes, head.promise) if head.promise else head, outcomes


def _by_weight(held: Scored) -> Scored:
    """Return as many rows, each about as often as its weight says.

    But copies of one row are no evidence, so the heaviest few count like the next.
    """
    if (weights := held.rows.weights) is None:
        return held
    weights = weights.clip(max=np.sort(weights)[-1 - min(_HEAVIEST, len(weights) // 4)])
    ends, count = weights.cumsum(dtype=np.float64), len(held.rows)
    rows = np.searchsorted(ends, (np.arange(count) + 0.5) * ends[-1] / count)
    return Scored(held.rows.take(rows), held.scores[rows])


def _usual(dataset: Dataset) -> tuple[float, ...]:
    if dataset.kind == "regression":
        return (float(dataset.train.targets.mean()),)
    counts = dataset.label_counts()
    if dataset.kind == "multi-label":
        return tuple((2 * counts > len(dataset.train)).astype(float).tolist())
    return (float(counts.argmax()),)


def _thresholds(head: Head, held: Scored) -> tuple[float, ...]:
    """Tune one threshold for the task's metric, and for macro-F1 one for each frequent label."""
    probabilities, gold = head.probabilities(held.scores), held.rows.targets
    frequent = (gold.sum(axis=0) >= _OWN_THRESHOLD_FROM) & (head.metric in ("macro_f1", "class_f1"))
    thresholds = np.empty(head.width)
    thresholds[frequent] = _for_f1(probabilities[:, frequent], gold[:, frequent])
    if not frequent.all():
        trials = (head.score(gold, probabilities >= at, held.rows.topics) for at in _THRESHOLDS)
        tie_break = -1e-9 * np.abs(_THRESHOLDS - 0.5)
        thresholds[~frequent] = _THRESHOLDS[np.argmax([t[head.metric] for t in trials] + tie_break)]
    return tuple(thresholds.tolist())


def _for_f1(probabilities: Array, gold: Array) -> Array:
    """Return each label's best threshold for a smoothed F1.

    With a rare label's few rows, the plain F1 is so jagged that its peak is mostly luck. Here a row
    near the threshold counts in part, and its label is blended with its probability.
    """
    truth = (_BELIEF * probabilities + (1 - _BELIEF) * gold).astype(np.float32)
    clipped = probabilities.clip(1e-3, 1 - 1e-3)
    against = (((1 - clipped) / clipped) ** (1 / _BLUR)).astype(np.float32)
    chosen = (1 / (1 + against * np.float32(np.exp(at / _BLUR))) for at in _OWN_LOGITS)
    f1 = [(some * truth).sum(axis=0) / (some + truth).sum(axis=0) for some in chosen]
    return 1 / (1 + np.exp(-_OWN_LOGITS[np.argmax(f1, axis=0)]))
