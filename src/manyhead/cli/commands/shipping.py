"""The commands that hand a model to other programs."""

from pathlib import Path
from typing import Annotated

from typer import Option

import manyhead
from manyhead.cli.options import Json, ModelFolder, Trust
from manyhead.extras import require_extra


def serve(
    model: ModelFolder,
    host: Annotated[str, Option(help="The address to listen on.")] = "127.0.0.1",
    port: Annotated[int, Option(min=0, max=65535, help="0 takes any free one.")] = 8000,
    trust_code: Trust = False,
) -> None:
    """Answer over HTTP. If MANYHEAD_API_KEY is set, requests must carry it."""
    require_extra("serve", "serve", "fastapi", "uvicorn", "prometheus_client")
    from manyhead.progress import inert
    from manyhead.server.serve import serve as run

    loaded = manyhead.load(model, trust_code=trust_code)
    run(loaded, inert(Path(model).expanduser().resolve().name), host, port)


def export(
    model: ModelFolder,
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
    json: Json = False,
    trust_code: Trust = False,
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
