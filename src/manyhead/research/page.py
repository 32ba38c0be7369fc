"""A study's tables as a section of a Markdown page."""

import re
from collections.abc import Sequence
from pathlib import Path

from manyhead.errors import SettingError
from manyhead.research.experiment import Findings, Printed, Study
from manyhead.storage.files import atomic_write

_FOLDERS = re.compile(r"(?<=[ =:,+])[/~][^,+]*/(?=[^,+])")  # Those of an absolute path.


def write_section(path: Path, name: str, findings: Findings, stamp: str) -> None:
    """Replace what stands between the study's two markers, or else add to the end of the page.

    Its images are copied beside the page.
    """
    start, end = f"<!-- {name} -->".encode(), f"<!-- /{name} -->".encode()
    before, started, rest = (path.read_bytes() if path.exists() else b"").partition(start)
    _, ended, after = rest.partition(end)
    if started and not ended:
        raise SettingError(f"{path} has {start.decode()} but no {end.decode()} after it. Add that.")
    if not started:
        before, after = before + b"\n" * bool(before), b"\n"
    path.parent.mkdir(parents=True, exist_ok=True)
    parts = [*map(_markdown, findings.tables)]
    for caption, image in findings.images:
        with atomic_write(copy := path.with_name(f"{name}-{image.name}")) as file:
            file.write(image.read_bytes())
        parts.append(f"![{caption}]({copy.name})")
    section = "\n\n".join([*parts, stamp])
    with atomic_write(path) as file:
        file.write(before + start + f"\n{section}\n".encode() + end + after)


def stamp_of(study: Study, encoders: Sequence[str]) -> str:
    """Say which code made the runs, kept ones too, and with which encoders and settings."""
    parts = [f"Measured at {' and '.join(sorted(study.commits or [study.commit]))}"]
    if study.hardware:
        parts.append(f"on {' and '.join(sorted(study.hardware))}")
    given = [f"--vectors {study.vectors}"] * bool(study.vectors) + [*encoders]
    given += [f"--set {key}={value}" for key, value in study.settings.items()]
    if given:
        parts.append(f"with `{' '.join(_FOLDERS.sub('', option) for option in given)}`")
    return f"*{', '.join(parts)}.*"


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
