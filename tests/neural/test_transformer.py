import shutil

import numpy as np
import pytest
import torch
from transformers import AutoModel, AutoTokenizer

import manyhead
from tests.neural.parts import same_weights
from tests.samples import themed

MINILM = "sentence-transformers/all-MiniLM-L6-v2"


def mean_states(name, text):
    with torch.no_grad():
        inputs = AutoTokenizer.from_pretrained(name)(text, return_tensors="pt")
        return AutoModel.from_pretrained(name)(**inputs).last_hidden_state.mean(dim=1).numpy()


@pytest.mark.parametrize("sharing", ["full", "private"])
def test_a_frozen_encoder_stays_as_it_came_and_a_tuned_one_moves(train, bert, sharing):
    frozen, tuned = (train("transformer", sharing=sharing, tune=tune) for tune in (False, True))
    wanted = mean_states(bert, "the dog")
    assert np.allclose(frozen.embed(["the dog"], normalize=False), wanted, atol=1e-5)
    assert not np.allclose(tuned.embed(["the dog"], normalize=False), wanted, atol=1e-5)


def test_a_frozen_run_resumes_exactly(train, tmp_path):
    train("transformer", tune=False, checkpoints=tmp_path)
    resumed = train("transformer", tune=False, epochs=4, checkpoints=tmp_path, resume=True)
    assert same_weights(resumed, train("transformer", tune=False, epochs=4))


def test_a_saved_model_needs_nothing_of_its_source(train, bert, tmp_path):
    source = shutil.copytree(bert, tmp_path / "source")
    train("transformer", pretrained=source).save(tmp_path / "model")
    shutil.rmtree(source)
    assert not any(bytes(source) in path.read_bytes() for path in (tmp_path / "model").iterdir())
    ((tokens, states),) = manyhead.load(tmp_path / "model").embed_words(["The dog"])
    assert (tokens, states.shape) == (["[CLS]", "the", "dog", "[SEP]"], (4, 16))


@pytest.mark.parametrize("tune", [False, True])
def test_minilm_from_the_hub(tmp_path, tune):
    try:
        wanted = mean_states(MINILM, "a kitten")
    except OSError:
        pytest.skip("needs the Hugging Face hub")
    settings = {"tune": tune, "epochs": 3 if tune else 30, "batch_size": 8}
    manyhead.train(themed(60), encoder="transformer", **settings).save(tmp_path / "model")
    model = manyhead.load(tmp_path / "model")
    assert model.predict(["a kitten", "a pizza", "in vienna"]) == ["animal", "food", "city"]
    assert np.allclose(model.embed(["a kitten"], normalize=False), wanted, atol=1e-4) != tune
