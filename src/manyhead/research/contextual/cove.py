"""CoVe (McCann et al. 2017): a translation model's two-layer BiLSTM, over GloVe."""

from pathlib import Path

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.utils import rnn

from manyhead.embeddings.pretrained import word_entries
from manyhead.errors import DataError
from manyhead.neural.devices import chosen_device, seeded
from manyhead.research.files import AGAIN
from manyhead.storage.guard import note_input


class Cove:
    """A word's vector is the top layer's. As in training, a word that GloVe lacks is zeros."""

    def __init__(self, weights: Path, glove: Path) -> None:
        self._device = chosen_device()
        self._lstm = _read(weights).to(self._device)
        self._zeros = np.zeros(width := self._lstm.input_size, np.float16)
        # Static embeddings fold case and drop words such as "n't", which this network knows.
        self._glove: dict[str, np.ndarray] = {}
        for word, vector in word_entries(glove):
            if len(vector) != width:
                raise DataError(
                    f"{glove} has {len(vector)} numbers a word, and {weights} reads {width}. Give "
                    "the vectors that it was trained on, glove.840B.300d.txt."
                )
            self._glove.setdefault(word, vector.astype(np.float16))
        if not self._glove:
            raise DataError(f"{glove} holds no word vectors. {AGAIN}")

    def __call__(self, sentences: list[list[str]]) -> list[Tensor]:
        rows = (np.array([self._glove.get(w, self._zeros) for w in words]) for words in sentences)
        inputs = [torch.tensor(r, dtype=torch.float32, device=self._device) for r in rows]
        return rnn.unpack_sequence(self._lstm(rnn.pack_sequence(inputs, enforce_sorted=False))[0])


def _read(path: Path) -> nn.LSTM:
    """The file is the state of an `nn.LSTM`. Only tensors are unpickled."""
    note_input(path)
    try:
        state = torch.load(path, map_location="cpu", weights_only=True)
        gates, inputs = state["weight_ih_l0"].shape
        with seeded(0):  # Leaves the caller's random state alone.
            lstm = nn.LSTM(inputs, gates // 4, num_layers=2, bidirectional=True)
        lstm.load_state_dict(state)
    except Exception as error:  # Unpickling can raise nearly anything.
        raise DataError(
            f"{path} is cut off, or is not CoVe's weights, wmtlstm-8f474287.pth. {AGAIN}"
        ) from error
    return lstm
