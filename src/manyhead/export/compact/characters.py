"""What this Python knows about each character, for runtimes whose Unicode is of another version."""

import unicodedata
from functools import cache

import numpy as np

from manyhead.arrays import Array
from manyhead.export.compact.container import gaps
from manyhead.runtime.text import CLASSES
from manyhead.text.characters import classes


@cache
def character_tables() -> dict[str, tuple[Array, str]]:
    """Return for each table where its runs of characters start, and a letter for each run."""
    categories = np.array([*map(unicodedata.category, map(chr, range(len(classes()))))], "S2")
    kinds = np.where(categories == b"Cn", "u", np.array([*CLASSES])[classes()])
    casing = np.full(len(kinds), "n")
    for point in np.flatnonzero(~np.isin(categories, [b"Cn", b"Co", b"Cs"])).tolist():
        # Python shows these two properties only in how it lowers a sigma.
        if f"A{point:c}Σ".lower().endswith("ς"):
            casing[point] = "c" if f"{point:c}Σ".lower().endswith("ς") else "i"
    return {"classes": _runs(kinds), "casing": _runs(casing)}


def _runs(letters: Array) -> tuple[Array, str]:
    starts = np.flatnonzero(np.concatenate([[True], letters[1:] != letters[:-1]]))
    return gaps(starts), "".join(letters[starts])
