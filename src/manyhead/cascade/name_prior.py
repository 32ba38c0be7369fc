"""A head's weights before any row is seen: the encoder's vectors for the labels' names."""

import re

import numpy as np

from manyhead.arrays import Array, unit_rows
from manyhead.data.dataset import Dataset
from manyhead.data.label_names import name_texts
from manyhead.fast.objective import Objective

_SCALE = 30.0  # From the cosine with a label's name to its logit.
_CENTRED = 0.7  # Of a name's mean score on the rows, this share is taken for its bias.
_NUMBERING = re.compile(r"\d+|\b[a-zA-Z]\b")


def telling_names(dataset: Dataset) -> list[str]:
    """Return the labels' names, unless they are only numbered, as in "LABEL_3" or "class B"."""
    names = name_texts(dataset)
    others = (name for number, name in enumerate(names) if number != dataset.catch_all)
    distinct = {" ".join(_NUMBERING.sub("", name).lower().split()) for name in others}
    return names if len(distinct) > 1 or dataset.needs_names else []


def name_prior(
    dataset: Dataset, names: Array, vectors: Array, targets: Array
) -> tuple[Array, Array] | None:
    """Return a matrix and bias, unless the rows are no closer to their own labels' names."""
    objective, units = Objective.of(dataset), unit_rows(names)
    matrix = (units - units.mean(axis=0)).T * (_SCALE / np.linalg.norm(names, axis=1).mean())
    if not len(vectors):
        return matrix, np.zeros(len(names))
    means = (scores := vectors @ matrix).mean(axis=0)
    agreement = ((scores - means) * objective.wanted(targets)).sum(axis=1)
    if agreement @ objective.row_weights(targets) <= 0 and not dataset.needs_names:
        return None
    # The rows of a few labels do not show how a name scores on the texts of all.
    seen = np.mean(dataset.label_counts() > 0) if objective.exclusive else 1 / _CENTRED
    return matrix, -_CENTRED * seen * means
