"""Opening a file as a table, in whichever format it is."""

import os
import re
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

from manyhead.errors import DataError
from manyhead.io import column_names
from manyhead.io.readers import corpus_formats, lines
from manyhead.io.readers.delimited import DELIMITERS, evident_delimiter, read_delimited
from manyhead.io.readers.json_rows import read_json
from manyhead.io.readers.memory import frame_of
from manyhead.io.readers.parquet import open_parquet
from manyhead.io.readers.xlsx import open_workbook
from manyhead.io.table import Frame, Reading, RowStream
from manyhead.io.text_stream import STDIN, TextStream, open_text

FORMATS = {
    **{".csv": "csv", ".tsv": "tsv", ".tab": "tsv", ".json": "json", ".jsonl": "jsonl"},
    **{".ndjson": "jsonl", ".parquet": "parquet", ".pq": "parquet", ".xlsx": "xlsx"},
    ".xlsm": "xlsx",
}
_MAGIC = {b"PAR1": "parquet", b"PK\x03\x04": "xlsx"}


def format_by_name(path: Path) -> str | None:
    return FORMATS.get(Path(path.name.lower().removesuffix(".gz")).suffix)


def read_frame(data: Any, reading: Reading, name: str = "the data") -> Frame:
    """Read a whole table from a file, from the shards of one, or from an object in memory."""
    if isinstance(data, str | os.PathLike):
        with open_sheet(Path(data), reading) as sheet:
            return Frame.of(sheet)
    if not (isinstance(data, list) and data and isinstance(data[0], Path)):
        return frame_of(data, reading, name)
    whole = read_frame(data[0], reading)
    for shard in data[1:]:
        part = read_frame(shard, reading)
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
    kind = reading.format or format_by_name(path)
    if path != STDIN and path.is_file():
        with path.open("rb") as file:
            magic = _MAGIC.get(file.read(4))
        if magic:
            opener = open_parquet if magic == "parquet" else open_workbook
            return stack.enter_context(opener(path, reading))
    stream = stack.enter_context(open_text(path, reading))
    head = stream.head.lstrip()
    if kind != "lines" and head[:14].lower().startswith(("<!doctype html", "<html")):
        raise DataError(f"{stream.source} is a web page, not data. Check where it came from.")
    if head.startswith("version https://git-lfs"):
        raise DataError(f"{stream.source} only points to its data. Run: git lfs pull")
    if kind in ("parquet", "xlsx"):
        what = f"is not a whole {kind} file" if head else "is empty"
        raise DataError(f"{stream.source} {what}. Fetch or save it again.")
    if not reading.format and (sheet := corpus_formats.read_original(stream)):
        return sheet
    if not reading.format and head.startswith("__label__"):
        kind = "fasttext"
    kind = kind or _by_content(stream, reading)
    if kind == "lines":
        return lines.read_lines(stream, reading.pairs)
    if kind == "fasttext":
        return lines.read_fasttext(stream)
    if kind in ("json", "jsonl"):
        return read_json(stream, reading, lines=kind == "jsonl" or path == STDIN)
    sheet = read_delimited(stream, reading, tabs=kind == "tsv")
    return corpus_formats.with_known_layout(
        sheet, path, lambda beside: read_frame(beside, Reading())
    )


def _by_content(stream: TextStream, reading: Reading) -> str:
    first = re.split("[\r\n]", stream.head.lstrip(), maxsplit=1)[0]
    if lines.FASTTEXT_LABEL.search(first):
        return "fasttext"
    if re.match(r'\s*(\[\s*)?\{\s*"', stream.head):
        return "json"
    kind = "tsv" if "\t" in first else "csv"
    if not reading.streaming:
        return kind
    # Plain text may begin with "Question, ...", so a header must look like nothing but names.
    if delimiter := evident_delimiter(first, DELIMITERS, reading.wanted):
        cells = first.split(delimiter)
        exact = {cell.strip(' "') for cell in cells} & {*reading.wanted, "text"}
        tidy = all(re.fullmatch(r'"?\w*"?', cell) for cell in cells)
        if exact or tidy or {*map(column_names.plain, cells)} & {*column_names.LABELS}:
            return kind
    return kind if first.strip('"') in (*reading.wanted, "text") else "lines"
