"""ELMo (Peters et al. 2018), from the two files that bilm-tf and AllenNLP read."""

from pathlib import Path
from typing import Literal, TypeAlias

import h5py
import torch
from pydantic import BaseModel, PositiveFloat, ValidationError
from torch import Tensor
from torch.nn import functional
from torch.nn.utils import rnn

from manyhead.errors import DataError
from manyhead.neural.devices import chosen_device
from manyhead.research.files import AGAIN, text_of
from manyhead.storage.guard import note_input

# By direction and layer, an LSTM's output and cell, with a row for each sentence or one for all.
States: TypeAlias = dict[tuple[int, int], tuple[Tensor, Tensor]]

_START, _END, _WORD_START, _WORD_END, _PADDING = range(256, 261)  # They follow the bytes.
_CHUNK = 512  # Words, whose convolutions fit in memory together.
_WARM_UP = (
    "The council met on Tuesday , and agreed to build a new bridge over the river .",
    "She said that it was too early to tell whether prices would rise again this year .",
    "Most of the people who saw the film liked it .",
)


class _Lstm(BaseModel):
    n_layers: int = 1
    cell_clip: PositiveFloat | None = None
    proj_clip: PositiveFloat | None = None
    use_skip_connections: bool


class _Characters(BaseModel):
    filters: list[tuple[int, int]]
    n_highway: int = 0
    max_characters_per_token: int
    activation: Literal["relu", "tanh"]


class _Options(BaseModel):
    lstm: _Lstm
    char_cnn: _Characters


class Elmo:
    """A word's vector is the mean of its layers, which is ELMo's mix before any task tunes it.

    The original carries its LSTMs' states from batch to batch, and so never met a sentence with
    states of zero. Here each starts from those that `_WARM_UP` leaves, whatever its batch.
    """

    def __init__(self, weights: Path, options: Path | None = None) -> None:
        self._device = chosen_device()
        self._weights = {name: w.to(self._device) for name, w in _read(weights).items()}
        options = options or _beside(weights)
        try:
            given = _Options.model_validate_json(text_of(options))
        except ValidationError as error:
            raise DataError(f"{options} does not hold ELMo's options. {AGAIN}") from error
        self._lstm, self._cnn = given.lstm, given.char_cnn
        self._warm: States = {}
        unlike = f"{weights} does not have the layers of {options}. Give the files of one ELMo."
        groups = {name.partition("/")[0] for name in self._weights}
        if sum(group.startswith("CNN_high_") for group in groups) != self._cnn.n_highway:
            raise DataError(unlike)
        try:
            for sentence in _WARM_UP:
                self._warm = self.layers([sentence.split()], self._warm)[1]
        except (KeyError, RuntimeError) as error:
            raise DataError(unlike) from error

    def __call__(self, sentences: list[list[str]]) -> list[Tensor]:
        return [layers.mean(dim=0) for layers in self.layers(sentences, self._warm)[0]]

    def layers(self, sentences: list[list[str]], before: States) -> tuple[list[Tensor], States]:
        """Return each sentence's vectors by layer and word, forward half first, and the states."""
        limit = self._cnn.max_characters_per_token - 2
        spelled = [
            [(_START,), *((*word.encode(errors="ignore")[:limit],) for word in words), (_END,)]
            for words in sentences
        ]
        numbers: dict[tuple[int, ...], int] = {}
        ids = [[numbers.setdefault(word, len(numbers)) for word in words] for words in spelled]
        rows = [[_WORD_START, *w, _WORD_END, *[_PADDING] * (limit - len(w))] for w in numbers]
        characters = torch.tensor(rows, device=self._device)
        words = torch.cat([self._words(some) for some in characters.split(_CHUNK)])

        after, halves = States(), []
        for direction, step in enumerate((1, -1)):
            packed = rnn.pack_sequence([words[own[::step]] for own in ids], enforce_sorted=False)
            layers = [packed.data]
            for layer in range(self._lstm.n_layers):
                inputs = packed._replace(data=layers[-1])
                outputs, after[direction, layer] = self._run(direction, layer, inputs, before)
                skip = self._lstm.use_skip_connections and layer > 0
                layers.append(outputs + layers[-1] if skip else outputs)
            halves.append(rnn.unpack_sequence(packed._replace(data=torch.stack(layers, dim=1))))
        joined = (torch.cat([a, b.flip(0)], dim=2) for a, b in zip(*halves, strict=True))
        return [vectors[1:-1].transpose(0, 1) for vectors in joined], after

    def _words(self, characters: Tensor) -> Tensor:
        """Convolutions over a word's bytes, highway layers, and a projection."""
        weights, pools = self._weights, []
        embedded = weights["char_embed"][characters].mT
        for n in range(len(self._cnn.filters)):
            kernel, bias = weights[f"CNN/W_cnn_{n}"][0].permute(2, 1, 0), weights[f"CNN/b_cnn_{n}"]
            pools.append(functional.conv1d(embedded, kernel, bias).amax(dim=2))
        words = getattr(torch, self._cnn.activation)(torch.cat(pools, dim=1))

        def affine(group: str, name: str, inputs: Tensor) -> Tensor:
            return inputs @ weights[f"{group}/W_{name}"] + weights[f"{group}/b_{name}"]

        for group in (f"CNN_high_{n}" for n in range(self._cnn.n_highway)):
            gate = affine(group, "carry", words).sigmoid()
            words = words.lerp(affine(group, "transform", words).relu(), gate)
        return affine("CNN_proj", "proj", words)

    def _run(
        self, direction: int, layer: int, inputs: rnn.PackedSequence, before: States
    ) -> tuple[Tensor, tuple[Tensor, Tensor]]:
        """TensorFlow's `LSTMCell`. Unlike PyTorch's, it clips, and adds one to the forget gate."""
        group = f"RNN_{direction}/RNN/MultiRNNCell/Cell{layer}/LSTMCell"
        matrix, bias, projection = (self._weights[f"{group}/{n}"] for n in ("W_0", "B", "W_P_0"))
        sizes, outputs = inputs.batch_sizes.tolist(), []
        zeros = (matrix.new_zeros(1, width) for width in projection.shape[::-1])
        output, cell = (
            state.expand(sizes[0], -1)[inputs.sorted_indices]
            for state in before.get((direction, layer), zeros)
        )
        for words in inputs.data.split(sizes):
            going = slice(len(words))  # The sentences that have not ended.
            gates = torch.cat([words, output[going]], dim=1) @ matrix + bias
            admit, new, keep, show = gates.chunk(4, dim=1)
            filled = (keep + 1).sigmoid() * cell[going] + admit.sigmoid() * new.tanh()
            cell[going] = _clipped(filled, self._lstm.cell_clip)
            shown = show.sigmoid() * cell[going].tanh()
            outputs.append(_clipped(shown @ projection, self._lstm.proj_clip))
            output[going] = outputs[-1]
        return torch.cat(outputs), (output[inputs.unsorted_indices], cell[inputs.unsorted_indices])


def _clipped(values: Tensor, most: float | None) -> Tensor:
    return values if most is None else values.clamp(-most, most)


def _beside(weights: Path) -> Path:
    """`NAME_weights.hdf5` was published with `NAME_options.json`."""
    named = weights.with_name(f"{weights.stem.removesuffix('weights')}options.json")
    for path in named, weights.with_name("options.json"):
        if path.is_file():
            return path
    raise DataError(f"{named} is missing. Put it there, or write elmo:WEIGHTS,OPTIONS.")


def _read(path: Path) -> dict[str, Tensor]:
    note_input(path)
    try:
        with h5py.File(path) as file:
            file.visit((names := list[str]()).append)
            arrays = (name for name in names if isinstance(file[name], h5py.Dataset))
            return {name: torch.tensor(file[name][()], dtype=torch.float32) for name in arrays}
    except (OSError, TypeError, ValueError) as error:
        raise DataError(f"{path} is cut off, or not ELMo's weights as HDF5. {AGAIN}") from error
