"""Which columns of a table each task reads, and its inputs from them."""

from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

from manyhead.batch.batch_reader import InputFile, View
from manyhead.data.column_inference import (
    HEADED,
    find_all,
    input_columns,
    inputs_in,
    join_spills,
    no_inputs,
    remembered_columns,
)
from manyhead.errors import DataError
from manyhead.inputs import Inputs
from manyhead.io.column_names import TEXTS, plain
from manyhead.io.nested import column_at
from manyhead.io.readers.annotation import as_exported
from manyhead.io.readers.headerless import BY_PLACE, is_text_name
from manyhead.io.table import ABSENT, Frame, RowStream
from manyhead.io.text_stream import STDIN
from manyhead.schema import Columns

_SAMPLE = 1000  # Rows that show which column is the text.


def find_views(
    stream: RowStream, source: InputFile, tasks: Mapping[str, Columns], all_needed: bool
) -> dict[str, View]:
    _require_header(stream, source.wanted(tasks))
    views, given, sample = {}, source.columns, as_exported(stream.sample(), labels=False)
    inferred = given if given.text else _inferred_text(stream, sample, source.path, tasks) or given
    for name, columns in tasks.items():
        asked = inferred if len(columns.text) == 1 else given
        if places := remembered_columns(sample, columns, asked):
            paths = {sample.header.index(path): path for path in sample.derived}
            features = columns if columns.features and stream.format != "lines" else None
            at = tuple(paths.get(place, place) for place in places)
            views[name] = View(at, bool(columns.pair), features)
    unfit = [name for name in tasks if name not in views]
    if unfit and (all_needed or not views):
        raise DataError(no_inputs(sample, unfit[0], tasks[unfit[0]]))
    return views


def inputs_at(view: View, frame: Frame, errors: dict[int, str]) -> Inputs:
    """A cell that is no text adds to `errors`."""
    if places := [at for at in view.places if isinstance(at, int)]:
        join_spills(frame, places)
    names = [frame.header[at] if isinstance(at, int) else at for at in view.places]
    absent = [ABSENT] * len(frame.lines)
    cells = [
        frame.columns[at] if isinstance(at, int) else column_at(frame, at) or absent
        for at in view.places
    ]
    inputs = inputs_in(cells, names, view.pair, errors.setdefault)
    if not view.features:
        return inputs
    from manyhead.data.features import with_features

    return with_features(frame, inputs, [view.features], refuse=errors.setdefault)


def _require_header(stream: RowStream, wanted: tuple[str, ...]) -> None:
    """Refuse a table of one column whose name may be its first text."""
    if stream.format not in HEADED or any(stream.header[1:]):
        return
    if not (is_text_name(name := stream.header[0], wanted) or BY_PLACE.fullmatch(name)):
        remedy = "--text column1" if stream.format == "xlsx" else "--format lines"
        raise DataError(
            f"{stream.source}: cannot tell whether {name!r:.60} is a text or the column's name. "
            f"If it is a text, add a header or pass {remedy}. If not, give it with --text."
        )


def _inferred_text(
    stream: RowStream, sample: Frame, path: Path, tasks: Mapping[str, Columns]
) -> Columns | None:
    """Find the text as training does, unless the table has some task's own columns."""
    if stream.format == "lines" or sample.suggested:
        return None
    if any(find_all(sample, known.pair or known.text) for known in tasks.values()):
        return None
    # A pipe may be slow, so it is not waited for if a usual name will do.
    if (path == STDIN or not path.is_file()) and {*map(plain, sample.header)} & {*TEXTS}:
        return None
    rows = stream.first_rows(_SAMPLE)
    with suppress(DataError):
        labels = [name for known in tasks.values() for name in known.label + known.features]
        columns = input_columns(rows, Columns(), labels)
        if columns.text and find_all(sample, columns.text):
            return columns
    return None
