"""The rows that carry Ahmad et al.'s claims, beside controls, on a BiLSTM or a transformer."""

from collections.abc import Sequence

from manyhead.research.ahmad.harness import SOURCE, Harness
from manyhead.research.ahmad.source import LAPTOP_ROWS, ROWS, TUNED
from manyhead.research.ahmad.systems import RANDOM, UNTUNED, VECTORS, WIDE
from manyhead.research.ahmad.verdicts import SEVEN, findings
from manyhead.research.experiment import Findings, Study, chosen

_TRANSFORMER = "distilbert/distilroberta-base"
# The rows that come with another, as they are made of the same encoders.
_WITH = {
    RANDOM: [WIDE],
    "all-private": ["all-private#shared"],
    "all-adversarial": ["all-adversarial#shared", f"all-adversarial+{VECTORS}"],
    **{name: [f"{name}+{VECTORS}"] for name in (UNTUNED, *TUNED)},
}


def recurrent(study: Study, rows: Sequence[str] | None, tasks: Sequence[str] | None) -> Findings:
    work = _work(chosen("row", rows, (VECTORS, RANDOM, *LAPTOP_ROWS)), tasks)
    return findings(study, Harness(study, work).hits(), "A BiLSTM")


def pretrained(
    study: Study, rows: Sequence[str] | None, tasks: Sequence[str] | None, transformer: str | None
) -> Findings:
    work, name = _work(chosen("row", rows, (UNTUNED, *TUNED)), tasks), transformer or _TRANSFORMER
    return findings(study, Harness(study, work, name).hits(), name)


def _work(names: Sequence[str], tasks: Sequence[str] | None) -> dict[str, list[str]]:
    rows = (row for name in names for row in (name, *_WITH.get(name, ())))
    return {row: chosen("task", tasks, SEVEN) + [SOURCE] * (row in ROWS) for row in rows}
