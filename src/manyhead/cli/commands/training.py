"""The commands that read training data."""

import logging
import os
from contextlib import nullcontext
from pathlib import Path
from typing import Annotated

from typer import Option

import manyhead
from manyhead.cli.options import (
    Data,
    Encoder,
    Encoding,
    Format,
    Json,
    Kind,
    Label,
    Page,
    Pair,
    Preset,
    Quiet,
    Seed,
    Settings,
    Sharing,
    SheetName,
    Text,
    Trust,
    Vectors,
    given,
    sources,
)
from manyhead.errors import SettingError
from manyhead.progress import log
from manyhead.storage.files import is_inside


def train(
    data: Data,
    output: Annotated[Path, Option("--output", "-o", metavar="MODEL", help="The folder to write.")],
    encoder: Encoder = None,
    sharing: Sharing = None,
    vectors: Vectors = None,
    main: Annotated[str | None, Option(metavar="TASK", help="The model's default task.")] = None,
    seed: Seed = None,
    preset: Preset = None,
    base: Annotated[
        str | None, Option("--from", metavar="MODEL", help="Add the tasks to this trained model.")
    ] = None,
    teacher: Annotated[
        str | None, Option(metavar="MODEL", help="A better model, for fast to learn from.")
    ] = None,
    unlabelled: Annotated[
        list[Path] | None, Option(metavar="FILE", help="Raw text for the teacher. May be repeated.")
    ] = None,
    resume: Annotated[
        bool, Option("--resume", help="Go on from the checkpoint in MODEL.run.")
    ] = False,
    report: Page = None,
    text: Text = None,
    pair: Pair = None,
    label: Label = None,
    kind: Kind = None,
    format: Format = None,
    encoding: Encoding = None,
    sheet: SheetName = None,
    settings: Settings = None,
    json: Json = False,
    quiet: Quiet = False,
    trust_code: Trust = False,
) -> None:
    """Train one model on all the data sets."""
    from manyhead.cli import display
    from manyhead.fast.precompile import compiling_ahead
    from manyhead.model.serialization import check_target
    from manyhead.report import content
    from manyhead.training import job as jobs
    from manyhead.training import train as api

    check_target(output.expanduser())
    content.check(report, output)
    # Under torchrun every process trains, and the first speaks and saves for all.
    follower = "TORCHELASTIC_RUN_ID" in os.environ and os.environ.get("RANK", "0") != "0"
    if quiet or follower:
        log.setLevel(logging.ERROR if follower else logging.WARNING)
    chosen = given(
        settings,
        encoder=encoder,
        sharing=sharing,
        vectors=vectors and "+".join(vectors),
        main=main,
        seed=seed,
        preset=preset,
        teacher=teacher and manyhead.load(teacher, trust_code=trust_code),
        unlabelled=unlabelled,
        resume=resume or None,
        text=text,
        pair=pair,
        label=label,
        kind=kind,
        format=format,
        encoding=encoding,
        sheet=sheet,
    )
    folder = Path(os.path.abspath(output.expanduser()))  # noqa: PTH100  (Keeps a link's name.)
    old = manyhead.load(base, trust_code=trust_code) if base else None
    job = jobs.prepare(sources(data), chosen, Path(f"{folder}.run"), old)
    if (run := getattr(job.family, "checkpoints", None)) and is_inside(run, folder):
        raise SettingError(f"{output} is for the model alone. Put the checkpoints elsewhere.")
    with compiling_ahead() if job.general.encoder == "fast" else nullcontext():
        model, held = api.run_with_held_out(job, progress=not (quiet or follower))
    if follower:
        return
    model.save(output)
    (display.as_json if json else display.training)(model.summary())
    log.info(f"Saved the model to {output}")
    if report:
        content.of_training(report, job, model, held, progress=not quiet)


def compare(
    data: Data,
    main: Annotated[
        str | None, Option(metavar="TASK", help="The task to improve; by default each in turn.")
    ] = None,
    encoder: Encoder = None,
    sharing: Sharing = None,
    vectors: Vectors = None,
    seed: Seed = None,
    preset: Preset = None,
    repeats: Annotated[
        int | None, Option(min=1, help="With other folds and seeds; 3, or 1 for large fast tasks.")
    ] = None,
    workers: Annotated[int | None, Option(min=1, help="How many trainings run at once.")] = None,
    report: Page = None,
    text: Text = None,
    pair: Pair = None,
    label: Label = None,
    kind: Kind = None,
    format: Format = None,
    encoding: Encoding = None,
    sheet: SheetName = None,
    settings: Settings = None,
    json: Json = False,
    quiet: Quiet = False,
) -> None:
    """Measure which data sets help each other, and recommend a set to train together."""
    from manyhead.analysis.compare import compared, figures_of
    from manyhead.cli import comparison, display
    from manyhead.report import content
    from manyhead.training import job as jobs

    content.check(report)
    if quiet:
        log.setLevel(logging.WARNING)
    chosen = given(
        settings,
        encoder=encoder,
        sharing=sharing,
        vectors=vectors and "+".join(vectors),
        main=main,
        seed=seed,
        preset=preset,
        text=text,
        pair=pair,
        label=label,
        kind=kind,
        format=format,
        encoding=encoding,
        sheet=sheet,
    )
    job = jobs.prepare(sources(data), chosen)
    found = compared(job, repeats, workers, not quiet, curves=report is not None)
    for task in found:
        task.figures["command"] = comparison.command(data, chosen, job, task.figures)
    if json:
        display.as_json(figures_of(job, found))
    else:
        comparison.comparison([task.figures for task in found])
    if report:
        content.of_comparison(report, found)


def check(
    data: Data,
    text: Text = None,
    pair: Pair = None,
    label: Label = None,
    kind: Kind = None,
    format: Format = None,
    encoding: Encoding = None,
    sheet: SheetName = None,
    settings: Settings = None,
    json: Json = False,
) -> None:
    """Show how data is understood and what looks wrong, without training."""
    from manyhead.cli import display
    from manyhead.data.validation import report
    from manyhead.training import job as jobs

    options = given(
        settings,
        text=text,
        pair=pair,
        label=label,
        kind=kind,
        format=format,
        encoding=encoding,
        sheet=sheet,
    )
    datasets = jobs.prepare(sources(data), options).datasets
    (display.as_json if json else display.checks)({d.name: report(d) for d in datasets})
