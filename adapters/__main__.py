"""Train the pretrained adapters on `open/` in MANYHEAD_DATA, and write them into the package.

Each finished run is kept in `--runs`, so one that was interrupted does not lose the others.
"""

import argparse
from pathlib import Path
from typing import NamedTuple

import numpy as np
from safetensors.numpy import save_file

from adapters import compression, tuning
from benchmarks import sets
from manyhead.cascade.checkpoint import read_checkpoint
from manyhead.cascade.pretrained_adapter import FOLDER, weights_digest

_BYTES = 2_900_000


class Recipe(NamedTuple):
    rows: int  # Of each set, at most.
    factor: float  # On the change in the weights.


RECIPES = {
    "all-MiniLM-L6-v2": Recipe(1600, 1.0),
    "paraphrase-multilingual-MiniLM-L12-v2": Recipe(250, 1.0),
}


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m adapters", description=__doc__)
    parser.add_argument("encoders", nargs="*", help=f"by default all of: {', '.join(RECIPES)}")
    parser.add_argument("--runs", type=Path, default=Path("build/adapters"))
    arguments = parser.parse_args()
    arguments.runs.mkdir(parents=True, exist_ok=True)
    for name in arguments.encoders or RECIPES:
        pretrained, (rows, factor) = f"sentence-transformers/{name}", RECIPES[name]
        if not (run := arguments.runs / f"{name}.npz").exists():
            np.savez(run, **tuning.changes(pretrained, sets.names("open"), rows, seed=0))
        changes = {key: factor * change for key, change in np.load(run).items()}
        about = {"weights_sha256": weights_digest(read_checkpoint(pretrained))}
        save_file(compression.low_rank(changes, _BYTES), FOLDER / f"{name}.safetensors", about)


if __name__ == "__main__":
    main()
