"""`manyhead check`."""

from manyhead.cli import options
from manyhead.cli.options import given, sources


@options.reads("text", "pair", "label", "kind")
def check(
    data: options.Data,
    *,
    reading: options.Reading,
    settings: options.Settings = None,
    json: options.Json = False,
) -> None:
    """Show how data is understood and what looks wrong, without training."""
    from manyhead.cli import display
    from manyhead.data.validation import report
    from manyhead.training.job import prepare

    chosen = given(settings, **reading)
    datasets = prepare(sources(data), chosen).datasets
    (display.as_json if json else display.checks)({d.name: report(d) for d in datasets})
