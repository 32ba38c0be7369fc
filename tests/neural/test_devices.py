import pickle

import numpy as np
import pytest
import torch

import manyhead
from manyhead.neural import torch_runner
from manyhead.neural.devices import without_tf32
from manyhead.neural.settings import ENCODERS
from tests.samples import python, themed

pytestmark = pytest.mark.gpu
needs_gpu = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA device")
TEXTS = [*themed(8)[0], "", "the dog " * 100]


def precision():
    cudnn = torch.backends.cudnn
    return cudnn.rnn.fp32_precision if hasattr(cudnn, "conv") else cudnn.allow_tf32


def test_tf32_is_off_while_an_lstm_trains_and_the_callers_setting_comes_back(train):
    before, seen = precision(), set()

    def watch(step):
        step.logits.register_hook(lambda _: seen.add(precision()))

    train(losses=watch, epochs=1)
    with pytest.raises(KeyError), without_tf32():
        raise KeyError(seen.add(precision()))
    assert precision() == before
    assert seen in ({"ieee"}, {False})


def test_a_pickle_takes_the_device_of_whoever_opens_it(train, monkeypatch):
    content = pickle.dumps(train(epochs=1))
    monkeypatch.setattr(torch_runner, "chosen_device", lambda: torch.device("meta"))
    network = pickle.loads(content).family.members[0].runner.network
    assert {weights.device.type for weights in network.parameters()} == {"meta"}


@needs_gpu
@pytest.mark.parametrize("encoder", ENCODERS)
def test_what_a_gpu_trained_answers_alike_without_one(train, tmp_path, encoder):
    model = train(encoder, sharing="adversarial", hidden=64)
    model.save(tmp_path / "model")
    (tmp_path / "pickle").write_bytes(pickle.dumps(model))
    script = f"""if True:
        import pickle, numpy, manyhead
        models = manyhead.load("model"), pickle.load(open("pickle", "rb"))
        numpy.save("vectors", [model.embed({TEXTS}, "all", normalize=False) for model in models])
    """
    done = python("-c", script, cwd=tmp_path, env={"CUDA_VISIBLE_DEVICES": ""})
    assert done.returncode == 0, done.stderr
    for again in model, manyhead.load(tmp_path / "model"), pickle.loads(pickle.dumps(model)):
        vectors = again.embed(TEXTS, "all", normalize=False)
        assert np.allclose(vectors, np.load(tmp_path / "vectors.npy"), atol=1e-5)
