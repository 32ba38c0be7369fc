"""The shared encoder: a vector for each input, pooled from its tokens' states."""

import hashlib
import threading
from collections.abc import Mapping
from functools import reduce
from typing import TYPE_CHECKING, Any, Self, TypeAlias
from weakref import WeakKeyDictionary

import numpy as np
from pydantic import Field

from manyhead.arrays import Array, Tensors
from manyhead.cascade.adapter import Adapter, top_layers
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
        self._dense = {k: weights[k].astype(np.float32) for k in modules.shapes(sizes.width)}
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
        both = self.vectors_by(inputs, {private: np.ones(len(inputs), bool)})[private]
        return np.ascontiguousarray(both[:, : self.width])

    def vectors_by(self, inputs: Inputs, marks: Mapping[Private, Array]) -> dict[Private, Array]:
        """Return the marked inputs' vectors under each adapter. The lower layers run only once.

        The mean of their states follows each vector.
        """
        inputs, modules, sizes = Inputs.of(inputs), self.config.modules, self.config.sizes
        rows = np.flatnonzero(np.any([*marks.values()], axis=0))
        out = {key: np.empty((len(rows), self.width + sizes.width), np.float32) for key in marks}

        @delaying_forks()
        def fill(first: int) -> None:
            from manyhead.cascade.graph import embedded

            values, starts = self.windows.read(inputs.take(rows[first : first + _CHUNK]))
            for row, tokens in enumerate(np.split(values, starts[1:-1]), first):
                windows = [embedded(self.weights, window) for window in self.windows.split(tokens)]
                if lower := range(top_layers(sizes).start):
                    windows = [*map(self._graph(lower, None).run, windows)]
                middle = np.concatenate([window["states"] for window in windows]).mean(axis=0)
                for private in (private for private in marks if marks[private][rows[row]]):
                    top = self._graph(top_layers(sizes), private)
                    sums = [modules.pooled_sum(top.run(window)["states"]) for window in windows]
                    pooled = reduce(np.add, sums) / np.float32(len(tokens))
                    out[private][row] = np.append(modules.projected(pooled, self._dense), middle)

        for _ in thread_map(fill, range(0, len(rows), _CHUNK), -(-len(rows) // _CHUNK)):
            pass
        return {private: vectors[marks[private][rows]] for private, vectors in out.items()}

    def _graph(self, layers: range, private: Private) -> "Graph":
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
