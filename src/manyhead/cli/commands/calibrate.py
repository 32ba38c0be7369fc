"""`manyhead calibrate`."""

from pathlib import Path
from typing import Annotated

from typer import Option

import manyhead
from manyhead.cli import options
from manyhead.cli.options import given, sources
from manyhead.progress import log


@options.reads("text", "pair", "label")
def calibrate(
    model: options.ModelFolder,
    data: options.Data,
    output: Annotated[
        Path, options.output_option("--output", "-o", metavar="NEW", help="The folder to write.")
    ],
    min_precision: Annotated[
        float | None, Option(help="The share of answers that should be right.")
    ] = None,
    per_label: Annotated[
        bool, Option("--per-label", help="Promise that for each label too.")
    ] = False,
    *,
    reading: options.Reading,
    settings: options.Settings = None,
    json: options.Json = False,
    trust_code: options.Trust = False,
) -> None:
    """Fit confidences and thresholds again, on rows that you trust."""
    from manyhead.cli import display
    from manyhead.model.recalibration import calibrated

    options.check_model_output(output, model)
    chosen = given(settings, min_precision=min_precision, per_label=per_label or None, **reading)
    new, reports = calibrated(manyhead.load(model, trust_code=trust_code), sources(data), chosen)
    new.save(output)
    if json:
        display.as_json(reports)
    else:
        display.calibration(reports, new.summary())
    log.info(f"Saved the model to {output}")
