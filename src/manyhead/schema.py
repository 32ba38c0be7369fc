"""The terms in which both data and a saved model describe a task."""

from collections.abc import Iterable
from typing import Literal, TypeAlias

from manyhead.settings import Settings

Kind: TypeAlias = Literal["single-label", "multi-label", "ordinal", "regression"]
Label: TypeAlias = bool | int | float | str

# The metrics that each kind may be judged by. The first is its default.
METRICS = {
    "single-label": ("macro_f1", "accuracy", "class_f1", "topic_recall"),
    "multi-label": ("macro_f1", "micro_f1", "accuracy", "class_f1", "topic_recall"),
    "ordinal": ("mae", "macro_f1", "accuracy", "class_f1", "topic_recall", "topic_mae"),
    "regression": ("pearson", "spearman", "mae", "rmse", "topic_mae"),
}


class Columns(Settings):
    """Where a task's inputs and labels stand in a table. A model keeps this for prediction."""

    text: tuple[str, ...] = ()
    pair: tuple[str, str] | None = None
    label: tuple[str, ...] = ()
    separator: str | None = None
    topic: str | None = None
    features: tuple[str, ...] = ()
    numbers: tuple[str, ...] = ()  # Those of the features that are not categories.

    @staticmethod
    def features_of(tasks: "Iterable[Columns]") -> dict[str, bool]:
        """Return the features of all these tasks, and whether each is a number."""
        return {name: name in own.numbers for own in tasks for name in own.features}

    def without_features(self) -> "Columns":
        return self.model_copy(update={"features": (), "numbers": ()})
