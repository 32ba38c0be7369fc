"""The commands for research."""

import logging
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from manyhead.errors import SettingError, unknown
from manyhead.interfaces.commands.options import (
    Json,
    Quiet,
    given,
)
from manyhead.progress import log


def reproduce(
    paper: Annotated[str, Argument(metavar="ahmad-source|ebner", help="The tables to reproduce.")],
    data: Annotated[
        Path,
        Option(metavar="DIR", envvar="MANYHEAD_DATA", help="Holds a folder for each data set."),
    ],
    output: Annotated[
        Path | None,
        Option(
            "--output", "-o", metavar="DIR", help="Keeps the runs; runs/PAPER-SCALE by default."
        ),
    ] = None,
    scale: Annotated[str, Option(metavar="laptop|paper", help="How large a setting.")] = "laptop",
    seeds: Annotated[
        int | None, Option(min=1, help="How many seeds; by default 3, or 1 for recurrent rows.")
    ] = None,
    rows: Annotated[list[str] | None, Option(metavar="A,B", help="Only these rows.")] = None,
    tasks: Annotated[list[str] | None, Option(metavar="A,B", help="Only these, for ebner.")] = None,
    vectors: Annotated[str | None, Option(metavar="FILE", help="GloVe, or other vectors.")] = None,
    settings: Annotated[
        list[str] | None,
        Option("--set", metavar="KEY=VALUE", help="A setting for each neural run."),
    ] = None,
    json: Json = False,
    quiet: Quiet = False,
) -> None:
    """Run a paper's experiments, and print our scores beside its own. Finished runs are skipped."""
    from manyhead.interfaces import display
    from manyhead.studies import ahmad, ebner
    from manyhead.studies.runs import Study

    if paper not in (papers := ("ahmad-source", "ebner")):
        raise SettingError(unknown("paper", paper, papers))
    if tasks and paper != "ebner":
        raise SettingError("Each row of ahmad-source has its own tasks. Choose with --rows.")
    if quiet:
        log.setLevel(logging.WARNING)
    out = (output or Path("runs", f"{paper}-{scale}")).expanduser()
    study = Study(data.expanduser(), out, scale, seeds, vectors, given(settings), not quiet)
    found = (
        ebner.reproduce(study, rows, tasks) if paper == "ebner" else ahmad.reproduce(study, rows)
    )
    if json:
        display.as_json(found.figures)
    else:
        display.tables(found.tables)
