"""The adapters that come with the package. Each was learned from many tasks, on one encoder."""

import hashlib
from pathlib import Path

import numpy as np
from safetensors import safe_open
from safetensors.numpy import load_file

from manyhead.arrays import Tensors
from manyhead.cascade.adapter import Adapter
from manyhead.cascade.checkpoint import Checkpoint
from manyhead.embeddings.sentence_modules import SentenceModules

FOLDER = Path(__file__).with_name("adapters")


def adapted(checkpoint: Checkpoint) -> Checkpoint:
    """Merge the adapter that was trained on these very weights, if there is one."""
    if checkpoint.modules != SentenceModules():
        return checkpoint
    digest = weights_digest(checkpoint.weights)
    for path in FOLDER.glob("*.safetensors"):
        with safe_open(path, "numpy") as file:
            if file.metadata()["weights_sha256"] == digest:
                weights = checkpoint.weights | read_adapter(path).merged(checkpoint.weights)
                return checkpoint._replace(weights=weights)
    return checkpoint


def read_adapter(path: Path) -> Adapter:
    """The factors are int8. `NAME.scales` has a factor for each of their rank's terms."""
    tensors = load_file(path)
    for name in [name for name in tensors if name.endswith(".scales")]:
        left = name.replace(".scales", ".left")
        tensors[left] = tensors[left] * tensors.pop(name)
    return Adapter(tensors)


def weights_digest(weights: Tensors) -> str:
    digest = hashlib.sha256()
    for name, array in sorted(weights.items()):
        digest.update(name.encode())
        digest.update(np.ascontiguousarray(array).data)
    return digest.hexdigest()
