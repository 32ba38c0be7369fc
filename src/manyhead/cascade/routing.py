"""One task's two routes: `fast` alone, or `fast` joined with a linear head on the encoder."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from pydantic import Field

from manyhead.arrays import Array, unit_rows
from manyhead.cascade.adapter import Adapter
from manyhead.cascade.encoder import Private, SharedEncoder
from manyhead.inputs import Inputs, Texts
from manyhead.kernels.matrix import Matrix
from manyhead.model.head import Head
from manyhead.parallel import cached_property
from manyhead.settings import Settings

SHARES = np.linspace(0, 1, 101)  # Those whose thresholds are stored.


class Reading(NamedTuple):
    """What a head reads. By default that is the shared encoder's vector."""

    sides: bool = False  # A pair's texts one by one.
    middle: bool = False  # The mean of the lower layers' states too, and both at length one.
    private: Private = None


class RouteConfig(Settings):
    fast: Head  # As the task would be without the encoder.
    weight: float = Field(ge=0, le=1e6)  # Of fast's calibrated scores, where they are joined.
    escalate: float = Field(ge=0, le=1)
    sides: bool  # Whether the head reads a pair's texts one by one.
    scores: tuple[tuple[float, float | None], ...]  # Held out, at some values of `escalate`.
    keeps_unreadable: bool = False  # Whether rows that the encoder cannot read stay with fast.
    middle: bool = False  # As in `Reading`.
    private: bool = False  # Whether the task has an adapter of its own on the top layers.


@dataclass(frozen=True)
class Route:
    config: RouteConfig
    thresholds: Array  # The confidence under which each of `SHARES` of the held-out rows lay.
    matrix: Array
    bias: Array
    private: Adapter | None = None

    @property
    def reading(self) -> Reading:
        return Reading(self.config.sides, self.config.middle, self.private)

    @cached_property
    def _product(self) -> Matrix:
        return Matrix(self.matrix)

    def escalates(self, scores: Array, share: float | None) -> Array:
        share = self.config.escalate if share is None else share
        return escalated(self.config.fast, self.thresholds, scores, share)

    def joined(self, calibrated: Array, features: Array) -> Array:
        return self.config.weight * calibrated + self._product.apply(features) + self.bias


def calibrated(head: Head, scores: Array) -> Array:
    return np.multiply(scores, head.sharpness, dtype=np.float64)


def confidences(head: Head, scores: Array) -> Array:
    return head.confidences(head.probabilities(scores), head.decide(scores))


def escalated(head: Head, thresholds: Array, scores: Array, share: float) -> Array:
    """Mark the rows that go on. A regression has no confidence, so all do, or at 0 none."""
    if share in (0, 1) or head.kind == "regression":
        return np.full(len(scores), share > 0)
    return confidences(head, scores) < np.interp(share, SHARES, thresholds)


def unreadable(encoder: SharedEncoder, inputs: Inputs) -> Array:
    return Inputs.of(inputs).any_text(encoder.windows.unreadable)


def features_of(encoder: SharedEncoder, inputs: Inputs, reading: Reading) -> Array:
    return features_by(encoder, inputs, [reading], [np.ones(len(inputs), bool)])[0]


def features_by(
    encoder: SharedEncoder, inputs: Inputs, readings: Sequence[Reading], marks: Sequence[Array]
) -> list[Array]:
    """Return what each of several heads reads of its marked inputs. No work is done twice."""
    wanted: dict[tuple[bool, Private], Array] = {}
    for (sides, _, private), rows in zip(readings, marks, strict=True):
        wanted[sides, private] = rows | wanted.get((sides, private), False)
    joined = {private: rows for (sides, private), rows in wanted.items() if not sides}
    found = {(False, key): rows for key, rows in encoder.vectors_by(inputs, joined).items()}
    if (True, None) in wanted:
        found[True, None] = _compared(encoder, inputs.take(np.flatnonzero(wanted[True, None])))

    features = []
    for (sides, middle, private), rows in zip(readings, marks, strict=True):
        of_head = found[sides, private][rows[wanted[sides, private]]]
        if not sides:
            parts = np.split(of_head, [encoder.width], axis=1)
            of_head = np.hstack([*map(unit_rows, parts)] if middle else parts[:1])
        features.append(of_head)
    return features


def _compared(encoder: SharedEncoder, inputs: Inputs) -> Array:
    """An encoder that was not tuned on pairs cannot compare the sides of a joined text."""
    numbers: dict[str, int] = {}
    places = [numbers.setdefault(text, len(numbers)) for text in Inputs.of(inputs).texts]
    vectors = unit_rows(encoder.vectors(Texts([*numbers])))
    u, v = vectors[places[::2]], vectors[places[1::2]]
    products = u * v
    cosines = products.sum(axis=1, keepdims=True)
    return np.hstack([u, v, np.abs(u - v), products * np.float32(u.shape[1] ** 0.5), 2 * cosines])
