"""The three ways in which a word is cut into rows of a pretrained table."""

from functools import cached_property
from itertools import chain
from typing import Any, ClassVar, Protocol, Self

import numpy as np

from manyhead.arrays import Array, Ragged, Tensors, starts_of
from manyhead.kernels import bpe
from manyhead.kernels.words import WORD_BYTES
from manyhead.tensors import DamageError, Stored, require
from manyhead.text.keys import KeyIndex
from manyhead.text.lexicon import Words


class Pieces(Protocol):
    kind: ClassVar[str]

    def cut(self, words: Words) -> Ragged:
        """Return the table rows of each word, as int32."""

    def tensors(self) -> Tensors: ...

    @classmethod
    def restore(cls, stored: Stored, rows: int) -> Self: ...


class WholeWords:
    """One row for each listed word, and none for any other, as in GloVe."""

    kind: ClassVar[str] = "words"

    def __init__(self, keys: Array) -> None:
        self._index = KeyIndex.of(keys)

    def cut(self, words: Words) -> Ragged:
        rows = self._index.find(words.keys)
        return Ragged(rows[rows >= 0], starts_of(rows >= 0))

    def tensors(self) -> Tensors:
        return {"keys": self._index.keys}

    @classmethod
    def restore(cls, stored: Stored, rows: int) -> Self:
        keys = stored.keys("keys")
        require(len(keys) == rows, "the word list does not match the table")
        return cls(keys)


class BytePairs:
    """SentencePiece's byte-pair encoding with byte fallback, compiled. WordLlama uses it."""

    kind: ClassVar[str] = "bpe"

    def __init__(self, characters: Array, byte_ids: Array, merges: Array) -> None:
        self._characters, self._byte_ids, self._merges = characters, byte_ids, merges

    @classmethod
    def from_config(cls, model: dict[str, Any]) -> Self:
        """Build from the `model` section of a tokenizer.json."""
        vocabulary = model["vocab"]
        singles = {ord(token): row for token, row in vocabulary.items() if len(token) == 1}
        characters = np.full(max(singles) + 1, -1, np.int32)
        characters[list(singles)] = list(singles.values())
        byte_ids = [vocabulary[f"<0x{byte:02X}>"] for byte in range(256)]
        pairs = (merge.split(" ") if isinstance(merge, str) else merge for merge in model["merges"])
        merges = [(vocabulary[a], vocabulary[b], vocabulary[a + b]) for a, b in pairs]
        return cls(characters, np.array(byte_ids, np.int32), np.array(merges, np.int32))

    @cached_property
    def _merge_slots(self) -> Array:
        keys = np.empty(len(self._merges), np.uint64)
        bpe.merge_keys(self._merges, keys)
        return KeyIndex.of(keys).slots

    def cut(self, words: Words) -> Ragged:
        out = np.empty(4 * (len(words.points.values) + len(words.keys)), np.int32)
        starts = np.empty(len(words.keys) + 1, np.int64)
        ranks = np.empty(2 * WORD_BYTES, np.int64)
        tables = self._characters, self._byte_ids, self._merges, self._merge_slots
        bpe.encode(*words.points, *tables, ranks, out, starts)
        return Ragged(out[: starts[-1]], starts)

    def tensors(self) -> Tensors:
        return {"characters": self._characters, "bytes": self._byte_ids, "merges": self._merges}

    @classmethod
    def restore(cls, stored: Stored, rows: int) -> Self:
        return cls(
            stored.numbers("characters", -1, rows, None),
            stored.numbers("bytes", 0, rows, 256),
            stored.numbers("merges", 0, rows, None, 3),
        )


class Subwords:
    """Any tokenizer.json, run by the `tokenizers` library. Unknown tokens are dropped."""

    kind: ClassVar[str] = "tokenizer"

    def __init__(self, config: str) -> None:
        import json

        from tokenizers import Tokenizer

        self._config = config
        self._tokenizer = Tokenizer.from_str(config)
        self._tokenizer.no_padding()
        self._tokenizer.no_truncation()
        parsed = json.loads(config)
        # Byte-level vocabularies mark the start of a word by the space before it.
        self._prefix = " " if "ByteLevel" in json.dumps(parsed.get("pre_tokenizer")) else ""
        self._unknown = parsed["model"].get("unk_id")
        if token := parsed["model"].get("unk_token"):
            self._unknown = self._tokenizer.token_to_id(token)
        self.rows: int = max(self._tokenizer.get_vocab().values(), default=-1) + 1

    def cut(self, words: Words) -> Ragged:
        # One word at a time: the library's batch calls start threads of their own.
        encode = self._tokenizer.encode
        rows = [encode(self._prefix + w, add_special_tokens=False).ids for w in words.strings()]
        lengths = np.fromiter(map(len, rows), np.int64, len(rows))
        pieces = Ragged(np.fromiter(chain.from_iterable(rows), np.int32), starts_of(lengths))
        return pieces if self._unknown is None else pieces.keep(pieces.values != self._unknown)

    def tensors(self) -> Tensors:
        return {"config": np.frombuffer(self._config.encode(), np.uint8)}

    @classmethod
    def restore(cls, stored: Stored, rows: int) -> Self:
        config = stored.array("config", np.uint8, None).tobytes()
        try:
            pieces = cls(config.decode())
        except Exception as error:  # `tokenizers` raises nothing more specific.
            raise DamageError(f"the tokenizer cannot be read ({error})") from error
        require(pieces.rows <= rows, "the tokenizer has more tokens than the table has rows")
        return pieces


KINDS: dict[str, type[Pieces]] = {kind.kind: kind for kind in (WholeWords, BytePairs, Subwords)}
