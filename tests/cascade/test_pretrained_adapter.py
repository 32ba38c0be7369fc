import json
import shutil

import numpy as np
import pytest
from safetensors.numpy import load_file, save_file

import manyhead
from adapters.__main__ import RECIPES
from adapters.compression import low_rank
from adapters.tuning import WORDINGS
from manyhead import Task
from manyhead.cascade import pretrained_adapter
from manyhead.cascade.checkpoint import read_checkpoint
from manyhead.cascade.pretrained_adapter import FOLDER, adapted, weights_digest
from manyhead.errors import SettingError
from tests.cascade.parts import noisy


@pytest.fixture
def changes(bert, tmp_path, monkeypatch):
    """Those of an adapter for the tiny encoder, in place of the package's."""
    rng, checkpoint = np.random.default_rng(0), read_checkpoint(str(bert))
    changes = {"0.up.weight": rng.normal(size=(16, 2)) @ rng.normal(size=(2, 16)) / 10}
    changes |= {"0.down.weight": rng.normal(size=(16, 16)) / 1e4, "0.up.bias": rng.normal(size=16)}
    tensors = low_rank(changes, most_bytes=32 + 2 * 36)
    assert sum(array.nbytes for array in tensors.values()) == 32 + 2 * 36
    monkeypatch.setattr(pretrained_adapter, "FOLDER", tmp_path)
    save_file(
        tensors,
        tmp_path / "tiny.safetensors",
        {"weights_sha256": weights_digest(checkpoint.weights)},
    )
    return changes


def test_the_largest_part_of_a_change_is_kept_and_merged(bert, changes):
    before = read_checkpoint(str(bert))
    for name, array in adapted(before).weights.items():
        assert np.allclose(array - before.weights[name], changes.get(name, 0), atol=0.01)


@pytest.mark.parametrize("other", ["weight", "pooling"])
def test_it_is_merged_into_no_other_encoder(bert, changes, tmp_path, other):
    shutil.copytree(bert, folder := tmp_path / "other")
    if other == "weight":
        weights = load_file(folder / "model.safetensors")
        weights["embeddings.word_embeddings.weight"][-1, -1] += 0.01
        save_file(weights, folder / "model.safetensors")
    else:
        kinds = {"": "Transformer", "pool": "Pooling"}
        modules = [
            {"path": p, "type": f"sentence_transformers.models.{k}"} for p, k in kinds.items()
        ]
        (folder / "modules.json").write_text(json.dumps(modules))
        (folder / "pool").mkdir()
        (folder / "pool/config.json").write_text('{"pooling_mode": "cls"}')
    checkpoint = read_checkpoint(str(folder))
    assert adapted(checkpoint) is checkpoint


def test_one_setting_turns_it_off_and_a_saved_model_does_not_need_it(train, changes, tmp_path):
    on, off = (train(noisy(30), tune=False, adapter=adapter) for adapter in (True, False))
    assert on.fingerprint != off.fingerprint
    off.save(tmp_path / "off")
    assert manyhead.load(tmp_path / "off").fingerprint == off.fingerprint
    on.save(tmp_path / "on")
    (tmp_path / "tiny.safetensors").unlink()
    assert manyhead.load(tmp_path / "on").fingerprint == on.fingerprint
    assert train(noisy(30), tune=False).fingerprint == off.fingerprint


def test_those_of_the_package_are_small_and_credit_every_set():
    assert {path.stem for path in FOLDER.glob("*.safetensors")} == {*RECIPES}
    assert all(path.stat().st_size < 3e6 for path in FOLDER.iterdir())
    card = (FOLDER / "README.md").read_text("utf-8")
    assert [name for name in WORDINGS if f"`{name}`" not in card] == []


def test_the_default_encoder_has_learned_what_names_mean():
    texts = {
        "complaint": [
            "The parcel never came.",
            "It broke on day two.",
            "Nobody answers the phone.",
        ],
        "praise": ["It came a day early.", "Best kettle that I ever had.", "Works like a dream."],
    }

    def margin(adapter):
        task = {"tone": Task(labels=[*texts])}
        model = manyhead.train(task, encoder="cascade", adapter=adapter)
        names = model.embed(model.labels("tone"))
        complaints, praise = (
            model.embed(of_label) @ (names[1] - names[0]) for of_label in texts.values()
        )
        return praise.mean() - complaints.mean()

    try:
        assert margin(True) > 1.5 * margin(False) > 0
    except SettingError as error:
        if "hub did not give" not in str(error):
            raise
        pytest.skip("needs the Hugging Face hub")
