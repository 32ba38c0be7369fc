import re
import sys

import numpy as np
import pytest
from torch import nn

import manyhead
from manyhead import ModelError, SettingError
from tests.neural.parts import Convolution, Short, records, same_weights
from tests.samples import EXAMPLES


def test_an_encoder_is_a_class_a_name_or_an_object(train, tmp_path):
    assert same_weights(train(Convolution), train("tests.neural.parts:Convolution"))
    mine = Convolution(12, 5)
    before = mine.filters.weight.clone()
    model = train(mine, sharing="private")
    assert model.embed(["a dog"], "all").shape == (1, 15)
    assert mine.filters.weight.equal(before)
    model.save(tmp_path / "model")
    loaded = manyhead.load(tmp_path / "model", encoder=Convolution(12, 5))
    assert np.array_equal(loaded.embed(["a dog"]), model.embed(["a dog"]))
    with pytest.raises(SettingError, match="does not fit the saved weights"):
        manyhead.load(tmp_path / "model", trust_code=True)


def test_a_loss_of_ones_own_acts_and_is_logged(train, tmp_path):
    plain = train(learning_rate=0.02)
    short = train(learning_rate=0.02, losses=[Short], checkpoints=tmp_path)
    lengths = [np.linalg.norm(m.embed(["a dog"], normalize=False)) for m in (short, plain)]
    assert lengths[0] < 0.8 * lengths[1]
    assert "tests.neural.parts:Short" in records(tmp_path)[1]["tasks"]["theme"]["losses"]
    short.save(tmp_path / "model")
    assert (
        manyhead.load(tmp_path / "model").tasks == short.tasks
    )  # A loss is not needed to predict.


def test_the_example_in_the_docs_and_consent_to_its_code(run, tmp_path, monkeypatch):
    page = (EXAMPLES.parent / "docs" / "extending.md").read_text()
    (tmp_path / "mine.py").write_text(re.search("(?s)```python\n(.*?)```", page)[1])
    monkeypatch.chdir(tmp_path)
    data, own = EXAMPLES / "tickets.csv", ("--encoder=mine:Convolution", "--set=losses=mine:Length")
    run("train", data, "-o", "model", *own, "--set=epochs=2")
    del sys.modules["mine"]

    commands = ("predict", "model", data), ("evaluate", "model", data)
    commands += (("embed", "model", data, "-o", "v.npy"),)
    for command in commands:
        assert "--trust-code" in run(*command, status=2).err
    with pytest.raises(ModelError, match="names outside code, mine:Convolution"):
        manyhead.load("model", trust_code="no")
    assert "mine" not in sys.modules
    for command in commands:
        run(*command, "--trust-code")
    del sys.modules["mine"]


class _VectorsOnly(Convolution):
    def forward(self, words, mask):
        return super().forward(words, mask)[1]


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"encoder": "no_such_module:Encoder"}, "Cannot import the encoder"),
        ({"encoder": nn.ReLU}, r"as Class\(inputs, hidden\)"),
        ({"encoder": nn.Linear}, "as `width`"),
        ({"encoder": _VectorsOnly}, "must return its states and vectors"),
        ({"losses": "Short"}, "as module:Class"),
        ({"losses": 3}, "cannot be called"),
        ({"losses": lambda step: step.logits}, "one number"),
    ],
)
def test_what_breaks_the_protocol_is_named(train, settings, message):
    with pytest.raises(SettingError, match=message):
        train(**settings)
