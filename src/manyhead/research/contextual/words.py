"""From texts to words, and through a network to their vectors."""

import re
from collections.abc import Callable, Sequence

import torch
from torch import Tensor

from manyhead.model.family import WordVectors

_BATCH = 128
# Both networks learned from tokenised text. In text that is not, these marks cling to a word.
_MARK = re.compile(r"(?<=\w)[,;:](?= )|(?<=\w)[.!?]$")


@torch.no_grad()
def word_vectors(
    network: Callable[[list[list[str]]], Sequence[Tensor]], texts: list[str]
) -> list[WordVectors]:
    """`network` gives a row for each word of each sentence, and is given no empty one."""
    sentences = [_MARK.sub(r" \g<0>", text).split() for text in texts]
    states = [
        rows.cpu().numpy()
        for first in range(0, len(sentences), _BATCH)
        for rows in network([words or ["."] for words in sentences[first : first + _BATCH]])
    ]
    return [(words, rows[: len(words)]) for words, rows in zip(sentences, states, strict=True)]
