"""What a task reads: single texts or pairs. Their checks, and their batches."""

from abc import abstractmethod
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from itertools import chain
from typing import Any, ClassVar, Self, TypeVar, overload

import numpy as np

from manyhead.arrays import Array, StringArray
from manyhead.errors import DataError
from manyhead.parallel import cached_property, thread_map

_Result = TypeVar("_Result")

ROW_CHARACTERS = 10_000_000  # Far above real data. It keeps a broken file from filling memory.
PLACE = "The inputs"
_BATCH_CHARACTERS = 1 << 19
_BATCH_CELLS = 1 << 20  # Rows times labels.
# Turning strings into bytes and back holds the GIL, so more threads would only wait.
_THREADS = 6


class Inputs(Sequence[Any]):
    """Rows of one kind. A kind is a subclass, which says how a row is made of texts.

    It wraps a list, since a copy would fetch every row from memory once more.
    """

    pair: ClassVar[bool]
    _BATCH_ROWS: ClassVar[int]

    def __init__(self, items: list[Any]) -> None:
        self.items = items

    @staticmethod
    def of(items: Iterable[Any], pair: bool | None = None) -> "Inputs":
        """Wrap rows that are known to be sound. Without `pair`, the first row shows their kind."""
        if isinstance(items, Inputs) and (items or pair is None):
            return items
        items = items if isinstance(items, list) else list(items)
        if pair is None:
            pair = bool(items) and not isinstance(items[0], str)
        return Pairs(items) if pair else Texts(items)

    @property
    @abstractmethod
    def texts(self) -> list[str]:
        """All texts, row after row."""

    @abstractmethod
    def side(self, number: int) -> list[str]:
        """Return the text at this place of each row."""

    def column(self, number: int) -> Sequence[str]:
        """Like `side`, for a reader that needs no list."""
        return self.side(number)

    @abstractmethod
    def rows(self) -> Iterator[tuple[str, ...]]:
        """Give each row as a tuple of its texts."""

    def by_row(self, values: Array) -> Array:
        """Arrange a value for each of `texts` by row and by side."""
        return values.reshape(len(self), 1 + self.pair, *values.shape[1:])

    def sizes(self) -> Array:
        """Return how many characters each row has."""
        return self.by_row(np.fromiter(map(len, self.texts), np.int64)).sum(axis=1)

    def any_text(self, mark: Callable[[list[str]], Array]) -> Array:
        """Mark the rows that have a text which `mark` marks."""
        return np.asarray(self.by_row(mark(self.texts)).any(axis=1))

    def take(self, rows: Array | Iterable[int]) -> Self:
        numbers = rows.tolist() if isinstance(rows, np.ndarray) else rows
        return type(self)([self.items[row] for row in numbers])

    def map_batches(self, function: Callable[[Self], _Result], width: int = 1) -> Iterator[_Result]:
        """Apply a function to batches of bounded size, in order; to one empty batch if need be."""
        rows = max(min(self._BATCH_ROWS, _BATCH_CELLS // width), 1)
        if len(self) <= rows and len(batches := list(self._halved(self))) == 1:
            return map(function, batches)
        slices = (self[first : first + rows] for first in range(0, len(self), rows))
        return thread_map(function, chain.from_iterable(map(self._halved, slices)), _THREADS)

    def _halved(self, batch: Self) -> Iterator[Self]:
        size = self._size_of(batch)
        if size > _BATCH_CHARACTERS and len(batch) > 1:
            yield from self._halved(batch[: len(batch) // 2])
            yield from self._halved(batch[len(batch) // 2 :])
            return
        if size > ROW_CHARACTERS:
            checked(self.items)
        yield batch

    def _size_of(self, batch: Self) -> int:
        """Texts are checked here, a batch at a time, just before they are read anyway."""
        texts = batch.texts
        if not all(issubclass(kind, str) for kind in set(map(type, texts))):
            checked(self.items)  # Raises, with the position.
        return sum(map(len, texts))

    def __len__(self) -> int:
        return len(self.items)

    def __iter__(self) -> Iterator[Any]:
        return iter(self.items)

    @overload
    def __getitem__(self, at: int) -> Any: ...

    @overload
    def __getitem__(self, at: slice) -> Self: ...

    def __getitem__(self, at: int | slice) -> Any:
        return type(self)(self.items[at]) if isinstance(at, slice) else self.items[at]

    def __add__(self, more: Iterable[Any]) -> "Inputs":
        return type(self)([*self.items, *more]) if self.items else Inputs.of(more)

    def __eq__(self, other: object) -> bool:
        return self.items == (other.items if isinstance(other, Inputs) else other)

    def __repr__(self) -> str:
        return f"{type(self).__name__}({self.items!r})"


class Texts(Inputs):
    """Each row is a string."""

    pair = False
    _BATCH_ROWS = 8192

    @property
    def texts(self) -> list[str]:
        return self.items

    def side(self, number: int) -> list[str]:
        return self.items

    def rows(self) -> Iterator[tuple[str, ...]]:
        return zip(self.items)

    def blanks(self) -> int:
        return self.items.count("")


class ArrayTexts(Texts):
    """Texts from a file or an Arrow column. Python's strings are made only on demand."""

    def __init__(self, strings: Sequence[str]) -> None:
        self._strings = StringArray.of(strings)

    @cached_property
    def items(self) -> list[str]:
        return self._strings.tolist()

    def column(self, number: int) -> StringArray:
        return self._strings

    def blanks(self) -> int:
        return int((np.diff(self._strings.starts) == 1).sum())

    def _size_of(self, batch: Self) -> int:
        return len(batch._strings.values)

    def __len__(self) -> int:
        return len(self._strings)

    def __getitem__(self, at: Any) -> Any:
        return ArrayTexts(self._strings[at]) if isinstance(at, slice) else self._strings[at]

    def __add__(self, more: Iterable[Any]) -> Inputs:
        return Texts(self.items) + more


class Pairs(Inputs):
    """Each row is a 2-tuple of strings."""

    pair = True
    _BATCH_ROWS = 512

    @property
    def texts(self) -> list[str]:
        return list(chain.from_iterable(self.items))

    def side(self, number: int) -> list[str]:
        return [pair[number] for pair in self.items]

    def rows(self) -> Iterator[tuple[str, ...]]:
        return iter(self.items)


def checked(items: list[Any], place: str = PLACE) -> Inputs:
    """Return a user's rows as texts or as pairs. An error names the position."""
    pairs = set(map(type, items)) == {tuple} and set(map(len, items)) == {2}
    texts = (inputs := Inputs.of(items, pairs)).texts
    if set(map(type, texts)) <= {str} and max(map(len, texts), default=0) <= ROW_CHARACTERS:
        return inputs
    inputs = Inputs.of([_row(item, f"{place}: position {i}") for i, item in enumerate(items)])
    for i, item in enumerate(inputs):
        if isinstance(item, tuple) != inputs.pair:
            raise DataError(
                f"{place}: positions 0 and {i} mix a single text with a pair. Pass them separately."
            )
    return inputs


def _row(item: Any, place: str) -> str | tuple[str, str]:
    if isinstance(item, Mapping) and item.keys() >= {"text_a", "text_b"}:
        item = item["text_a"], item["text_b"]
    pair = isinstance(item, tuple | list) and len(item) == 2
    for text in item if pair else [item]:
        if not isinstance(text, str):
            raise DataError(
                f"{place} holds {text!r:.60} ({type(text).__name__}) where a text belongs. "
                "Give a string, '' for a missing text, or a 2-tuple of strings for a pair."
            )
        if len(text) > ROW_CHARACTERS:
            raise DataError(f"{place} has over {ROW_CHARACTERS:,} characters. Split it.")
    if pair:
        return str(item[0]), str(item[1])
    return item if hasattr(item, "features") else str(item)
