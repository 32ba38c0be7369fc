"""The graph, and the network that is fine-tuned, against transformers' own."""

import json
import shutil

import numpy as np
import pytest
import torch
import transformers
from safetensors.numpy import load_file, save_file

from manyhead.arrays import joined, unit_rows
from manyhead.cascade.bert import Bert
from manyhead.cascade.checkpoint import read_checkpoint
from manyhead.cascade.encoder import SharedEncoder
from manyhead.cascade.reading import Reading, features_by
from manyhead.errors import SettingError
from tests.samples import ODD, themed

SIZES = {"vocab_size": 50, "hidden_size": 16, "num_hidden_layers": 2, "num_attention_heads": 2}
SIZES |= {"max_position_embeddings": 200, "initializer_range": 0.3}
BERT = SIZES | {"intermediate_size": 24}
KINDS = {
    "BertModel": BERT,
    "BertForMaskedLM": BERT,
    "ElectraModel": BERT | {"embedding_size": 16},
    "DistilBertModel": SIZES | {"hidden_dim": 24},
    "RobertaModel": BERT,
    "XLMRobertaModel": BERT,
    "CamembertModel": BERT,
    "MPNetModel": BERT,
}
TEXTS, PAIRS = ["the dog", "bread and soup " * 60], [("a cat", "rome was here today")]


def written(bert, folder, name, dtype=torch.float16):
    shutil.copytree(bert, folder, dirs_exist_ok=True)
    torch.manual_seed(0)
    kind = getattr(transformers, name)
    model = kind(kind.config_class(**KINDS[name]))
    for weights in model.parameters():  # Biases and norms start as constants.
        weights.data += 0.1 * torch.randn_like(weights)
    model.to(dtype).save_pretrained(folder)
    return model.float().eval().base_model


def encoder_of(folder, max_tokens=1024):
    return SharedEncoder.of(read_checkpoint(str(folder)), max_tokens)


@pytest.mark.parametrize(
    ("name", "dtype"), [*((name, torch.float16) for name in KINDS), ("BertModel", torch.bfloat16)]
)
def test_the_graph_and_the_network_agree_with_transformers(bert, tmp_path, name, dtype):
    model, encoder = written(bert, tmp_path, name, dtype), encoder_of(tmp_path)

    def vectors(*kinds):
        return np.vstack([*map(encoder.vectors, kinds)])

    tokenizer, wanted = transformers.AutoTokenizer.from_pretrained(bert), []
    for item in TEXTS + PAIRS:
        tokens = tokenizer(*([item] if isinstance(item, str) else item), return_tensors="pt")
        if name in ("DistilBertModel", "MPNetModel"):
            del tokens["token_type_ids"]
        wanted.append(model(**tokens).last_hidden_state.mean(dim=1).detach().numpy())
    assert np.allclose(vectors(TEXTS, PAIRS), np.vstack(wanted), atol=1e-4)

    longer = [*TEXTS, "a horse " * 300], [*PAIRS, ("a cat " * 200, "rome")]
    network, tokens = Bert(encoder).eval(), joined([*map(encoder.windows.read, longer)])
    found = network(tokens)
    assert np.allclose(found.detach().numpy(), vectors(*longer), atol=1e-4)
    (early,) = features_by(encoder, longer[0], [Reading(layers=1)])
    assert np.allclose(network.at_exits(tokens, None, [1])[0][:3].detach(), early, atol=1e-4)
    with torch.autocast("cpu", torch.bfloat16):
        assert 0 < (network(tokens) - found).abs().max() < 0.02


def test_dropout_takes_a_tenth_of_every_column_and_keeps_the_mean(bert):
    torch.manual_seed(0)
    kept = Bert(encoder_of(bert))._dropout(torch.ones(20_001, 9))
    assert np.allclose((kept == 0).float().mean(dim=0), 0.1, atol=0.01)
    assert kept.mean() == pytest.approx(1, abs=0.005)


@pytest.mark.parametrize("quantized", [False, True])
def test_an_input_gets_the_same_bits_in_any_batch(bert, tmp_path, quantized):
    written(bert, tmp_path, "BertModel")
    exact, texts = encoder_of(tmp_path), [*themed(40)[0], *ODD, "a dog " * 400]
    encoder = exact.changed(quantized=quantized)
    together = encoder.vectors(texts)
    assert np.array_equal(together, np.vstack([encoder.vectors([text]) for text in texts]))
    assert np.array_equal(together, exact.vectors(texts)) != quantized
    assert (unit_rows(together) * unit_rows(exact.vectors(texts))).sum(axis=1).min() > 0.99


def test_sharded_weights_load(bert, tmp_path):
    model = written(bert, tmp_path / "whole", "BertModel")
    shutil.copytree(bert, tmp_path / "shards", ignore=shutil.ignore_patterns("*.safetensors"))
    model.save_pretrained(tmp_path / "shards", max_shard_size="8KB")
    assert len([*tmp_path.glob("shards/*.safetensors")]) > 2
    assert encoder_of(tmp_path / "shards").fingerprint == encoder_of(tmp_path / "whole").fingerprint


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"model_type": "t5"}, "its type is 't5'"),
        ({"hidden_act": "relu"}, "activation is 'relu'"),
        ({"position_embedding_type": "relative_key"}, "positions are"),
        ({"is_decoder": True}, "decoder"),
        ({"num_hidden_layers": 2}, "lacks 'encoder.layer.1"),
        ({"num_attention_heads": 3}, "do not fit"),
        ("tokenizer.json", "no tokenizer.json"),
        ("model.safetensors", "no model.safetensors"),
        ("embeddings", "more tokens than embeddings"),
    ],
)
def test_what_cannot_run_is_refused_with_the_reason(train, bert, tmp_path, change, cause):
    folder = shutil.copytree(bert, tmp_path / "source")
    if isinstance(change, dict):
        config = json.loads((folder / "config.json").read_text())
        (folder / "config.json").write_text(json.dumps(config | change))
    elif change == "embeddings":
        weights, words = (
            load_file(folder / "model.safetensors"),
            "embeddings.word_embeddings.weight",
        )
        save_file(weights | {words: weights[words][:-1]}, folder / "model.safetensors")
    else:
        (folder / change).unlink()
    with pytest.raises(SettingError, match=cause):
        train(themed(12), pretrained=folder)
