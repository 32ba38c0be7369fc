import json

import numpy as np
import pytest
from sentence_transformers import SentenceTransformer

import manyhead
from manyhead.errors import SettingError
from manyhead.export.formats import export
from tests.cascade import test_encoder
from tests.embeddings import test_sentence_modules
from tests.neural.parts import write_transformer
from tests.samples import themed

TEXTS = ["", "The DOG was here today", "rome " * 40, "soup [SEP] [PAD] rome", "wörds 我的 😀"]
ARCHITECTURES = "BertModel", "DistilBertModel", "RobertaModel", "MPNetModel"


@pytest.mark.parametrize("case", [*ARCHITECTURES, *test_sentence_modules.CASES])
def test_the_library_gives_the_models_vectors(case, tmp_path):
    if case in ARCHITECTURES:
        write_transformer(tmp_path / "bert")
        test_encoder.written(tmp_path / "bert", tmp_path / "source", case)
    else:
        test_sentence_modules.written(tmp_path / "source", **test_sentence_modules.CASES[case])
    settings = {"pretrained": tmp_path / "source", "vectors": "none", "quantize": False}
    model = manyhead.train({}, encoder="cascade", **settings)
    export(model, "sentence-transformers", tmp_path / "out")
    peer = SentenceTransformer(str(tmp_path / "out"), device="cpu")
    # The tiny tokenizer gives unknown words the id that is MPNet's padding.
    texts = TEXTS[:3] if case == "MPNetModel" else TEXTS
    vectors = peer.encode(texts, normalize_embeddings=True)
    np.testing.assert_allclose(vectors, model.embed(texts), atol=2e-4)
    assert np.isfinite(peer.encode(["rome " * 1000])).all()


def test_a_tuned_encoder_is_written_over_an_export_and_nothing_else(run, tmp_path):
    write_transformer(tmp_path / "bert")
    settings = {"vectors": "none", "tune": True, "epochs": 2, "tune_rate": 0.01}
    model = manyhead.train(themed(30), encoder="cascade", pretrained=tmp_path / "bert", **settings)
    model.save(tmp_path / "m")
    for _ in range(2):
        written = run("export", tmp_path / "m", "--format=sentence-transformers", "--json").out
    folder = tmp_path / "m-sentence-transformers"
    cosines = (SentenceTransformer(str(folder)).encode(TEXTS) * model.embed(TEXTS)).sum(axis=1)
    assert min(cosines.min(), json.loads(written)["lowest_cosine"]) > 0.999

    (notes := folder / "1_Pooling/notes.txt").write_text("mine")
    with pytest.raises(SettingError, match="other things"):
        export(model, "sentence-transformers", folder)
    assert notes.read_text() == "mine"
