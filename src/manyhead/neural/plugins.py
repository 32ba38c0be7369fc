"""Code that the base install lacks: the `neural` extra, and the user's own classes."""

import pkgutil
import sys
from pathlib import Path
from typing import Any

from manyhead.errors import SettingError, require_extra
from manyhead.model.registry import CUSTOM_NAME


def require_neural(encoder: str) -> None:
    packages = ("torch", "transformers") if encoder == "transformer" else ("torch",)
    require_extra("neural", f"The encoder {encoder!r}", *packages)


def imported(given: Any, what: str) -> Any:
    """Return what `module:Class` names, looking in the current folder too."""
    if not isinstance(given, str):
        return given
    if not CUSTOM_NAME.fullmatch(given) or ".py:" in given:
        raise SettingError(
            f"Cannot tell what the {what} {given!r} is. Name it as module:Class, with no .py."
        )
    here = str(Path.cwd())
    sys.path.append(here)
    try:
        return pkgutil.resolve_name(given)
    except (ImportError, AttributeError, SyntaxError, ValueError) as error:
        raise SettingError(
            f"Cannot import the {what} {given!r}: {error}. Put its module in the current folder "
            "or on PYTHONPATH, or in Python give the class itself."
        ) from error
    finally:
        del sys.path[len(sys.path) - 1 - sys.path[::-1].index(here)]
