"""Train the pretrained adapters on `open/` in MANYHEAD_DATA, and write them into the package.

Each finished run is kept in `--runs`, so one that was interrupted does not lose the others.
"""

import argparse
from pathlib import Path
from typing import NamedTuple

import numpy as np
from safetensors.numpy import save

from adapters import compression, tuning
from benchmarks import sets
from manyhead.cascade.checkpoint import read_checkpoint
from manyhead.cascade.pretrained_adapter import FOLDER, weights_digest

_BYTES = 2_900_000


class Recipe(NamedTuple):
    runs: tuple[tuple[int, float], ...]  # The most rows of each set, and `hold`.
    factor: float  # On the runs' mean change. Where they differ they cancel, so it can be over one.


RECIPES = {
    "all-MiniLM-L6-v2": Recipe(((1600, 1.5), (450, 0), (450, 4)), 1.2),
    "paraphrase-multilingual-MiniLM-L12-v2": Recipe(((250, 1.5),), 1.0),
}


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m adapters", description=__doc__)
    parser.add_argument("encoders", nargs="*", help=f"by default all of: {', '.join(RECIPES)}")
    parser.add_argument("--runs", type=Path, default=Path("build/adapters"))
    arguments = parser.parse_args()
    arguments.runs.mkdir(parents=True, exist_ok=True)
    for name in arguments.encoders or RECIPES:
        pretrained, recipe, runs = f"sentence-transformers/{name}", RECIPES[name], []
        for rows, hold in recipe.runs:
            if not (path := arguments.runs / f"{name}-{rows}-{hold}.npz").exists():
                np.savez(path, **tuning.changes(pretrained, sets.names("open"), rows, 0, hold=hold))
            runs.append(np.load(path))
        changes = {
            key: recipe.factor * np.mean([run[key] for run in runs], axis=0) for key in runs[0]
        }
        about = {"weights_sha256": weights_digest(read_checkpoint(pretrained).weights)}
        content = save(compression.low_rank(changes, _BYTES), about)
        (FOLDER / f"{name}.safetensors").write_bytes(content)


if __name__ == "__main__":
    main()
