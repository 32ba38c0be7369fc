"""`manyhead probe`."""

from manyhead.cli import options


def probe(
    encoders: options.Encoders,
    data: options.Folder,
    tasks: options.Tasks = None,
    part: options.Part = "shared",
    json: options.Json = False,
    quiet: options.Quiet = False,
    trust_code: options.Trust = False,
) -> None:
    """Probe sentence encoders: length, pos, word_content, word_order, wsd and ordering."""
    from manyhead.cli import display
    from manyhead.research.probes.run import probed, table_of

    scores = probed(encoders, data, tasks, part, not quiet, trust_code)
    if json:
        display.as_json(scores)
    else:
        display.tables([table_of(scores)])
