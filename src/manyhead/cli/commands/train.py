"""`manyhead train`."""

import logging
import os
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

import manyhead
from manyhead.cli import options
from manyhead.cli.options import given, sources
from manyhead.progress import log


@options.reads("text", "pair", "label", "kind")
def train(
    output: Annotated[
        Path, options.output_option("--output", "-o", metavar="MODEL", help="The folder to write.")
    ],
    data: Annotated[
        list[str] | None,
        Argument(
            metavar="DATA...",
            help="Files, folders of splits, or a TOML file. NAME=PATH gives the task's name.",
        ),
    ] = None,
    labels: options.Labels = None,
    dev: Annotated[
        list[str] | None,
        Option(metavar="[NAME=]FILE", help="Held-out rows, for scores and thresholds."),
    ] = None,
    encoder: options.Encoder = None,
    sharing: options.Sharing = None,
    vectors: options.Vectors = None,
    main: Annotated[str | None, Option(metavar="TASK", help="The model's default task.")] = None,
    seed: options.Seed = None,
    preset: options.Preset = None,
    base: Annotated[
        str | None, Option("--from", metavar="MODEL", help="Add the tasks to this trained model.")
    ] = None,
    teacher: Annotated[
        str | None, Option(metavar="MODEL", help="A better model, for fast to learn from.")
    ] = None,
    unlabelled: Annotated[
        list[Path] | None,
        Option(metavar="FILE", help="Raw text to learn from, with --labels or --teacher."),
    ] = None,
    resume: Annotated[
        bool, Option("--resume", help="Go on from the checkpoint in MODEL.run.")
    ] = False,
    escalate: options.Escalate = None,
    report: options.Page = None,
    *,
    reading: options.Reading,
    settings: options.Settings = None,
    json: options.Json = False,
    quiet: options.Quiet = False,
    trust_code: options.Trust = False,
) -> None:
    """Train one model on all the data sets."""
    from manyhead.cli import display
    from manyhead.report import content
    from manyhead.training import pipeline

    options.check_model_output(output, base)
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
        escalate=escalate,
        teacher=teacher and manyhead.load(teacher, trust_code=trust_code),
        unlabelled=unlabelled,
        resume=resume or None,
        **reading,
        **options.files_of("labels", labels),
        **options.files_of("dev", dev),
    )
    old = manyhead.load(base, trust_code=trust_code) if base else None
    shown = not (quiet or follower)
    tasks = sources(data or []) if data or not labels else {}
    job, model, held = pipeline.run(tasks, chosen, old, shown, output, saves=not follower)
    if follower:
        return
    (display.as_json if json else display.training)(model.summary())
    if not json:  # Timings differ between runs, so only a model that was just trained has them.
        display.escalation(model.summary(), getattr(model.family, "speeds", {}))
    log.info(f"Saved the model to {output}")
    if report:
        content.of_training(report, job, model, held, progress=not quiet)
