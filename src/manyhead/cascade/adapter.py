"""A low-rank change to an encoder's weights: a task's private one, or a pretrained one."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from manyhead.arrays import Tensors
from manyhead.cascade.checkpoint import Sizes
from manyhead.storage.tensors import Stored


@dataclass(frozen=True, eq=False)
class Adapter:
    """A matrix NAME changes by `NAME.left @ NAME.right`, and a vector NAME by `NAME`."""

    tensors: Tensors

    def merged(self, weights: Tensors) -> Tensors:
        """Return the weights that it changes, as float16."""
        parts = {name: array.astype(np.float64) for name, array in self.tensors.items()}
        merged = {}
        for name, array in weights.items():
            if f"{name}.left" in parts:
                merged[name] = array + parts[f"{name}.left"] @ parts[f"{name}.right"]
            elif name in parts:
                merged[name] = array + parts[name]
        return {name: array.astype(np.float16) for name, array in merged.items()}

    @classmethod
    def restore(cls, stored: Stored, sizes: Sizes) -> Self:
        """Read a private one."""
        tensors = {}
        for name, (outputs, inputs) in private_matrices(sizes).items():
            left = tensors[f"{name}.left"] = stored.array(f"{name}.left", np.float16, outputs, None)
            shape = left.shape[1], inputs
            tensors[f"{name}.right"] = stored.array(f"{name}.right", np.float16, *shape)
        return cls(tensors)


def private_matrices(sizes: Sizes) -> dict[str, tuple[int, ...]]:
    tops = tuple(f"{n}." for n in sizes.top)
    shapes = sizes.shapes().items()
    return {name: shape for name, shape in shapes if name.startswith(tops) and len(shape) == 2}
