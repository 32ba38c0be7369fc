"""A `fast` model's single-text tasks as the bytes of a compact file."""

from collections.abc import Mapping, Sequence
from itertools import accumulate, pairwise
from typing import Any

import numpy as np

from manyhead.arrays import Array, Tensors
from manyhead.export.compact import candidates, quantise
from manyhead.export.compact.characters import character_tables
from manyhead.export.compact.container import packed
from manyhead.export.compact.vocabulary import Tokens
from manyhead.fast.family import FastFamily, FastTask
from manyhead.fast.linear_head import LinearHead
from manyhead.fast.stacker import as_logits
from manyhead.model.head import Head

# A rare word is taken to have the nth token of a vocabulary with odds of this over n + _FLAT.
_TOKEN_USES, _FLAT = 0.15, 500
_LOGITS_A_SPREAD = 3.0  # How a regression's error weighs against that of a class.


class Builder:
    """Prepares the rows once, so that many prices can be tried."""

    def __init__(
        self, family: FastFamily, tasks: Sequence[Head], main: str | None, extra: Mapping[str, Any]
    ) -> None:
        kept, trained = family.without({*family.private_parts} - {task.name for task in tasks})
        heads = {name: head for name, head in kept.items() if isinstance(head, LinearHead)}
        ends = [0, *accumulate(len(head.bias) for head in heads.values())]
        picks = dict(zip(heads, np.hsplit(np.eye(ends[-1]), ends[1:-1]), strict=True))
        biases = np.concatenate([head.bias for head in heads.values()])
        described, moved = [], np.zeros(ends[-1])
        for task in tasks:
            matrix = _stacking(task, trained[task.name], picks)
            described.append(_described(task, trained[task.name], matrix, biases))
            scale = task.sharpness if task.labels else _LOGITS_A_SPREAD
            moved += np.square(scale * matrix).sum(axis=1)
        self._sensitivities = np.sqrt(moved).clip(1e-6)
        self._by_head = [self._sensitivities[first:end] for first, end in pairwise(ends)]

        table, words = family.table, candidates.common_words([*heads.values()])
        self._words = [candidates.word_rows(head, words, table) for head in heads.values()]
        self._features = [candidates.feature_rows(head, words) for head in heads.values()]
        self._rare_words = max(candidates.rare_word_uses(head, words) for head in heads.values())
        self._square_steps = np.array([head.unseen[1] / 4 for head in heads.values()])
        dense = np.hstack([head.dense for head in heads.values()])
        self._embeddings = [
            candidates.subwords(block, dense[columns], words)
            for block, columns in zip(table.blocks, table.columns, strict=True)
            if block.dimensions
        ]
        # Runtimes that are already in use go on reading a file that needs nothing newer.
        newer = any(t.smoothing or t.extras() or t.columns.features for t in tasks)
        self._version = 2 if newer else 1
        self._manifest = {
            "tasks": described,
            "main": main,
            "heads": [
                {"width": len(h.bias), "unseen_word": h.unseen[0], "unseen_gram": h.unseen[1]}
                for h in heads.values()
            ],
            **{name: letters for name, (_, letters) in character_tables().items()},
            **extra,
        }

    def file(self, price: float) -> bytes:
        tables = {
            "words": quantise.word_table(self._words, self._by_head, price),
            "features": quantise.feature_table(
                self._features, self._by_head, self._square_steps, price
            ),
        }
        arrays: Tensors = {f"{name}.starts": runs[0] for name, runs in character_tables().items()}
        arrays |= {f"{name}.keys": table.keys for name, table in tables.items()}
        bits = {name: table.key_bits for name, table in tables.items()}
        weights, embeddings = {name: table.weights for name, table in tables.items()}, []
        for number, embedding in enumerate(self._embeddings):
            name = f"embedding{number}"
            tokens, weights[name] = self._subwords(embedding, price)
            embeddings.append({**tokens.config, "cosine": round(embedding.cosine, 3)})
            arrays |= {f"{name}.{part}": array for part, array in tokens.arrays.items()}
            bits |= {name: 32} if "keys" in tokens.arrays else {}
        arrays |= {f"{name}.weights": part.codes for name, part in weights.items()}
        steps = {name: part.steps.tolist() for name, part in weights.items()}
        more = {"embeddings": embeddings, "key_bits": bits, "steps": steps}
        return packed(self._manifest | more, arrays, self._version)

    def _subwords(
        self, embedding: candidates.SubwordScores, price: float
    ) -> tuple[Tokens, quantise.Quantised]:
        uses = self._rare_words * _TOKEN_USES / (np.arange(len(embedding.scores)) + _FLAT)
        energy = quantise.energies(embedding.scores, self._sensitivities).mean()
        share = quantise.worth_keeping(energy, uses, len(self._sensitivities), price).mean()
        tokens = embedding.vocabulary.first(share)
        rows = tokens.rows
        scores = quantise.quantised(embedding.scores[rows], self._sensitivities, uses[rows], price)
        roots = quantise.rounded(embedding.roots[rows, None], embedding.roots.mean() / 16)
        return tokens, quantise.side_by_side([scores, roots])


def _stacking(task: Head, trained: FastTask, picks: Mapping[str, Array]) -> Array:
    """Return the matrix from all heads' scores to a task's logits. `picks` select each head's."""
    stacker = trained.stacker
    matrix = stacker.gain * as_logits(picks[task.name], task.width)
    if stacker.sources:
        matrix += np.hstack([picks[source.task] for source in stacker.sources]) @ stacker.matrix
    return matrix


def _described(task: Head, trained: FastTask, matrix: Array, biases: Array) -> dict[str, Any]:
    centre, spread = trained.units or (0.0, 1.0)
    bias = centre + spread * (biases @ matrix + trained.stacker.bias)
    bias = bias + np.array(task.shifts or 0) / task.sharpness
    features = [
        {"name": f.name, "values": f.values, "edges": f.edges}
        | {"weights": [[float(f"{w:.6g}") for w in row] for row in spread * weights[:-1]]}
        for f, weights in trained.stacker.features.items()
    ]
    return {
        **task.model_dump(include={"name", "kind", "labels", "thresholds", "min_confidence"}),
        **task.extras(),
        "text": task.columns.text,
        **({"features": features} if features else {}),
        **({"needs_features": True} if task.needs_features else {}),
        "inverse_temperature": task.sharpness,
        "smoothing": task.smoothing,
        "bounds": task.bounds,
        "bias": bias.tolist(),
        "terms": [
            [[at, float(f"{spread * column[at]:.6g}")] for at in np.flatnonzero(column).tolist()]
            for column in matrix.T
        ],
    }
