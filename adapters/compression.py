"""From a change in all weights to a small file, as `cascade/pretrained_adapter.py` reads it."""

import numpy as np

from manyhead.arrays import Array, Tensors


def low_rank(changes: Tensors, most_bytes: int) -> Tensors:
    """Keep the terms of the matrices' SVDs that hold the most of the change for their size."""
    tensors = {name: a.astype(np.float16) for name, a in changes.items() if a.ndim == 1}
    svds = {n: np.linalg.svd(a, full_matrices=False) for n, a in changes.items() if a.ndim == 2}
    sizes = {name: sum(changes[name].shape) + 4 for name in svds}  # Bytes of one term.
    terms = [(value**2 / sizes[name], name) for name, svd in svds.items() for value in svd.S]
    ranks, room = dict.fromkeys(svds, 0), most_bytes - sum(a.nbytes for a in tensors.values())
    for _, name in sorted(terms, reverse=True):
        if (room := room - sizes[name]) < 0:
            break
        ranks[name] += 1
    for name, (left, values, right) in svds.items():
        if rank := ranks[name]:
            (left, of_left), (right, of_right) = _int8(left.T[:rank]), _int8(right[:rank])
            scales = (values[:rank] * of_left * of_right).astype(np.float32)
            tensors |= {f"{name}.left": left.T.copy(), f"{name}.right": right}
            tensors[f"{name}.scales"] = scales
    return tensors


def _int8(rows: Array) -> tuple[Array, Array]:
    scales = np.abs(rows).max(axis=1) / 127
    return np.rint(rows / scales[:, None]).astype(np.int8, order="C"), scales
