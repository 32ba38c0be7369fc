"""Whatever can be measured: our models, static embeddings, other models, and functions."""

import os
from collections.abc import Callable, Hashable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np

from manyhead.arrays import Array
from manyhead.embeddings.mean_pooling import MeanPooling
from manyhead.errors import DataError, SettingError, require_extra
from manyhead.model.family import WordVectors
from manyhead.model.loading import MANIFEST, load
from manyhead.model.model import Model
from manyhead.model.registry import capabilities_of
from manyhead.research.untrained import without_tasks
from manyhead.storage.hub import FetchError, Repository, is_hub_name
from manyhead.training.vectors import is_table_name, load_table

_BATCH = 2048
_LARGEST = 1e6  # Features are products of two numbers, and their squares must fit a float32.
_WORDS = "words:"


@dataclass
class SentenceEncoder:
    """Checks what an encoder returns, and keeps it, so that each text is embedded once."""

    name: str
    embed: Callable[[list[str]], Any] | None  # Without one, a text is the mean of its words.
    embed_words: Callable[[list[str]], list[WordVectors]] | None = None
    attended: bool = False  # Whether transfer tasks pool its words by an attention of their own.
    model: Model | None = None
    part: str = ""
    source: Hashable = None  # The same for encoders that were given alike.
    _vectors: dict[str, Array] = field(default_factory=dict)
    _words: dict[str, WordVectors] = field(default_factory=dict)

    def vectors(self, texts: Sequence[str]) -> Array:
        for batch in _batches(texts, self._vectors):
            if self.embed is None:
                output: Any = [_mean(states) for _, states in self.words(batch)]
            else:
                output = self.embed(batch)
            self._vectors.update(zip(batch, self._checked(output, batch), strict=True))
        return np.array([self._vectors[text] for text in texts])

    def words(self, texts: Sequence[str]) -> list[WordVectors]:
        assert self.embed_words is not None
        for batch in _batches(texts, self._words):
            for text, (words, states) in zip(batch, self.embed_words(batch), strict=True):
                self._words[text] = words, states.astype(np.float16)
        return [self._words[text] for text in texts]

    def forget(self) -> None:
        self._vectors.clear()
        self._words.clear()

    def _checked(self, output: Any, texts: list[str]) -> Array:
        wanted = f"It must return one vector for each text, here {len(texts):,}, all of one length."
        try:
            vectors = np.array(output.tolist() if hasattr(output, "detach") else output, np.float32)
        except (TypeError, ValueError) as error:
            raise DataError(f"The encoder {self.name!r} returned no array. {wanted}") from error
        width = len(next(iter(self._vectors.values()), vectors.T if vectors.ndim else ()))
        if vectors.shape != (len(texts), width) or not width:
            raise DataError(
                f"The encoder {self.name!r} returned the shape {vectors.shape}. {wanted}"
            )
        if len(bad := np.flatnonzero(~(np.abs(vectors) < _LARGEST).all(axis=1))):
            raise DataError(
                f"The encoder {self.name!r} returned NaN or a huge number for "
                f"{texts[bad[0]]!r:.60}. Mend it; for an empty text, zeros will do."
            )
        return vectors


Joined: TypeAlias = tuple[SentenceEncoder, ...]


def joined_vectors(system: Joined, texts: Sequence[str]) -> Array:
    return np.hstack([encoder.vectors(texts) for encoder in system])


def _batches(texts: Sequence[str], known: Mapping[str, Any]) -> list[list[str]]:
    new = sorted((text for text in dict.fromkeys(texts) if text not in known), key=len)
    return [new[first : first + _BATCH] for first in range(0, len(new), _BATCH)]


def _mean(states: Array) -> Array:
    return states.sum(axis=0, dtype=np.float32) / max(len(states), 1)


def systems_of(given: Any, part: str, trust_code: bool = False) -> dict[str, Joined]:
    """A list or a mapping is several systems, and a tuple or `A+B` is one of joined encoders."""
    entries = given if isinstance(given, list) else [given]
    entries = [*given.values()] if isinstance(given, Mapping) else entries
    systems = [tuple(encoder_of(p, part, trust_code) for p in _pieces(entry)) for entry in entries]
    if not (systems and all(systems)):
        raise SettingError("No encoder was given. Give at least one.")
    names = (
        [*given] if isinstance(given, Mapping) else ["+".join(e.name for e in s) for s in systems]
    )
    names = [f"{name} {n}" if names.count(name) > 1 else name for n, name in enumerate(names, 1)]
    return dict(zip(names, systems, strict=True))


def _pieces(entry: Any) -> Sequence[Any]:
    if isinstance(entry, str) and not os.path.lexists(entry):
        return entry.split("+")
    return entry if isinstance(entry, tuple) else [entry]


def encoder_of(given: Any, part: str = "shared", trust_code: bool = False) -> SentenceEncoder:
    source = os.fspath(given) if isinstance(given, str | os.PathLike) else id(given)
    return replace(_opened(given, part, trust_code), source=source)


def _opened(given: Any, part: str, trust_code: bool) -> SentenceEncoder:
    if isinstance(given, Model):
        return of_model("model", given, part)
    if not isinstance(given, str | os.PathLike):
        embed = getattr(given, "encode", given)
        if not callable(embed):
            raise SettingError(
                f"A {type(given).__name__} is no encoder. Give a model, a path, a hub name, or a "
                "function from a list of strings to an array."
            )
        return SentenceEncoder(getattr(given, "__name__", type(given).__name__), embed)
    name = place = os.fspath(given)
    if name.startswith(("elmo:", "cove:")) and not os.path.lexists(name):
        return SentenceEncoder(name, None, _published(name), True)
    if attended := name.startswith(_WORDS) and not os.path.lexists(name):
        place = name.removeprefix(_WORDS)
    if "#" in place and not os.path.lexists(place):
        place, _, part = place.rpartition("#")
    if Path(place, MANIFEST).expanduser().exists():
        return of_model(name, load(place, trust_code=trust_code), part, attended)
    if attended:
        return SentenceEncoder(name, None, without_tasks("transformer", place).embed_words, True)
    if _is_transformer(place):
        require_extra("research", f"The encoder {name!r}", "sentence_transformers")
        from sentence_transformers import SentenceTransformer

        repo = Repository(place)
        model = SentenceTransformer(repo.name, revision=repo.revision, trust_remote_code=False)
        return SentenceEncoder(name, partial(model.encode, show_progress_bar=False))
    if place in ("", "none") or not (
        is_table_name(place) or is_hub_name(place) or Path(place).expanduser().exists()
    ):
        raise SettingError(
            f"Cannot find the encoder {name!r}. Give a model's folder, a sentence-transformers "
            "folder or hub name, or anything that --vectors takes."
        )
    return SentenceEncoder(name, partial(MeanPooling(load_table(place)).embed, normalize=False))


def _published(name: str) -> Callable[[list[str]], list[WordVectors]]:
    """Open `elmo:WEIGHTS`, `elmo:WEIGHTS,OPTIONS` or `cove:WEIGHTS,GLOVE`."""
    kind, _, places = name.partition(":")
    files = [Path(place).expanduser() for place in places.split(",")]
    form = "elmo:WEIGHTS or elmo:WEIGHTS,OPTIONS" if kind == "elmo" else "cove:WEIGHTS,GLOVE"
    if len(files) not in (2, 1 + (kind == "cove")):
        raise SettingError(f"Write the encoder {name!r} as {form}.")
    for file in (file for file in files if not file.is_file()):
        raise SettingError(f"The encoder {name!r} names {file}, which is no file. Write {form}.")
    require_extra("research", f"The encoder {name!r}", "torch", "h5py")
    from manyhead.research.contextual import cove, elmo, words

    return partial(words.word_vectors, (elmo.Elmo if kind == "elmo" else cove.Cove)(*files))


def of_model(name: str, model: Model, part: str, attended: bool = False) -> SentenceEncoder:
    model.embed([""], part)  # A part that it lacks is refused now.
    kind = model.family.encoder
    if attended:
        model.embed_words([""], part)
    words = (
        partial(model.embed_words, part=part) if capabilities_of(kind).contextual_words else None
    )
    embed = partial(model.embed, part=part, normalize=False)
    return SentenceEncoder(name, embed, words, attended or kind == "biattention", model, part)


def _is_transformer(place: str) -> bool:
    # Loading it as static embeddings will say what is wrong.
    with suppress(FetchError, OSError, ValueError, AttributeError):
        return Repository(place).json("config.json").get("model_type") not in (None, "model2vec")
    return False
