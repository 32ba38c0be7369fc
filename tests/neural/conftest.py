import numpy as np
import pytest
import torch

import manyhead
from tests.neural.parts import SMALL, WORDS, two_tasks, write_transformer


@pytest.fixture(scope="session", autouse=True)
def one_thread():
    """These networks are too small to share out."""
    torch.set_num_threads(1)


@pytest.fixture(scope="session")
def glove(tmp_path_factory):
    path = tmp_path_factory.mktemp("vectors") / "vectors.txt"
    vectors = np.random.default_rng(0).normal(size=(len(WORDS) + 1, 12))
    rows = zip([*WORDS, "unseen"], vectors, strict=True)
    path.write_text("".join(f"{word} {' '.join(map(str, row))}\n" for word, row in rows))
    return path


@pytest.fixture(scope="session")
def bert(tmp_path_factory):
    folder = tmp_path_factory.mktemp("bert")
    write_transformer(folder)
    return folder


@pytest.fixture(scope="session")
def train(glove, bert):
    def train(encoder="bilstm", data=None, **settings):
        source = {"pretrained": bert} if encoder == "transformer" else {"vectors": glove}
        settings = {**SMALL, "epochs": 2, **source, **settings}
        return manyhead.train(data or two_tasks(), encoder=encoder, **settings)

    return train
