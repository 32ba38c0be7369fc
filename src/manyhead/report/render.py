"""Filling in the template. Everything that it prints is escaped."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import jinja2

from manyhead.progress import escape_controls, log
from manyhead.report import charts, number_format
from manyhead.report.diagnostics import Section
from manyhead.storage.files import atomic_write


def write(
    path: Path,
    title: str,
    sections: Sequence[Section],
    gains: Sequence[Mapping[str, Any]],
    unscored: Sequence[str],
) -> None:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("manyhead.report", ""),
        autoescape=True,
        finalize=lambda value: escape_controls(value, "\n\t") if type(value) is str else value,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    partners = {name: None for task in gains for name in task["candidates"]}
    columns = [name for name in {t["main"]: None for t in gains} | partners if name in partners]
    text = environment.get_template("page.html").render(
        title=title,
        sections=sections,
        gains=gains,
        columns=columns,
        unscored=unscored,
        charts=charts,
        show=number_format,
    )
    path.parent.mkdir(parents=True, exist_ok=True)
    with atomic_write(path) as file:
        file.write(text.encode())
    log.info(f"Wrote the report to {path}")
