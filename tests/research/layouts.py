"""Small, made-up data in the layouts of SentEval, the probes, ELMo and CoVe."""

import gzip
import json
from itertools import product

import h5py
import numpy as np
import torch

from manyhead.neural.devices import seeded
from manyhead.research.senteval.tasks import READERS
from tests.samples import FILLER, THEMES, themed

TAGS = dict.fromkeys(FILLER, "DT") | {w: theme for theme, words in THEMES.items() for w in words}
USE = '<instance id="i{}">\n<context>\nA & b . {} <head>it</head> . c\n</context>\n</instance>'


def put(path, lines):
    path.parent.mkdir(parents=True, exist_ok=True)
    content = "".join(f"{line}\n" for line in lines).encode()
    path.write_bytes(gzip.compress(content) if path.suffix == ".gz" else content)


def write_senteval(root, size=30):
    """A text's label is whether it has an animal, and a pair's whether both have one theme."""
    rng = np.random.default_rng(0)

    def singles():
        texts, themes = themed(size, rng.integers(10**6))
        return [(text, int(theme == "animal")) for text, theme in zip(texts, themes, strict=True)]

    def pairs():
        texts, others = (themed(size, rng.integers(10**6))[0] for _ in range(2))
        return [(text, others[n - n % 2], 1 - n % 2) for n, text in enumerate(texts)]

    for stem in ("MR/rt-polarity", "CR/custrev", "MPQA/mpqa", "SUBJ/subj"):
        rows = singles()
        for label, end in enumerate(
            ("objective", "subjective") if "SUBJ" in stem else ("neg", "pos")
        ):
            put(root / f"{stem}.{end}", [text for text, own in rows if own == label])
    for split, sick in ("train", "train"), ("dev", "trial"), ("test", "test_annotated"):
        put(root / f"SST/binary/sentiment-{split}", [f"{t}\t{x}" for t, x in singles()])
        put(root / f"SST/fine/sentiment-{split}", [f"{4 * x} {t}" for t, x in singles()])
        rows = [
            f"1\t{a}\t{b}\t{1.5 + 3 * x}\t{('NEUTRAL', 'ENTAILMENT')[x]}" for a, b, x in pairs()
        ]
        put(root / f"SICK/SICK_{sick}.txt", ["header", *rows])
        rows = [f"g\tf\ty\t1\t{5 * x}\t{a}\t{b}" for a, b, x in pairs()]
        put(root / f"STS/STSBenchmark/sts-{split}.csv", rows)
    for split, trec in ("train", "train_5500"), ("test", "TREC_10"):
        put(root / f"TREC/{trec}.label", [f"{('LOC', 'ENTY')[x]}:other {t}" for t, x in singles()])
        rows = [f"{x}\t1\t2\t{a}\t{b}" for a, b, x in pairs()]
        put(root / f"MRPC/msr_paraphrase_{split}.txt", ["header", *rows])
    for name in (name for name in READERS if name.startswith("STS1")):
        for subset in READERS[name].args[0]:
            rows, folder = pairs(), root / "STS" / f"{name}-en-test"
            put(folder / f"STS.input.{subset}.txt", [f"{a}\t{b}" for a, b, _ in rows])
            put(folder / f"STS.gs.{subset}.txt", ["", *(5 * x for *_, x in rows[1:])])
    return root


def write_probes(root, size=60):
    rng = np.random.default_rng(0)

    def words():
        return rng.permutation([*TAGS])[: rng.integers(5, 13)].tolist()

    def story():
        return [
            f"{' '.join(words()[:2])} {word}" for word in ("dog", "bread", "paris", "rice", "cat")
        ]

    for split in ("train", "dev", "test"):
        lines = []
        for sentence in [["we", "it", "so", "a", "dog"], *(words() for _ in range(size))]:
            lines += ["# text", "1-2\tboth" + "\t_" * 8]
            lines += [f"{n}\t{w}\t_\tX\t{TAGS[w]}" + "\t_" * 5 for n, w in enumerate(sentence, 1)]
            lines.append("")
        put(root / "ud" / f"x-{split}.conllu.gz", lines)
    for split in ("train", "test"):
        uses = list(enumerate(zip(*themed(size, len(split)), strict=True)))
        put(root / "senses" / f"EnglishLS.{split}", [USE.format(n, text) for n, (text, _) in uses])
        put(root / "senses" / f"EnglishLS.{split}.key", [f"it.n i{n} {x}" for n, (_, x) in uses])
    put(root / "roc" / "stories_a.tsv", ["\t".join(story()) for _ in range(size)])
    for split in ("val", "test"):
        rows = (
            ",".join(["id", *s[:4], "wrong", s[4], "2"]) for s in (story() for _ in range(size))
        )
        put(root / "roc" / f"cloze_test_{split}.csv", ["header", *rows])
    return root


def write_elmo(root, highways=2, skip=True):
    """Return the weights' path and arrays. They are large enough for both clips to bite."""
    shapes = {"char_embed": (261, 3), "CNN_proj/W_proj": (6, 4), "CNN_proj/b_proj": (4,)}
    for n, (width, count) in enumerate(filters := [(1, 2), (3, 4)]):
        shapes |= {f"CNN/W_cnn_{n}": (1, width, 3, count), f"CNN/b_cnn_{n}": (count,)}
    for n, name in product(range(highways), ("carry", "transform")):
        shapes |= {f"CNN_high_{n}/W_{name}": (6, 6), f"CNN_high_{n}/b_{name}": (6,)}
    for direction, layer in product(range(2), repeat=2):
        group = f"RNN_{direction}/RNN/MultiRNNCell/Cell{layer}/LSTMCell"
        shapes |= {f"{group}/W_0": (8, 20), f"{group}/B": (20,), f"{group}/W_P_0": (5, 4)}
    rng = np.random.default_rng(0)
    weights = {name: rng.normal(0, 0.5, shape).astype(np.float32) for name, shape in shapes.items()}
    lstm = {"n_layers": 2, "cell_clip": 0.6, "proj_clip": 0.3, "use_skip_connections": skip}
    cnn = {"filters": filters, "n_highway": highways, "max_characters_per_token": 10}
    options = {"lstm": lstm, "char_cnn": cnn | {"activation": "relu"}}
    put(root / "elmo_options.json", [json.dumps(options)])
    with h5py.File(root / "elmo_weights.hdf5", "w") as file:
        file.update(weights)
    return root / "elmo_weights.hdf5", weights


def write_cove(root):
    """Return the paths of the weights, in PyTorch's format of 2017, and of GloVe; and the state."""
    words = "the 0.5 1 0", "The 1 0 2", "dog 0 1 1", "n't 2 2 0", ". . . 9 9 9", ". -1 0 0"
    put(root / "glove.txt", words)
    with seeded(0):
        state = torch.nn.LSTM(3, 4, num_layers=2, bidirectional=True).state_dict()
    torch.save(state, root / "cove.pth", _use_new_zipfile_serialization=False)
    return (root / "cove.pth", root / "glove.txt"), state
