"""Finding the header among a table's first rows, below any title."""

import unicodedata
from collections import Counter
from collections.abc import Sequence
from typing import Any, NamedTuple

from manyhead.errors import DataError
from manyhead.io import column_names, limits
from manyhead.progress import log

SAMPLE = 40


class Guess(NamedTuple):
    """Compares higher the likelier it is."""

    named: bool  # It holds a wanted or usual name.
    wide: bool  # It is about as full as the rows below.
    earliness: int

    @property
    def row(self) -> int:
        return -self.earliness


def filled(cells: Sequence[Any]) -> int:
    return sum(cell is not None and bool(str(cell).strip()) for cell in cells)


def names_input(cells: Sequence[Any], wanted: Sequence[str]) -> bool:
    return bool(
        set(map(column_names.plain, cells))
        & (column_names.INPUTS | set(map(column_names.plain, wanted)))
    )


def guess_header(rows: Sequence[Sequence[Any]], wanted: Sequence[str]) -> Guess:
    counts = [filled(row) for row in rows]
    usual = Counter(count for count in reversed(counts) if count).most_common(1)
    guesses = [Guess(False, False, 0)]
    for i, row in enumerate(rows):
        if not counts[i]:
            continue
        # A label such as "question" must not turn a row of data into the header.
        above = [count for count, r in zip(counts[:i], rows, strict=False) if not _comment(r)]
        opens = max(above, default=0) < counts[i] or not above[-1]
        labelled = bool(set(map(column_names.plain, row)) & set(column_names.LABELS))
        short = all(len(str(cell)) <= 80 for cell in row)
        named = names_input(row, wanted) and (i == 0 or (short and (opens or labelled)))
        wide = (
            counts[i] >= min(usual[0][0], 2) if named else counts[i] >= usual[0][0] - (not row[0])
        )
        guesses.append(Guess(named and wide, wide and not (_comment(row) and not named), -i))
    return max(guesses)


def _comment(row: Sequence[Any]) -> bool:
    return bool(row) and str(row[0]).startswith("# ")


def header_of(rows: Sequence[Sequence[Any]], at: int, place: str) -> list[str]:
    """Return row `at` as column names, and say so if anything above it is passed over."""
    if len(rows[at]) > limits.COLUMNS:
        raise DataError(f"{place} has over {limits.COLUMNS:,} columns. Keep only those needed.")
    if any(map(filled, rows[:at])):
        log.warning(f"{place} is taken as the header, and what stands above it as a title.")
    return ["" if cell is None else unicodedata.normalize("NFC", str(cell)) for cell in rows[at]]
