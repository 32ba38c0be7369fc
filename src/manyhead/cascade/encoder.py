"""The shared encoder: a vector for each input, as the mean of its tokens' states."""

import hashlib
import threading
from functools import cached_property
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from pydantic import Field

from manyhead.arrays import Array, Ragged, Tensors
from manyhead.cascade.checkpoint import Checkpoint, Sizes
from manyhead.cascade.windows import Windows
from manyhead.data.dataset import Inputs
from manyhead.parallel import thread_map
from manyhead.progress import log
from manyhead.settings import Settings
from manyhead.storage.tensors import DamageError, Stored, require

if TYPE_CHECKING:
    from manyhead.cascade.graph import Graph

_CHUNK = 16  # Inputs that a thread takes at a time.


class EncoderConfig(Settings):
    sizes: Sizes
    max_tokens: int = Field(ge=16)
    quantized: bool = False
    joins_pairs: bool = False  # Whether it was tuned on pairs, and so can compare their sides.


class Encoder:
    def __init__(self, config: EncoderConfig, weights: Tensors, tokenizer: str) -> None:
        self.config, self.weights, self._tokenizer = config, weights, tokenizer
        self._graph: Graph | None = None
        self._building, self._warned = threading.Lock(), False
        try:
            self.windows = Windows(tokenizer, config.sizes.window, config.max_tokens)
        except Exception as error:  # `tokenizers` raises nothing more specific.
            raise DamageError(f"its tokenizer cannot be used ({error})") from error
        require(self.windows.tokens <= config.sizes.tokens, "it has more tokens than embeddings")

    def __reduce__(self) -> tuple[Any, ...]:
        return Encoder, (self.config, self.weights, self._tokenizer)

    @classmethod
    def of(cls, checkpoint: Checkpoint, max_tokens: int) -> Self:
        config = EncoderConfig(sizes=checkpoint.sizes, max_tokens=max_tokens)
        return cls(config, checkpoint.weights, checkpoint.tokenizer)

    def changed(self, weights: Tensors | None = None, **config: bool) -> "Encoder":
        """Return a copy with some other weights or settings."""
        all_weights = self.weights | (weights or {})
        encoder = Encoder(self.config.model_copy(update=config), all_weights, self._tokenizer)
        encoder._warned = self._warned
        return encoder

    @cached_property
    def fingerprint(self) -> str:
        digest = hashlib.sha256(self.config.model_dump_json().encode())
        for _, array in sorted(self.tensors().items()):
            digest.update(np.ascontiguousarray(array).data)
        return digest.hexdigest()

    def read(self, inputs: Inputs) -> Ragged:
        tokens, cut = self.windows.read(inputs)
        if cut and not self._warned:
            self._warned = True
            log.warning(
                f"The encoder reads only about the first {self.config.max_tokens:,} tokens of a "
                f"text, and {self.windows.window // 2} of a pair's shorter one. The fast stage "
                "reads on. Train with a higher max_tokens to read more."
            )
        return tokens

    def vectors(self, inputs: Inputs) -> Array:
        """Return a float32 row for each text or joined pair."""
        out = np.empty((len(inputs), self.config.sizes.width), np.float32)

        def fill(first: int) -> None:
            graph, (values, starts) = self._built(), self.read(inputs[first : first + _CHUNK])
            for row, tokens in enumerate(np.split(values, starts[1:-1]), first):
                sums = [graph.states(window).sum(axis=0) for window in self.windows.split(tokens)]
                out[row] = sum(sums) / np.float32(len(tokens))

        for _ in thread_map(fill, range(0, len(inputs), _CHUNK), -(-len(inputs) // _CHUNK)):
            pass
        return out

    def _built(self) -> "Graph":
        """A process that escalates no row never imports ONNX Runtime."""
        with self._building:
            if self._graph is None:
                from manyhead.cascade.graph import Graph

                self._graph = Graph(self.config.sizes, self.weights, self.config.quantized)
        return self._graph

    def tensors(self) -> Tensors:
        return {**self.weights, "tokenizer": np.frombuffer(self._tokenizer.encode(), np.uint8)}

    @classmethod
    def restore(cls, config: EncoderConfig, stored: Stored) -> Self:
        require(config.sizes.width % config.sizes.heads == 0, "its encoder's sizes are invalid")
        shapes = config.sizes.shapes().items()
        weights = {name: stored.array(name, np.float16, *shape) for name, shape in shapes}
        tokenizer = stored.array("tokenizer", np.uint8, None).tobytes().decode("utf-8", "replace")
        return cls(config, weights, tokenizer)
