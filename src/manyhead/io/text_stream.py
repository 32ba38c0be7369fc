"""Opening a file or standard input as text, whatever its packing and encoding."""

import codecs
import gzip
import io
import re
import select
import sys
import zlib
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Any, NamedTuple

from manyhead.errors import DataError, SettingError
from manyhead.io import limits
from manyhead.io.table import Fault, Reading
from manyhead.progress import log

STDIN = Path("-")
_BLOCK = 1 << 20
_RUN = 1 << 17  # Characters
_MARKS = (
    (codecs.BOM_UTF32_LE, "utf-32"),
    (codecs.BOM_UTF32_BE, "utf-32"),
    (codecs.BOM_UTF8, "utf-8-sig"),
    (codecs.BOM_UTF16_LE, "utf-16"),
    (codecs.BOM_UTF16_BE, "utf-16"),
)
_FOREIGN = {
    b"\xd0\xcf\x11\xe0": "an old or encrypted Excel workbook. Save it as .xlsx or CSV",
    b"PK\x03\x04": "a zip archive. Unpack it first",
    b"PAR1": "Parquet, which needs a plain file. Unpack it, and give its path",
    b"%PDF-": "a PDF. Give a table of texts",
    b"\xfd7zXZ": "packed with xz. Unpack it first",
    b"\x28\xb5\x2f\xfd": "packed with zstd. Unpack it first",
    b"BZh91AY": "packed with bzip2. Unpack it first",
}
# Undecodable bytes become lone surrogates, which no sound text holds. One more marks a cut line.
_TOO_LONG = "\udfff"
_UNREADABLE = re.compile("[\ud800-\udfff]")
TOO_LONG = f"the row has over {limits.ROW_CHARACTERS:,} characters. Split or shorten it."

# Python refuses the five bytes that Windows-1252 leaves unassigned. Windows reads them as Latin-1.
_AS_WINDOWS = "manyhead-latin-1"


def _as_latin_1(error: Any) -> tuple[str, int]:
    return error.object[error.start : error.end].decode("latin-1"), error.end


codecs.register_error(_AS_WINDOWS, _as_latin_1)


class Block(NamedTuple):
    first: int
    lines: list[str]

    def numbered(self) -> Iterator[tuple[int, str]]:
        return enumerate(self.lines, self.first)

    def sound_text(self) -> str:
        """Return all lines as one text, or none if there is only one or if any is unreadable."""
        text = "".join(self.lines) if len(self.lines) > 1 else ""
        try:
            return text if text.isascii() or text.encode() else ""
        except UnicodeError:
            return ""


class TextStream:
    """`head` is the beginning of the text, and looking at it consumes nothing."""

    def __init__(
        self, source: str, binary: io.BufferedReader, encoding: str, regular: bool
    ) -> None:
        self.source, self._encoding, self._regular = source, encoding, regular
        self._count = 0
        self.head = binary.peek().decode(encoding, "ignore").removeprefix("\ufeff")
        errors = "surrogatepass" if encoding.startswith(("utf-16", "utf-32")) else "surrogateescape"
        errors = _AS_WINDOWS if encoding == "cp1252" else errors
        self._text = io.TextIOWrapper(binary, encoding, errors, newline="")

    def read(self, size: int) -> str:
        with _explained(self.source):
            return self._text.read(size)

    def lines(self) -> Iterator[tuple[int, str]]:
        """Yield numbered lines, each with its end. LF, CRLF and CR all end a line."""
        with _explained(self.source):
            while line := self._finished(""):
                self._count += 1
                yield self._count, line

    def blocks(self) -> Iterator[Block]:
        """Yield the same lines many at a time, or from a pipe, where more may be slow, singly."""
        with _explained(self.source):
            while lines := self._some_lines():
                self._count += len(lines)
                yield Block(self._count - len(lines) + 1, lines)

    def _some_lines(self) -> list[str]:
        text = self._text.read(_RUN) if self._regular else ""
        lines = io.StringIO(text, newline="").readlines()
        if not text.endswith("\n") and (last := self._finished(lines.pop() if lines else "")):
            lines += io.StringIO(last, newline="").readlines()  # Two, after a lone CR.
        return lines

    def _finished(self, start: str) -> str:
        """Read to the end of the line that began so."""
        most = limits.ROW_CHARACTERS
        line = start + self._text.readline(most + 2)
        ended = start if start.endswith("\r") else ""
        if len(line) <= most or len(line.rstrip("\r\n")) - len(ended) <= most:
            return line
        while line and not line.endswith(("\r", "\n")):
            line = self._text.readline(most)
        return ended + _TOO_LONG + "\n"

    def fault_in(self, text: str) -> Fault | None:
        if text.isascii() or not (found := _UNREADABLE.search(text)):
            return None
        if found[0] == _TOO_LONG:
            return Fault(TOO_LONG)
        return Fault(
            f"some bytes are not {self._encoding.removesuffix('-sig')}, unlike the rest. Save the "
            "file as UTF-8, or give its encoding (--encoding)."
        )


class _Pipe(io.RawIOBase):
    """A pipe that tells its reader when the next read would have to wait."""

    def __init__(self, stream: Any, on_idle: Callable[[], None] | None) -> None:
        self._stream, self._on_idle = stream, on_idle

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        idle = False
        with suppress(OSError, ValueError):  # Windows, and stand-ins for stdin, cannot be asked.
            idle = not select.select([self._stream], [], [], 0)[0]
        if idle and self._on_idle:
            self._on_idle()
        return int(self._stream.readinto1(buffer))


@contextmanager
def _explained(source: str) -> Iterator[None]:
    try:
        yield
    except (EOFError, zlib.error, gzip.BadGzipFile) as error:
        raise DataError(f"{source} is a damaged or cut-off gzip file. Fetch it again.") from error
    except UnicodeError as error:
        raise DataError(f"{source} cannot be decoded ({error}). Save it as UTF-8.") from error


@contextmanager
def open_text(path: Path, reading: Reading) -> Iterator[TextStream]:
    source = "standard input" if path == STDIN else str(path)
    with ExitStack() as stack:
        with _explained(source):
            stream: Any = (
                sys.stdin.buffer if path == STDIN else stack.enter_context(path.open("rb"))
            )
            regular = path != STDIN and path.is_file()
            binary = io.BufferedReader(
                stream if regular else _Pipe(stream, reading.on_idle), 1 << 16
            )
            most = None
            if binary.peek().startswith(b"\x1f\x8b"):
                binary = io.BufferedReader(gzip.GzipFile(fileobj=binary), 1 << 16)
                if regular and not reading.streaming:
                    most = limits.most_unpacked(path.stat().st_size)
            head = binary.peek()
            for magic, what in _FOREIGN.items():
                if head.startswith(magic):
                    raise DataError(f"{source} is {what}.")
            blocks = _blocks(binary, most, source) if regular else iter([head])
            encoding = _named(reading.encoding) or _marked(head, source) or _guessed(blocks, source)
            if regular:
                if most:
                    sum(map(len, blocks))  # Checks the size.
                binary.seek(0)
        yield TextStream(source, binary, encoding, regular)


def _blocks(binary: io.BufferedReader, most: int | None, source: str) -> Iterator[bytes]:
    while block := binary.read(_BLOCK):
        if most and binary.tell() > most:
            raise DataError(limits.unpacks_too_far(source))
        yield block


def _named(encoding: str | None) -> str | None:
    if encoding is None:
        return None
    try:
        "".encode(encoding), b" ".decode(encoding, "ignore")
    except (LookupError, UnicodeError):
        raise SettingError(f"Unknown encoding {encoding!r}. Give one such as 'cp1251'.") from None
    name = codecs.lookup(encoding).name
    return "utf-8-sig" if name == "utf-8" else name


def _marked(head: bytes, source: str) -> str | None:
    """Recognise an encoding by its mark, or UTF-16 by the zeros in every other byte."""
    for mark, encoding in _MARKS:
        if head.startswith(mark):
            return encoding
    sample = head[:4096]
    even, odd = sample[0::2].count(0), sample[1::2].count(0)
    if max(even, odd) > max(len(sample) // 20, 1, 8 * min(even, odd)):
        return "utf-16-be" if even > odd else "utf-16-le"
    if len(re.findall(b"[\x00-\x08\x0e-\x1a]", sample)) > max(len(sample) // 20, 16):
        raise DataError(f"{source} is not text. Give CSV, TSV, JSON, Parquet or xlsx.")
    return None


def _guessed(blocks: Iterator[bytes], source: str) -> str:
    """Choose UTF-8 unless nearly all bytes beyond ASCII are invalid in it."""
    decoder = codecs.getincrementaldecoder("utf-8")("surrogateescape")
    size = valid = invalid = in_runs = 0
    for block in blocks:
        size += len(block)
        text = decoder.decode(block)
        if not text.isascii():
            bad = len(text) - len(text.encode("utf-8", "ignore").decode())
            valid += len(text) - len(text.encode("ascii", "ignore")) - bad
            invalid += bad
            if bad:
                in_runs += sum(map(len, re.findall(b"[\x80-\xff]{4,}", block)))
    # Western words have an accent here and there. Other scripts make runs of such bytes, some of
    # which are valid UTF-8 by chance.
    western = 2 * in_runs <= invalid or 100 * in_runs <= size
    if valid >= invalid or (western and 10 * valid >= invalid):
        return "utf-8"
    if not western:
        raise DataError(
            f"{source} is neither UTF-8 nor Windows-1252. Save it as UTF-8, or give its encoding, "
            "as in --encoding cp1251."
        )
    log.info(f"{source} is not UTF-8, and is read as Windows-1252.")
    return "cp1252"
