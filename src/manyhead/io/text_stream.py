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
from dataclasses import dataclass
from functools import cached_property
from itertools import chain
from pathlib import Path
from typing import Any

import charset_normalizer

from manyhead.errors import DataError, SettingError
from manyhead.io import limits
from manyhead.io.table import Fault, Reading
from manyhead.progress import log

STDIN, STDIN_NAME = Path("-"), "standard input"
_BLOCK = 1 << 12
_RUN = 1 << 17  # Characters
_ENCODINGS = ["utf_8", "utf_16", "utf_16_le", "utf_16_be", "utf_32", "cp1252", "latin_1"]
_TO_A_BLANK = re.compile(rb"(?:.{4})*...[\0- ]", re.DOTALL)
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
codecs.register_error("manyhead-cp1252", lambda e: (chr(e.object[e.start]), e.start + 1))  # type: ignore[arg-type]


def first_line(head: str) -> str:
    return re.split("[\r\n]", head.lstrip(), maxsplit=1)[0]


@dataclass
class Block:
    """Whole lines, of which the first has this number."""

    first: int
    text: str

    @property
    def lines(self) -> list[str]:
        return io.StringIO(self.text, newline="").readlines()

    @cached_property
    def bare_lines(self) -> list[str]:
        """The lines without their ends."""
        text = self.text
        text = text.replace("\r\n", "\n").replace("\r", "\n") if "\r" in text else text
        lines = text.split("\n")
        return lines if lines[-1] else lines[:-1]

    def numbered(self) -> Iterator[tuple[int, str]]:
        return enumerate(self.lines, self.first)

    def sound_text(self) -> str:
        """Return all lines as one text, or none if there is only one or if any is unreadable."""
        text = self.text if len(self.bare_lines) > 1 else ""
        try:
            return text if text.isascii() or text.encode() else ""
        except UnicodeError:
            return ""


class TextStream:
    """`head` is the beginning of the text, and looking at it consumes nothing."""

    def __init__(
        self, source: str, binary: io.BufferedReader, encoding: str, regular: bool
    ) -> None:
        self.source, self._encoding, self.regular = source, encoding, regular
        self._count = 0
        self.head = binary.peek().decode(encoding, "ignore").removeprefix("\ufeff")
        errors = "surrogatepass" if encoding.startswith(("utf-16", "utf-32")) else "surrogateescape"
        errors = "manyhead-cp1252" if encoding == "cp1252" else errors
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
            while text := self._some_lines():
                block = Block(self._count + 1, text)
                self._count += len(block.bare_lines)
                yield block

    def _some_lines(self) -> str:
        text = self._text.read(_RUN) if self.regular else ""
        if text.endswith("\n"):
            return text
        start = max(text.rfind("\n"), text.rfind("\r", 0, -1)) + 1
        return text[:start] + self._finished(text[start:])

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
    source = STDIN_NAME if path == STDIN else str(path)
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
            encoding = _named(reading.encoding or _detected(_sample(blocks, regular), source))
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


def _named(encoding: str) -> str:
    try:
        "".encode(encoding), b" ".decode(encoding, "ignore")
    except (LookupError, UnicodeError):
        raise SettingError(f"Unknown encoding {encoding!r}. Give one such as 'cp1251'.") from None
    name = codecs.lookup(encoding).name
    return "utf-8-sig" if name == "utf-8" else name


def _sample(blocks: Iterator[bytes], regular: bool) -> bytes:
    """Return the first line that is more than ASCII, with the plain lines near it.

    So a file need not fit in memory, and a stray byte further on is an error that names its line.
    """
    first = next(blocks, b"")
    block = next((block for block in chain([first], blocks) if not block.isascii()), first)
    block += next(blocks, b"")
    whole = regular and len(block) % _BLOCK  # Otherwise its last character may be cut.
    if b"\0" in block or block >= b"\xfe":  # A byte that ends a line may be half of a character.
        return block if whole or not (found := _TO_A_BLANK.match(block)) else found[0]
    lines = (block if whole else block.rstrip(bytes(range(128, 256)))).splitlines(keepends=True)
    chosen = next((line for line in lines if not line.isascii()), b"")
    return b"".join(line for line in lines if line.isascii() or line is chosen)


def _detected(sample: bytes, source: str) -> str:
    found = charset_normalizer.from_bytes(
        sample, threshold=99, cp_isolation=_ENCODINGS, preemptive_behaviour=False
    )
    # The library would rank UTF-8 that is rich in symbols below its own mojibake.
    sure = [m for m in found if m.bom or (m.encoding == "utf_8" and b"\0" not in sample)]
    match = sure[0] if sure else found.best()
    if match is None or (match.chaos > 0.5 and not sure):
        raise DataError(
            f"{source} is not text in UTF-8, UTF-16, UTF-32 or Windows-1252. Save it as UTF-8, or "
            "give its encoding, as in --encoding cp1251."
        )
    encoding = match.encoding.replace("latin_1", "cp1252")  # As browsers take it.
    if not sure and encoding != "utf_8":
        log.warning(
            f"{source} is not UTF-8, and is read as {encoding}. If that is wrong, give --encoding; "
            "--encoding utf-8 names the first line that is not UTF-8."
        )
    return encoding
