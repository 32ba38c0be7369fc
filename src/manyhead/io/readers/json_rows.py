"""JSON Lines, a JSON array of rows, or one JSON object that holds the rows or the columns."""

import json
import re
from collections.abc import Iterable, Iterator, Mapping
from itertools import chain, count, islice, repeat
from typing import Any

from pydantic_core import from_json

from manyhead.errors import DataError
from manyhead.io import limits
from manyhead.io.readers.header import names_input
from manyhead.io.readers.intents import examples_of, is_intent
from manyhead.io.readers.json_documents import rows_in, with_names
from manyhead.io.table import ABSENT, Fault, Reading, Row, RowStream, Run, WideRow
from manyhead.io.text_stream import STDIN_NAME, TOO_LONG, LineBlock, TextStream

_DECODER = json.JSONDecoder(strict=False)  # Lets a raw tab or line break stand in a string.
_MOST_CELLS = 1 << 18
_DENSE = 128  # Keys. Of further ones, a row holds only those that it has.
_BETWEEN = re.compile(r"[\s,]*")
_SLIPS = {  # By what stands around the place of the error, which a NUL marks.
    r"\0```": "a code fence, which is Markdown",
    r"\0(//|/\*|#)": "a comment, which JSON does not have",
    r"(,\0|\0,\s*)[]}]": "a comma after the last item",
    r"\0['“”]": 'other quotes than "',
}
_TOO_DEEP = f"the JSON is nested over {limits.JSON_DEPTH} levels deep. Flatten it."


def read_json_lines(stream: TextStream, reading: Reading) -> RowStream:
    return read_json(stream, reading, lines=True)


def read_json(stream: TextStream, reading: Reading, lines: bool = False) -> RowStream:
    lines = lines or stream.source == STDIN_NAME
    head = stream.head.lstrip()
    first, _, rest = head.replace("\r", "\n").partition("\n")
    if head.startswith("[") and "]" in first:  # Each line may be a row that is a list.
        lines = rest.lstrip().startswith("[") and isinstance(_parsed(first.strip()), list)
        lines = lines and not re.match(r'\[\s*(\[|\{(?!\s*"role"))', first)
    elif head.startswith("{") and not lines:
        lines = bool(rest.strip()) and isinstance(_parsed(first), dict)
    elif lines:  # Whatever its name says, an array or an indented object is not line by line.
        lines = not head.startswith("[") and first.strip() != "{"
    values = _lines(stream) if lines else _values(stream, head.startswith("["), reading)
    return stream_of_objects(stream.source, values, reading)


def stream_of_objects(
    source: str, values: Iterable[tuple[int, Any]], reading: Reading
) -> RowStream:
    """Make a table of objects. Its header grows as new keys appear."""
    header: list[str] = []
    rows = _rows(with_names(_with_examples(values), reading), header, {})
    sample = []
    for row in islice(rows, 100):
        sample.append(row)
        if names_input(header, [*reading.wanted, *(n.partition(".")[0] for n in reading.wanted)]):
            break
    if not header and sample and isinstance(fault := sample[0][1], Fault):
        raise DataError(f"{source}, line {sample[0][0]}: {fault.cause}")
    if not header:
        raise DataError(f"{source} is empty. Give at least one object with a text in it.")
    return RowStream(source, header, "jsonl", chain(sample, rows))


def _with_examples(values: Iterable[tuple[int, Any]]) -> Iterator[tuple[int, Any]]:
    """Where the objects are a chatbot's intents, give each of their examples a row."""
    values = iter(values)
    ahead = list(islice(values, 1))
    firsts = [value[0] if isinstance(value, _Objects) else value for _, value in ahead]
    if not any(map(is_intent, firsts)):
        return chain(ahead, values)
    return (
        (line, row)
        for number, value in chain(ahead, values)
        for line, item in enumerate(value if isinstance(value, _Objects) else [value], number)
        for row in (examples_of(item) if is_intent(item) else [item])
    )


def _rows(
    values: Iterable[tuple[int, Any]], header: list[str], places: dict[str, int]
) -> Iterator[Row | Run]:
    for number, value in values:
        if isinstance(value, _Objects):
            keys = dict.fromkeys(chain(header, *value))
            if len(keys) <= min(_MOST_CELLS // len(value), _DENSE):
                header[:] = keys
                cells = (map(dict.get, value, repeat(key), repeat(ABSENT)) for key in header)
                yield Run(number, list(map(list, cells)))
            else:
                yield from _rows(enumerate(value, number), header, places)
            continue
        if isinstance(value, str):
            value = {"text": value}
        if not isinstance(value, dict | Mapping):
            shown = Fault('expected an object such as {"text": "..."}. Mend or remove the row.')
            yield number, value if isinstance(value, Fault) else shown
            continue
        # Whoever reads ahead may have added to the header.
        places.update(zip(header[len(places) :], count(len(places))))
        new = [key for key in value if key not in places]
        if len(header) + len(new) > limits.COLUMNS:
            yield number, Fault(f"there are over {limits.COLUMNS:,} keys. Keep those needed.")
            continue
        places.update(zip(new, count(len(header))))
        header += new
        row = [value.get(key, ABSENT) for key in header[:_DENSE]]
        if len(header) > _DENSE and (
            more := {places[key]: cell for key, cell in value.items() if places[key] >= _DENSE}
        ):
            row = WideRow(row)
            row.more = more
        yield number, row


def _lines(stream: TextStream) -> Iterator[tuple[int, Any]]:
    for block in stream.blocks():
        if objects := _objects(block):
            yield block.first, objects
            continue
        for number, line in block.numbered():
            if line := line.strip().removeprefix("\ufeff"):
                yield number, stream.fault_in(line) or _parsed(line.removesuffix(","))


class _Objects(list[dict[str, Any]]):
    """The objects of consecutive lines."""


def _objects(block: LineBlock) -> _Objects | None:
    """Parse a block in which every line is plainly one object."""
    lines = list(map(str.strip, block.bare_lines))
    if not block.sound_lines or not all(map(str.startswith, lines, repeat("{"))):
        return None
    if sum(max(map(str.count, lines, repeat(mark))) for mark in "[{") > limits.JSON_DEPTH:
        return None
    try:
        objects = _Objects(map(from_json, lines))
    except ValueError:  # Line by line, Python's parser takes more, and names the fault.
        return None
    return objects if all(objects) else None


def _parsed(text: str) -> Any:
    try:
        return _shallow(_DECODER.decode(text), text)
    except (ValueError, RecursionError) as error:
        return _fault(error)


def _fault(error: Exception) -> Fault:
    if isinstance(error, RecursionError):
        return Fault(_TOO_DEEP)
    cause = str(error)[:60]
    if isinstance(error, json.JSONDecodeError):
        around = error.doc[: error.pos].rstrip()[-1:] + "\0" + error.doc[error.pos :][:99]
        slips = (slip for pattern, slip in _SLIPS.items() if re.search(pattern, around))
        cause = next(slips, error.msg)
    return Fault(f"this is not valid JSON ({cause}). Mend or remove the row.")


def _shallow(value: Any, text: str) -> Any:
    if text.count("[") + text.count("{") <= limits.JSON_DEPTH:
        return value
    level = [value]
    for _ in range(limits.JSON_DEPTH):
        children = (item.values() if isinstance(item, dict) else item for item in level)
        level = [c for c in chain.from_iterable(children) if isinstance(c, dict | list)]
        if not level:
            return value
    return Fault(_TOO_DEEP)


def _values(stream: TextStream, array: bool, reading: Reading) -> Iterator[tuple[int, Any]]:
    """Yield an array's items, or top-level values, holding little more than one in memory."""
    most = limits.ROW_CHARACTERS if array else limits.JSON_DOCUMENT_CHARACTERS
    text = stream.read(1 << 20)
    at, line, ended = text.index("[") + 1 if array else 0, 1, False
    counted = 0
    while True:
        at = _BETWEEN.match(text, at).end()  # type: ignore[union-attr]
        line += text.count("\n", counted, at)
        counted = at
        if array and text[at : at + 1] == "]":
            if (text[at + 1 :] + stream.read(1 << 20)).strip():
                raise DataError(f"{stream.source}, line {line}: more follows the array. Remove it.")
            return
        if ended and at == len(text) and not array:
            return
        try:
            value, end = _DECODER.raw_decode(text, at)
        except (ValueError, RecursionError) as error:
            if ended or not isinstance(error, json.JSONDecodeError):
                line += text.count("\n", at, getattr(error, "pos", at))
                raise DataError(f"{stream.source}, line {line}: {_fault(error).cause}") from None
            if len(text) - at > most:
                cause = TOO_LONG if array else "the object is too large. Save it as JSON Lines."
                if error.pos < len(text) - 100 and "Unterminated" not in error.msg:
                    line, cause = line + text.count("\n", at, error.pos), _fault(error).cause
                raise DataError(f"{stream.source}, line {line}: {cause}") from None
            more = stream.read(min(max(len(text) - at, 1 << 20), most + 1 - len(text) + at))
            text, at, counted, ended = text[at:] + more, 0, 0, not more
            continue
        value = stream.fault_in(text[at:end]) or _shallow(value, text[at:end])
        for row in [value] if array else rows_in(value, reading):
            yield line, row
        at = end
