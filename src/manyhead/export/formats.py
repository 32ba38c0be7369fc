"""Putting an export in its place, whole or not at all."""

import json
import shutil
from contextlib import suppress
from pathlib import Path
from typing import Any

from manyhead.errors import SettingError, unknown
from manyhead.export import onnx, static
from manyhead.model.model import Model
from manyhead.storage.files import partial_name

_FORMATS = {"static": static.write, "onnx": onnx.write}
_RECORD = "manyhead-export.json"


def export(model: Model, form: str, folder: Path) -> dict[str, Any]:
    """Return how closely the export agrees with the model. That is also kept in the folder."""
    if form not in _FORMATS:
        raise SettingError(unknown("--format", form, _FORMATS))
    if folder.exists() and not _replaceable(folder):
        raise SettingError(
            f"{folder} holds other things than an export, so it is left alone. Give another -o."
        )
    folder = folder.resolve()
    new, old = partial_name(folder), partial_name(folder)
    new.mkdir(parents=True)
    try:
        found = {"format": form, "fingerprint": model.fingerprint, **_FORMATS[form](model, new)}
        record = {**found, "files": sorted(path.name for path in new.iterdir())}
        (new / _RECORD).write_text(json.dumps(record, indent=1) + "\n", "utf-8")
        if folder.exists():
            folder.rename(old)
        new.rename(folder)
    finally:
        if old.exists() and not folder.exists():
            old.rename(folder)
        for spare in new, old:
            shutil.rmtree(spare, ignore_errors=True)
    return found


def _replaceable(folder: Path) -> bool:
    ours: set[str] = set()
    with suppress(OSError, ValueError, KeyError, TypeError):
        ours = {_RECORD, *json.loads((folder / _RECORD).read_bytes())["files"]}
    return folder.is_dir() and {path.name for path in folder.iterdir()} <= ours
