"""`manyhead explain`."""

from contextlib import suppress
from typing import Annotated, Any

from typer import Argument, Option

import manyhead
from manyhead.cli import options
from manyhead.errors import SettingError


def explain(
    model: options.ModelFolder,
    text: Annotated[
        str | None, Argument(metavar="[TEXT]", help="Without one, lists the strongest words.")
    ] = None,
    second: Annotated[str | None, Argument(metavar="[TEXT]", help="A pair's second text.")] = None,
    record: Annotated[
        str | None, Option(metavar="JSON", help="The input as an object of the model's columns.")
    ] = None,
    task: Annotated[
        list[str] | None, Option(help="A task to explain; by default all that fit the input.")
    ] = None,
    label: Annotated[str | None, Option(help="The label; by default the likeliest.")] = None,
    json: options.Json = False,
    escalate: options.Escalate = None,
    trust_code: options.Trust = False,
) -> None:
    """Show each word's part in a decision."""
    from manyhead.cli import display, explanation
    from manyhead.model.explanation import explanations

    loaded = manyhead.load(model, trust_code=trust_code).escalating(escalate)
    item = (text or "", second) if second is not None else text
    if record is not None:
        item = loaded.accepted([_parsed(record, text)], task or None)[0]
    explained = explanations(loaded, item, task, label)
    if json:
        display.as_json(explained)
    else:
        explanation.show(explained, item)


def _parsed(record: str, text: str | None) -> dict[str, Any]:
    from json import loads

    with suppress(ValueError, RecursionError):
        if text is None and isinstance(parsed := loads(record), dict):
            return parsed
    raise SettingError('Give --record one JSON object, as in {"text": "..."}, and no other text.')
