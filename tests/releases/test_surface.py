"""The names, signatures, flags and routes that a release had, as its surface.json lists them."""

import json
from pathlib import Path

import pytest

from tests.releases.promises import surface

HERE = Path(__file__).parent
RELEASES = {p.parent.name: json.loads(p.read_text()) for p in HERE.glob("format*/surface.json")}
PROMISED = [
    pytest.param(kind, name, parts, id=f"{release}-{name}")
    for release, kinds in sorted(RELEASES.items())
    for kind, entries in kinds.items()
    for name, parts in entries.items()
]


@pytest.fixture(scope="module")
def today():
    return surface(HERE / "format1" / "fast")


def by_position(parts):
    return [part for part in parts if "positional" in part or ": argument" in part]


@pytest.mark.parametrize(("kind", "name", "parts"), PROMISED)
def test_it_is_still_there_and_asks_for_nothing_more(today, kind, name, parts):
    # What had to be given may have gained a default.
    now = [bare if (bare := p.partition(" = ")[0]) in parts else p for p in today[kind][name]]
    assert [part for part in parts if part not in now] == []
    assert by_position(now)[: len(by_position(parts))] == by_position(parts)
    added = [part for part in now if part not in parts]
    assert [
        p for p in added if " = " not in p and not p.startswith("gives") and "var_" not in p
    ] == []
