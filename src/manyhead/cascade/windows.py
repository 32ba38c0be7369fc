"""From texts and pairs to the encoder's tokens, in windows that it can read at once."""

from itertools import chain, groupby
from typing import Any

import numpy as np
from tokenizers import Tokenizer

from manyhead.arrays import Array, Ragged, starts_of
from manyhead.data.dataset import Inputs

_TOKEN_CHARACTERS = 20  # Generous. The rest of a very long text is not even tokenised.


class Windows:
    """A token is written as twice its id, plus its type: 1 for some in a pair's second text.

    An input's windows follow each other, and all but the last are full. A pair is one joined
    text. If it does not fit, its shorter side stands in every window beside a part of the longer.
    """

    def __init__(self, tokenizer: str, window: int, max_tokens: int) -> None:
        self._tokenizer = Tokenizer.from_str(tokenizer)
        self._tokenizer.no_padding()
        self._tokenizer.no_truncation()
        self._tokenizer.encode_special_tokens = True  # A "[SEP]" in a text is only text.
        self.window = min(window, max_tokens)
        self._most = max_tokens // self.window
        self._characters = _TOKEN_CHARACTERS * max_tokens
        self._templates = self._template("a"), self._template("a", "a")
        self.tokens: int = max(self._tokenizer.get_vocab().values()) + 1

    def read(self, inputs: Inputs) -> tuple[Ragged, int]:
        """Return each input's tokens, and how many inputs were too long to read whole."""
        found = [self._input(item) for item in inputs]
        starts = starts_of(np.array([len(tokens) for tokens, _ in found], np.int64))
        values = np.fromiter(chain.from_iterable(tokens for tokens, _ in found), np.int32)
        return Ragged(values, starts), sum(cut for _, cut in found)

    def split(self, tokens: Array) -> list[Array]:
        """Return the windows of one input."""
        return [tokens[at : at + self.window] for at in range(0, len(tokens), self.window)]

    def _template(self, *texts: Any) -> list[tuple[int | None, int, list[int]]]:
        """Return the runs of a joined text: each one's side, type, and special tokens if any."""
        joined = self._tokenizer.encode(*texts)
        marks = zip(joined.sequence_ids, joined.type_ids, joined.ids, strict=True)
        runs = [
            (side, min(kind, 1), [2 * token + min(kind, 1) for *_, token in run if side is None])
            for (side, kind), run in groupby(marks, lambda mark: mark[:2])
        ]
        if [side for side, *_ in runs if side is not None] != [*range(len(texts))]:
            raise ValueError("it gives no tokens for a letter")
        return runs

    def _input(self, item: Any) -> tuple[list[int], bool]:
        texts = [item] if isinstance(item, str) else item
        template, sides = self._templates[len(texts) - 1], [self._ids(text) for text in texts]
        cut = any(len(text) > self._characters for text in texts)
        room = self.window - sum(len(special) for *_, special in template)
        longer = int(len(sides[-1]) > len(sides[0]))
        if sides[1:]:
            cut |= len(sides[1 - longer]) > room // 2
            sides[1 - longer] = sides[1 - longer][: room // 2]
            room -= len(sides[1 - longer])
        whole, tokens = sides[longer], []
        for first in range(0, min(len(whole) or 1, self._most * room), room):
            sides[longer] = whole[first : first + room]
            for side, kind, special in template:
                tokens += special if side is None else [2 * token + kind for token in sides[side]]
        return tokens or [0], cut or len(whole) > self._most * room

    def _ids(self, text: str) -> list[int]:
        valid = text[: self._characters].encode("utf-8", "replace").decode()
        return self._tokenizer.encode(valid, add_special_tokens=False).ids
