"""The commands and their arguments. Each imports what it needs when it runs, so help is quick."""

import gc
import logging
import os
import signal
import sys
from pathlib import Path
from typing import Annotated, Any

import typer
from typer import Argument, Option

import manyhead
from manyhead.errors import ManyheadError, SettingError
from manyhead.progress import inert, log

_PLAIN: dict[str, Any] = {
    "no_args_is_help": True,
    "rich_markup_mode": None,
    "context_settings": {"help_option_names": ["-h", "--help"]},
}
app = typer.Typer(add_completion=False, pretty_exceptions_enable=False, **_PLAIN)
data_app = typer.Typer(help="List and fetch public data sets.", **_PLAIN)

Data = Annotated[
    list[str],
    Argument(
        metavar="DATA...",
        help="Files, folders of splits, or a TOML file. NAME=PATH gives the task's name.",
    ),
]
ModelFolder = Annotated[Path, Argument(metavar="MODEL", help="The folder that training wrote.")]
Input = Annotated[Path, Argument(metavar="[FILE]", help="A table or plain lines; - is stdin.")]
Text = Annotated[list[str] | None, Option(metavar="COLUMN", help="The text. Several are joined.")]
Pair = Annotated[tuple[str, str] | None, Option(metavar="A B", help="The two texts of a pair.")]
Label = Annotated[list[str] | None, Option(metavar="COLUMN", help="The labels. May be repeated.")]
Kind = Annotated[str | None, Option(help="single-label, multi-label, ordinal or regression.")]
Format = Annotated[
    str | None, Option(help="Of the input: csv, tsv, json, jsonl, parquet, xlsx, fasttext, lines.")
]
Encoding = Annotated[str | None, Option(help="Of the input, if it is not recognised.")]
SheetName = Annotated[str | None, Option(help="The sheet of an xlsx workbook.")]
Settings = Annotated[
    list[str] | None,
    Option("--set", metavar="KEY=VALUE", help="A setting, or one task's as TASK.KEY=VALUE."),
]
OnError = Annotated[str, Option(metavar="stop|skip", help="What to do at an unreadable row.")]
Json = Annotated[bool, Option("--json", help="Print JSON.")]


def _show_version(asked: bool) -> None:
    if asked:
        print(f"manyhead {manyhead.__version__}")
        raise typer.Exit


@app.callback()
def _program(
    version: Annotated[
        bool, Option("--version", callback=_show_version, is_eager=True, help="Show the version.")
    ] = False,
) -> None:
    """Train one small, fast text model on several labelled data sets, and use it."""


@app.command()
def train(
    data: Data,
    output: Annotated[Path, Option("--output", "-o", metavar="MODEL", help="The folder to write.")],
    encoder: Annotated[str | None, Option(help="The family of model: fast.")] = None,
    sharing: Annotated[
        str | None, Option(help="private (default) lets tasks borrow from each other, or none.")
    ] = None,
    vectors: Annotated[
        str | None,
        Option(help="wordllama (default), a vector text file, a model2vec model, or none."),
    ] = None,
    main: Annotated[str | None, Option(metavar="TASK", help="The model's default task.")] = None,
    seed: Annotated[int | None, Option(help="The random seed; 0 by default.")] = None,
    text: Text = None,
    pair: Pair = None,
    label: Label = None,
    kind: Kind = None,
    format: Format = None,
    encoding: Encoding = None,
    sheet: SheetName = None,
    settings: Settings = None,
    json: Json = False,
    quiet: Annotated[bool, Option("--quiet", "-q", help="Show no progress.")] = False,
) -> None:
    """Train one model on all the data sets."""
    from manyhead import api
    from manyhead.interfaces import display
    from manyhead.model.folder import check_target

    check_target(output.expanduser())
    if quiet:
        log.setLevel(logging.WARNING)
    general = _given(encoder=encoder, sharing=sharing, vectors=vectors, main=main, seed=seed)
    columns = _given(text=text, pair=pair, label=label, kind=kind)
    file = _given(format=format, encoding=encoding, sheet=sheet)
    job = api.prepare(_sources(data), general | columns | file | _parsed(settings))
    model = api.run(job, progress=not quiet)
    model.save(output)
    (display.as_json if json else display.training)(model.summary())
    log.info(f"Saved the model to {output}")


@app.command()
def predict(
    model: ModelFolder,
    file: Input = Path("-"),
    task: Annotated[
        list[str] | None, Option(help="A task to run; by default all that fit the input.")
    ] = None,
    keep: Annotated[
        list[str] | None, Option(metavar="COLUMN", help="A column to keep; by default all.")
    ] = None,
    output: Annotated[
        Path | None,
        Option("--output", "-o", metavar="OUT", help="A csv, tsv, json, jsonl, parquet or xlsx."),
    ] = None,
    min_confidence: Annotated[float | None, Option(help="Abstain under this confidence.")] = None,
    top_k: Annotated[int, Option(min=1, help="How many of the likeliest labels to list.")] = 1,
    text: Text = None,
    pair: Pair = None,
    format: Format = None,
    encoding: Encoding = None,
    sheet: SheetName = None,
    on_error: OnError = "stop",
    exact: Annotated[
        bool, Option("--exact", help="Put no ' before text that a spreadsheet would run.")
    ] = False,
    json: Annotated[bool, Option("--json", help="Write JSON Lines.")] = False,
) -> None:
    """Label each row of a file, adding TASK_predicted and TASK_confidence."""
    from manyhead.interfaces import feed, predicting
    from manyhead.interfaces.output.target import Target

    options = _given(text=text, pair=pair, format=format, encoding=encoding, sheet=sheet)
    source = feed.Source.of(file, options, on_error)
    target = Target.of(output, json, exact)
    predicting.predict(manyhead.load(model), source, target, task, keep, top_k, min_confidence)


@app.command()
def evaluate(
    model: ModelFolder,
    data: Data,
    text: Text = None,
    pair: Pair = None,
    label: Label = None,
    format: Format = None,
    encoding: Encoding = None,
    sheet: SheetName = None,
    settings: Settings = None,
    json: Json = False,
) -> None:
    """Score a model on labelled data: a folder's test split, or else dev."""
    from manyhead.interfaces import display

    options = _given(text=text, pair=pair, label=label)
    options |= _given(format=format, encoding=encoding, sheet=sheet) | _parsed(settings)
    results = manyhead.load(model).evaluate(_sources(data), details=True, **options)
    (display.as_json if json else display.evaluation)(results)


@app.command()
def embed(
    model: ModelFolder,
    output: Annotated[Path, Option("--output", "-o", metavar="OUT.npy", help="The file to write.")],
    file: Input = Path("-"),
    part: Annotated[str, Option(help="shared, a task's name, or all.")] = "shared",
    normalize: Annotated[bool, Option(help="Scale each vector to length one.")] = True,
    text: Text = None,
    pair: Pair = None,
    format: Format = None,
    encoding: Encoding = None,
    sheet: SheetName = None,
    on_error: OnError = "stop",
) -> None:
    """Write one float32 vector for each row of a file."""
    from manyhead.interfaces import embedding, feed

    options = _given(text=text, pair=pair, format=format, encoding=encoding, sheet=sheet)
    source = feed.Source.of(file, options, on_error)
    embedding.embed(manyhead.load(model), source, output, part, normalize)


@app.command()
def check(
    data: Data,
    text: Text = None,
    pair: Pair = None,
    label: Label = None,
    kind: Kind = None,
    format: Format = None,
    encoding: Encoding = None,
    sheet: SheetName = None,
    settings: Settings = None,
    json: Json = False,
) -> None:
    """Show how data is understood and what looks wrong, without training."""
    from manyhead import api
    from manyhead.data.checks import report
    from manyhead.interfaces import display

    options = _given(text=text, pair=pair, label=label, kind=kind)
    options |= _given(format=format, encoding=encoding, sheet=sheet) | _parsed(settings)
    datasets = api.prepare(_sources(data), options).datasets
    (display.as_json if json else display.checks)({d.name: report(d) for d in datasets})


@data_app.command("list")
def list_data(json: Json = False) -> None:
    """List the public data sets that can be fetched."""
    from manyhead.data.public.catalogue import CATALOGUE
    from manyhead.interfaces import display

    sets = {name: entry.described() for name, entry in CATALOGUE.items()}
    (display.as_json if json else display.catalogue)(sets)


@data_app.command("get")
def get_data(
    name: Annotated[str, Argument(help="A name from `manyhead data list`.")],
    mirror: Annotated[
        str | None, Option(metavar="URL", help="Fetch from URL/NAME/FILE, not the usual address.")
    ] = None,
) -> None:
    """Fetch a public data set into the cache, and print its folder."""
    from manyhead.data.public.download import fetch
    from manyhead.progress import reporting

    with reporting(True) as report:
        folder = fetch(name, mirror, report)
    print(folder)


app.add_typer(data_app, name="data")


def _given(**options: Any) -> dict[str, Any]:
    return {name: value for name, value in options.items() if value not in (None, [])}


def _parsed(settings: list[str] | None) -> dict[str, str]:
    parsed = {}
    for setting in settings or []:
        key, equals, value = setting.partition("=")
        if not equals:
            raise SettingError(f"--set {setting} has no value. Write it as --set KEY=VALUE.")
        parsed[key.strip()] = value
    return parsed


def _sources(arguments: list[str]) -> list[Any]:
    sources: list[Any] = []
    for argument in arguments:
        name, equals, path = argument.partition("=")
        named = equals and name and path and "/" not in name and not os.path.lexists(argument)
        sources.append({name: manyhead.Task(path)} if named else argument)
    return sources


class _Notes(logging.Handler):
    """Writes to the standard error of the moment, which a progress bar may have taken over."""

    def emit(self, record: logging.LogRecord) -> None:
        prefix = {logging.WARNING: "Warning: ", logging.ERROR: "Error: "}.get(record.levelno, "")
        print(prefix + inert(record.getMessage()), file=sys.stderr)


def run(arguments: list[str]) -> int:
    """Run a command and return its exit status. A user's mistake gets one message and status 2."""
    handler, level = _Notes(), log.level
    log.addHandler(handler)
    log.setLevel(logging.INFO)
    try:
        app(arguments, prog_name="manyhead")
    except SystemExit as stop:
        return int(stop.code or 0)
    except ManyheadError as error:
        log.error(error)
    except MemoryError:
        log.error("Out of memory. Use fewer rows, or lower max_weights with --set.")
    except OSError as error:
        log.error(f"{error.filename or 'Reading or writing failed'}: {error.strerror or error}.")
    finally:
        log.removeHandler(handler)
        log.setLevel(level)
    return 2


def main() -> None:
    # A polite kill then clears away partial files, as Ctrl-C does.
    signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
    sys.stdout.reconfigure(errors="backslashreplace")  # type: ignore[union-attr]
    # The cycle collector finds little here, and its scans of Numba's many objects are slow.
    gc.set_threshold(200_000)
    status = run(sys.argv[1:])
    gc.freeze()
    sys.exit(status)
