"""`manyhead export`."""

from pathlib import Path
from typing import Annotated, Any

from typer import Exit, Option

import manyhead
from manyhead.cli import options


def export(
    model: options.ModelFolder,
    format: Annotated[
        str,
        Option(
            metavar="NAME",
            help="compact: one small file that predicts in plain Python, Node and the browser. "
            "static: fast's embedding, for model2vec and sentence-transformers. "
            "sentence-transformers: the cascade's encoder. "
            "onnx: a neural model with its heads.",
        ),
    ],
    output: Annotated[
        Path | None,
        options.output_option(
            "--output",
            "-o",
            metavar="PATH",
            help="By default MODEL-compact.safetensors, or the folder MODEL-FORMAT.",
        ),
    ] = None,
    max_mb: Annotated[
        float | None, Option(metavar="MB", help="For compact: the most that the file may take.")
    ] = None,
    check: Annotated[
        list[str] | None,
        Option(metavar="DATA", help="For compact: score this before and after. May be repeated."),
    ] = None,
    partial: Annotated[
        bool, Option("--partial", help="Export even if the format cannot hold the whole model.")
    ] = False,
    json: options.Json = False,
    trust_code: options.Trust = False,
) -> None:
    """Write a model as one small file, or in another tool's format."""
    from manyhead.cli import display
    from manyhead.export.formats import export as write
    from manyhead.storage.files import with_ending

    place = Path(model).expanduser()
    beside = place.resolve() if place.exists() else Path(place.name)
    suffix = ".safetensors" if format == "compact" else ""
    output = output.expanduser() if output else with_ending(beside, f"-{format}{suffix}")
    loaded = manyhead.load(model, trust_code=trust_code)
    written = write(loaded, format, output, max_mb, options.sources(check or []), partial)
    if json:
        display.as_json(written)
    elif format == "compact":
        _show_compact(output, written)
    else:
        cosine = written["lowest_cosine"]
        display.say(
            f"Wrote {output}. On {written['texts']:,} test texts, it differs from the model by at "
            f"most {written['largest_difference']:.1e} in any number."
            + ("" if cosine is None else f" The lowest cosine of two vectors is {cosine:.6f}.")
        )
    if not written.get("written", True):
        raise Exit(1)


def _show_compact(output: Path, written: dict[str, Any]) -> None:
    from manyhead.cli import display
    from manyhead.errors import listed
    from manyhead.report.number_format import score

    for name, task in written["check"].items():
        for failure in task["failed"]:
            display.say(f"{output} is not written. For {name!r}, {failure}.")
    if not written["written"]:
        display.say("Calibrate on such rows, raise --max-mb, or accept it by leaving out --check.")
    else:
        display.say(
            f"Wrote {output}: {written['bytes'] / 1e6:.2f} MB. It predicts "
            f"{listed(written['tasks'])}, and has no embeddings."
        )
    if not written["check"]:
        display.say("To see what pruning and quantisation cost, add --check with labelled data.")
        return
    rows = []
    for name, task in written["check"].items():
        for metric, scores in {task["metric"]: task, **task["abstention"]}.items():
            same = scores.get("same")
            rows.append(
                (
                    *(name, task["split"] or "", task["rows"], metric),
                    *(score(metric, scores[when]) for when in ("before", "after")),
                    "" if same is None else f"{same:.1%}",
                )
            )
    print()
    header = "task", "split", ">rows", "metric", ">before", ">after", ">same predictions"
    display.table(header, rows)
