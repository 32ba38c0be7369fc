"""Models with no tasks, which only embed."""

from manyhead.model.model import Model
from manyhead.neural.plugins import require_neural
from manyhead.training.vectors import load_table


def without_tasks(encoder: str, source: str, hidden: int = 128, seed: int = 0) -> Model:
    """Return a model that only embeds: the transformer `source`, or a random encoder over it."""
    require_neural(encoder)
    from manyhead.neural.untrained import untrained

    table = load_table("none" if encoder == "transformer" else source)
    return Model(untrained(encoder, source, table, hidden, seed), [])
