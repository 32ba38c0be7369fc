"""Generated Unicode, and compact files with every kind of task and of tokenizer."""

import csv
import tempfile
from functools import cache
from pathlib import Path

import numpy as np

import manyhead
from manyhead import Task
from manyhead.export.formats import export
from tests.embeddings.made_up import language_model
from tests.samples import EXAMPLES, FILLER, ODD, THEMES, TREE, ambiguous, orders, themed

# Scripts with cases, marks, compositions or no spaces; invisibles; surrogates; late additions.
RANGES = [
    *[(0x20, 0x7F)] * 4,
    *[(0, 0x20), (0x80, 0x300), (0x300, 0x370), (0x370, 0x530), (0x590, 0x700), (0x900, 0x980)],
    *[(0xE00, 0x1200), (0x1C80, 0x2300), (0x2460, 0x2600), (0x3000, 0x3400), (0xA700, 0xA800)],
    *[(0xAC00, 0xAD00), (0xD800, 0xDC00), (0xF900, 0x10000), (0x10400, 0x10E00)],
    *[(0x1CC00, 0x1E100), (0x1F100, 0x1FB00), (0x2F800, 0x2FA20), (0xE0000, 0xE0200)],
    (0xE000, 0x110000),
]
TRICKY = [
    *ODD,
    "ΟΔΟΣ ΟΔΟΣ. Σ ΑΣ'Α ΑΣ\u0301 İstanbul ẞ ǅ",
    "Ｆｕｌｌ ﬁne ㍿ ½ ﷺ e\u0301 \u1112\u1161\u11ab ‘it’s’ “so”",
    "co\u00adop\u200d 👨‍👩‍👧 ❤️ \u0301alone !\u0301 \u200b \ud83d\u200d\ude00 \udc00x",
    "\ua7f1 \ua7cb \U0001ccd6 \U0001e030 a\u0897\u0323",  # Newer than some Pythons.
    "ʕΣ ˤΣ AΣʕ A\U0001171eΣ",  # Their casing has changed.
    "a" * 63 + "é" * 40 + " " + "ж" * 33 + "x!" + "\u0301" * 70 + "𐐀" * 20,
    "b" * 64 + " " + "c" * 65 + " " + "d" * 16 + " " + "e" * 17,
    "dog dog dog cat dog cat \0 dog\x1fcat\x7fdog_cat ▁dog",
    "dog\U0001d176cat \U000e0001",  # Spaces that take two UTF-16 units.
    "__proto__ constructor toString",
]
ODD_ORDERS = [
    {"subject": subject, "body": "a dog", "plan": plan, "amount": amount, "noise": None}
    for subject, plan, amount in [
        *((None, " GOLD ", "2e2"), (7, "__proto__", None), ("", None, -1e300)),
        *(("é", 1, ""), ("a", True, True), ("a", "free", " .5 ")),
    ]
]
VECTORS = "wordllama", "none", "several"


def generated(count, seed=0):
    rng, texts = np.random.default_rng(seed), list(TRICKY)
    for _ in range(count):
        runs = (
            "".join(map(chr, rng.integers(*RANGES[rng.integers(len(RANGES))], rng.geometric(0.25))))
            + rng.choice(["", " ", " the ", "Σ"])
            for _ in range(rng.integers(1, 7))
        )
        texts.append("".join(runs))
    return texts


def tickets():
    with (EXAMPLES / "tickets.csv").open(encoding="utf-8", newline="") as file:
        return [row["text"] for row in csv.DictReader(file)]


def every_kind():
    """The tasks have different rows, so that the small one gains by transfer."""
    texts, themes = themed(150)
    ranks = [list(THEMES).index(theme) for theme in themes]
    odd = generated(90, seed=1)[len(TRICKY) :]
    odd = [text.encode(errors="replace").decode().replace("\0", " ") for text in odd]
    vague = [" ".join(np.random.default_rng(row).choice(FILLER, 6)) for row in range(90)]
    return {
        "theme": (texts, themes),
        "edible": (themed(18, seed=2)[0], [0, 1, 0] * 6),
        "tags": (texts, [["a", "b"][:rank] for rank in ranks]),
        "level": Task((texts, [rank + 1 for rank in ranks]), kind="ordinal"),
        "price": Task((texts, 1000.0 + 250 * np.array(ranks)), kind="regression"),
        "careful": Task(([*texts, *vague], [*themes, *themes[:90]]), min_precision=0.85),
        "tree": Task(ambiguous(400), **TREE, min_precision=0.9, per_label=True),
        "__proto__": (odd, ["short" if len(text) < 18 else "long" for text in odd]),
    }


def several_vectors(folder):
    words = [*FILLER, *THEMES["animal"], "жук"]
    rows = np.random.default_rng(0).normal(size=(len(words), 12))
    lines = (f"{word} {' '.join(map(str, row))}\n" for word, row in zip(words, rows, strict=True))
    (folder / "glove").write_text("".join(lines), "utf-8")
    for kind in (kinds := ("bytes", "wordpiece", "unigram")):
        language_model(folder / kind, kind)
    return [str(folder / name) for name in ("glove", *kinds)]


@cache
def trained(vectors):
    with tempfile.TemporaryDirectory() as folder:
        chosen = several_vectors(Path(folder)) if vectors == "several" else vectors
        return manyhead.train(every_kind(), vectors=chosen, main="theme")


@cache
def with_features():
    rows = [record | {"cost": record["amount"] + 0.5} for record in orders(600)]
    tasks = {
        "queue": Task(rows, features=["plan", "amount", "noise"]),
        "cost": Task(rows, features=["amount"], weight=0),
    }
    return manyhead.train(tasks, main="queue", sharing="none")


@cache
def promising_with_features():
    return with_features().calibrate({"queue": orders(300, seed=1)}, min_precision=0.9)


def compact(model, max_mb=None):
    with tempfile.TemporaryDirectory() as folder:
        export(model, "compact", Path(folder, "file"), max_mb, partial=True)
        return Path(folder, "file").read_bytes()


@cache
def exported(vectors):
    return compact(trained(vectors))


def assert_same(ours, theirs):
    """Compare what `annotate` gave. Labels that are equally likely may come in either order."""
    assert len(ours) == len(theirs)
    for number, (a, b) in enumerate(zip(ours, theirs, strict=True)):
        assert list(a) == list(b)
        for task, own in a.items():
            other, place = b[task], (number, task)
            if own["confidence"] is None:
                assert abs(own["value"] - other["value"]) < 1e-6, place
                assert (other["confidence"], other["top"]) == (None, [])
                continue
            assert (own["value"], own.get("path")) == (other["value"], other.get("path")), place
            assert abs(own["confidence"] - other["confidence"]) < 1e-9, place
            known = dict(own["top"])
            for (_, wanted), (label, found) in zip(own["top"], other["top"], strict=True):
                assert abs(found - wanted) + abs(found - known.get(label, found)) < 1e-9, place
