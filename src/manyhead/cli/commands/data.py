"""The commands for public data sets."""

from typing import Annotated

from typer import Argument, Option

from manyhead.cli.options import Json


def list_data(json: Json = False) -> None:
    """List the public data sets that can be fetched."""
    from manyhead.cli import display
    from manyhead.datasets.catalogue import CATALOGUE

    sets = {name: entry.described() for name, entry in CATALOGUE.items()}
    (display.as_json if json else display.catalogue)(sets)


def get_data(
    name: Annotated[str, Argument(help="A name from `manyhead data list`.")],
    mirror: Annotated[
        str | None, Option(metavar="URL", help="Fetch from URL/NAME/FILE, not the usual address.")
    ] = None,
) -> None:
    """Fetch a public data set into the cache, and print its folder."""
    from manyhead.datasets.download import fetch
    from manyhead.progress import reporting

    with reporting(True) as report:
        folder = fetch(name, mirror, report)
    print(folder)
