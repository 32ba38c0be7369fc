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
from itertools import islice
from pathlib import Path
from typing import Any

from manyhead.arrays import StringArray
from manyhead.errors import DataError, SettingError
from manyhead.io import limits
from manyhead.io.table import Fault, Reading
from manyhead.progress import log
from manyhead.storage.guard import note_input

STDIN, STDIN_NAME = Path("-"), "standard input"
_BLOCK = 1 << 16
_RUN = 1 << 17  # Characters
# Those that programs save tables in today. Rarer ones would win on short samples of these.
_ENCODINGS = (
    *("utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "utf-32-le", "utf-32-be"),
    *(f"cp{page}" for page in (874, 932, 949, *range(1250, 1259))),
    *("gb18030", "big5hkscs", "euc_jis_2004", "koi8-r"),
)
_LEAST_CONFIDENCE = 0.05  # Below it, chardet is mostly wrong where it departs from Windows-1252.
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
_UNREADABLE = "[\ud800-\udfff]"
TOO_LONG = f"the row has over {limits.ROW_CHARACTERS:,} characters. Split or shorten it."


def first_line(head: str) -> str:
    return re.split("[\r\n]", head.lstrip(), maxsplit=1)[0]


@dataclass
class LineBlock:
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

    @cached_property
    def sound_lines(self) -> StringArray | None:
        """The same, unless there is only one or any is unreadable."""
        try:
            content = self.text.encode()
        except UnicodeError:
            return None
        if b"\r" in content:
            content = b"\n".join([*content.splitlines(), b""])
        lines = StringArray.split(content if content.endswith(b"\n") else content + b"\n", b"\n")
        return lines if len(lines) > 1 else None

    def numbered(self) -> Iterator[tuple[int, str]]:
        return enumerate(self.lines, self.first)


class TextStream:
    """`head` is the beginning of the text, and looking at it consumes nothing."""

    def __init__(
        self, source: str, binary: io.BufferedReader, encoding: str, regular: bool
    ) -> None:
        self.source, self._encoding, self.regular = source, encoding, regular
        self._count, self._after_cr = 0, False
        self.head = binary.peek().decode(encoding, "ignore").removeprefix("\ufeff")
        errors = "surrogatepass" if encoding.startswith(("utf-16", "utf-32")) else "surrogateescape"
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

    def blocks(self) -> Iterator[LineBlock]:
        """Yield the same lines many at a time, or from a pipe, where more may be slow, singly."""
        with _explained(self.source):
            while text := self._some_lines():
                block = LineBlock(self._count + 1, text)
                self._count += len(block.sound_lines or block.bare_lines)
                yield block

    def _some_lines(self) -> str:
        text = self._next(self._text.read, _RUN) if self.regular else ""
        if text.endswith("\n"):
            return text
        start = max(text.rfind("\n"), text.rfind("\r", 0, -1)) + 1
        return text[:start] + self._finished(text[start:])

    def _finished(self, start: str) -> str:
        """Read to the end of the line that began so."""
        most = limits.ROW_CHARACTERS
        line = start + self._next(self._text.readline, most + 2)
        ended = start if start.endswith("\r") else ""
        if len(line) <= most or len(line.rstrip("\r\n")) - len(ended) <= most:
            return line
        while line and not line.endswith(("\r", "\n")):
            line = self._text.readline(most)
        self._after_cr = line.endswith("\r")
        return ended + _TOO_LONG + "\n"

    def _next(self, read: Callable[[int], str], size: int) -> str:
        """Skipping a line that is too long may have stopped between its CR and its LF."""
        text, after_cr, self._after_cr = read(size), self._after_cr, False
        return (text[1:] or read(size)) if after_cr and text.startswith("\n") else text

    def fault_in(self, text: str) -> Fault | None:
        if text.isascii() or not (unreadable := re.search(_UNREADABLE, text)):
            return None
        if unreadable[0] == _TOO_LONG:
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
        with suppress(OSError, ValueError):  # Stand-ins for stdin cannot be asked.
            idle = _would_wait(self._stream)
        if idle and self._on_idle:
            self._on_idle()
        return int(self._stream.readinto1(buffer))


def _would_wait(stream: Any) -> bool:
    if sys.platform == "win32":  # Its `select` takes only sockets.
        from _winapi import PeekNamedPipe
        from msvcrt import get_osfhandle

        return stream.isatty() or not PeekNamedPipe(get_osfhandle(stream.fileno()))[0]
    return not select.select([stream], [], [], 0)[0]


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
    note_input(path)
    source = STDIN_NAME if path == STDIN else str(path)
    with ExitStack() as stack:
        with _explained(source):
            stream: Any = (
                sys.stdin.buffer if path == STDIN else stack.enter_context(path.open("rb"))
            )
            regular = path != STDIN and path.is_file()
            binary = io.BufferedReader(
                stream if regular else _Pipe(stream, reading.on_idle), _BLOCK
            )
            most = None
            if binary.peek().startswith(b"\x1f\x8b"):
                binary = io.BufferedReader(gzip.GzipFile(fileobj=binary), _BLOCK)
                if regular and not reading.streaming:
                    most = limits.most_unpacked(path.stat().st_size)
            head = binary.peek()
            for magic, what in _FOREIGN.items():
                if head.startswith(magic):
                    raise DataError(f"{source} is {what}.")
            blocks = _blocks(binary, most, source) if regular else iter([head])
            encoding = _named(reading.encoding or _detected(head, blocks, regular, source))
            if regular:
                if most:
                    sum(map(len, blocks))  # Checks the size.
                binary.seek(0)
        yield TextStream(source, binary, encoding, regular)


def _blocks(binary: io.BufferedReader, most: int | None, source: str) -> Iterator[bytes]:
    while block := binary.read(_BLOCK) + binary.readline(_BLOCK):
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


def _detected(head: bytes, blocks: Iterator[bytes], regular: bool, source: str) -> str:
    sample, encodings = head, [*_ENCODINGS]
    if head < b"\xfe" and 20 * head.count(0) <= len(head):  # Neither UTF-16 nor UTF-32.
        # chardet judges by its first 16 kB, so it gets only the lines that hold evidence.
        sample = b"".join(islice((block for block in blocks if not block.isascii()), 32))
        lines = [line for line in sample.splitlines(keepends=True) if not line.isascii()]
        legacy = [line for line in lines if not _is_utf_8(line, regular and len(line) < _BLOCK)]
        # For one stray byte in UTF-8 it would name a code page, and so garble every other line.
        if 10 * len(legacy) <= 9 * len(lines):
            return "utf-8"
        sample = b"".join(legacy) + head[:256].decode("ascii", "ignore").encode()
        # In a few lines, Windows' apostrophe passes for a Mac's letter. Macs ended lines in CR.
        if len(legacy) > 3 or (b"\r" in head and b"\n" not in head):
            encodings.append("mac-roman")
    import chardet

    guess = chardet.detect(
        sample, compat_names=False, include_encodings=encodings, no_match_encoding=None
    )
    encoding = guess["encoding"]
    if not encoding or (
        guess["confidence"] < _LEAST_CONFIDENCE
        and sample.decode(encoding, "replace") != sample.decode("cp1252", "replace")
    ):
        raise DataError(
            f"{source} is not text in UTF-8, and its encoding is unclear. Save it as UTF-8, or "
            "give its encoding, as in --encoding cp1252."
        )
    if not encoding.startswith("utf"):
        log.info(f"{source} is read as {encoding}.")
    return encoding


def _is_utf_8(line: bytes, whole: bool) -> bool:
    try:
        codecs.utf_8_decode(line, "strict", whole)
    except UnicodeError:
        return False
    return True
