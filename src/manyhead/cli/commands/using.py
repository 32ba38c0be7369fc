"""The commands that use a trained model."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Exit, Option

import manyhead
from manyhead.cli.options import (
    Backend,
    Data,
    Encoding,
    Format,
    Input,
    Json,
    Label,
    ModelFolder,
    OnError,
    Page,
    Pair,
    Part,
    Settings,
    SheetName,
    Text,
    Trust,
    given,
    sources,
)


def predict(
    model: ModelFolder,
    file: Input = Path("-"),
    task: Annotated[
        list[str] | None, Option(help="A task to run; by default all that fit the input.")
    ] = None,
    keep: Annotated[
        list[str] | None, Option(metavar="COLUMN", help="A column to keep; by default all.")
    ] = None,
    output: Annotated[
        Path | None,
        Option(
            "--output",
            "-o",
            metavar="OUT",
            help="A csv, tsv, json, jsonl, parquet or xlsx; for a folder, a folder.",
        ),
    ] = None,
    min_confidence: Annotated[float | None, Option(help="Abstain under this confidence.")] = None,
    top_k: Annotated[int, Option(min=1, help="How many of the likeliest labels to list.")] = 1,
    text: Text = None,
    pair: Pair = None,
    format: Format = None,
    encoding: Encoding = None,
    sheet: SheetName = None,
    on_error: OnError = "stop",
    exact: Annotated[
        bool, Option("--exact", help="Put no ' before text that a spreadsheet would run.")
    ] = False,
    json: Annotated[bool, Option("--json", help="Write JSON Lines.")] = False,
    backend: Backend = "local",
    trust_code: Trust = False,
) -> None:
    """Label each row of a file, adding TASK_predicted and TASK_confidence."""
    from manyhead.batch import batch_reader, folder_job
    from manyhead.batch import predict as predicting

    options = given(text=text, pair=pair, format=format, encoding=encoding, sheet=sheet)
    source = batch_reader.Source.of(file, options, on_error)
    loaded = manyhead.load(model, trust_code=trust_code)
    asked = json, exact, task, keep, top_k, min_confidence
    if folder_job.is_folder_run(source, backend):
        work = folder_job.Work(predicting.predict, asked, ".jsonl" if json else None)
        folder_job.run(loaded, source, output, work, backend)
    else:
        predicting.predict(loaded, source, output, *asked)


def evaluate(
    model: ModelFolder,
    data: Data,
    against: Annotated[
        str | None, Option(metavar="OLD", help="Compare; exit with 1 if clearly worse than it.")
    ] = None,
    report: Page = None,
    text: Text = None,
    pair: Pair = None,
    label: Label = None,
    format: Format = None,
    encoding: Encoding = None,
    sheet: SheetName = None,
    settings: Settings = None,
    json: Json = False,
    trust_code: Trust = False,
) -> None:
    """Score a model on labelled data: a folder's test split, or else dev."""
    from manyhead.cli import display
    from manyhead.model.model import judged_by, results_of
    from manyhead.report import content

    content.check(report)
    options = given(
        settings, text=text, pair=pair, label=label, format=format, encoding=encoding, sheet=sheet
    )
    loaded = manyhead.load(model, trust_code=trust_code)
    old = manyhead.load(against, trust_code=trust_code) if against else None
    judged = judged_by(loaded, sources(data), options, names_split=True)
    results = results_of(loaded, judged, True, old)
    (display.as_json if json else display.evaluation)(results)
    if report:
        content.of_evaluation(report, judged, results)
    if any(result.get("against", {}).get("verdict") == "worse" for result in results.values()):
        raise Exit(1)


def explain(
    model: ModelFolder,
    text: Annotated[
        str | None, Argument(metavar="[TEXT]", help="Without one, lists the strongest words.")
    ] = None,
    second: Annotated[str | None, Argument(metavar="[TEXT]", help="A pair's second text.")] = None,
    task: Annotated[
        list[str] | None, Option(help="A task to explain; by default all that fit the input.")
    ] = None,
    label: Annotated[str | None, Option(help="The label; by default the likeliest.")] = None,
    json: Json = False,
    trust_code: Trust = False,
) -> None:
    """Show each word's part in a decision."""
    from manyhead.cli import display, explanation

    loaded = manyhead.load(model, trust_code=trust_code)
    item = (text or "", second) if second is not None else text
    found = explanation.explanations(loaded, item, task, label)
    if json:
        display.as_json(found)
    else:
        explanation.show(found, item)


def embed(
    model: ModelFolder,
    output: Annotated[
        Path,
        Option(
            "--output", "-o", metavar="OUT.npy", help="The file to write; for a folder, a folder."
        ),
    ],
    file: Input = Path("-"),
    part: Part = "shared",
    normalize: Annotated[bool, Option(help="Scale each vector to length one.")] = True,
    text: Text = None,
    pair: Pair = None,
    format: Format = None,
    encoding: Encoding = None,
    sheet: SheetName = None,
    on_error: OnError = "stop",
    backend: Backend = "local",
    trust_code: Trust = False,
) -> None:
    """Write one float32 vector for each row of a file."""
    from manyhead.batch import batch_reader, folder_job
    from manyhead.batch import embed as embedding

    options = given(text=text, pair=pair, format=format, encoding=encoding, sheet=sheet)
    source = batch_reader.Source.of(file, options, on_error)
    loaded = manyhead.load(model, trust_code=trust_code)
    if folder_job.is_folder_run(source, backend):
        work = folder_job.Work(embedding.embed, (part, normalize), ".npy")
        folder_job.run(loaded, source, output, work, backend)
    else:
        embedding.embed(loaded, source, output, part, normalize)


def neighbors(
    model: ModelFolder,
    corpus: Annotated[Path, Argument(help="A table or plain lines; - is stdin.")],
    query: Annotated[str, Argument(help="A sentence.")],
    word: Annotated[str | None, Option(help="Compare the uses of this word of the query.")] = None,
    top_k: Annotated[int, Option(min=1, help="How many to list.")] = 10,
    part: Part = "shared",
    text: Text = None,
    format: Format = None,
    encoding: Encoding = None,
    sheet: SheetName = None,
    on_error: OnError = "stop",
    json: Json = False,
    trust_code: Trust = False,
) -> None:
    """List the sentences of a file that are nearest to a query."""
    from manyhead.batch import batch_reader
    from manyhead.cli import display
    from manyhead.cli.nearest import nearest

    options = given(text=text, format=format, encoding=encoding, sheet=sheet)
    source = batch_reader.Source.of(corpus, options, on_error)
    found = nearest(manyhead.load(model, trust_code=trust_code), source, query, word, part, top_k)
    if json:
        display.as_json(found)
    elif not found:
        display.say("No row has that word." if word else "No row has any text.")
    else:
        rows = [(entry["row"], f"{entry['cosine']:.3f}", entry["text"]) for entry in found]
        display.table((">row", ">cosine", "text"), rows)
