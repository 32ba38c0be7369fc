"""`manyhead audit`."""

from pathlib import Path
from typing import Annotated

from typer import Option

from manyhead.cli import options
from manyhead.cli.options import given, sources


def audit(
    data: options.Data,
    output: options.Table = None,
    labels: options.Labels = None,
    encoder: Annotated[str | None, Option(help="fast (default) or cascade.")] = None,
    vectors: options.Vectors = None,
    seed: options.Seed = None,
    text: options.Text = None,
    pair: options.Pair = None,
    label: options.Label = None,
    kind: options.Kind = None,
    format: options.Format = None,
    encoding: options.Encoding = None,
    sheet: options.SheetName = None,
    settings: options.Settings = None,
    json: options.Json = False,
    quiet: options.Quiet = False,
) -> None:
    """Find labels that are likely wrong or often confused, and rows that nearly repeat."""
    from manyhead.batch.audit import findings, write_suspects
    from manyhead.batch.whole_file import target_beside
    from manyhead.cli import display
    from manyhead.cli.findings import show
    from manyhead.data.sources import resolve
    from manyhead.labelling.audit import audited

    tasks = sources(data)
    read = [part for source in resolve(tasks).sources for part in (source.data, source.dev)]
    names = options.label_files(labels)
    read += [Path(path).expanduser() for path in names.values()]
    target = target_beside(output, [path for path in read if isinstance(path, Path)], False)
    chosen = given(
        settings,
        encoder=encoder,
        vectors=vectors and "+".join(vectors),
        seed=seed,
        text=text,
        pair=pair,
        label=label,
        kind=kind,
        format=format,
        encoding=encoding,
        sheet=sheet,
        **names,
    )
    found = audited(tasks, chosen, progress=not quiet)
    if output:
        write_suspects(found, target)
    if target.path or not output:
        (display.as_json if json else show)({task.dataset.name: findings(task) for task in found})
