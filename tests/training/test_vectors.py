import json

import numpy as np
import pytest
import safetensors.torch
import torch
from hypothesis import given
from hypothesis import strategies as st

import manyhead
from manyhead.embeddings.mean_pooling import MeanPooling
from manyhead.text.subwords import Subwords
from manyhead.text.tokenizer_import import compiled
from manyhead.text.words import Lexicon
from manyhead.training.vectors import load_table
from tests.embeddings.made_up import KINDS, language_model, tokenizer_of
from tests.neural.parts import write_transformer
from tests.samples import ODD, python, themed
from tests.servers import hub

TEXTS, THEMES = themed(60)


@pytest.fixture(scope="module", params=KINDS)
def cutters(request):
    library = Subwords(tokenizer_of(request.param).to_str())
    own = compiled(library)
    assert own.kind == KINDS[request.param]
    return own, library


@given(st.text("aeinorstpq19éïжук我的😀한 .'", max_size=80))
def test_compiled_tokenizers_cut_as_the_library_does(cutters, text):
    _, words = Lexicon().split([text, "the parcel was unreturnable", "ж" * 70])
    ours, theirs = (cutter.cut(words) for cutter in cutters)
    assert np.array_equal(ours.starts, theirs.starts)
    for a, b in zip(*(np.split(c.values, c.starts[1:-1]) for c in (ours, theirs)), strict=True):
        assert sorted(a) == sorted(b)  # Unigram may break a tie the other way.


@pytest.mark.parametrize("kind", ["F32", "F16", "BF16", "sharded"])
def test_a_token_table_is_its_principal_components_but_the_first(kind, tmp_path):
    table = language_model(tmp_path, dtype=np.float16 if kind == "F16" else np.float32)
    weights = tmp_path / "model.safetensors"
    if kind == "BF16":
        rounded = torch.from_numpy(table).bfloat16()
        safetensors.torch.save_file({"wte.weight": rounded}, weights)
        table = rounded.float().numpy()
    if kind == "sharded":
        files = {
            "a.weight": "missing",
            "model.embed_tokens.weight": weights.rename(tmp_path / "2").name,
        }
        (tmp_path / "model.safetensors.index.json").write_text(json.dumps({"weight_map": files}))
    left, sizes, _ = np.linalg.svd(table - table.mean(axis=0, dtype=float), full_matrices=False)
    wanted = np.abs(left * sizes)[:, 1:]
    found = np.abs(load_table(str(tmp_path)).blocks[0].vectors.astype(float))
    np.testing.assert_allclose(found / found.mean(), wanted / wanted.mean(), atol=0.01)


def test_only_the_table_is_fetched_once_and_without_pytorch(tmp_path):
    table = language_model(tmp_path / "maker" / "tiny")
    script = """
import sys
from manyhead.training.vectors import load_table
print(load_table("maker/tiny").fingerprint, "torch" in sys.modules)
"""
    with hub(tmp_path) as (variables, sent):
        first = python("-c", script, env=variables)
    assert first.stdout == f"{load_table(str(tmp_path / 'maker' / 'tiny')).fingerprint} False\n"
    assert table.nbytes < sent["model.safetensors"] < table.nbytes + 1000
    assert python("-c", script, env=variables).stdout == first.stdout  # The hub is gone by now.


def test_the_cache_follows_a_folder_and_survives_damage(tmp_path, cache):
    language_model(tmp_path, "bytes")
    first = load_table(str(tmp_path)).fingerprint
    (kept,) = (cache / "vectors").iterdir()
    kept.write_bytes(kept.read_bytes()[:-9])
    assert load_table(str(tmp_path)).fingerprint == first
    language_model(tmp_path, "unigram")
    assert load_table(str(tmp_path)).kind == "tokens"


def test_a_sentence_encoder_is_distilled(tmp_path):
    from transformers import AutoModel

    write_transformer(tmp_path)
    (tmp_path / "modules.json").write_text("[]")
    rows = load_table(str(tmp_path)).blocks[0].vectors.astype(float)
    ids = torch.tensor([[2, token, 3] for token in range(len(rows))])
    states = AutoModel.from_pretrained(tmp_path)(ids).last_hidden_state.mean(dim=1).detach().numpy()
    ours, theirs = (np.linalg.norm(v - v[9], axis=1) for v in (rows, states))
    np.testing.assert_allclose(ours / ours.mean(), theirs / theirs.mean(), atol=0.01)
    assert load_table(f"tokens:{tmp_path}").fingerprint != load_table(str(tmp_path)).fingerprint


@pytest.mark.parametrize("encoder", ["fast", "dan"])
def test_tables_side_by_side(encoder, tmp_path):
    for kind in KINDS:
        language_model(tmp_path / kind, kind)
    names = [*(str(tmp_path / kind) for kind in KINDS), "wordllama"]
    data = {"one": (TEXTS, THEMES), "two": ([(text, "a") for text in TEXTS], THEMES)}
    model = manyhead.train(data, vectors=names, encoder=encoder)
    model.save(tmp_path / "model")
    loaded = manyhead.load(tmp_path / "model")
    assert loaded.annotate(TEXTS + ODD) == model.annotate(TEXTS + ODD)
    assert loaded.fingerprint == model.fingerprint
    if encoder == "fast":
        assert loaded.predict(TEXTS) == THEMES
        each = [MeanPooling(load_table(name)).embed(TEXTS, False) for name in names]
        assert np.array_equal(loaded.embed(TEXTS, normalize=False), np.hstack(each))
        # `explain` works from the tables, and `score` from the folded rows.
        found = loaded.explain("my unheard-of dog")
        total = found["base"] + sum(word["part"] for word in found["words"])
        assert total == pytest.approx(found["score"], abs=1e-3)


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("model.safetensors", b"", "is damaged"),
        ("model.safetensors", b"<html>" * 9, "is damaged"),
        ("model.safetensors", (2).to_bytes(8, "little") + b"{}", "no table of tokens"),
        ("model.safetensors", (2).to_bytes(8, "little") + b"[]", "gives no vectors"),
        ("model.safetensors", 1_020_000, "cut off"),
        ("model.safetensors", None, "No such file"),
        ("tokenizer.json", b"{}", "cannot be read"),
    ],
)
def test_a_broken_model_is_named(name, content, message, tmp_path):
    language_model(tmp_path)
    whole = (tmp_path / name).read_bytes()
    (tmp_path / name).unlink()
    if content is not None:
        (tmp_path / name).write_bytes(whole[:content] if isinstance(content, int) else content)
    with pytest.raises(manyhead.DataError, match=message):
        load_table(str(tmp_path))


def test_a_plus_in_a_path_joins_nothing(write):
    path = write("c++/a+b.txt", "dog 1 2\n")
    assert load_table(f"{path}+wordllama+{path}").kind == "words+bpe+words"


@pytest.mark.parametrize("static", [True, False])
def test_a_first_module_may_lie_in_a_folder_of_its_own(static, tmp_path):
    flat, nested = tmp_path / "flat", tmp_path / "maker" / "nested"
    for folder in flat, nested / "0_Module":
        table = language_model(folder, "wordpiece")
        (folder / "tokenizer.json").write_bytes((flat / "tokenizer.json").read_bytes())
        if static:
            weights = {"embedding.weight": torch.from_numpy(table)}
            safetensors.torch.save_file(weights, folder / "model.safetensors")
    (nested / "modules.json").write_text('[{"idx": 0, "path": "0_Module"}]')
    method = "" if static else "tokens:"
    assert load_table(f"{method}{nested}").fingerprint == load_table(f"{method}{flat}").fingerprint
    (nested / "modules.json").write_text('[{"idx": 0, "path": "../../flat"}]')
    with pytest.raises(manyhead.DataError, match="a folder elsewhere"):
        load_table(f"{method}{nested}")
