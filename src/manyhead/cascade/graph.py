"""The encoder's layers on ONNX Runtime. The graph is built on loading, and is never stored.

It reads one window a call. So there is no padding, an int8 product takes its scale from that window
alone, and an input gets the same bits whatever is beside it.
"""

import numpy as np
import onnxruntime

from manyhead.arrays import Array, Tensors
from manyhead.cascade.checkpoint import Sizes
from manyhead.onnx_graph import FLOAT, MICROSOFT, GraphBuilder

# With all 8 bits, AVX2's products overflow, and the answer would depend on the processor.
_LEVELS = 63

# A program may have loaded it before manyhead set ORT_DISABLE_TELEMETRY. This is all that is left.
onnxruntime.disable_telemetry_events()


class Graph:
    """Runs on the calling thread, and may be called from several."""

    def __init__(self, sizes: Sizes, weights: Tensors, quantized: bool, layers: range) -> None:
        """Those that start at 0 begin with the embeddings' norm."""
        content = _serialized(sizes, weights, quantized, layers)
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads, options.log_severity_level = 1, 3
        options.enable_mem_pattern = False  # It would keep a plan for each length.
        self._session = onnxruntime.InferenceSession(content, options, ["CPUExecutionProvider"])
        self._distances = weights["distances"].T.astype(np.float32) if sizes.relative else None

    def run(self, states: Array) -> Array:
        """Return a window's states after these layers."""
        given = {"states": states}
        if (distances := self._distances) is not None:
            places = np.arange(len(states))
            given["bias"] = distances.take(places - places[:, None] + distances.shape[1] // 2, 1)
        return self._session.run(None, given)[0]


def _serialized(sizes: Sizes, weights: Tensors, quantized: bool, layers: range) -> bytes:
    g, heads, width = GraphBuilder(), sizes.heads, sizes.width

    def parameters(name: str) -> list[Array]:
        return [weights[f"{name}.{end}"].astype(np.float32) for end in ("weight", "bias")]

    def linear(states: str, name: str) -> str:
        matrix, bias = parameters(name)
        if not quantized:
            return g.Add(g.MatMul(states, matrix.T), bias)
        scales = np.maximum(np.abs(matrix).max(axis=1), np.float32(1e-8)) / _LEVELS
        levels = np.rint(matrix.T / scales).astype(np.int8)
        return g.DynamicQuantizeMatMul(states, levels, scales, "", bias, domain=MICROSOFT)

    def norm(states: str, name: str) -> str:
        return g.LayerNormalization(states, *parameters(name), epsilon=sizes.epsilon)

    def attended(joined: str, bias: str | None) -> str:
        by_head = g.Reshape(joined, [-1, 3, heads, width // heads])
        query, key, value = (
            g.Transpose(g.Gather(by_head, n, axis=1), perm=order)
            for n, order in enumerate([[1, 0, 2], [1, 2, 0], [1, 0, 2]])
        )
        scores = g.Mul(g.MatMul(query, key), (width // heads) ** -0.5)
        shares = g.Softmax(g.Add(scores, bias) if bias else scores, axis=-1)
        return g.Reshape(g.Transpose(g.MatMul(shares, value), perm=[1, 0, 2]), [-1, width])

    states = g.input("states", FLOAT, "tokens", width)
    states = states if layers.start else norm(states, "norm")
    bias = g.input("bias", FLOAT, heads, "tokens", "tokens") if sizes.relative else None
    for n in layers:
        mixed = attended(linear(states, f"{n}.qkv"), bias)
        states = norm(g.Add(states, linear(mixed, f"{n}.output")), f"{n}.norm1")
        inner = g.Gelu(linear(states, f"{n}.up"), domain=MICROSOFT)
        states = norm(g.Add(states, linear(inner, f"{n}.down")), f"{n}.norm2")
    g.output("output", states, FLOAT, "tokens", width)
    return g.model().SerializeToString()
