"""The cascade, `transformer` and `distil:` against sentence-transformers itself."""

import json
import shutil

import numpy as np
import pytest
import torch
from safetensors.torch import save_model
from sentence_transformers import SentenceTransformer
from tokenizers import Tokenizer
from transformers import BertConfig, BertModel, BertTokenizer

import manyhead
from manyhead.arrays import unit_rows
from manyhead.cascade.bert import Bert
from manyhead.cascade.checkpoint import read_checkpoint
from manyhead.cascade.encoder import SharedEncoder
from manyhead.errors import SettingError
from manyhead.neural.token_vectors import token_vectors
from tests.neural.parts import SMALL, WORDS, two_tasks
from tests.samples import themed

TEXTS = ["the dog", "The Soup was HERE today", "rome " * 30]
TOKENS = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", *WORDS]
PROMPT = {"prompts": {"query": "bread a ", "other": "rome "}, "default_prompt_name": "query"}
MODES = ["lasttoken", "max", "weightedmean", "mean_sqrt_len_tokens", "mean", "cls"]


def dense(inputs, outputs, activation, **more):
    sizes = {"in_features": inputs, "out_features": outputs}
    return "Dense", {**sizes, "activation_function": f"torch.nn.{activation}", **more}


NORMALIZE = "Normalize", None
CASES = {
    "cls": {"pooling": {"pooling_mode_cls_token": True}, "after": [NORMALIZE]},
    "flags": {"pooling": {"pooling_mode_mean_tokens": True, "pooling_mode_max_tokens": True}},
    "modes": {"pooling": {"pooling_mode": MODES}, "config": PROMPT},
    "unpooled": {"pooling": {"pooling_mode": MODES, "include_prompt": False}, "config": PROMPT},
    "lowercase in a folder": {"lowercase": True, "path": "0_Transformer"},
    "everything": {
        "pooling": {"pooling_mode": ["cls", "max"], "include_prompt": False},
        "after": [
            dense(32, 12, "modules.activation.Tanh"),
            NORMALIZE,
            dense(12, 11, "GELU", bias=False),
            dense(11, 10, "ReLU"),
            dense(10, 9, "Sigmoid"),
            dense(9, 8, "modules.linear.Identity"),
        ],
        "config": PROMPT | {"truncate_dim": 6},
        "lowercase": True,
    },
}


def written(folder, pooling=None, after=(), config=None, lowercase=False, path=""):
    vocabulary = {token: n for n, token in enumerate(TOKENS)}
    BertTokenizer(vocab=vocabulary, do_lower_case=False).save_pretrained(folder / path)
    sizes = {"hidden_size": 16, "intermediate_size": 16, "max_position_embeddings": 64}
    sizes |= {"num_hidden_layers": 1, "num_attention_heads": 2, "initializer_range": 0.3}
    torch.manual_seed(0)
    model = BertModel(BertConfig(vocab_size=len(TOKENS), **sizes))
    model.half().float().save_pretrained(folder / path)  # The cascade keeps float16.
    files = {
        f"{path or '.'}/sentence_bert_config.json": {"do_lower_case": lowercase},
        "config_sentence_transformers.json": config or {},
    }
    entries = [(path, "Transformer")]
    pooling = {"word_embedding_dimension": 16, **(pooling or {})}
    for number, (kind, settings) in enumerate([("Pooling", pooling), *after], 1):
        entries.append((name := f"{number}_{kind}", kind))
        if settings:
            (folder / name).mkdir()
            files[f"{name}/config.json"] = settings
        if kind == "Dense":
            shape = settings["in_features"], settings["out_features"], settings.get("bias", True)
            layer = torch.nn.ModuleDict({"linear": torch.nn.Linear(*shape)})
            save_model(layer.half().float(), str(folder / name / "model.safetensors"))
    files["modules.json"] = [
        {"idx": n, "name": str(n), "path": path, "type": f"sentence_transformers.models.{kind}"}
        for n, (path, kind) in enumerate(entries)
    ]
    for name, content in files.items():
        (folder / name).write_text(json.dumps(content))
    return folder


@pytest.mark.parametrize("case", [*CASES, "saved again"])
def test_every_reader_of_a_checkpoint_gives_its_vectors(tmp_path, case):
    # sentence-transformers itself loses do_lower_case when it saves a BERT again.
    parts = CASES.get(case, CASES["everything"] | {"lowercase": False})
    folder = written(tmp_path / "source", **parts)
    reference = SentenceTransformer(str(folder), device="cpu")
    if case == "saved again":  # In the installed version's layout.
        reference.save(str(folder := tmp_path / "again"), create_model_card=False)
        reference = SentenceTransformer(str(folder), device="cpu")

    def agrees(vectors, texts):
        wanted = reference.encode(texts)
        np.testing.assert_allclose(
            unit_rows(vectors) if case == "cls" else vectors, wanted, atol=2e-4
        )

    data, frozen = themed(12), {"pretrained": folder, "tune": False}
    for settings in (
        {"encoder": "cascade", "quantize": False, "vectors": "none"},
        {"encoder": "transformer", "epochs": 1},
    ):
        manyhead.train(data, **frozen, **settings).save(tmp_path / "model")
        agrees(manyhead.load(tmp_path / "model").embed(TEXTS, normalize=False), TEXTS)
    agrees(token_vectors(str(folder), False)[5:], WORDS)

    encoder = SharedEncoder.of(read_checkpoint(str(folder)), 1024)
    for inputs in TEXTS, [("a " * 99, "rome")]:
        tuning = Bert(encoder).eval()(encoder.windows.read(inputs))
        np.testing.assert_allclose(tuning.detach(), encoder.vectors(inputs), atol=2e-4)


def test_the_modules_are_tuned_saved_and_exported(run, tmp_path):
    folder = written(tmp_path / "source", **CASES["everything"])
    frozen = SentenceTransformer(str(folder), device="cpu").encode(TEXTS)
    for settings in (
        {"encoder": "cascade", "vectors": "none", "tune": True},
        {"encoder": "transformer", "sharing": "adversarial", **SMALL},
    ):
        model = manyhead.train(two_tasks(), pretrained=folder, epochs=2, tune_rate=0.01, **settings)
        model.save(tmp_path / "model")
        loaded = manyhead.load(tmp_path / "model").embed(TEXTS, normalize=False)
        assert np.array_equal(loaded, model.embed(TEXTS, normalize=False))
        assert np.abs(loaded - frozen).max() > 0.01
    run("export", tmp_path / "model", "--format", "onnx", "-o", tmp_path / "onnx")
    exported = Tokenizer.from_file(str(tmp_path / "onnx" / "tokenizer.json"))
    assert exported.encode("Dog").tokens == ["[CLS]", "bread", "a", "dog", "[SEP]"]


@pytest.mark.parametrize("encoder", ["cascade", "transformer"])
@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"after": [("LSTM", None)]}, "has Transformer, Pooling, LSTM"),
        ({"pooling": {"pooling_mode": "median"}}, "pooling is 'median'"),
        ({"after": [dense(16, 4, "Softplus")]}, "activation torch.nn.Softplus"),
        ({"after": [dense(16, 4, "Tanh", use_residual=True)]}, "residual"),
        ({"after": [dense(15, 4, "Tanh")]}, "do not fit"),
        ({}, "no 1_Pooling/config.json"),
    ],
)
def test_what_cannot_be_followed_is_refused(tmp_path, encoder, change, cause):
    written(tmp_path, **change)
    if not change:
        shutil.rmtree(tmp_path / "1_Pooling")
    with pytest.raises(SettingError, match=cause):
        manyhead.train(themed(12), encoder=encoder, pretrained=tmp_path)
