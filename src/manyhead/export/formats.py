"""Putting an export in its place, whole or not at all."""

import json
from contextlib import suppress
from pathlib import Path
from typing import Any

from manyhead.errors import SettingError, unknown
from manyhead.export import onnx, static
from manyhead.export.compact import writer as compact
from manyhead.model.compact import CompactModel, only_predicts
from manyhead.model.model import Model, family_of
from manyhead.model.registry import capabilities_of
from manyhead.storage.files import staging

_HOLDS = {
    "compact": "the linear heads of a fast model",
    "static": "an embedding that is a mean of token rows",
    "onnx": "one neural network, and no hashed n-grams",
}
_FOLDERS = {"static": static.write, "onnx": onnx.write}
_RECORD = "manyhead-export.json"


def export(
    model: Model, form: str, path: Path, max_mb: float | None = None, check: Any = None
) -> dict[str, Any]:
    """Return what was written, and how closely it agrees with the model."""
    if form not in _HOLDS:
        raise SettingError(unknown("--format", form, _HOLDS))
    if isinstance(model, CompactModel):
        raise only_predicts("be exported again")
    encoder = family_of(model).encoder
    if form not in (usable := capabilities_of(encoder).exports):
        others = "".join(f"--format {name} for {_HOLDS[name]}, or " for name in sorted(usable))
        raise SettingError(
            f"The format {form} cannot hold a {encoder} model: it is for {_HOLDS[form]}. "
            f"Use {others}manyhead serve."
        )
    if form == "compact":
        return {"format": form, **compact.write(model, path, max_mb, check)}
    if max_mb is not None or check:
        raise SettingError("--max-mb and --check are for --format compact. Leave them out.")
    return _write_folder(model, form, path)


def _write_folder(model: Model, form: str, folder: Path) -> dict[str, Any]:
    if folder.exists() and not _replaceable(folder):
        raise SettingError(
            f"{folder} holds other things than an export, so it is left alone. Give another -o."
        )
    folder = folder.resolve()
    folder.parent.mkdir(parents=True, exist_ok=True)
    with staging(folder) as work:
        new, old = work / "new", work / "old"
        new.mkdir(parents=True)
        found = {"format": form, "fingerprint": model.fingerprint, **_FOLDERS[form](model, new)}
        record = {**found, "files": sorted(path.name for path in new.iterdir())}
        (new / _RECORD).write_text(json.dumps(record, indent=1) + "\n", "utf-8")
        try:
            if folder.exists():
                folder.rename(old)
            new.rename(folder)
        finally:
            if old.exists() and not folder.exists():
                old.rename(folder)
    return found


def _replaceable(folder: Path) -> bool:
    ours: set[str] = set()
    with suppress(OSError, ValueError, KeyError, TypeError):
        ours = {_RECORD, *json.loads((folder / _RECORD).read_bytes())["files"]}
    return folder.is_dir() and {path.name for path in folder.iterdir()} <= ours
