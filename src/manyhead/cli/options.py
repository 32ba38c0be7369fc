"""The arguments that commands have in common."""

import functools
import inspect
import os
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

import manyhead
from manyhead.errors import SettingError
from manyhead.storage.guard import note_output, written_back


def output_option(*flags: str, metavar: str, help: str) -> Any:
    """An option that names something to write. The guard learns of it before the command runs."""

    def noted(path: Path | None) -> Path | None:
        if path:
            note_output(Path(path))
        return path

    return Option(*flags, metavar=metavar, help=help, callback=noted)


Data = Annotated[
    list[str],
    Argument(
        metavar="DATA...",
        help="Files, folders of splits, or a TOML file. NAME=PATH gives the task's name.",
    ),
]
ModelFolder = Annotated[
    str, Argument(metavar="MODEL", help="A trained model's folder, compact file or hub name.")
]
Input = Annotated[
    Path, Argument(metavar="[FILE]", help="A table, plain lines, or a folder of them; - is stdin.")
]
Table = Annotated[
    Path | None,
    output_option(
        "--output", "-o", metavar="OUT", help="A csv, tsv, json, jsonl, parquet or xlsx."
    ),
]
Backend = Annotated[str, Option(metavar="local|ray", help="What works through a folder.")]
Text = Annotated[
    list[str] | None,
    Option(metavar="COLUMN", help="The text, or its path as in data.text. Several are joined."),
]
Pair = Annotated[tuple[str, str] | None, Option(metavar="A B", help="The two texts of a pair.")]
Label = Annotated[list[str] | None, Option(metavar="COLUMN", help="The labels. May be repeated.")]
Labels = Annotated[
    list[str] | None,
    Option(metavar="[TASK=]FILE", help="The labels, with any description, parent and aliases."),
]
Kind = Annotated[str | None, Option(help="single-label, multi-label, ordinal or regression.")]
Format = Annotated[
    str | None,
    Option(help="Of the input: csv, tsv, json, jsonl, parquet, xlsx, fasttext, rasa, lines."),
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
Encoder = Annotated[
    str | None,
    Option(
        help="fast (default), cascade, bilstm, biattention, dan, conditional, transformer, "
        "module:Class."
    ),
]
Sharing = Annotated[
    str | None, Option(help="none or private; for neural encoders also full or adversarial.")
]
Vectors = Annotated[
    list[str] | None,
    Option(
        help="wordllama (default), english-large, multilingual-large, none, a vector text file, "
        "or a Hugging Face model. Several stand side by side."
    ),
]
Escalate = Annotated[
    float | None,
    Option(metavar="SHARE", help="For a cascade: the share of its encoder's full work to do."),
]
Seed = Annotated[int | None, Option(help="The random seed; 0 by default.")]
Preset = Annotated[str | None, Option(help="paper: the settings of the encoder's paper.")]
Part = Annotated[str, Option(help="Of a model: shared, a task's name, or all.")]
Page = Annotated[
    Path | None, output_option(metavar="FILE.html", help="Also write a page of findings.")
]

Reading = dict[str, Any]  # Those of the flags of `reads` that were used.
_COLUMNS = {"text": Text, "pair": Pair, "label": Label, "kind": Kind}
_FILE = {"format": Format, "encoding": Encoding, "sheet": SheetName}


def reads(*columns: str) -> Callable[[Callable[..., None]], Callable[..., None]]:
    """Give a command the flags that say how a table is read. It gets them as `reading`."""
    flags = {name: _COLUMNS[name] for name in columns} | _FILE

    def with_flags(command: Callable[..., None]) -> Callable[..., None]:
        @functools.wraps(command)
        def run(**arguments: Any) -> None:
            reading = given(**{name: arguments.pop(name) for name in flags})
            command(reading=reading, **arguments)

        parameters = [*inspect.signature(command).parameters.values()]
        at = [parameter.name for parameter in parameters].index("reading")
        parameters[at : at + 1] = [
            parameters[at].replace(name=name, annotation=flag, default=None)
            for name, flag in flags.items()
        ]
        run.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
        return run

    return with_flags


def check_model_output(output: Path, base: str | None) -> None:
    """A model may replace the one that it is made from, whose weights carry over."""
    from manyhead.model.serialization import check_target

    check_target(output.expanduser())
    if base and (folder := Path(base).expanduser().resolve()) == output.expanduser().resolve():
        written_back(folder, *folder.glob("*"))


def given(settings: list[str] | None = None, **flags: Any) -> dict[str, Any]:
    """Return the flags that were used, and what was given with --set."""
    options = {name: value for name, value in flags.items() if value not in (None, [])}
    for setting in settings or []:
        key, equals, value = setting.partition("=")
        if not equals:
            raise SettingError(f"--set {setting} has no value. Write it as --set KEY=VALUE.")
        if flags.get(key.strip()) not in (None, []):
            raise SettingError(f"{key} is given as a flag and with --set. Leave out one.")
        options[key.strip()] = value
    return options


def sources(arguments: list[str]) -> list[Any]:
    return [{name: manyhead.Task(path)} if name else path for name, path in map(_named, arguments)]


def files_of(option: str, arguments: list[str] | None) -> dict[str, Any]:
    """Return the settings that --labels or --dev stands for."""
    files = {f"{n}.{option}" if n else option: path for n, path in map(_named, arguments or ())}
    if len(files) < len(arguments or ()):
        raise SettingError(
            f"Each task has one file of {option}. Give them as --{option} TASK=FILE."
        )
    return files


def _named(argument: str) -> tuple[str, str]:
    name, _, path = argument.partition("=")
    named = name and path and not {"/", os.sep} & {*name} and not os.path.lexists(argument)
    return (name, path) if named else ("", argument)


Encoders = Annotated[
    list[str],
    Argument(
        metavar="ENCODER...",
        help="A model, a static table or a sentence-transformers model. A+B joins two, "
        "MODEL#PART reads a part, and words:NAME a transformer's words. Also elmo:WEIGHTS and "
        "cove:WEIGHTS,GLOVE.",
    ),
]
Folder = Annotated[Path, Option(metavar="DIR", envvar="MANYHEAD_DATA", help="Holds the data sets.")]
Tasks = Annotated[list[str] | None, Option(metavar="A,B", help="Only these tasks.")]
