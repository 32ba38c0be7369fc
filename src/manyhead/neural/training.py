"""Training a neural model: read the texts, train each network, and score what it left out."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from manyhead.data.dataset import Dataset
from manyhead.model.batches import map_batches
from manyhead.model.family import HeldOut, Scored
from manyhead.neural.bag import BagRunner
from manyhead.neural.checkpoints import RunFolder
from manyhead.neural.corpus import Corpus, Split
from manyhead.neural.devices import Team, seeded
from manyhead.neural.family import Member, NeuralFamily, Runner, task_groups
from manyhead.neural.network import Network
from manyhead.neural.objective import Objective
from manyhead.neural.runner import TorchRunner, arrays_of
from manyhead.neural.sampling import seed_of
from manyhead.neural.settings import NeuralSettings
from manyhead.neural.trainer import Trainer
from manyhead.neural.vocabulary import Reader, Vocabulary
from manyhead.progress import Report, log
from manyhead.tensors import Stored
from manyhead.text.table import Table


def train(
    datasets: Sequence[Dataset],
    table: Table,
    settings: NeuralSettings,
    own: Any,
    main: str | None,
    seed: int,
    report: Report,
) -> tuple[NeuralFamily, dict[str, HeldOut]]:
    """`own` is the encoder as the user gave it: a name, a class or an object."""
    team = Team.join(settings.device)
    splits = {dataset.name: Split.of(dataset, seed) for dataset in datasets}
    groups = task_groups(list(splits), settings)
    members = []
    for number, names in enumerate(groups, 1):
        corpus = Corpus([splits[name] for name in names], settings.dev_rows, seed)
        build = _Transformer if settings.encoder == "transformer" else _Words
        front = build(corpus, table, settings, own, seed)
        if cut := corpus.read.cut:
            log.warning(
                f"{cut:,} texts are cut to their first {front.reader.limit:,} words or tokens. "
                "Raise max_words to read more, as far as the encoder allows."
            )
        shapes = {name: splits[name].shape for name in names}
        network = Network(settings, shapes, corpus.read.vectors.shape[1], front.own, seed)
        objective = Objective(network, corpus, settings, main, seed, team)
        if build is _Transformer and not (settings.tune or settings.has_private or settings.losses):
            objective.encode_once(report)

        suffix, stage = (f"-{number}", f"Training {names[0]}") if groups[1:] else ("", "Training")
        folder = RunFolder(settings, suffix, [corpus.digest(), main, seed], writes=team.rank == 0)
        Trainer(objective, settings, main, seed, team).run(folder, stage, report)

        runner: Runner = TorchRunner(network, team.device)
        if settings.encoder == "dan":
            runner = BagRunner(
                Stored(arrays_of(network)), settings, shapes, objective.words.shape[1]
            )
        members.append(Member(front.trained(objective), runner, names))

    shapes = {name: split.shape for name, split in splits.items()}
    units = {name: split.units for name, split in splits.items() if split.units}
    family = NeuralFamily(settings, table, members, shapes, units)
    held: dict[str, HeldOut] = {}
    for name, split in splits.items():
        report("Calibrating", len(held) / len(splits))
        held[name] = _held_out(family, split)
    report("Calibrating", 1)
    return family, held


class _Words:
    """Reads a corpus into word vectors, and afterwards keeps those that were tuned."""

    def __init__(
        self, corpus: Corpus, table: Table, settings: NeuralSettings, own: Any, seed: int
    ) -> None:
        self.own, self.reader = own, Vocabulary.untuned(table, settings, settings.word_width)
        corpus.read, keys = self.reader.read_with_keys(corpus.texts)
        ids, vectors = corpus.read.ids, corpus.read.vectors
        self._tuned = np.zeros(0, np.int32)
        if settings.tune:
            self._tuned = np.setdiff1d(ids.values[: ids.starts[corpus.tuning_texts]], [0])
        self._keys = keys[self._tuned - 1]
        unknown = self._tuned[~vectors[self._tuned].any(axis=1)]
        bound = np.sqrt(6 / (len(self._tuned) + vectors.shape[1]))  # Xavier's.
        rng = np.random.default_rng(seed_of(seed, "words"))
        vectors[unknown] = rng.uniform(-bound, bound, (len(unknown), vectors.shape[1]))

    def trained(self, objective: Objective) -> Reader:
        return self.reader.tuned(self._keys, objective.words.detach().cpu().numpy()[self._tuned])


class _Transformer:
    def __init__(
        self, corpus: Corpus, table: Table, settings: NeuralSettings, own: Any, seed: int
    ) -> None:
        from manyhead.neural.transformer import pretrained

        with seeded(seed, "transformer"):
            self.reader, self.own = pretrained(settings.pretrained, settings.max_words)
        self.own.requires_grad_(settings.tune)
        corpus.read = self.reader.read(corpus.texts)

    def trained(self, objective: Objective) -> Reader:
        return self.reader


def _held_out(family: NeuralFamily, split: Split) -> HeldOut:
    name, held = split.dataset.name, split.held
    batches = map_batches(lambda batch: family.scores(batch, [name])[0], held.inputs)
    scored = Scored(np.concatenate(list(batches)), held.targets, held.topics)
    if split.dataset.dev is None:
        return HeldOut(scored, None, method="sample")
    return HeldOut(Scored._make(None if array is None else array[:0] for array in scored), scored)
