"""Opening a file as a table, in whichever format it is."""

import os
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from functools import partial
from itertools import chain, compress
from pathlib import Path
from typing import Any, NamedTuple

from manyhead.errors import DataError
from manyhead.io.readers import corpus_formats, lines, rasa
from manyhead.io.readers.annotation import as_exported
from manyhead.io.readers.class_folders import read_classes
from manyhead.io.readers.delimited import like_table, like_tsv, read_delimited
from manyhead.io.readers.json_documents import SECTION
from manyhead.io.readers.json_rows import like_json, read_json
from manyhead.io.readers.memory import frame_of
from manyhead.io.readers.parquet import open_parquet
from manyhead.io.readers.repeated_columns import merged
from manyhead.io.readers.xlsx import open_workbook
from manyhead.io.table import Frame, Reading, RowStream
from manyhead.io.text_stream import STDIN, open_text


class Reader(NamedTuple):
    """A format, and how a file is known to be in it."""

    name: str
    read: Callable[..., Any]  # Of a text stream; or with `magic`, opens a path.
    suffixes: tuple[str, ...] = ()
    magic: bytes = b""
    evident: Callable[[str], object] | None = None  # From its beginning, whatever its name.
    likely: Callable[[str, Reading], object] | None = None  # Where its name says nothing.


# Earlier readers win.
READERS = (
    Reader("parquet", open_parquet, (".parquet", ".pq"), magic=b"PAR1"),
    Reader("xlsx", open_workbook, (".xlsx", ".xlsm"), magic=b"PK\x03\x04"),
    Reader("semeval-aspects", corpus_formats.read_aspects, evident=corpus_formats.has_aspects),
    Reader("dong-targets", corpus_formats.read_targets, evident=corpus_formats.TARGETS.match),
    Reader("semeval-topics", corpus_formats.read_topics, evident=corpus_formats.TOPICS.match),
    Reader("fasttext", lines.read_fasttext, evident=lines.opens_with_label, likely=lines.has_label),
    Reader("rasa", rasa.read_rasa, evident=rasa.like_rasa),
    Reader("json", partial(read_json, lines=False), (".json",), likely=like_json),
    Reader("jsonl", partial(read_json, lines=True), (".jsonl", ".ndjson")),
    Reader("tsv", partial(read_delimited, tabs=True), (".tsv", ".tab"), likely=like_tsv),
    Reader("csv", partial(read_delimited, tabs=False), (".csv",), likely=like_table),
    Reader("lines", lines.read_lines, likely=lambda head, reading: True),
)
FORMATS = {suffix: reader.name for reader in READERS for suffix in reader.suffixes}


@dataclass(frozen=True)
class Sections:
    """The rows under some keys of a JSON file that holds several splits."""

    path: Path
    keys: tuple[str, ...]


def format_by_name(path: Path) -> str | None:
    return FORMATS.get(Path(path.name.lower().removesuffix(".gz")).suffix)


def read_frame(data: Any, reading: Reading, name: str = "the data") -> Frame:
    """Read a whole table from a file, from the shards of one, or from an object in memory."""
    return as_exported(merged(_whole(data, reading, name)), labels=not reading.streaming)


def _whole(data: Any, reading: Reading, name: str) -> Frame:
    if isinstance(data, Sections):
        frame = _whole(data.path, reading, name)
        place = frame.header.index(SECTION)
        del frame.header[place]
        kept = [key in data.keys for key in frame.columns.pop(place)]
        frame.columns = [list(compress(column, kept)) for column in frame.columns]
        frame.source, frame.unit = f"{frame.source} ({' and '.join(data.keys)})", "row"
        frame.lines = [*range(1, sum(kept) + 1)]
        return frame
    if isinstance(data, str | os.PathLike):
        with open_sheet(Path(data), reading) as sheet:
            return Frame.of(sheet)
    if not (isinstance(data, list) and data and isinstance(data[0], Path)):
        return frame_of(data, reading, name)
    whole = _whole(data[0], reading, name)
    for shard in data[1:]:
        part = _whole(shard, reading, name)
        if part.header != whole.header:
            raise DataError(f"{shard} has other columns than {data[0]}. Give shards of one table.")
        for column, more in zip(whole.columns, part.columns, strict=True):
            column.extend(more)
        whole.lines.extend([whole.lines[-1] + line for line in part.lines])
        whole.source = f"{data[0]} and its other shards"
    return whole


@contextmanager
def open_sheet(path: Path, reading: Reading) -> Iterator[RowStream]:
    with ExitStack() as stack:
        try:
            sheet = _opened(path, reading, stack)
        except FileNotFoundError:
            raise DataError(f"There is no file {path}. Check its name and folder.") from None
        except OSError as error:
            raise DataError(
                f"Cannot read {path}: {error.strerror}. Give a readable file."
            ) from None
        yield sheet


def _opened(path: Path, reading: Reading, stack: ExitStack) -> RowStream:
    if path != STDIN and path.is_dir():
        return read_classes(path, reading)
    if path != STDIN and path.is_file():
        with path.open("rb") as file:
            magic = file.read(4)
        for reader in READERS:
            if reader.magic and reader.magic == magic:
                return stack.enter_context(reader.read(path, reading))
    stream = stack.enter_context(open_text(path, reading))
    reader, head = _reader_of(path, stream.head, reading), stream.head.lstrip()
    if reading.format != "lines" and head[:14].lower().startswith(("<!doctype html", "<html")):
        raise DataError(f"{stream.source} is a web page, not data. Check where it came from.")
    if head.startswith("version https://git-lfs"):
        raise DataError(f"{stream.source} only points to its data. Run: git lfs pull")
    if path.suffix in (".yml", ".yaml") and reader.name == "csv" and not reading.format:
        raise DataError(f"{stream.source} is YAML without Rasa's `nlu`. Save it as JSON or CSV.")
    if reader.magic:
        what = f"is not a whole {reader.name} file" if head else "is empty"
        raise DataError(f"{stream.source} {what}. Fetch or save it again.")
    sheet: RowStream = reader.read(stream, reading)
    if not sheet.delimiter:
        return sheet
    return corpus_formats.with_known_layout(sheet, path, lambda p: read_frame(p, Reading()))


def _reader_of(path: Path, head: str, reading: Reading) -> Reader:
    return next(
        chain(
            (reader for reader in READERS if reader.name == reading.format),
            (reader for reader in READERS if reader.evident and reader.evident(head)),
            (reader for reader in READERS if reader.name == format_by_name(path)),
            (reader for reader in READERS if reader.likely and reader.likely(head, reading)),
        )
    )
