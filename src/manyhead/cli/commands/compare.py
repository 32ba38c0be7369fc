"""`manyhead compare`."""

import logging
from typing import Annotated

from typer import Option

from manyhead.cli import options
from manyhead.cli.options import given, sources
from manyhead.progress import log


@options.reads("text", "pair", "label", "kind")
def compare(
    data: options.Data,
    main: Annotated[
        str | None, Option(metavar="TASK", help="The task to improve; by default each in turn.")
    ] = None,
    encoder: options.Encoder = None,
    sharing: options.Sharing = None,
    vectors: options.Vectors = None,
    seed: options.Seed = None,
    preset: options.Preset = None,
    repeats: Annotated[
        int | None, Option(min=1, help="With other folds and seeds; 3, or 1 for large fast tasks.")
    ] = None,
    workers: Annotated[int | None, Option(min=1, help="How many trainings run at once.")] = None,
    report: options.Page = None,
    *,
    reading: options.Reading,
    settings: options.Settings = None,
    json: options.Json = False,
    quiet: options.Quiet = False,
) -> None:
    """Measure which data sets help each other, and recommend a set to train together."""
    from manyhead.analysis.compare import compared, figures_of
    from manyhead.cli import comparison, display
    from manyhead.report import content
    from manyhead.training.job import prepare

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
        **reading,
    )
    job = prepare(sources(data), chosen)
    tasks = compared(job, repeats, workers, not quiet, curves=report is not None)
    for task in tasks:
        comparison.add_commands(task.figures, data, chosen, job)
    if json:
        display.as_json(figures_of(job, tasks))
    else:
        comparison.comparison([task.figures for task in tasks])
    if report:
        content.of_comparison(report, tasks)
