"""A study's tables as a section of a Markdown page."""

from collections.abc import Iterable, Sequence
from pathlib import Path

from manyhead.errors import SettingError
from manyhead.research.experiment import Printed
from manyhead.storage.files import atomic_write


def write_section(
    path: Path, study: str, tables: Sequence[Printed], hardware: Iterable[str]
) -> None:
    """Replace what stands between the study's two markers, or else add to the end of the page."""
    start, end = f"<!-- {study} -->".encode(), f"<!-- /{study} -->".encode()
    before, started, rest = (path.read_bytes() if path.exists() else b"").partition(start)
    _, ended, after = rest.partition(end)
    if started and not ended:
        raise SettingError(f"{path} has {start.decode()} but no {end.decode()} after it. Add that.")
    if not started:
        before, after = before + b"\n" * bool(before), b"\n"
    machines = [f"Trained on: {', '.join(names)}."] if (names := sorted(hardware)) else []
    section = "\n\n".join([*map(_markdown, tables), *machines])
    path.parent.mkdir(parents=True, exist_ok=True)
    with atomic_write(path) as file:
        file.write(before + start + f"\n{section}\n".encode() + end + after)


def _markdown(table: Printed) -> str:
    rule = ["---:" if name.startswith(">") else "---" for name in table.header]
    rows = [[name.removeprefix(">") for name in table.header], rule, *map(_cells, table.rows)]
    lines = "\n".join(f"| {' | '.join(row)} |" for row in rows)
    note = table.note.replace("*", r"\*")
    return f"**{table.title}**\n\n{lines}\n\n{note}".rstrip()


def _cells(row: Sequence[str]) -> list[str]:
    """An indented row quotes the paper, and is set in italics."""
    quoted = row[0].startswith(" ")
    return [f"*{text.strip()}*" if quoted and text else text for text in row]
