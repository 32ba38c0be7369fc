"""`manyhead neighbors`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

import manyhead
from manyhead.cli import options
from manyhead.cli.options import given


def neighbors(
    model: options.ModelFolder,
    corpus: Annotated[Path, Argument(help="A table or plain lines; - is stdin.")],
    query: Annotated[str, Argument(help="A sentence.")],
    word: Annotated[str | None, Option(help="Compare the uses of this word of the query.")] = None,
    top_k: Annotated[int, Option(min=1, help="How many to list.")] = 10,
    part: options.Part = "shared",
    text: options.Text = None,
    format: options.Format = None,
    encoding: options.Encoding = None,
    sheet: options.SheetName = None,
    on_error: options.OnError = "stop",
    json: options.Json = False,
    trust_code: options.Trust = False,
) -> None:
    """List the sentences of a file that are nearest to a query."""
    from manyhead.batch import batch_reader
    from manyhead.cli import display
    from manyhead.cli.nearest import nearest

    chosen = given(text=text, format=format, encoding=encoding, sheet=sheet)
    source = batch_reader.Source.of(corpus, chosen, on_error)
    found = nearest(manyhead.load(model, trust_code=trust_code), source, query, word, part, top_k)
    if json:
        display.as_json(found)
    elif not found:
        display.say("No row has that word." if word else "No row has any text.")
    else:
        rows = [(entry["row"], f"{entry['cosine']:.3f}", entry["text"]) for entry in found]
        display.table((">row", ">cosine", "text"), rows)
