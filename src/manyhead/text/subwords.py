"""The ways in which a word is cut into rows of a pretrained table."""

import json
import zlib
from collections.abc import Sequence
from itertools import chain
from typing import Any, ClassVar, Protocol, Self

import numpy as np

from manyhead.arrays import Array, Ragged, Tensors, joined, singly, starts_of
from manyhead.kernels import subwords
from manyhead.kernels.hashing import combine, places_in, slots_of
from manyhead.parallel import cached_property
from manyhead.storage.tensors import DamageError, Stored, require
from manyhead.text.words import Words, points_of

# The name of an array that only exports read: a tokenizer.json or a list of words, compressed.
SOURCE = "source"


class WordTokenizer(Protocol):
    kind: ClassVar[str]

    def cut(self, words: Words) -> Ragged:
        """Return the table rows of each word, as int32."""

    def tensors(self) -> Tensors: ...

    @classmethod
    def restore(cls, stored: Stored, rows: int) -> Self: ...


def packed(content: Any) -> Tensors:
    return {SOURCE: np.frombuffer(zlib.compress(json.dumps(content).encode()), np.uint8)}


def unpacked(tensors: Tensors) -> Any:
    return json.loads(zlib.decompress(tensors[SOURCE].data)) if SOURCE in tensors else None


def source_in(stored: Stored) -> Tensors:
    return {SOURCE: stored.array(SOURCE, np.uint8, None)} if SOURCE in stored else {}


class WholeWords:
    """One row for each listed word, and none for any other, as in GloVe."""

    kind: ClassVar[str] = "words"

    def __init__(self, keys: Array, source: Tensors) -> None:
        self._keys, self._source = keys, source

    @cached_property
    def _slots(self) -> Array:
        return slots_of(self._keys)

    def cut(self, words: Words) -> Ragged:
        rows = places_in(self._slots, words.keys)
        return Ragged(rows[rows >= 0], starts_of(rows >= 0))

    def tensors(self) -> Tensors:
        return {"keys": self._keys, **self._source}

    @classmethod
    def restore(cls, stored: Stored, rows: int) -> Self:
        keys = stored.keys("keys")
        require(len(keys) == rows, "the word list does not match the table")
        return cls(keys, source_in(stored))


class BytePairs:
    """Byte-pair encoding, compiled. A character without a token goes by its UTF-8 bytes.

    In GPT-2's kind no character has one, and a space marks the start of a word.
    """

    kind: ClassVar[str] = "bpe"

    def __init__(self, characters: Array, byte_ids: Array, merges: Array, source: Tensors) -> None:
        self.characters, self.byte_ids, self.merges = characters, byte_ids, merges
        self._mark, self._source = subwords.WORD_START if len(characters) else 0x20, source

    @cached_property
    def _merge_slots(self) -> Array:
        return slots_of(combine(self.merges[:, 0], self.merges[:, 1]))

    def cut(self, words: Words) -> Ragged:
        out = np.empty(4 * (len(words.points.values) + len(words.keys)), np.int32)
        starts = np.empty(len(words.keys) + 1, np.int64)
        longest = 4 * words.points.lengths.max(initial=0) + 4
        scratch = np.empty((7, subwords.GROUP * longest), np.uint64)
        tables = self.characters, self.byte_ids, self.merges, self._merge_slots
        subwords.merge_pairs(*words.points, self._mark, *tables, scratch, out, starts)
        return Ragged(out[: starts[-1]], starts)

    def tensors(self) -> Tensors:
        tensors = {"characters": self.characters, "bytes": self.byte_ids, "merges": self.merges}
        return tensors | self._source

    @classmethod
    def restore(cls, stored: Stored, rows: int) -> Self:
        return cls(
            stored.numbers("characters", -1, rows, None),
            stored.numbers("bytes", 0, rows, 256),
            stored.numbers("merges", 0, rows, None, 3),
            source_in(stored),
        )


class ListedTokens:
    """WordPiece, or with scores Unigram, compiled. Unknown tokens are dropped."""

    kind: ClassVar[str] = "tokens"

    def __init__(self, tensors: Tensors) -> None:
        self._tensors = tensors
        self._respelled = Ragged(tensors["respelled"], starts_of(tensors["lengths"]))

    @classmethod
    def of(
        cls,
        rows: dict[str, int],
        scores: Sequence[float],
        respelling: dict[str, str],
        source: Tensors,
    ) -> Self:
        """`respelling` is what the tokenizer's own normaliser does to single characters."""
        spelled, keys = points_of(list(rows)), np.empty(len(rows), np.uint64)
        subwords.token_keys(*spelled, keys)
        changed = sorted(respelling)
        respelled = points_of([respelling[character] for character in changed])
        numbers = {
            "rows": list(rows.values()),
            "longest": [min(spelled.lengths.max(), 256)],
            "changed": list(map(ord, changed)),
            "respelled": respelled.values,
            "lengths": respelled.lengths,
        }
        tensors = {name: np.array(values, np.int32) for name, values in numbers.items()}
        return cls({**tensors, "keys": keys, "scores": np.array(scores, np.float32), **source})

    @cached_property
    def _slots(self) -> Array:
        return slots_of(self._tensors["keys"])

    def cut(self, words: Words) -> Ragged:
        points, tensors = self._normalised(words.points), self._tensors
        out = np.empty(len(points.values) + points.rows + 1, np.int32)
        starts = np.empty(points.rows + 1, np.int64)
        room = points.lengths.max(initial=0) + 2
        scratch = np.empty(room), np.empty((room, 2), np.int64)
        model = self._slots, tensors["scores"], int(tensors["longest"][0])
        subwords.match_tokens(points.values, points.starts, *model, *scratch, out, starts)
        return Ragged(tensors["rows"][out[: starts[-1]]], starts)

    def _normalised(self, points: Ragged) -> Ragged:
        changed, values = self._tensors["changed"], points.values
        places = np.searchsorted(changed, values).clip(max=len(changed) - 1)
        if not len(changed) or not (hit := changed[places] == values).any():
            return points
        choices = joined([self._respelled, singly(values)])
        spelled = choices.take(np.where(hit, places, len(changed) + np.arange(len(values))))
        return Ragged(spelled.values, spelled.starts[points.starts])

    def tensors(self) -> Tensors:
        return self._tensors

    @classmethod
    def restore(cls, stored: Stored, rows: int) -> Self:
        keys, changed = stored.keys("keys"), stored.numbers("changed", 0, 0x110000, None)
        lengths = stored.numbers("lengths", 0, 64, len(changed))
        scores = stored.array("scores", np.float32, None)
        require(len(scores) in (0, len(keys)), "the tokens do not match their scores")
        more = {
            "rows": stored.numbers("rows", 0, rows, len(keys)),
            "longest": stored.numbers("longest", 1, 257, 1),
            "respelled": stored.numbers("respelled", 0, 0x110000, int(lengths.sum())),
        }
        tensors = {"keys": keys, "changed": changed, "lengths": lengths, "scores": scores}
        return cls(tensors | more | source_in(stored))


class Subwords:
    """Any tokenizer.json, run by the `tokenizers` library. Unknown tokens are dropped."""

    kind: ClassVar[str] = "tokenizer"

    def __init__(self, config: str) -> None:
        from tokenizers import Tokenizer

        self._config = config
        self.tokenizer = Tokenizer.from_str(config)
        self.tokenizer.no_padding()
        self.tokenizer.no_truncation()
        parsed = json.loads(config)
        # Byte-level vocabularies mark the start of a word by the space before it.
        self.prefix = " " if "ByteLevel" in json.dumps(parsed.get("pre_tokenizer")) else ""
        self.unknown = parsed["model"].get("unk_id")
        if token := parsed["model"].get("unk_token"):
            self.unknown = self.tokenizer.token_to_id(token)
        self.rows: int = max(self.tokenizer.get_vocab().values(), default=-1) + 1

    def cut(self, words: Words) -> Ragged:
        # One word at a time: the library's batch calls start threads of their own.
        encode = self.tokenizer.encode
        rows = [encode(self.prefix + w, add_special_tokens=False).ids for w in words.strings()]
        lengths = np.fromiter(map(len, rows), np.int64, len(rows))
        ids = Ragged(np.fromiter(chain.from_iterable(rows), np.int32), starts_of(lengths))
        return ids if self.unknown is None else ids.keep(ids.values != self.unknown)

    def tensors(self) -> Tensors:
        return {"config": np.frombuffer(self._config.encode(), np.uint8)}

    @classmethod
    def restore(cls, stored: Stored, rows: int) -> Self:
        config = stored.array("config", np.uint8, None).tobytes()
        try:
            library = cls(config.decode())
        except Exception as error:  # `tokenizers` raises nothing more specific.
            raise DamageError(f"the tokenizer cannot be read ({error})") from error
        require(library.rows <= rows, "the tokenizer has more tokens than the table has rows")
        return library


KINDS: dict[str, type[WordTokenizer]] = {
    kind.kind: kind for kind in (WholeWords, BytePairs, ListedTokens, Subwords)
}
