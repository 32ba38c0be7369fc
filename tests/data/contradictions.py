"""Rows that disagree, and differ in weight."""

import numpy as np

import manyhead
from manyhead import Task
from tests.samples import themed

TEXTS, THEMES = themed(60)
TOLD = {
    "single-label": ("yes", "no"),
    "multi-label": (["yes", "also"], ["no"]),
    "regression": (2.5, -2.5),
}


def contradicted(kind, heavy, pair=False):
    """Each text comes with both answers, and one of them weighs more."""
    inputs = {"text_a": TEXTS * 2, "text_b": TEXTS[::-1] * 2} if pair else {"text": TEXTS * 2}
    first = np.array([theme == "food" for theme in THEMES])
    labels = [TOLD[kind][int(side)] for side in (*first, *~first)]
    weights = np.repeat([9, 1] if heavy else [1, 9], len(TEXTS))
    return Task({**inputs, "label": labels, "w": weights}, kind=kind, row_weight="w"), labels


def check_heavy_rows_win(kind, pair=False, **settings):
    for heavy in True, False:
        task, labels = contradicted(kind, heavy, pair)
        inputs = list(zip(TEXTS, TEXTS[::-1], strict=True)) if pair else TEXTS
        found = manyhead.train(task, **settings).predict(inputs)
        wanted = labels[: len(TEXTS)] if heavy else labels[len(TEXTS) :]
        if kind == "regression":
            assert np.corrcoef(found, wanted)[0, 1] > 0.8
        else:
            same = [sorted(a) == sorted(b) for a, b in zip(found, wanted, strict=True)]
            assert np.mean(same) > 0.85
