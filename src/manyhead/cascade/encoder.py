"""The shared encoder: a vector for each input, pooled from its tokens' states."""

import hashlib
import threading
from collections.abc import Callable
from functools import reduce
from itertools import pairwise
from typing import TYPE_CHECKING, Any, Self, TypeAlias, TypeVar
from weakref import WeakKeyDictionary

import numpy as np
from pydantic import Field

from manyhead.arrays import Array, Tensors
from manyhead.cascade.adapter import Adapter
from manyhead.cascade.checkpoint import Checkpoint, Sizes
from manyhead.cascade.forks import delaying_forks
from manyhead.cascade.windows import Windows
from manyhead.embeddings.sentence_modules import SentenceModules
from manyhead.inputs import Inputs
from manyhead.parallel import cached_property, thread_map
from manyhead.settings import Settings
from manyhead.storage.tensors import DamageError, Stored, require

if TYPE_CHECKING:
    from manyhead.cascade.graph import Graph

Private: TypeAlias = Adapter | None  # A task's own change to the top layers.
_Result = TypeVar("_Result")

_CHUNK = 16  # Inputs that a thread takes at a time.


class EncoderConfig(Settings):
    sizes: Sizes
    max_tokens: int = Field(ge=16)
    quantized: bool = False
    joins_pairs: bool = False  # Whether it was tuned on pairs, and so can compare their sides.
    modules: SentenceModules = Field(default_factory=SentenceModules)
    rounds_down: bool = True  # As in `Windows`. So it is in models of format 2.


class SharedEncoder:
    def __init__(self, config: EncoderConfig, weights: Tensors, tokenizer: str) -> None:
        self.config, self.weights, self.tokenizer = config, weights, tokenizer
        self._shared: dict[range, Graph] = {}
        self._private: WeakKeyDictionary[Adapter, dict[range, Graph]] = WeakKeyDictionary()
        self._building = threading.Lock()
        sizes, modules = config.sizes, config.modules
        self.width = modules.width(sizes.width)
        self.dense = {k: weights[k].astype(np.float32) for k in modules.shapes(sizes.width)}
        self._types, self._positions = (
            weights[k].astype(np.float32) for k in ("types", "positions")
        )
        try:
            self.windows = Windows(
                tokenizer, sizes.window, config.max_tokens, modules.prompt, config.rounds_down
            )
        except Exception as error:  # `tokenizers` raises nothing more specific.
            raise DamageError(f"its tokenizer cannot be used ({error})") from error
        require(self.windows.tokens <= config.sizes.tokens, "it has more tokens than embeddings")

    def __reduce__(self) -> tuple[Any, ...]:
        return SharedEncoder, (self.config, self.weights, self.tokenizer)

    @classmethod
    def of(cls, checkpoint: Checkpoint, max_tokens: int) -> Self:
        sizes, weights, tokenizer, modules = checkpoint
        config = EncoderConfig(
            sizes=sizes, max_tokens=max_tokens, modules=modules, rounds_down=False
        )
        return cls(config, weights, tokenizer)

    def changed(self, weights: Tensors | None = None, **config: bool) -> "SharedEncoder":
        """Return a copy with some other weights or settings."""
        all_weights = self.weights | (weights or {})
        return SharedEncoder(self.config.model_copy(update=config), all_weights, self.tokenizer)

    @cached_property
    def fingerprint(self) -> str:
        absent = {"modules", "rounds_down"} if self.config.rounds_down else None  # In format 2.
        digest = hashlib.sha256(self.config.model_dump_json(exclude=absent).encode())
        for _, array in sorted(self.tensors().items()):
            digest.update(np.ascontiguousarray(array).data)
        return digest.hexdigest()

    def vectors(self, inputs: Inputs, private: Private = None) -> Array:
        """Return a float32 row for each text or joined pair."""
        rows, out = [*Inputs.of(inputs).rows()], np.empty((len(inputs), self.width), np.float32)

        def fill(chunk: range) -> None:
            out[chunk] = [States(self, rows[row]).vector(private) for row in chunk]

        in_chunks(fill, len(rows))
        return out

    def embedded(self, tokens: Array) -> Array:
        """Return one window's states before the first layer."""
        states = self.weights["words"][tokens >> 1].astype(np.float32)
        states += self._types[tokens & 1]
        states += self._positions[: len(tokens)]
        return states

    def graph(self, layers: range, private: Private) -> "Graph":
        """A process that escalates no row never imports ONNX Runtime."""
        with self._building:
            graphs = self._private.setdefault(private, {}) if private else self._shared
            if layers not in graphs:
                from manyhead.cascade.graph import Graph

                weights = self.weights | (private.merged(self.weights) if private else {})
                graphs[layers] = Graph(self.config.sizes, weights, self.config.quantized, layers)
            return graphs[layers]

    def tensors(self) -> Tensors:
        return {**self.weights, "tokenizer": np.frombuffer(self.tokenizer.encode(), np.uint8)}

    @classmethod
    def restore(cls, config: EncoderConfig, stored: Stored) -> Self:
        require(config.sizes.width % config.sizes.heads == 0, "its encoder's sizes are invalid")
        shapes = (config.sizes.shapes() | config.modules.shapes(config.sizes.width)).items()
        weights = {name: stored.array(name, np.float16, *shape) for name, shape in shapes}
        tokenizer = stored.array("tokenizer", np.uint8, None).tobytes().decode("utf-8", "replace")
        return cls(config, weights, tokenizer)


class States:
    """One input on its way through the encoder. Each layer runs once, when it is first needed."""

    def __init__(self, encoder: SharedEncoder, texts: tuple[str, ...]) -> None:
        self._encoder, self._texts, self._sizes = encoder, texts, encoder.config.sizes
        self._windows: list[Array] = []  # Their tokens' states, after the last layer in `_means`.
        self._means: dict[int, Array] = {}
        self._vectors: dict[Private, Array] = {}

    def mean(self, layers: int) -> Array:
        """Return the mean state after so many layers: one of `Sizes.exits`, or none."""
        encoder = self._encoder
        if not self._windows:
            self._windows = [*map(encoder.embedded, encoder.windows.of(self._texts))]
        for start, stop in pairwise([0, *self._sizes.exits]):
            if stop <= layers and stop not in self._means:
                self._windows = [*map(encoder.graph(range(start, stop), None).run, self._windows)]
                self._means[stop] = np.concatenate(self._windows).mean(axis=0)
        return self._means[layers] if layers else np.concatenate(self._windows).mean(axis=0)

    def vector(self, private: Private) -> Array:
        if private not in self._vectors:
            self.mean(self._sizes.top.start)
            top, modules = (
                self._encoder.graph(self._sizes.top, private),
                self._encoder.config.modules,
            )
            sums = [modules.pooled_sum(top.run(window)) for window in self._windows]
            pooled = reduce(np.add, sums) / np.float32(sum(map(len, self._windows)))
            self._vectors[private] = modules.projected(pooled, self._encoder.dense)
        return self._vectors[private]


def in_chunks(work: Callable[[range], _Result], count: int) -> list[_Result]:
    """Share out the encoder's work on so many inputs among threads."""
    chunks = [range(count)[first : first + _CHUNK] for first in range(0, count, _CHUNK)]
    return [*thread_map(delaying_forks()(work), chunks, max(len(chunks), 1))]
