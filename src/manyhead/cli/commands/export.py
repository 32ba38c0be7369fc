"""`manyhead export`."""

from pathlib import Path
from typing import Annotated

from typer import Option

import manyhead
from manyhead.cli import options


def export(
    model: options.ModelFolder,
    format: Annotated[
        str,
        Option(
            metavar="static|onnx",
            help="static: fast's embedding, for model2vec and sentence-transformers. "
            "onnx: a neural model with its heads.",
        ),
    ],
    output: Annotated[
        Path | None,
        Option("--output", "-o", metavar="FOLDER", help="By default MODEL-static or MODEL-onnx."),
    ] = None,
    json: options.Json = False,
    trust_code: options.Trust = False,
) -> None:
    """Write a model in another tool's format, and report how closely that agrees with it."""
    from manyhead.cli import display
    from manyhead.export.formats import export as write

    place = Path(model).expanduser()
    beside = place.resolve() if place.exists() else Path(place.name)
    output = output.expanduser() if output else Path(f"{beside}-{format}")
    found = write(manyhead.load(model, trust_code=trust_code), format, output)
    if json:
        display.as_json(found)
    else:
        cosine = found["lowest_cosine"]
        display.say(
            f"Wrote {output}. On {found['texts']:,} trial texts, it differs from the model by at "
            f"most {found['largest_difference']:.1e} in any number."
            + ("" if cosine is None else f" The lowest cosine of two vectors is {cosine:.6f}.")
        )
