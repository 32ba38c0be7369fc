"""`manyhead embed`."""

from pathlib import Path
from typing import Annotated

from typer import Option

import manyhead
from manyhead.cli import options


@options.reads("text", "pair")
def embed(
    model: options.ModelFolder,
    output: Annotated[
        Path,
        options.output_option(
            "--output", "-o", metavar="OUT.npy", help="The file to write; for a folder, a folder."
        ),
    ],
    file: options.Input = Path("-"),
    part: options.Part = "shared",
    normalize: Annotated[bool, Option(help="Scale each vector to length one.")] = True,
    *,
    reading: options.Reading,
    on_error: options.OnError = "stop",
    backend: options.Backend = "local",
    trust_code: options.Trust = False,
) -> None:
    """Write one float32 vector for each row of a file."""
    from manyhead.batch import batch_reader, folder_job
    from manyhead.batch import embed as embedding

    source = batch_reader.InputFile.of(file, reading, on_error)
    loaded = manyhead.load(model, trust_code=trust_code)
    work = folder_job.Work(embedding.embed, {"part": part, "normalize": normalize}, ".npy")
    folder_job.run(loaded, source, output, work, backend)
