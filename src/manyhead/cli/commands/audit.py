"""`manyhead audit`."""

from typing import Annotated

from typer import Option

from manyhead.cli import options
from manyhead.cli.options import given, sources


@options.reads("text", "pair", "label", "kind")
def audit(
    data: options.Data,
    output: options.Table = None,
    labels: options.Labels = None,
    encoder: Annotated[str | None, Option(help="fast (default) or cascade.")] = None,
    vectors: options.Vectors = None,
    seed: options.Seed = None,
    *,
    reading: options.Reading,
    settings: options.Settings = None,
    json: options.Json = False,
    quiet: options.Quiet = False,
) -> None:
    """Find labels that are likely wrong or often confused, and rows that nearly repeat."""
    from manyhead.batch.audit import findings, write_suspects
    from manyhead.cli import display
    from manyhead.cli.findings import show
    from manyhead.io.writers.destination import Target
    from manyhead.labelling.audit import audited

    target = Target.of(output, as_json=False, exact=False)
    chosen = given(
        settings,
        encoder=encoder,
        vectors=vectors and "+".join(vectors),
        seed=seed,
        **reading,
        **options.files_of("labels", labels),
    )
    tasks = audited(sources(data), chosen, progress=not quiet)
    # These read the test split, which the guard must hear of before anything is written.
    shown = {task.dataset.name: findings(task) for task in tasks if target.path or not output}
    if output:
        write_suspects(tasks, target)
    if shown:
        (display.as_json if json else show)(shown)
