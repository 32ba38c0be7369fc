"""`manyhead reproduce`."""

import logging
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from manyhead.cli import options
from manyhead.cli.options import given
from manyhead.errors import SettingError, unknown
from manyhead.progress import log

STUDIES = (
    "ahmad-claims",
    "ahmad-pretrained",
    "ahmad-ablation",
    "ahmad-source",
    "ahmad-transfer",
    "ebner",
)


def reproduce(
    paper: Annotated[str, Argument(help=f"One of {', '.join(STUDIES)}.")],
    data: options.Folder,
    output: Annotated[
        Path | None,
        options.output_option(
            "--output", "-o", metavar="DIR", help="Keeps the runs; runs/AUTHOR-SCALE by default."
        ),
    ] = None,
    scale: Annotated[
        str, Option(metavar="laptop|gpu|paper", help="How large a setting.")
    ] = "laptop",
    seeds: Annotated[
        int | None,
        Option(min=1, help="How many seeds; by default 1, and for ebner 3 to 30."),
    ] = None,
    rows: Annotated[list[str] | None, Option(metavar="A,B", help="Only these rows.")] = None,
    tasks: options.Tasks = None,
    vectors: Annotated[str | None, Option(metavar="FILE", help="Word vectors.")] = None,
    transformer: Annotated[
        str | None, Option(metavar="NAME", help="For ahmad-pretrained and ahmad-transfer.")
    ] = None,
    also: Annotated[
        list[str] | None,
        Option(
            metavar="NAME=ENCODER",
            help="One more row for ahmad-transfer. The names cove and elmo fill the paper's rows.",
        ),
    ] = None,
    settings: Annotated[
        list[str] | None,
        Option("--set", metavar="KEY=VALUE", help="A setting for each neural run."),
    ] = None,
    markdown: Annotated[
        Path | None,
        options.output_option(metavar="FILE", help="Write the tables into this page too."),
    ] = None,
    json: options.Json = False,
    quiet: options.Quiet = False,
) -> None:
    """Run a paper's experiments, and print our scores beside its own. Finished runs are skipped."""
    from manyhead.cli import display
    from manyhead.research import ebner, page
    from manyhead.research.ahmad import ablation, headline, source_scores, transfer
    from manyhead.research.experiment import Study

    if paper not in STUDIES:
        raise SettingError(unknown("paper", paper, STUDIES))
    if tasks and paper in ("ahmad-source", "ahmad-ablation"):
        raise SettingError(f"Each row of {paper} has its own tasks. Choose with --rows.")
    if also and paper != "ahmad-transfer":
        raise SettingError("--also is for ahmad-transfer. Leave it out.")
    if transformer and paper not in ("ahmad-pretrained", "ahmad-transfer"):
        raise SettingError(
            "--transformer is for ahmad-pretrained and ahmad-transfer. Leave it out."
        )
    if quiet:
        log.setLevel(logging.WARNING)
    out = (output or Path("runs", f"{paper.partition('-')[0]}-{scale}")).expanduser()
    study = Study(data.expanduser(), out, scale, seeds, vectors, given(settings), not quiet)
    if paper == "ahmad-claims":
        results = headline.recurrent(study, rows, tasks)
    elif paper == "ahmad-pretrained":
        results = headline.pretrained(study, rows, tasks, transformer)
    elif paper == "ahmad-ablation":
        results = ablation.reproduce(study, rows)
    elif paper == "ahmad-source":
        results = source_scores.reproduce(study, rows)
    elif paper == "ahmad-transfer":
        results = transfer.reproduce(study, rows, tasks, transformer, also or [])
    else:
        results = ebner.reproduce(study, rows, tasks)
    if json:
        display.as_json(results.figures)
    else:
        display.tables(results.tables)
    if markdown:
        encoders = [f"--transformer {transformer}"] * bool(transformer)
        stamp = page.stamp_of(study, encoders + [f"--also {entry}" for entry in also or ()])
        page.write_section(markdown.expanduser(), paper, results, stamp)
