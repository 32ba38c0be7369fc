"""How text is normalised, and which class each character has when it is split into words."""

import re
import unicodedata
from collections.abc import Sequence
from functools import cache

import numpy as np

from manyhead.arrays import Array, StringArray
from manyhead.kernels.simd import SLACK
from manyhead.kernels.words import LETTER, MARK, SOLO, SPACE, lower

# Saved weights depend on this module, and on the keys that `kernels.words` gives to features.
SPLITTER_VERSION = 1

# Soft hyphens, joiners, direction marks and variation selectors change only how a word is drawn.
INVISIBLE = re.compile("[\u00ad\u200c-\u200f\u202a-\u202e\u2060-\u2069\ufe00-\ufe0f\ufeff]")

# Scripts that are written without spaces, whose letters therefore stand alone.
_UNSPACED = (
    (0x0E00, 0x0FFF),  # Thai, Lao, Tibetan
    (0x1000, 0x109F),  # Myanmar
    (0x1780, 0x17FF),  # Khmer
    (0x3000, 0x312F),  # Kana, Bopomofo
    (0x31F0, 0xA4CF),  # Han, Yi
    (0xF900, 0xFAFF),  # Han compatibility forms
)
_LONG, _SPARSE = 400, 40  # Bytes in a text, and to each byte beyond ASCII.
_CLASS_OF = {"L": LETTER, "N": LETTER, "M": MARK, "Z": SPACE, "Cc": SPACE, "Cf": SPACE}


def normalise(text: str) -> str:
    """Return the text in NFKC and lower case, with straight quotes and no invisible marks."""
    text = unicodedata.normalize("NFKC", INVISIBLE.sub("", text)).lower()
    text = text.replace("\u2018", "'").replace("\u2019", "'")
    return text.replace("\u201c", '"').replace("\u201d", '"')


def is_unspaced(character: str) -> bool:
    return any(first <= ord(character) <= last for first, last in _UNSPACED)


def pack(texts: Sequence[str]) -> Array:
    """Return the normalised texts as UTF-8, each ended by a zero byte, then `SLACK` more."""
    joined = _join_array(texts) if isinstance(texts, StringArray) else _join(texts)
    out = np.empty(len(joined) + SLACK, np.uint8)
    out[len(joined) :] = 0
    if lower(np.frombuffer(joined, np.uint8), out) != len(texts):
        return pack([text.replace("\0", " ") for text in texts])
    return out


def _join(texts: Sequence[str]) -> bytes:
    parts, plain, at = [*texts, ""], bytearray(map(str.isascii, texts)), -1
    while (at := plain.find(0, at + 1)) >= 0:
        # One character for each byte, or else a single wide one would widen the whole join.
        parts[at] = _normalised(parts[at].encode("utf-8", "replace")).decode("latin-1")
    return "\0".join(parts).encode("latin-1")


def _join_array(texts: StringArray) -> bytes:
    content, starts, done = texts.values.data, texts.starts, 0
    rows = np.flatnonzero(np.maximum.reduceat(texts.values, starts[:-1]) >= 0x80)
    parts: list[bytes | memoryview] = []
    for start, end in zip(starts[rows].tolist(), (starts[rows + 1] - 1).tolist(), strict=True):
        parts += content[done:start], _normalised(bytes(content[start:end]))
        done = end
    return b"".join([*parts, content[done:]])


def _normalised(text: bytes) -> bytes:
    """ASCII letters may keep their case. Normalising is slow, and never looks across a space.

    So in a long text with a few curly quotes, only the words that have them are normalised.
    """
    wide = np.flatnonzero(np.frombuffer(text, np.uint8) >= 0x80) if len(text) > _LONG else None
    if wide is None or len(wide) * _SPARSE > len(text):
        return normalise(text.decode()).encode()
    parts, done = list[bytes](), 0
    for at in wide.tolist():
        if at >= done:
            start, end = text.rfind(b" ", 0, at) + 1, text.find(b" ", at) % (len(text) + 1)
            parts += text[done:start], normalise(text[start:end].decode()).encode()
            done = end
    return b"".join([*parts, text[done:]])


@cache
def classes(end: int = 0x20000) -> Array:
    """Return the class of every code point. A lower `end` is quicker, and right only below it.

    Above the second plane there are only ideographs, tags and private use, which all stand alone.
    So do unassigned characters, so a new emoji splits alike under every Python.
    """
    categories = list(map(unicodedata.category, map(chr, range(end))))
    kinds = {name: _CLASS_OF.get(name, _CLASS_OF.get(name[0], SOLO)) for name in set(categories)}
    table = np.full(0x110000, SOLO, np.uint8)
    table[:end] = np.frombuffer(bytes(map(kinds.__getitem__, categories)), np.uint8)
    for first, last in _UNSPACED:
        script = table[first : last + 1]
        script[script == LETTER] = SOLO
    return table


@cache
def spaced_classes(end: int = 0x20000) -> Array:
    """The rule of Ebner et al.: split at white space, and at five marks that stay as words."""
    table = np.where(classes(end) == SPACE, SPACE, LETTER).astype(np.uint8)
    table[[ord(mark) for mark in "'-.,!"]] = SOLO
    return table


TOKENIZERS = {"unicode": classes, "ebner": spaced_classes}


def word_spans(text: str) -> list[tuple[int, int]]:
    """Return where each word stands in a text that has not been normalised."""
    kinds = classes()[np.fromiter(map(ord, text), np.int64, len(text))].tobytes()
    word = b"[%c%c]+|%c%c*" % (LETTER, MARK, SOLO, MARK)
    return [match.span() for match in re.finditer(word, kinds)]
