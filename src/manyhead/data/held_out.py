"""The rows of a source that a trained model is scored on."""

from collections.abc import Sequence

from manyhead.data.sources import Source
from manyhead.data.split_column import SplitColumn, fits, split_column
from manyhead.data.splits import has_splits, split_of
from manyhead.data.task_options import TaskOptions
from manyhead.errors import DataError
from manyhead.io.readers.frames import read_frame
from manyhead.io.table import Frame
from manyhead.schema import Columns


def held_out(
    source: Source,
    options: TaskOptions,
    known: Sequence[Columns],
    remembered: Sequence[str | None],
    tuning: bool = False,
) -> tuple[str | None, Frame, Frame | None]:
    """Return the test split or else dev, never train; or all of a source that has no splits.

    Gives the split's name, its rows, and the rows of any train split. `known` are the columns of
    the model's tasks, and `remembered` their options `split`. `tuning` spares the test split too.
    """

    def read(data: object) -> Frame:
        return read_frame(data, options.reading(*known), f"The data of {source.name!r}")

    splits, dev = has_splits(source.data), source.dev
    first = split_of(source.data, "train") if splits else source.data
    frame = None if first is None else read(first)
    train = frame if splits else None
    if splits and not tuning and (test := split_of(source.data, "test")) is not None:
        return "test", read(test), train
    if splits and dev is None:
        dev = split_of(source.data, "dev")
    if frame and (column := _split_column(frame, options, known, remembered)):
        train = column.part(frame, "train")
        for split in ("test",) * (not tuning) + ("dev",) * (dev is None):
            if part := column.part(frame, split):
                return split, part, train
        splits |= tuning
    if dev is not None:
        return "dev", read(dev), train
    if tuning and splits:
        raise DataError(
            f"{source.data!s:.200} has no dev split, and a test split is kept for scoring. Add "
            "one, or give a file of the rows to calibrate on."
        )
    if frame is None or splits:
        raise DataError(
            f"{source.data!s:.200} has no test or dev split. Add one, or give the file to score."
        )
    return None, frame, None


def _split_column(
    frame: Frame, options: TaskOptions, known: Sequence[Columns], remembered: Sequence[str | None]
) -> SplitColumn | None:
    fitting = (asked for asked in remembered if asked and fits(frame, asked))
    taken = [name for columns in (options.columns, *known) for name in columns.text + columns.label]
    return split_column(frame, options.split or next(fitting, None), taken)
