"""From texts and pairs to the encoder's tokens, in windows that it can read at once."""

import re
from itertools import chain, groupby
from typing import Any

import numpy as np

from manyhead.arrays import Array, Ragged, starts_of
from manyhead.embeddings.sentence_modules import plain_tokenizer
from manyhead.inputs import Inputs

_TOKEN_CHARACTERS = 20  # Generous. The rest of a very long text is seldom tokenised.


class Windows:
    """A token is written as twice its id, plus its type: 1 for some in a pair's second text.

    An input's windows follow each other, and all but the last are full. A pair is one joined
    text. If it does not fit, each window has the next part of its longer side, beside the shorter
    side or a part that slides along it. Every window has the prompt before its first text.
    """

    def __init__(
        self, tokenizer: str, window: int, max_tokens: int, prompt: str, rounds_down: bool
    ) -> None:
        """With `rounds_down`, `max_tokens` counts whole windows, special tokens included."""
        self._tokenizer = plain_tokenizer(tokenizer)
        self._tokenizer.encode_special_tokens = True  # A "[SEP]" in a text is only text.
        self.window = min(window, max_tokens) if rounds_down else window
        self._max_tokens, self._rounds_down = max_tokens, rounds_down
        self._characters = _TOKEN_CHARACTERS * max_tokens
        self._templates = self._template("a"), self._template("a", "a")
        self.tokens: int = max(self._tokenizer.get_vocab().values()) + 1
        self._unknown = _unknown_id(self._tokenizer, tokenizer)
        # A prompt's last space may belong to the text's first token.
        self._prompt, self._prompt_tokens = prompt, len(self._encoded(prompt.rstrip()))
        if self._prompt_tokens > self.window // 2:
            raise ValueError("its prompt fills over half of a window")

    def read(self, inputs: Inputs) -> Ragged:
        """Return each input's tokens."""
        tokens = [self._input(texts)[0] for texts in Inputs.of(inputs).rows()]
        starts = starts_of(np.fromiter(map(len, tokens), np.int64))
        return Ragged(np.fromiter(chain.from_iterable(tokens), np.int32), starts)

    def truncated(self, inputs: Inputs) -> Array:
        return np.fromiter((self._input(texts)[1] for texts in Inputs.of(inputs).rows()), bool)

    def unreadable(self, texts: list[str]) -> Array:
        """Mark the texts that are mostly unknown to the tokenizer.

        That is counted in characters, since a sentence without spaces can be one unknown token.
        """
        marks = np.zeros(len(texts), bool)
        for row, text in enumerate(texts):
            encoded = self._encoded(text[: self._characters])
            if self._unknown in (ids := encoded.ids):
                lengths = np.diff(encoded.offsets)[:, 0]
                marks[row] = 2 * lengths[np.equal(ids, self._unknown)].sum() > lengths.sum()
        return marks

    def of(self, texts: tuple[str, ...]) -> list[Array]:
        """Return the windows of one input."""
        tokens = np.array(self._input(texts)[0], np.int32)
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

    def _input(self, texts: tuple[str, ...]) -> tuple[list[int], bool]:
        """Return an input's tokens, and whether it was cut."""
        template = self._templates[len(texts) - 1]
        sides = [self._ids(self._prompt + texts[0]), *map(self._ids, texts[1:])]
        prompt, sides[0] = sides[0][: self._prompt_tokens], sides[0][self._prompt_tokens :]
        room = self.window - len(prompt) - sum(len(special) for *_, special in template)
        longer = int(len(sides[-1]) > len(sides[0]))
        long, short = sides[longer], sides[1 - longer] if sides[1:] else []

        most_short = room // 2 if self._rounds_down else self._max_tokens
        beside = min(len(short), most_short, room - room // 2)
        step = room - beside
        most_long = self._max_tokens // self.window * step if self._rounds_down else most_short
        cut = len(long) > most_long or len(short) > most_short
        cut |= self._rounds_down and any(len(text) > self._characters for text in texts)
        long, short = long[:most_long], short[:most_short]

        tokens, windows = [], -(-len(long) // step) or 1
        for n in range(windows):
            first = n * (len(short) - beside) // max(windows - 1, 1)
            parts = {longer: long[n * step : (n + 1) * step], 1 - longer: short[first:][:beside]}
            parts[0] = prompt + parts[0]
            for side, kind, special in template:
                tokens += special if side is None else [2 * token + kind for token in parts[side]]
        return tokens or [0], cut

    def _ids(self, text: str) -> list[int]:
        """Return more than `max_tokens` ids, if the text has them."""
        characters = self._characters
        while True:
            ids = self._encoded(text[:characters]).ids
            enough = len(ids) > self._max_tokens + self._prompt_tokens
            if enough or characters >= len(text) or self._rounds_down:
                return ids
            characters *= 4

    def _encoded(self, text: str) -> Any:
        valid = text.encode("utf-8", "replace").decode()
        return self._tokenizer.encode(valid, add_special_tokens=False)


def _unknown_id(tokenizer: Any, content: str) -> int:
    """Return -1 for a tokenizer that knows every character."""
    if name := getattr(tokenizer.model, "unk_token", None):
        return tokenizer.token_to_id(name)
    unigram = re.search(r'"unk_id":\s*(\d+)', content)  # The library has no accessor for it.
    return int(unigram[1]) if unigram else -1
