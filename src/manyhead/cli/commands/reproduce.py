"""`manyhead reproduce`."""

import logging
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from manyhead.cli import options
from manyhead.cli.options import given
from manyhead.errors import SettingError, unknown
from manyhead.progress import log


def reproduce(
    paper: Annotated[str, Argument(help="ahmad-source, ahmad-transfer or ebner.")],
    data: options.Folder,
    output: Annotated[
        Path | None,
        Option(
            "--output", "-o", metavar="DIR", help="Keeps the runs; runs/AUTHOR-SCALE by default."
        ),
    ] = None,
    scale: Annotated[str, Option(metavar="laptop|paper", help="How large a setting.")] = "laptop",
    seeds: Annotated[
        int | None, Option(min=1, help="How many seeds; by default 3, or 1 for recurrent rows.")
    ] = None,
    rows: Annotated[list[str] | None, Option(metavar="A,B", help="Only these rows.")] = None,
    tasks: options.Tasks = None,
    vectors: Annotated[str | None, Option(metavar="FILE", help="GloVe, or other vectors.")] = None,
    transformer: Annotated[
        str | None, Option(metavar="NAME", help="For ahmad-transfer, in place of CoVe and ELMo.")
    ] = None,
    also: Annotated[
        list[str] | None, Option(metavar="NAME=ENCODER", help="One more row for ahmad-transfer.")
    ] = None,
    settings: Annotated[
        list[str] | None,
        Option("--set", metavar="KEY=VALUE", help="A setting for each neural run."),
    ] = None,
    json: options.Json = False,
    quiet: options.Quiet = False,
) -> None:
    """Run a paper's experiments, and print our scores beside its own. Finished runs are skipped."""
    from manyhead.cli import display
    from manyhead.research import ebner
    from manyhead.research.ahmad import source, transfer
    from manyhead.research.experiment import Study

    if paper not in (papers := ("ahmad-source", "ahmad-transfer", "ebner")):
        raise SettingError(unknown("paper", paper, papers))
    if tasks and paper == "ahmad-source":
        raise SettingError("Each row of ahmad-source has its own tasks. Choose with --rows.")
    if (transformer or also) and paper != "ahmad-transfer":
        raise SettingError("--transformer and --also are for ahmad-transfer. Leave them out.")
    if quiet:
        log.setLevel(logging.WARNING)
    out = (output or Path("runs", f"{paper.partition('-')[0]}-{scale}")).expanduser()
    study = Study(data.expanduser(), out, scale, seeds, vectors, given(settings), not quiet)
    if paper == "ahmad-source":
        found = source.reproduce(study, rows)
    elif paper == "ahmad-transfer":
        found = transfer.reproduce(study, rows, tasks, transformer, also or [])
    else:
        found = ebner.reproduce(study, rows, tasks)
    if json:
        display.as_json(found.figures)
    else:
        display.tables(found.tables)
