"""That saved models answer alike on two platforms. `.ci/platforms` runs this on each.

    python -m tests.same_answers record|check FOLDER

FOLDER has the demo's model twice: `here` was trained on the host, and `there` under emulation.
"""

import csv
import sys
from itertools import pairwise
from pathlib import Path

import numpy as np

import manyhead
import manyhead.runtime
from manyhead.export.formats import export
from manyhead.kernels import jit

EXAMPLES = Path(__file__).parents[1] / "examples"
ODD = [
    "",
    "Naïve İstanbul ΟΔΟΣ ß",
    "我的卡 😀 हिन्दी",
    "\x7f\x80\xff\0",
    "a" * 70 + "é0123456789" * 9,
]


def rows_of(name):
    with (EXAMPLES / name).open(encoding="utf-8", newline="") as file:
        return [*csv.DictReader(file)]


def numbers_of(folder):
    """Return probabilities and vectors by name, for rows that neither model was trained on."""
    texts = [row["text"] for row in rows_of("new.csv")] + ODD
    texts += [" ".join(row["text"].split()[1::2]) for row in rows_of("tickets.csv")]
    pairs = [*pairwise(texts)]
    compact = manyhead.runtime.load(folder / "here.safetensors")
    numbers = {f"compact {task}": compact.predict_proba(texts, task) for task in compact.tasks}
    for name in "here", "there":
        model = manyhead.load(folder / name)
        numbers[f"{name} vectors"] = model.embed(texts)
        for task, head in model.heads.items():
            numbers[f"{name} {task}"] = model.predict_proba(pairs if head.pair else texts, task)
    return numbers


def record(folder):
    export(manyhead.load(folder / "here"), "compact", folder / "here.safetensors", partial=True)
    np.savez(folder / "host.npz", **numbers_of(folder))


def check(folder):
    ours, hosts = numbers_of(folder), np.load(folder / "host.npz")
    for name, found in ours.items():
        print(f"{name}: at most {np.abs(found - hosts[name]).max():.1e} from the host's")
        np.testing.assert_allclose(found, hosts[name], rtol=0, atol=1e-5, err_msg=name)
        assert np.array_equal(found.argmax(axis=1), hosts[name].argmax(axis=1)), name
    # Training rounds differently on each platform, and must still come to much the same model.
    for task in manyhead.load(folder / "here").tasks:
        here, there = ours[f"here {task}"], ours[f"there {task}"]
        print(f"{task}: the two trainings are at most {np.abs(here - there).max():.1e} apart")
        assert np.mean(here.argmax(axis=1) == there.argmax(axis=1)) > 0.98, task


if __name__ == "__main__":
    jit.load_compiler()
    {"record": record, "check": check}[sys.argv[1]](Path(sys.argv[2]))
