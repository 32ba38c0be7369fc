"""One small data set, and a check that a file of any shape gives it to every command."""

import csv
import io
import json

from manyhead.batch.batch_reader import BatchReader, InputFile
from manyhead.data.further_tables import labelled_like
from manyhead.io.readers.frames import read_frame
from tests.samples import answers, dataset

ROWS = [
    ("Tap drips", "water"),
    ("The boiler is cold, again", "heat"),
    ('My "new" radiator never warms up', "heat"),
    ("A pipe has burst under the sink", "water"),
    ("Why do the lights flicker?", "power"),
    ("No socket works in the hall", "power"),
    ("The shower has no pressure", "water"),
]
TEXTS, LABELS = map(list, zip(*ROWS, strict=True))
NAMES = ["heat", "power", "water"]
SETS = [["water"], ["heat"], ["heat", "water"], ["water"], ["power"], ["heat", "power"], ["water"]]
MULTI = list(zip(TEXTS, SETS, strict=True))


def delimited(rows, header=None, **dialect):
    out = io.StringIO()
    csv.writer(out, lineterminator="\n", **dialect).writerows([*[header] * bool(header), *rows])
    return out.getvalue()


def lines(objects):
    return "".join(json.dumps(item) + "\n" for item in objects)


def predicted_on(path, columns, **options):
    """The inputs that `predict` takes from a file, for a task with these columns."""
    found = []
    reader = BatchReader(InputFile.of(path, options, "stop"), {"task": columns}, all_needed=True)
    with reader.opened():
        reader.run(lambda batch: found.extend(batch.inputs[reader.views["task"]]))
    return found


def assert_read(path, labels=LABELS, inputs=TEXTS, more=(), **options):
    """`more` are the inputs of further rows, which have no label."""
    found = dataset(path, **options)
    assert (found.train.inputs, answers(found)) == (inputs, labels)
    assert predicted_on(path, found.columns) == [*inputs, *more]
    bare = found.options.model_copy(update={"text": (), "pair": None, "label": ()})
    frame = read_frame(path, bare.reading(found.columns))
    scored = labelled_like(frame, found.name, found.kind, found.columns, bare, 0)
    assert scored.inputs == inputs
    assert [sorted(a) if isinstance(a, tuple) else a for a in scored.answers] == labels
    return found
