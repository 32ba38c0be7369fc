"""Tables 2 and 10: the models' scores on the tasks that they were trained for."""

from collections.abc import Sequence

from manyhead.research.ahmad.harness import SOURCE, Harness
from manyhead.research.ahmad.source import COLUMNS, LAPTOP_ROWS, ROWS, SCORED, paper_accuracy
from manyhead.research.experiment import Findings, Printed, Study, chosen, shown


def reproduce(study: Study, rows: Sequence[str] | None) -> Findings:
    names = chosen("row", rows or (LAPTOP_ROWS if study.scale == "laptop" else None), ROWS)
    figures, lines = {}, []
    for name, runs in Harness(study, {name: [SOURCE] for name in names}).scores().items():
        ours = {column: [run[SOURCE][column] for run in runs] for column in runs[0][SOURCE]}
        paper = paper_accuracy(ROWS[name])
        figures[name] = {"ours": ours, "paper": paper}
        lines.append([name, *(shown(ours[c]) if c in ours else "" for c in COLUMNS)])
        if paper:
            lines.append(["  paper", *(shown([paper[c]]) if c in paper else "" for c in COLUMNS)])
    header = ["row", *(text for name in SCORED.values() for text in (f">{name} dev", ">test"))]
    title = f"Tables 2 and 10: accuracy, at {study.scale} scale"
    return Findings({"scale": study.scale, "rows": figures}, [Printed(title, header, lines)])
