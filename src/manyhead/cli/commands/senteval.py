"""`manyhead senteval`."""

from manyhead.cli import options


def senteval(
    encoders: options.Encoders,
    data: options.Folder,
    tasks: options.Tasks = None,
    part: options.Part = "shared",
    json: options.Json = False,
    quiet: options.Quiet = False,
    trust_code: options.Trust = False,
) -> None:
    """Score sentence encoders on SentEval's transfer tasks."""
    from manyhead.cli import display
    from manyhead.research.scores import side_by_side
    from manyhead.research.senteval.run import measured

    scores = measured(encoders, data, tasks, part, not quiet, trust_code)
    if json:
        display.as_json(scores if encoders[1:] else next(iter(scores.values())))
    else:
        display.tables([side_by_side("SentEval", scores)])
