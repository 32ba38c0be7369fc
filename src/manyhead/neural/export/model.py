"""A whole model: its tokenizer, a graph for single texts, and one for pairs."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from manyhead.model.head import Head
from manyhead.neural.export.layers import Layers, Padded
from manyhead.neural.export.words import WordReader
from manyhead.neural.family import NeuralFamily
from manyhead.onnx_graph import BOOL, DOUBLE, FLOAT, INT64, GraphBuilder

EMBEDDING = "embedding"


def output_of(head: Head) -> str:
    return f"{head.name}.{'value' if head.kind == 'regression' else 'probabilities'}"


class Graphs:
    def __init__(self, family: NeuralFamily) -> None:
        self._family = family
        self._words = None if family.encoder == "transformer" else WordReader(family)
        reader: Any = family.members[0].reader
        self.tokenizer = self._words.tokenizer if self._words else reader.tokenizer
        self.embeds = len(family.members) == 1

    def graph(self, heads: Sequence[Head], pair: bool) -> Any:
        g, family = GraphBuilder(), self._family
        members = [m for m in family.members if self.embeds or {*m.tasks} & {h.name for h in heads}]
        ids, mask = _inputs(g, ("_a", "_b") if pair else ("",))
        if self._words:
            values, mask = self._words.read(g, ids, mask, [m.reader.tensors() for m in members])
        else:  # A text without tokens is read as the first one of the vocabulary.
            values, mask = [ids] * len(members), g.Or(g.Cast(mask, to=BOOL), _first(g, mask))
        for member, words in zip(members, values, strict=True):
            layers = Layers(g, family.architecture, member, Padded(words, mask), pair)
            if self.embeds and not pair:
                vectors = layers.shared.vectors
                unit = g.Div(vectors, g.Max(g.ReduceL2(vectors, [1]), 1e-12))
                g.output(EMBEDDING, unit, FLOAT, "batch", family.embed([], False).shape[1])
            for head in (head for head in heads if head.name in member.tasks):
                self._answer(g, head, layers.logits(head.name))
        return g.model()

    def _answer(self, g: GraphBuilder, head: Head, logits: str) -> None:
        if head.kind == "regression":
            centre, spread = map(np.float64, self._family.units[head.name])
            value = g.Add(g.Mul(g.Cast(g.Squeeze(logits, [1]), to=DOUBLE), spread), centre)
            g.output(output_of(head), g.Clip(value, *map(np.float64, head.bounds)), DOUBLE, "batch")
            return
        logits = g.Mul(logits, float(head.sharpness))
        if head.shifts:
            logits = g.Add(logits, np.array(head.shifts, np.float32))
        shares = g.Sigmoid(logits) if head.kind == "multi-label" else g.Softmax(logits, axis=1)
        if head.smoothing:
            shares = g.Add(g.Mul(shares, 1 - head.smoothing), head.least_probability)
        g.output(output_of(head), shares, FLOAT, "batch", head.width)


def _inputs(g: GraphBuilder, sides: Sequence[str]) -> tuple[str, str]:
    """Return the ids and the mask, at least one column wide. A pair's sides are stacked."""
    ids = [g.input(f"input_ids{side}", INT64, "batch", f"tokens{side}") for side in sides]
    masks = [g.input(f"attention_mask{side}", INT64, "batch", f"tokens{side}") for side in sides]
    lengths = [g.Shape(side, start=1) for side in ids]
    pads = [g.Concat([0, 0, 0], g.Sub(g.Max(*lengths, [1]), n), axis=0) for n in lengths]
    all_ids, mask = (g.Concat(*map(g.Pad, parts, pads), axis=0) for parts in (ids, masks))
    return g.Mul(all_ids, mask), mask


def _first(g: GraphBuilder, mask: str) -> str:
    return g.Equal(g.Range(0, g.Squeeze(g.Shape(mask, start=1)), 1), 0)
