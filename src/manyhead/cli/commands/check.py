"""`manyhead check`."""

from manyhead.cli import options
from manyhead.cli.options import (
    given,
    sources,
)


def check(
    data: options.Data,
    text: options.Text = None,
    pair: options.Pair = None,
    label: options.Label = None,
    kind: options.Kind = None,
    format: options.Format = None,
    encoding: options.Encoding = None,
    sheet: options.SheetName = None,
    settings: options.Settings = None,
    json: options.Json = False,
) -> None:
    """Show how data is understood and what looks wrong, without training."""
    from manyhead.cli import display
    from manyhead.data.validation import report
    from manyhead.training.job import prepare

    chosen = given(
        settings,
        text=text,
        pair=pair,
        label=label,
        kind=kind,
        format=format,
        encoding=encoding,
        sheet=sheet,
    )
    datasets = prepare(sources(data), chosen).datasets
    (display.as_json if json else display.checks)({d.name: report(d) for d in datasets})
