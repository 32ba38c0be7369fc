import json

import h5py
import numpy as np
import pytest
import torch
from scipy.special import expit

import manyhead
from manyhead.research.contextual.elmo import Elmo
from manyhead.research.encoders import encoder_of
from tests.research.layouts import write_cove, write_elmo, write_probes, write_senteval
from tests.samples import real

TEXTS = ["The dog is n't a café", "", "dog", f"the {'é' * 30} cat"]


def lstm(rows, gates, order, state, finish=lambda cell, show: (expit(show) * np.tanh(cell), cell)):
    """One word at a time. `order` gives the places of the input, forget, new and output gates."""
    outputs = []
    for row in rows:
        admit, keep, new, show = np.array(np.split(gates(row, state[0]), 4))[order]
        state = finish(expit(keep) * state[1] + expit(admit) * np.tanh(new), show)
        outputs.append(state[0])
    return np.array(outputs)


def plain_elmo(weights, words, highways, skip):
    def word(codes):
        codes = [258, *codes[:8], 259, *[260] * 8][:10]
        embedded, pools = weights["char_embed"][codes], []
        for n in range(2):
            (kernel,) = weights[f"CNN/W_cnn_{n}"]
            windows = (embedded[at : at + len(kernel)] for at in range(11 - len(kernel)))
            sums = [np.tensordot(window, kernel) for window in windows]
            pools += [*(np.max(sums, axis=0) + weights[f"CNN/b_cnn_{n}"]).clip(0)]
        for n in range(highways):
            gate, new = (
                pools @ weights[f"CNN_high_{n}/W_{name}"] + weights[f"CNN_high_{n}/b_{name}"]
                for name in ("carry", "transform")
            )
            pools = expit(gate) * new.clip(0) + (1 - expit(gate)) * pools
        return pools @ weights["CNN_proj/W_proj"] + weights["CNN_proj/b_proj"]

    def layer(rows, direction, number):
        group = f"RNN_{direction}/RNN/MultiRNNCell/Cell{number}/LSTMCell"
        matrix, bias, projection = (weights[f"{group}/{name}"] for name in ("W_0", "B", "W_P_0"))

        def finish(cell, show):
            cell = cell.clip(-0.6, 0.6)
            return (expit(show) * np.tanh(cell) @ projection).clip(-0.3, 0.3), cell

        def gates(row, output):
            return np.r_[row, output] @ matrix + bias + np.repeat([0, 0, 1, 0], 5)

        return lstm(rows, gates, [0, 2, 1, 3], (np.zeros(4), np.zeros(5)), finish)

    halves = []
    for direction, step in enumerate((1, -1)):
        rows = np.array([*map(word, [[256], *(w.encode() for w in words), [257]])])[::step]
        first = layer(rows, direction, 0)
        halves.append(np.array([rows, first, layer(first, direction, 1) + skip * first])[:, ::step])
    return np.concatenate(halves, axis=2)[:, 1:-1]


def test_elmo_gives_the_originals_states_from_batch_to_batch():
    folder = real("elmo-test")
    elmo, states = Elmo(folder / "lm_weights.hdf5"), {}
    lists = json.loads((folder / "lm_embeddings_sentences.json").read_bytes())
    batches = [*zip(*lists, strict=True)]
    assert len(batches) == 10
    for number, batch in enumerate(batches):
        vectors, states = elmo.layers([sentence.split() for sentence in batch], states)
        for place, layers in enumerate(vectors):
            with h5py.File(folder / f"lm_embeddings_{place}.hdf5") as file:
                wanted = np.hstack([*file[str(number)][()]])
            np.testing.assert_allclose(layers[-1], wanted, rtol=0, atol=1e-5)


@pytest.mark.parametrize(("highways", "skip"), [(1, True), (2, True), (2, False)])
def test_elmo_clips_projects_and_skips(tmp_path, highways, skip):
    path, weights = write_elmo(tmp_path, highways, skip)
    sentences = [text.split() for text in TEXTS if text]
    for words, layers in zip(sentences, Elmo(path).layers(sentences, {})[0], strict=True):
        np.testing.assert_allclose(layers, plain_elmo(weights, words, highways, skip), atol=1e-5)


def test_elmo_starts_warm_and_mixes_its_layers_evenly(tmp_path):
    elmo, words = Elmo(write_elmo(tmp_path)[0]), [["dog", "cat"]]
    (warm,), (cold,) = (elmo.layers(words, states)[0] for states in (elmo._warm, {}))
    assert torch.allclose(elmo(words)[0], sum(warm) / 3, atol=1e-6)
    assert not torch.allclose(warm, cold, atol=1e-3)


def test_cove_reads_glove_as_it_is_spelled_and_zeros_for_other_words(tmp_path):
    (path, glove), weights = write_cove(tmp_path)
    rows = np.array([[1, 0, 2], [0, 1, 1], [0, 0, 0], [2, 2, 0], [0.5, 1, 0], [-1, 0, 0]])

    def direction(rows, name):
        ih, hh = (weights[f"weight_{part}_{name}"].numpy() for part in ("ih", "hh"))
        bias = (weights[f"bias_ih_{name}"] + weights[f"bias_hh_{name}"]).numpy()
        return lstm(rows, lambda x, h: ih @ x + hh @ h + bias, [0, 1, 2, 3], np.zeros((2, 4)))

    for name in "l0", "l1":
        rows = np.hstack([direction(rows, name), direction(rows[::-1], f"{name}_reverse")[::-1]])
    ((words, vectors),) = encoder_of(f"cove:{path},{glove}").embed_words(["The dog is n't the."])
    assert words == ["The", "dog", "is", "n't", "the", "."]
    np.testing.assert_allclose(vectors, rows, atol=1e-6)


@pytest.fixture
def names(tmp_path):
    return f"elmo:{write_elmo(tmp_path)[0]}", "cove:{},{}".format(*write_cove(tmp_path)[0])


def test_a_texts_vectors_do_not_depend_on_the_texts_around_it(names):
    for embed in (encoder_of(name).embed_words for name in names):
        for text, (words, vectors) in zip(TEXTS, embed(TEXTS * 40)[-4:], strict=True):
            assert (words, vectors.shape) == (text.split(), (len(words), 8))
            np.testing.assert_allclose(vectors, embed([text])[0][1], atol=1e-5)


def test_senteval_and_probe_take_them(run, names, tmp_path):
    data = write_probes(write_senteval(tmp_path / "data"), 12)
    encoders, options = [*map(encoder_of, names)], ("--data", data, "--json")

    def means(texts):
        return np.hstack(
            [[rows.mean(axis=0) for _, rows in e.embed_words(texts)] for e in encoders]
        )

    scores = json.loads(run("senteval", "+".join(names), *options, "--tasks=STS13").out)
    wanted = manyhead.senteval(means, data, ["STS13"])
    assert scores["STS13"]["pearson"] == pytest.approx(wanted["STS13"]["pearson"], abs=0.01)
    assert all(encoder.attended for encoder in encoders)
    assert [*json.loads(run("probe", *names, *options, "--tasks=wsd").out)][:2] == [*names]


class Touches:
    def __init__(self, path):
        self.path = path

    def __reduce__(self):
        return self.path.touch, ()


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("elmo:none.hdf5", "none.hdf5, which is no file"),
        ("elmo:glove.txt", "not ELMo's weights"),
        ("elmo:cut.hdf5", "cut off"),
        ("elmo:alone_weights.hdf5", "alone_options.json is missing"),
        ("elmo:elmo_weights.hdf5,glove.txt", "does not hold ELMo's options"),
        ("elmo:elmo_weights.hdf5,small/elmo_options.json", "files of one ELMo"),
        ("cove:cove.pth", "as cove:WEIGHTS,GLOVE"),
        ("cove:glove.txt,cove.pth", "not CoVe's weights"),
        ("cove:code.pth,glove.txt", "not CoVe's weights"),
        ("cove:cove.pth,narrow.txt", "2 numbers a word, and cove.pth reads 3"),
    ],
)
def test_bad_files_are_named_and_no_code_is_unpickled(name, message, names, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    content = write_elmo(tmp_path / "small", 1)[0].read_bytes()
    (tmp_path / "cut.hdf5").write_bytes(content[:-99])
    (tmp_path / "alone_weights.hdf5").write_bytes(content)
    (tmp_path / "narrow.txt").write_text("dog 1 2\n")
    torch.save(Touches(tmp_path / "touched"), "code.pth")
    with pytest.raises(manyhead.ManyheadError, match=message):
        encoder_of(name)
    assert not (tmp_path / "touched").exists()
