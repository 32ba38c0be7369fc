"""`manyhead predict`."""

from pathlib import Path
from typing import Annotated

from typer import Option

import manyhead
from manyhead.cli import options


@options.reads("text", "pair")
def predict(
    model: options.ModelFolder,
    file: options.Input = Path("-"),
    task: Annotated[
        list[str] | None, Option(help="A task to run; by default all that fit the input.")
    ] = None,
    keep: Annotated[
        list[str] | None, Option(metavar="COLUMN", help="A column to keep; by default all.")
    ] = None,
    output: Annotated[
        Path | None,
        options.output_option(
            "--output",
            "-o",
            metavar="OUT",
            help="A csv, tsv, json, jsonl, parquet or xlsx; for a folder, a folder.",
        ),
    ] = None,
    min_confidence: Annotated[float | None, Option(help="Abstain under this confidence.")] = None,
    max_novelty: Annotated[
        float | None, Option(help="Abstain above this novelty, and add TASK_novelty.")
    ] = None,
    top_k: Annotated[int, Option(min=1, help="How many of the likeliest labels to list.")] = 1,
    *,
    reading: options.Reading,
    on_error: options.OnError = "stop",
    exact: Annotated[
        bool, Option("--exact", help="Put no ' before text that a spreadsheet would run.")
    ] = False,
    json: Annotated[bool, Option("--json", help="Write JSON Lines.")] = False,
    backend: options.Backend = "local",
    escalate: options.Escalate = None,
    trust_code: options.Trust = False,
) -> None:
    """Label each row of a file, adding TASK_predicted and TASK_confidence."""
    from manyhead.batch import batch_reader, folder_job
    from manyhead.batch import predict as predicting
    from manyhead.model.answers import PredictOptions

    source = batch_reader.InputFile.of(file, reading, on_error)
    loaded = manyhead.load(model, trust_code=trust_code).escalating(escalate)
    asked = PredictOptions(task or None, top_k, min_confidence, max_novelty)
    how = {"asked": asked, "shown": predicting.OutputOptions(json, exact, keep)}
    work = folder_job.Work(predicting.predict, how, ".jsonl" if json else None)
    folder_job.run(loaded, source, output, work, backend)
