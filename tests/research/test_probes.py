import gzip
import json
from itertools import permutations

import numpy as np
import pytest
import torch

import manyhead
from manyhead.research import word_alignment
from manyhead.research.classifiers.pointer import Pointer
from manyhead.research.encoders import SentenceEncoder, encoder_of
from manyhead.research.probes import corpora, meaning
from manyhead.research.probes import run as running
from tests.research.layouts import TAGS, write_probes
from tests.samples import EXAMPLES, real

pytestmark = pytest.mark.gpu


@pytest.fixture(scope="module")
def data(tmp_path_factory):
    return write_probes(tmp_path_factory.mktemp("probes"), 200)


def places(texts):
    """For each word of the vocabulary, how far into the text it stands, from 1 to 2."""
    rows = np.zeros((len(texts), len(TAGS)))
    for row, text in zip(rows, texts, strict=True):
        for place, word in enumerate(text.split()):
            row[[*TAGS].index(word)] = 1 + place / 12
    return rows


def test_order_is_found_only_where_it_is_kept(data):
    probe = running.read_probes(["word_order"], data)["word_order"]
    bag = probe.score((SentenceEncoder("bag", lambda texts: places(texts) > 0),))
    assert list(bag.values()) == pytest.approx([0.5, 0.5], abs=0.05)
    assert probe.score((SentenceEncoder("places", places),))["accuracy"] > 0.8


@pytest.mark.slow
def test_the_command_on_all_six(run, data):
    scores = json.loads(run("probe", "wordllama", "--data", data, "--json").out)
    assert list(scores) == ["wordllama", "untrained BiLSTM", "baseline"]
    ours, baseline = scores["wordllama"], scores["baseline"]
    assert (ours["pos"]["accuracy"], baseline["word_content"]["accuracy"]) == (1, 0.5)
    assert ours["word_content"]["accuracy"] > 0.65
    assert ours["wsd"]["f1"] > 0.9 > baseline["wsd"]["f1"]
    assert ours["ordering"]["pm"] > 0.85
    assert baseline["ordering"] == pytest.approx({"pm": 0.5, "lsr": 67 / 120})
    assert "words_alone" in run("probe", "wordllama", "--data", data, "--tasks=word_order").out


def test_no_sentence_is_in_two_splits(data):
    train, dev, test = corpora.treebank(data)
    assert test[0].words == ("we", "it", "so", "a", "dog")
    assert test[0] not in train + dev
    train, _, test = (
        {text for story in split for text in story} for split in corpora.stories(data)
    )
    assert train.isdisjoint(test)


def test_the_real_sets():
    data = real("probes")
    assert [len(split[-1]) for split in (corpora.treebank(data), corpora.stories(data))] == [
        2077,
        1871,
    ]
    senses = corpora.senses(data)
    assert (len(senses[1]), senses[1][0].words[senses[1][0].place]) == (3944, "activating")
    # Senseval-3's published baseline.
    assert meaning.WordSenses(senses).baseline()["f1"] == pytest.approx(0.552, abs=0.005)


def test_the_scores_of_an_order():
    assert meaning.order_scores(np.array([[1, 2, 0, 4, 3]])) == {"pm": 0.7, "lsr": 0.6}


def test_a_neighbour_with_two_senses_earns_half():
    train = [corpora.Use("x", ("dog",), 0, ("a", "b")), corpora.Use("x", ("rome",), 0, ("c",))]
    test = [corpora.Use("x", ("dogs",), 0, ("a", "c")), corpora.Use("y", ("dog",), 0, ("a",))]
    assert meaning.WordSenses([train, test]).score((encoder_of("wordllama"),)) == {"f1": 0.25}


def test_a_wide_beam_finds_the_likeliest_order():

    torch.manual_seed(0)
    network, stories = Pointer(3).eval(), 5 * torch.randn(4, 4, 3)
    for story, found in zip(stories, network.search(stories, 24), strict=True):
        best = min(
            permutations(range(4)), key=lambda o: network.loss(story[None], torch.tensor([o]))
        )
        assert tuple(found.tolist()) == best


@pytest.mark.parametrize(
    ("tokens", "owners"),
    [
        (["ca", "n", "'", "t", "café", "#", "#"], [0, 1, 1, 1, 2, 3, 3]),
        (
            ["[CLS]", "ca", "n", "'", "t", "caf", "##e", "[UNK]", "[SEP]"],
            [-1, 0, 1, 1, 1, 2, -1, -1, -1],
        ),
        (["<s>", "Ca", "Ġn", "'t", "Ġcaf", "Ã©", "Ġ##", "</s>"], [-1, 0, 1, 1, 2, -1, 3, -1]),
    ],
)
def test_tokens_find_their_words(tokens, owners):
    assert word_alignment.owners(["Ca", "n't", "Café", "##"], tokens).tolist() == owners


@pytest.mark.parametrize(
    "name",
    [
        "ud/x-dev.conllu.gz",
        "senses/EnglishLS.test",
        "senses/EnglishLS.train.key",
        "roc/cloze_test_val.csv",
        "roc/stories_a.tsv",
    ],
)
def test_a_file_that_is_cut_off_is_named(run, tmp_path, name):
    path = write_probes(tmp_path) / name
    packed = path.suffix == ".gz"
    content = (gzip.decompress(path.read_bytes()) if packed else path.read_bytes())[:-45]
    path.write_bytes(gzip.compress(content) if packed else content)
    error = run("probe", "wordllama", "--data", tmp_path, status=2).err
    assert path.name in error.splitlines()[-1].partition("cut off")[0]
    assert "Probing" not in error


def test_neighbours_of_a_sentence_and_of_a_word(run, write, desk_folder, tmp_path):
    lines = [
        "a card for the wall",
        "my parcel is late",
        "",
        *["nothing"] * 9000,
        "Charge my Card, now",
    ]
    corpus = write("corpus.txt", "\n".join(lines))

    def rows(model, *arguments):
        found = json.loads(run("neighbors", model, corpus, *arguments, "--json").out)
        return [entry["row"] for entry in found]

    assert rows(desk_folder, "delayed package", "--top-k=1") == [2]
    manyhead.train(EXAMPLES / "tickets.csv", encoder="bilstm", hidden=8, epochs=1).save(
        tmp_path / "m"
    )
    for model in (desk_folder, tmp_path / "m"):
        assert rows(model, "please charge my card now", "--word=card") == [9004, 1]
    assert "my parcel is late" in run("neighbors", desk_folder, corpus, "parcel").out
    assert (
        "does not have"
        in run("neighbors", desk_folder, corpus, "cards", "--word=card", status=2).err
    )
