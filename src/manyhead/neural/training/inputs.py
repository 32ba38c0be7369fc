"""What stands before a network in training: word vectors, or a transformer's tokens."""

from collections.abc import Mapping
from typing import Any, Protocol

import numpy as np

from manyhead.embeddings.static import EmbeddingTable
from manyhead.neural.dan_runner import DanRunner
from manyhead.neural.devices import Team, seeded
from manyhead.neural.family import Member, Runner
from manyhead.neural.network import Network
from manyhead.neural.protocols import Shape
from manyhead.neural.seeds import seed_of
from manyhead.neural.settings import NeuralSettings
from manyhead.neural.torch_runner import TorchRunner, arrays_of
from manyhead.neural.training.corpus import Corpus
from manyhead.neural.training.objective import Objective
from manyhead.neural.vocabulary import Reader, Vocabulary
from manyhead.storage.tensors import Stored


class InputLayer(Protocol):
    """Reads the corpus when it is made, builds a network on that, and packs it up when trained."""

    @property
    def reader(self) -> Reader: ...

    def network(self, tasks: Mapping[str, Shape], inputs: int) -> Network: ...

    def member(self, objective: Objective, team: Team) -> Member: ...


class Words:
    """Reads a corpus into word vectors, and afterwards keeps those that were tuned."""

    def __init__(
        self, corpus: Corpus, table: EmbeddingTable, settings: NeuralSettings, own: Any, seed: int
    ) -> None:
        self._settings, self._own, self._seed = settings, own, seed
        self.reader = Vocabulary.untuned(table, settings, settings.word_width)
        corpus.read, keys = self.reader.read_with_keys(corpus.texts)
        ids, vectors = corpus.read.ids, corpus.read.vectors
        self._tuned = np.zeros(0, np.int32)
        if settings.tune:
            self._tuned = np.setdiff1d(ids.values[: ids.starts[corpus.tuning_texts]], [0])
        self._keys = keys[self._tuned - 1]
        self._spellings = list(map(corpus.read.spell, self._tuned.tolist()))
        unknown = self._tuned[~vectors[self._tuned].any(axis=1)]
        bound = np.sqrt(6 / (len(self._tuned) + vectors.shape[1]))  # Xavier's.
        rng = np.random.default_rng(seed_of(seed, "words"))
        vectors[unknown] = rng.uniform(-bound, bound, (len(unknown), vectors.shape[1]))

    def network(self, tasks: Mapping[str, Shape], inputs: int) -> Network:
        return Network(self._settings, tasks, inputs, self._own, self._seed)

    def member(self, objective: Objective, team: Team) -> Member:
        network, words = objective.network, objective.words.detach().cpu().numpy()
        runner: Runner = TorchRunner(network, team.device)
        if self._settings.encoder == "dan":
            weights = Stored(arrays_of(network))
            runner = DanRunner(weights, self._settings, network.tasks, words.shape[1])
        reader = self.reader.tuned(self._keys, words[self._tuned], self._spellings)
        return Member(reader, runner, (*network.tasks,))


class Pretrained:
    def __init__(
        self, corpus: Corpus, table: EmbeddingTable, settings: NeuralSettings, own: Any, seed: int
    ) -> None:
        from manyhead.neural.encoders.transformer import pretrained

        self._settings, self._seed = settings, seed
        with seeded(seed, "transformer"):
            self.reader, self._own = pretrained(settings.pretrained, settings.max_words)
        self._own.requires_grad_(settings.tune)
        corpus.read = self.reader.read(corpus.texts)

    def network(self, tasks: Mapping[str, Shape], inputs: int) -> Network:
        return Network(self._settings, tasks, inputs, self._own, self._seed)

    def member(self, objective: Objective, team: Team) -> Member:
        network = objective.network
        return Member(self.reader, TorchRunner(network, team.device), (*network.tasks,))
