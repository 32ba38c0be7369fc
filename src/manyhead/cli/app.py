"""The program: its list of commands, and how it reports mistakes."""

import logging
import sys
import traceback
from collections.abc import Sequence
from importlib import import_module
from typing import Annotated, Any

import typer
from typer import Option
from typer.core import TyperGroup

import manyhead
from manyhead.errors import ManyheadError
from manyhead.progress import escape_controls, log
from manyhead.storage.guard import guarding

# Each is a function, in the module of its name.
_COMMANDS = (
    *("train", "predict", "evaluate", "calibrate", "embed", "explain", "check", "compare"),
    *("suggest", "audit", "dedupe", "neighbors", "serve", "export"),
)
_RESEARCH = "senteval", "probe", "reproduce"
_ALL = (*_COMMANDS, "data", *_RESEARCH)
_PLAIN: dict[str, Any] = {
    "no_args_is_help": True,
    "rich_markup_mode": None,
    "context_settings": {"help_option_names": ["-h", "--help"]},
}


class _Sections(TyperGroup):
    def format_commands(self, ctx: Any, formatter: Any) -> None:
        room = formatter.width - 6 - max(map(len, self.commands))
        rows = [(name, command.get_short_help_str(room)) for name, command in self.commands.items()]
        for title, research in ("Commands", False), ("Commands for research", True):
            with formatter.section(title):
                formatter.write_dl([row for row in rows if (row[0] in _RESEARCH) == research])


def _show_version(asked: bool) -> None:
    if asked:
        print(f"manyhead {manyhead.__version__}")
        raise typer.Exit


def _options(
    version: Annotated[
        bool, Option("--version", callback=_show_version, is_eager=True, help="Show the version.")
    ] = False,
) -> None:
    """Train one small, fast text model on several labelled data sets, and use it."""


def program(names: Sequence[str] = _ALL) -> typer.Typer:
    """Return the program with these commands. Only their modules are imported."""
    app = typer.Typer(cls=_Sections, add_completion=False, pretty_exceptions_enable=False, **_PLAIN)
    app.callback()(_options)
    for name in names:
        module = import_module(f"manyhead.cli.commands.{name}")
        if name == "data":
            data = typer.Typer(help="List and fetch public data sets.", **_PLAIN)
            data.command("list")(module.list_data)
            data.command("get")(module.get_data)
            app.add_typer(data, name=name)
        else:
            app.command()(getattr(module, name))
    return app


class _Notes(logging.Handler):
    """Writes to the standard error of the moment, which a progress bar may have taken over."""

    def emit(self, record: logging.LogRecord) -> None:
        prefix = {logging.WARNING: "Warning: ", logging.ERROR: "Error: "}.get(record.levelno, "")
        print(prefix + escape_controls(record.getMessage()), file=sys.stderr)
        if record.exc_info:
            print(
                escape_controls("".join(traceback.format_exception(*record.exc_info)), "\n"),
                file=sys.stderr,
            )


def run(arguments: list[str]) -> int:
    """Run a command and return its exit status. A user's mistake gets one message and status 2."""
    handler, level = _Notes(), log.level
    log.addHandler(handler)
    log.setLevel(logging.INFO)
    try:
        with guarding():
            named = [name for name in arguments[:1] if name in _ALL]
            program(named or _ALL)(arguments, prog_name="manyhead")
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
