"""Records what a release promises. Run it once, with that release's source on the path:

    PYTHONPATH=RELEASE/src:. python -m tests.releases.record tests/releases/formatN

The vectors and the transformer are made up, so the models hold no outside weights.
"""

import json
import sys
import tempfile
from pathlib import Path

import numpy as np

import manyhead
from manyhead import Task
from tests.neural.parts import WORDS, Convolution, ordered_pairs, write_transformer
from tests.releases.promises import answers, surface
from tests.samples import THEMES, themed


def every_kind():
    texts, themes = themed(36)
    ranks = [list(THEMES).index(theme) for theme in themes]
    pairs, sides = ordered_pairs(24)
    return {
        "theme": Task((texts, themes), min_confidence=0.35),
        "tags": Task((texts, [[[], ["a"], ["a", "b"]][rank] for rank in ranks])),
        "stars": Task((texts, [2 * rank + 1 for rank in ranks]), kind="ordinal"),
        "price": Task((texts, [1e3 + 5e5 * rank for rank in ranks]), kind="regression"),
        "side": Task((pairs, sides)),
        "alike": Task((pairs, [1.0 + 4 * (side == "left") for side in sides]), kind="regression"),
    }


def models(scratch):
    vectors, rng = scratch / "vectors.txt", np.random.default_rng(0)
    vectors.write_text("".join(f"{w} {' '.join(map(str, rng.normal(size=8)))}\n" for w in WORDS))
    write_transformer(scratch / "bert")
    data = every_kind()
    yield "fast", (fast := manyhead.train(data, vectors=vectors, hidden=4))
    texts, themes = themed(30, seed=1)
    replaced = {"theme": (texts, [theme == "food" for theme in themes])}
    yield "fast-replaced", manyhead.train(replaced, base=fast)
    yield "fast-no-vectors", manyhead.train({"theme": data["theme"]}, vectors="none")
    yield "fast-two-tables", manyhead.train(data, vectors=[vectors, scratch / "bert"], hidden=4)
    small = {"hidden": 4, "head_hidden": 4, "epochs": 6, "learning_rate": 0.02, "batch_size": 8}
    for name, encoder, sharing in (
        ("bilstm", "bilstm", "adversarial"),
        ("bilstm-separate", "bilstm", "none"),
        ("biattention", "biattention", "private"),
        ("dan", "dan", "private"),
        ("conditional", "conditional", "full"),
        ("transformer", "transformer", "private"),
        ("custom", Convolution, "full"),
    ):
        source = {"pretrained": scratch / "bert"} if name == "transformer" else {"vectors": vectors}
        yield name, manyhead.train(data, encoder=encoder, sharing=sharing, **small, **source)


def record(folder):
    with tempfile.TemporaryDirectory() as scratch:
        for name, model in models(Path(scratch)):
            model.save(folder / name)
            (folder / name / "README.md").unlink()
            (folder / name / "answers.json").write_text(json.dumps(answers(model)) + "\n")
    (folder / "surface.json").write_text(json.dumps(surface(folder / "fast"), indent=1) + "\n")


if __name__ == "__main__":
    record(Path(sys.argv[1]))
