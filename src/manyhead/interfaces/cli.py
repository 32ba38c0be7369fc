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
from manyhead.errors import ManyheadError, SettingError, unknown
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
Quiet = Annotated[bool, Option("--quiet", "-q", help="Show no progress.")]
Trust = Annotated[bool, Option("--trust-code", help="Import the encoder that the model names.")]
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
    encoder: Annotated[
        str | None,
        Option(
            help="fast (default), bilstm, biattention, dan, conditional, transformer, module:Class."
        ),
    ] = None,
    sharing: Annotated[
        str | None, Option(help="none or private; for neural encoders also full or adversarial.")
    ] = None,
    vectors: Annotated[
        str | None,
        Option(help="wordllama (default), a vector text file, a model2vec model, or none."),
    ] = None,
    main: Annotated[str | None, Option(metavar="TASK", help="The model's default task.")] = None,
    seed: Annotated[int | None, Option(help="The random seed; 0 by default.")] = None,
    preset: Annotated[
        str | None, Option(help="paper: the settings of the encoder's paper.")
    ] = None,
    resume: Annotated[
        bool, Option("--resume", help="Go on from the checkpoint in MODEL.run.")
    ] = False,
    text: Text = None,
    pair: Pair = None,
    label: Label = None,
    kind: Kind = None,
    format: Format = None,
    encoding: Encoding = None,
    sheet: SheetName = None,
    settings: Settings = None,
    json: Json = False,
    quiet: Quiet = False,
) -> None:
    """Train one model on all the data sets."""
    from manyhead import api
    from manyhead.interfaces import display
    from manyhead.model.folder import check_target

    check_target(output.expanduser())
    # Under torchrun every process trains, and the first speaks and saves for all.
    follower = "TORCHELASTIC_RUN_ID" in os.environ and os.environ.get("RANK", "0") != "0"
    if quiet or follower:
        log.setLevel(logging.ERROR if follower else logging.WARNING)
    general = _given(encoder=encoder, sharing=sharing, vectors=vectors, main=main, seed=seed)
    general |= _given(preset=preset, resume=resume or None)
    columns = _given(text=text, pair=pair, label=label, kind=kind)
    file = _given(format=format, encoding=encoding, sheet=sheet)
    checkpoints = Path(f"{os.path.abspath(output.expanduser())}.run")  # noqa: PTH100
    job = api.prepare(_sources(data), general | columns | file | _parsed(settings), checkpoints)
    model = api.run(job, progress=not (quiet or follower))
    if follower:
        return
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
    trust_code: Trust = False,
) -> None:
    """Label each row of a file, adding TASK_predicted and TASK_confidence."""
    from manyhead.interfaces import feed, predicting
    from manyhead.interfaces.output.target import Target

    options = _given(text=text, pair=pair, format=format, encoding=encoding, sheet=sheet)
    source = feed.Source.of(file, options, on_error)
    target = Target.of(output, json, exact)
    loaded = manyhead.load(model, trust_code=trust_code)
    predicting.predict(loaded, source, target, task, keep, top_k, min_confidence)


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
    trust_code: Trust = False,
) -> None:
    """Score a model on labelled data: a folder's test split, or else dev."""
    from manyhead.interfaces import display

    options = _given(text=text, pair=pair, label=label)
    options |= _given(format=format, encoding=encoding, sheet=sheet) | _parsed(settings)
    loaded = manyhead.load(model, trust_code=trust_code)
    results = loaded.evaluate(_sources(data), details=True, **options)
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
    trust_code: Trust = False,
) -> None:
    """Write one float32 vector for each row of a file."""
    from manyhead.interfaces import embedding, feed

    options = _given(text=text, pair=pair, format=format, encoding=encoding, sheet=sheet)
    source = feed.Source.of(file, options, on_error)
    embedding.embed(manyhead.load(model, trust_code=trust_code), source, output, part, normalize)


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


@app.command()
def reproduce(
    paper: Annotated[str, Argument(metavar="ahmad-source|ebner", help="The tables to reproduce.")],
    data: Annotated[
        Path,
        Option(metavar="DIR", envvar="MANYHEAD_DATA", help="Holds a folder for each data set."),
    ],
    output: Annotated[
        Path | None,
        Option(
            "--output", "-o", metavar="DIR", help="Keeps the runs; runs/PAPER-SCALE by default."
        ),
    ] = None,
    scale: Annotated[str, Option(metavar="laptop|paper", help="How large a setting.")] = "laptop",
    seeds: Annotated[
        int | None, Option(min=1, help="How many seeds; by default 3, or 1 for recurrent rows.")
    ] = None,
    rows: Annotated[list[str] | None, Option(metavar="A,B", help="Only these rows.")] = None,
    tasks: Annotated[list[str] | None, Option(metavar="A,B", help="Only these, for ebner.")] = None,
    vectors: Annotated[str | None, Option(metavar="FILE", help="GloVe, or other vectors.")] = None,
    settings: Annotated[
        list[str] | None,
        Option("--set", metavar="KEY=VALUE", help="A setting for each neural run."),
    ] = None,
    json: Json = False,
    quiet: Quiet = False,
) -> None:
    """Run a paper's experiments, and print our scores beside its own. Finished runs are skipped."""
    from manyhead.interfaces import display
    from manyhead.studies import ahmad, ebner
    from manyhead.studies.runs import Study

    if paper not in (papers := ("ahmad-source", "ebner")):
        raise SettingError(unknown("paper", paper, papers))
    if tasks and paper != "ebner":
        raise SettingError("Each row of ahmad-source has its own tasks. Choose with --rows.")
    if quiet:
        log.setLevel(logging.WARNING)
    out = (output or Path("runs", f"{paper}-{scale}")).expanduser()
    study = Study(data.expanduser(), out, scale, seeds, vectors, _parsed(settings), not quiet)
    found = (
        ebner.reproduce(study, rows, tasks) if paper == "ebner" else ahmad.reproduce(study, rows)
    )
    if json:
        display.as_json(found.figures)
    else:
        display.tables(found.tables)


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
