"""`manyhead dedupe`."""

from dataclasses import replace
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

import manyhead
from manyhead.cli import options


@options.reads("text")
def dedupe(
    file: Annotated[Path, Argument(help="A table or plain lines; - is stdin.")],
    output: options.Table = None,
    against: Annotated[
        Path | None, Option(metavar="FILE", help="Compare only with the rows of this file.")
    ] = None,
    threshold: Annotated[
        float | None,
        Option(help="The lowest similarity: 0.9; 0.95 with --model; 0.7 with --confirm."),
    ] = None,
    model: Annotated[
        str | None, Option("--model", metavar="MODEL", help="Match by meaning, with this model.")
    ] = None,
    confirm: Annotated[
        str | None, Option(metavar="TASK", help="A pair task of the model, which must agree.")
    ] = None,
    *,
    reading: options.Reading,
    on_error: options.OnError = "stop",
    quiet: options.Quiet = False,
    trust_code: options.Trust = False,
) -> None:
    """Mark the rows that nearly repeat an earlier row, or one of another file."""
    from manyhead.batch import batch_reader
    from manyhead.batch.dedupe import mark

    source = batch_reader.InputFile.of(file, reading, on_error)
    others = replace(source, path=against.expanduser()) if against else None
    loaded = manyhead.load(model, trust_code=trust_code) if model else None
    mark(source, others, output, loaded, threshold=threshold, confirm=confirm, progress=not quiet)
