"""`manyhead evaluate`."""

from typing import Annotated

from typer import Exit, Option

import manyhead
from manyhead.cli import options
from manyhead.cli.options import given, sources


@options.reads("text", "pair", "label")
def evaluate(
    model: options.ModelFolder,
    data: options.Data,
    against: Annotated[
        str | None,
        Option(
            metavar="OLD", help="Compare; exit with 1 if clearly worse, or a promise is broken."
        ),
    ] = None,
    report: options.Page = None,
    *,
    reading: options.Reading,
    settings: options.Settings = None,
    json: options.Json = False,
    escalate: options.Escalate = None,
    trust_code: options.Trust = False,
) -> None:
    """Score a model on labelled data: a folder's test split, or else dev."""
    from manyhead.cli import display
    from manyhead.model.evaluation.data import evaluations_of
    from manyhead.model.evaluation.results import results_of
    from manyhead.report import content

    content.check(report)
    chosen = given(settings, **reading)
    loaded = manyhead.load(model, trust_code=trust_code).escalating(escalate)
    old = manyhead.load(against, trust_code=trust_code) if against else None
    evaluated = evaluations_of(loaded, sources(data), chosen, against=old)
    results = results_of(loaded, evaluated, True, old)
    (display.as_json if json else display.evaluation)(results)
    if report:
        content.of_evaluation(report, evaluated, results)
    # A task that the old model lacks has no verdict, and must still keep its promise.
    if old and any(
        result["against"]["verdict"] == "worse" if "against" in result else result.get("broken")
        for result in results.values()
    ):
        raise Exit(1)
