"""From the heads' scores to one task's logits, probabilities and predictions."""

from collections.abc import Mapping, Sequence
from math import exp, prod
from typing import Any

from .container import require
from .records import Feature

_KINDS = "single-label", "ordinal", "multi-label", "regression"


class CompactTask:
    def __init__(self, config: Mapping[str, Any], scores: int) -> None:
        self.name: str = config["name"]
        self.kind: str = config["kind"]
        self.labels: list[Any] = list(config["labels"])
        self.bias = [float(bias) for bias in config["bias"]]
        self.terms = [[(int(at), float(weight)) for at, weight in row] for row in config["terms"]]
        self.inverse_temperature = float(config["inverse_temperature"])
        self.smoothing = float(config.get("smoothing", 0))
        self.least_probability = self.smoothing / (len(self.bias) if self.kind in _KINDS[:2] else 2)
        self.min_confidence = float(config["min_confidence"])
        self._thresholds = [float(threshold) for threshold in config["thresholds"]]
        self._low, self._high = map(float, config["bounds"])
        self.least = [float(least) for least in config.get("label_confidences", ())]
        self._parents_least = float(config.get("parent_confidence", self.min_confidence))
        self._paths = [list(path) for path in config.get("paths", ())]
        self.catch_all: int | None = config.get("catch_all")
        scope = config.get("out_of_scope", {"biases": (), "lead": 0})
        self.scope_biases, self._lead = [float(b) for b in scope["biases"]], float(scope["lead"])
        self.text = [str(key) for key in config.get("text", ["text"])]
        self.features = {
            Feature(own["name"], own["values"], own["edges"] and [*map(float, own["edges"])]): [
                [float(weight) for weight in row] for row in own["weights"]
            ]
            for own in config.get("features", ())
        }
        self.needs_features = bool(config.get("needs_features"))
        count = len(self.labels) * (self.kind in _KINDS[:2])
        fits = (
            self.kind in _KINDS
            and len(self.bias) == len(self.terms) == (len(self.labels) or 1)
            and len(self._thresholds) == len(self.labels) * (self.kind == "multi-label")
            and {len(self.least), len(self._paths), len(self.scope_biases)} <= {0, count}
            and 0 <= self.smoothing < 1
            and self.catch_all in (None, *range(count))
            and all(0 <= at < scores for row in self.terms for at, _ in row)
            and all(
                [*map(len, rows)] == [len(self.bias)] * feature.count
                for feature, rows in self.features.items()
            )
        )
        require(fits, f"the task {self.name!r} is invalid")

    def biases(self, text: str) -> list[float]:
        """Return the biases, with what the text's features add."""
        tokens = [(rows, feature.token(text)) for feature, rows in self.features.items()]
        added = [rows[token] for rows, token in tokens if token >= 0]
        return [*map(sum, zip(self.bias, *added, strict=True))] if added else self.bias

    def logits(self, scores: Sequence[float], text: str) -> list[float]:
        return [
            bias + sum([weight * scores[at] for at, weight in row])
            for bias, row in zip(self.biases(text), self.terms, strict=True)
        ]

    def probabilities(self, logits: Sequence[float]) -> list[float]:
        kept, least = 1 - self.smoothing, self.least_probability
        return [share * kept + least for share in self._shares(logits)]

    def _shares(self, logits: Sequence[float]) -> list[float]:
        scale = self.inverse_temperature
        if self.kind == "multi-label":
            return [1 / (1 + exp(min(-scale * logit, 700))) for logit in logits]
        highest = max(logits)
        odds = [exp(scale * (logit - highest)) for logit in logits]
        total = sum(odds)
        if not self.scope_biases:
            return [value / total for value in odds]
        lead = scale * (highest - sum(logits) / len(logits))
        bias = self.scope_biases[logits.index(highest)]
        outside = 1 / (1 + exp(min(-bias - self._lead * lead, 700)))
        return [
            value / total * (1 - outside) + outside * (number == self.catch_all)
            for number, value in enumerate(odds)
        ]

    def record(self, logits: list[float], top_k: int, given: float | None) -> dict[str, Any]:
        """`given` is the caller's threshold, which stands for all of the task's own."""
        if self.kind == "regression":
            bounded = min(max(logits[0], self._low), self._high)
            return {"value": bounded, "confidence": None, "top": []}
        probabilities, least = self.probabilities(logits), self.min_confidence
        if self.kind == "multi-label":
            chosen = [p >= least for p, least in zip(probabilities, self._thresholds, strict=True)]
            value = [label for label, yes in zip(self.labels, chosen, strict=True) if yes]
            sure = prod(p if yes else 1 - p for p, yes in zip(probabilities, chosen, strict=True))
        else:
            ranked = logits if self.catch_all is None else probabilities
            best = ranked.index(max(ranked))
            value, sure = self.labels[best], probabilities[best]
            least = self.least[best] if self.least else least
        order = sorted(range(len(logits)), key=probabilities.__getitem__, reverse=True)
        unsure = sure < (least if given is None else given)
        record = {
            "value": None if unsure else value,
            "confidence": sure,
            "top": [[self.labels[n], probabilities[n]] for n in order[:top_k]],
        }
        if self._paths:
            least = self._parents_least if given is None else given
            path = self._paths[best]
            record["path"] = self._sure_part(path, probabilities, least) if unsure else path[:]
        return record

    def _sure_part(self, path: list[Any], probabilities: list[float], least: float) -> list[Any]:
        """Return the path as far as the last parent whose labels together are likely enough."""
        for depth in range(len(path) - 1, 0, -1):
            both = zip(self._paths, probabilities, strict=True)
            if sum(p for other, p in both if other[:depth] == path[:depth]) >= least:
                return path[:depth]
        return []
