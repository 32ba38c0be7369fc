"""`manyhead neighbors`."""

from dataclasses import replace
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

import manyhead
from manyhead.cli import options
from manyhead.errors import SettingError


@options.reads("text")
def neighbors(
    model: options.ModelFolder,
    corpus: Annotated[Path, Argument(help="A table or plain lines; - is stdin.")],
    query: Annotated[str | None, Argument(help="A sentence.")] = None,
    queries: Annotated[
        Path | None, Option(metavar="FILE", help="A table or plain lines, in place of one query.")
    ] = None,
    index: Annotated[
        Path | None,
        options.output_option(
            metavar="FILE", help="Keep the corpus's index here, for the next time."
        ),
    ] = None,
    output: options.Table = None,
    word: Annotated[str | None, Option(help="Compare the uses of this word of the query.")] = None,
    top_k: Annotated[int, Option(min=1, help="How many to list.")] = 10,
    part: options.Part = "shared",
    *,
    reading: options.Reading,
    on_error: options.OnError = "stop",
    json: options.Json = False,
    trust_code: options.Trust = False,
) -> None:
    """List the sentences of a file that are nearest to a query, or to each of many."""
    from manyhead.batch import batch_reader
    from manyhead.batch.neighbors import search, write_neighbors
    from manyhead.cli import display
    from manyhead.cli.nearest import nearest

    if (query is None) == (queries is None) or (output and not queries):
        raise SettingError("Give one query, or else a file of them as --queries, with any -o.")
    if word and (queries or index):
        raise SettingError("--word is for one query, without an index. Leave out one of them.")
    if query is not None and not query.strip():
        raise SettingError("The query is empty. Give a sentence.")
    source = batch_reader.InputFile.of(corpus, reading, on_error)
    loaded = manyhead.load(model, trust_code=trust_code)
    if queries:
        asked = replace(source, path=queries.expanduser())
        write_neighbors(loaded, source, asked, output, json, part, top_k=top_k, index=index)
        return
    if index:
        (entries,) = search(loaded, source, [str(query)], part, top_k=top_k, index=index)
    else:
        entries = nearest(loaded, source, str(query), word, part, top_k)
    if json:
        display.as_json(entries)
    elif not entries:
        display.say("No row has that word." if word else "No row has any text.")
    else:
        rows = [(entry["row"], f"{entry['cosine']:.3f}", entry["text"]) for entry in entries]
        display.table((">row", ">cosine", "text"), rows)
