"""The encoders behind the rows of Ahmad et al.'s tables.

A row joins with `+` any encoders that are given by name, and at most one model. That is
`MODEL` for all its encoders, or `MODEL#PART` for one.
"""

import hashlib
import re
from collections.abc import Collection, Mapping
from dataclasses import replace
from functools import cache, lru_cache, partial
from itertools import chain
from pathlib import Path
from typing import Any

from manyhead.errors import SettingError
from manyhead.model.loading import MANIFEST, load
from manyhead.research.ahmad.source import ROWS, SourceTasks
from manyhead.research.encoders import Joined, SentenceEncoder, encoder_of, of_model, systems_of
from manyhead.research.experiment import Study
from manyhead.research.untrained import without_tasks
from manyhead.version import __version__

VECTORS = "vectors"  # The mean of the static embeddings that the models read.
WORDS = "words"  # The transformer's word vectors, pooled by attention.
MEAN = "transformer"  # Their mean.
UNTUNED = "untuned"  # The transformer as a model of ours starts from it.
RANDOM = "untrained"  # A BiLSTM with random weights,
WIDE = "untrained-x4"  # and as many as a shared-private model of three tasks has.

# As settings, these would reach the trained rows and not their controls.
_OPTIONS = {
    "vectors": "--vectors",
    "pretrained": "--transformer",
    "seed": "--seeds",
    "sharing": "--rows",
}


def model_of(row: str, also: Collection[str] = ()) -> str:
    """Return the model that a row reads, if any. Only such a row depends on the seed."""
    own = "+".join(p for p in row.split("+") if p not in (VECTORS, WORDS, MEAN, UNTUNED, *also))
    return RANDOM if own == WIDE else own.partition("#")[0]


class Systems:
    """Opens each given encoder once, and holds one model at a time, which it trains if it must."""

    def __init__(self, study: Study, transformer: str, also: Mapping[str, str]) -> None:
        for key in (key for key in _OPTIONS if key in study.settings):
            raise SettingError(f"This study sets {key} itself. Use {_OPTIONS[key]}, not --set.")
        self.source, self._also = SourceTasks(study, transformer), also
        self._given = {VECTORS: self.source.vectors, **also}
        self._given |= dict.fromkeys((WORDS, MEAN, UNTUNED), transformer)
        self._opened: dict[str, Joined] = {}
        self._held: dict[str, SentenceEncoder] = {}  # The parts of the latest model.
        self._parts, self._digest = lru_cache(1)(self._parts_of), cache(self._digest_of)

    def of(self, row: str, seed: int) -> Joined:
        given = [e for name in row.split("+") if name in self._given for e in self._open(name)]
        if not (model := model_of(row, self._also)):
            return (*given,)
        parts = self._held = self._parts(model, seed)
        if "#" in row or row == RANDOM:
            return *given, parts[row.partition("#")[2] or "shared"]
        return *given, *parts.values()

    def origin(self, row: str, seed: int) -> dict[str, Any]:
        """Return all that decides a row's results. They are kept under it."""
        model = model_of(row, self._also)
        names = [n for n in row.split("+") if n in self._given] + [VECTORS] * (model == RANDOM)
        return {
            "version": __version__,
            "given": [[self._given[name], *_stamps(self._given[name])] for name in names],
            "model": model
            and (self.source.hidden if model == RANDOM else self._digest(model, seed)),
            "bf16": bool(model or UNTUNED in names) and self.source.bf16,
        }

    def forget(self) -> None:
        """Free the vectors of the texts so far."""
        for encoder in chain(self._held.values(), *self._opened.values()):
            encoder.forget()

    def _open(self, name: str) -> Joined:
        if name not in self._opened:
            given = self._given[name]
            if name in self._also:
                (system,) = systems_of(given, "shared").values()
            elif name == MEAN:
                system = (replace(self._open(WORDS)[0], attended=False),)
            elif name == UNTUNED:
                model = without_tasks("transformer", given)
                system = (self._in_bf16(of_model(name, model, "shared")),)
            else:
                system = (encoder_of(f"words:{given}" if name == WORDS else given),)
            self._opened[name] = system
        return self._opened[name]

    def _parts_of(self, name: str, seed: int) -> dict[str, SentenceEncoder]:
        """Return a model's shared encoder, and any private ones."""
        if name == RANDOM:
            one = partial(without_tasks, "bilstm", self.source.vectors, self.source.hidden)
            parts = enumerate(("shared", *ROWS["all-private"].tasks), 4 * seed)
            encoders = {part: of_model(part, one(own), "shared") for own, part in parts}
        else:
            model = load(self.source.trained(name, seed))
            private = name in ROWS and ROWS[name].sharing in ("private", "adversarial")
            encoders = {p: of_model(p, model, p) for p in ("shared", *model.tasks * private)}
        return {part: self._in_bf16(encoder) for part, encoder in encoders.items()}

    def _digest_of(self, name: str, seed: int) -> str:
        return hashlib.sha256((self.source.trained(name, seed) / MANIFEST).read_bytes()).hexdigest()

    def _in_bf16(self, encoder: SentenceEncoder) -> SentenceEncoder:
        import torch

        from manyhead.neural.devices import chosen_device

        cast = torch.autocast(chosen_device().type, torch.bfloat16, self.source.bf16)
        words = encoder.embed_words and cast(encoder.embed_words)
        return replace(encoder, embed=cast(encoder.embed), embed_words=words)


def _stamps(encoder: str) -> list[int]:
    """Return when the files that an encoder names were last changed."""
    pieces = encoder, *re.split(r"(?:^|\+)(?:words|elmo|cove):|#[^+]*|[+,]", encoder)
    paths = (Path(piece).expanduser() for piece in pieces if piece)
    files = (file for path in paths for file in (path, *sorted(path.glob("*"))))
    return [file.stat().st_mtime_ns for file in files if file.is_file()]
