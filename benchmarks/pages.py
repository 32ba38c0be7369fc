"""The benchmarks' tables in the docs, and the README's figures, which are taken from them."""

import re
from pathlib import Path

from benchmarks.measure import table

ROOT = Path(__file__).parents[1]
_CASCADE = "`escalate=0.3`", "`escalate=1`"


def _pages() -> list[Path]:
    return [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]


def _between(name: str) -> re.Pattern[str]:
    return re.compile(f"(?s)(?<=<!-- {name} -->\n).*(?=<!-- /{name} -->)")


def put(name: str, content: str) -> None:
    for path in _pages():
        if _between(name).search(page := path.read_text("utf-8")):
            path.write_text(_between(name).sub(lambda _: f"{content}\n", page), "utf-8")


def written(name: str) -> str:
    found = (_between(name).search(path.read_text("utf-8")) for path in _pages())
    return next(match[0].strip() for match in found if match)


def _cells(name: str, number: int = 0) -> dict[str, dict[str, str]]:
    """Return one of a section's tables, by row and column."""
    lines = written(name).split("\n\n")[number].splitlines()
    header, _, *rows = ([cell.strip() for cell in line.split("|")[1:-1]] for line in lines)
    return {row[0]: dict(zip(header[1:], row[1:], strict=True)) for row in rows}


def _column(name: str, column: str, *starts: str, number: int = 0) -> list[str]:
    """Return a cell of the first row whose name begins with each of `starts`."""
    rows = _cells(name, number)
    return [next((rows[n][column] for n in rows if n.startswith(s)), "") for s in starts]


def headline() -> str:
    peers, speed = ("fastText", "model2vec", "TF-IDF"), "Texts a second"
    few, wide = _cells("transfer")["mean"], _cells("wide")["mean"]
    rows = {
        "Macro-F1, mean of four sets": _column("accuracy", "mean", "manyhead", *peers),
        "Macro-F1 on long, foreign and many-label sets, mean of six": [
            wide["manyhead"],
            "",
            "",
            wide["TF-IDF and linear SVM"],
        ],
        "Macro-F1 from 200 rows, mean of three sets; manyhead with related sets": [
            few[name] for name in ("manyhead together", "fastText", "model2vec", "TF-IDF and SVM")
        ],
        "Accuracy on SNLI's pairs": _column("pairs", "SNLI test", "manyhead", *peers),
        "Seconds to train on the four sets": _column("training", "total", "manyhead", *peers),
        "Sentences a second on one core, 4 labels": _column(
            "prediction", speed, "manyhead", *peers
        ),
        "The same with 77 labels": _column("prediction", speed, "manyhead", *peers, number=1),
        "Seconds to start and label one line": _column(
            "startup", "Seconds", "`manyhead predict`", *peers
        ),
    }
    header = "On two cores, with defaults", "manyhead `fast`", *peers[:2], "TF-IDF and SVM"
    return table(header, ([name, *cells] for name, cells in rows.items()))


def families() -> str:
    few = _cells("cascade_transfer")["mean"]
    rows = {
        "Macro-F1, mean of four sets": [
            *_column("accuracy", "mean", "manyhead"),
            *_column("cascade_accuracy", "mean", *_CASCADE),
        ],
        "Macro-F1 from 200 rows; the cascade has learned four related sets": [
            _cells("transfer")["mean"]["manyhead alone"],
            "",
            few["Added by `--from`"],
        ],
        "Tweets a second on one core": _column(
            "cascade_prediction", "Tweets a second", "`fast`", *_CASCADE
        ),
    }
    header = "", "`fast`", "`cascade`, 30% of rows sent on", "`cascade`, all rows"
    return table(header, ([name, *cells] for name, cells in rows.items()))


DERIVED = {"headline": headline, "families": families}
