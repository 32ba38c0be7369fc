"""What is left of a text without its case, spacing, punctuation and marks of forwarding."""

import re
import unicodedata
from collections.abc import Callable, Sequence

from manyhead.text.characters import is_unspaced, normalise

_FORWARDED = re.compile(r"\s*(?:(?:re|fwd?|aw|wg|sv|tr|回复|转发|rt @\w+) ?: *)+")
_EMOTICON = re.compile(r"[:;]-?[()]")
_SIGN, _SHARP = re.compile(r"(?<!\w)-(?=\d)"), re.compile(r"(?<=\b[a-z])#")
_ASCII_CASE = bytes(range(256)).lower()
_BLOCK = 1024


class _Translation(dict[int, str]):
    """A table for `str.translate` that is filled as characters are met."""

    def __init__(self, rule: Callable[[str], str]) -> None:
        self._rule = rule

    def __missing__(self, point: int) -> str:
        self[point] = translated = self._rule(chr(point))
        return translated


def _as_word_part(character: str) -> str:
    """Put spaces around a character that is a word by itself, and for one that is in no word."""
    category = unicodedata.category(character)
    if character in "'\u0307":  # "Don't" is "dont". Turkish capitals have another i.
        return ""
    if category == "Nd":
        return str(unicodedata.digit(character))
    if category[0] == "S" or (category[0] == "L" and is_unspaced(character)):
        return f" {character} "
    return character.casefold().replace("ı", "i") if category[0] in "LMN" else " "


_SPACED = _Translation(_as_word_part)
_JOINED = _Translation(lambda character: _as_word_part(character).strip())
_ASCII_DROPPED = bytes(point for point in range(128) if not _JOINED[point])


def canonical(text: str) -> str:
    """Return the letters, digits and symbols. A text that has none keeps its punctuation."""
    if text.isascii() and ":" not in text:  # The same as below, in a fifth of the time.
        content = text.encode().translate(_ASCII_CASE, _ASCII_DROPPED).decode()
    else:
        content = _unforwarded(text).translate(_JOINED)
    return content or "".join(normalise(text).split())


def canonical_forms(texts: Sequence[str]) -> list[str]:
    """Like `canonical` for each text. Plain ones are translated many at a time."""
    forms = []
    for first in range(0, len(texts), _BLOCK):
        block = texts[first : first + _BLOCK]
        plain = "\x80".join([text if text.isascii() and ":" not in text else "" for text in block])
        contents = plain.encode("latin-1").translate(_ASCII_CASE, _ASCII_DROPPED).decode("latin-1")
        pairs = zip(contents.split("\x80"), block, strict=True)
        forms += [content or canonical(text) for content, text in pairs]
    return forms


def canonical_words(text: str) -> list[str]:
    """Return the words. A minus sign, the sharp of C# and an emoticon are words too."""
    text = _SHARP.sub("\u266f", _SIGN.sub("\u2212", _unforwarded(text)))
    text = _EMOTICON.sub(lambda face: "\u263a" if face[0].endswith(")") else "\u2639", text)
    return text.translate(_SPACED).split()


def _unforwarded(text: str) -> str:
    text = text.lower() if text.isascii() else normalise(text)
    return text[start.end() :] if (start := _FORWARDED.match(text)) else text
