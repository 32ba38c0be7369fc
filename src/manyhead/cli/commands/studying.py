"""The commands for research."""

import logging
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from manyhead.cli.options import Json, Part, Quiet, Trust, given
from manyhead.errors import SettingError, unknown
from manyhead.progress import log

Encoders = Annotated[
    list[str],
    Argument(
        metavar="ENCODER...",
        help="A model, a static table or a sentence-transformers model. A+B joins two, "
        "MODEL#PART reads a part, and words:NAME a transformer's words.",
    ),
]
Folder = Annotated[Path, Option(metavar="DIR", envvar="MANYHEAD_DATA", help="Holds the data sets.")]
Tasks = Annotated[list[str] | None, Option(metavar="A,B", help="Only these tasks.")]


def senteval(
    encoders: Encoders,
    data: Folder,
    tasks: Tasks = None,
    part: Part = "shared",
    json: Json = False,
    quiet: Quiet = False,
    trust_code: Trust = False,
) -> None:
    """Score sentence encoders on SentEval's transfer tasks."""
    from manyhead.cli import display
    from manyhead.research.scores import side_by_side
    from manyhead.research.senteval.run import measured

    scores = measured(encoders, data, tasks, part, not quiet, trust_code)
    if json:
        display.as_json(scores if encoders[1:] else next(iter(scores.values())))
    else:
        display.tables([side_by_side("SentEval", scores)])


def probe(
    encoders: Encoders,
    data: Folder,
    tasks: Tasks = None,
    part: Part = "shared",
    json: Json = False,
    quiet: Quiet = False,
    trust_code: Trust = False,
) -> None:
    """Probe sentence encoders: length, pos, word_content, word_order, wsd and ordering."""
    from manyhead.cli import display
    from manyhead.research.probes.run import probed, table_of

    scores = probed(encoders, data, tasks, part, not quiet, trust_code)
    if json:
        display.as_json(scores)
    else:
        display.tables([table_of(scores)])


def reproduce(
    paper: Annotated[str, Argument(help="ahmad-source, ahmad-transfer or ebner.")],
    data: Folder,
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
    tasks: Tasks = None,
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
    json: Json = False,
    quiet: Quiet = False,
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
