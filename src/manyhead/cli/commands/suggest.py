"""`manyhead suggest`."""

from pathlib import Path
from typing import Annotated

from typer import Option

import manyhead
from manyhead.cli import options


@options.reads("text", "pair")
def suggest(
    model: options.ModelFolder,
    file: options.Input = Path("-"),
    count: Annotated[int, Option("--count", "-n", min=1, help="How many rows to choose.")] = 50,
    task: Annotated[str | None, Option(help="The task to label, if there are several.")] = None,
    output: options.Table = None,
    *,
    reading: options.Reading,
    on_error: options.OnError = "stop",
    trust_code: options.Trust = False,
) -> None:
    """Choose the rows most worth labelling, and write them with an empty label column."""
    from manyhead.batch import batch_reader
    from manyhead.batch.suggest import write_batch

    source = batch_reader.InputFile.of(file, reading, on_error)
    write_batch(manyhead.load(model, trust_code=trust_code), source, output, count, task)
