"""Putting an export in its place, whole or not at all."""

import json
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

from manyhead.errors import SettingError, listed, unknown
from manyhead.export import onnx, sentence_transformers, static
from manyhead.export.compact import writer as compact
from manyhead.model.model import Model
from manyhead.model.registry import capabilities_of
from manyhead.progress import log
from manyhead.storage.files import copy_mode, staging
from manyhead.storage.guard import check_replaceable

_HOLDS = {
    "compact": "the linear heads of a fast model",
    "static": "an embedding that is a mean of token rows",
    "sentence-transformers": "the cascade's shared encoder",
    "onnx": "one neural network, and no hashed n-grams",
}
_RECORD = "manyhead-export.json"


def export(
    model: Model,
    form: str,
    path: Path,
    max_mb: float | None = None,
    check: Any = None,
    partial: bool = False,
) -> dict[str, Any]:
    """Return what was written, and how closely it agrees with the model.

    `partial` allows an export that leaves out some of what the model's answers depend on.
    """
    if form not in _HOLDS:
        raise SettingError(unknown("--format", form, _HOLDS))
    model.require_whole("be exported again")
    encoder = model.family.encoder
    if form not in (usable := capabilities_of(encoder).exports):
        others = "".join(f"--format {name} for {_HOLDS[name]}, or " for name in sorted(usable))
        raise SettingError(
            f"The format {form} cannot hold a {encoder} model: it is for {_HOLDS[form]}. "
            f"Use {others}manyhead serve."
        )
    if form != "compact" and (max_mb is not None or check):
        raise SettingError("--max-mb and --check are for --format compact. Leave them out.")
    if (lost := _left_out(model, form)) and not partial:
        raise SettingError(
            f"The format {form} cannot hold {', nor '.join(lost)}. Pass --partial to export the "
            "rest, or use manyhead serve."
        )
    if form == "compact":
        written = {"format": form, **compact.write(model, path, max_mb, check)}
    else:
        written = _write_folder(model, form, path, partial)
    notes = [f"The export leaves out {part}." for part in lost]
    for note in notes:
        log.info(note)
    return written | {"notes": notes}


def _left_out(model: Model, form: str) -> list[str]:
    """Whoever asks for an embedding alone loses nothing of it."""
    heads, lost = model.heads, []
    kept = compact.contents(model)[1] if form == "compact" else heads
    if model.family.first_stage()[0] is not model.family:
        lost.append("the cascade's encoder, without which it predicts as with --escalate 0")
    if pairs := [name for name in heads if name not in kept]:
        lost.append(f"the tasks on pairs: {listed(pairs)}")
    if limited := [name for name in kept if heads[name].max_novelty not in (None, 1)]:
        lost.append(f"the max_novelty of {listed(limited)}, without which it answers novel inputs")
    return [] if form in ("static", "sentence-transformers") else lost


def _write_folder(model: Model, form: str, folder: Path, partial: bool) -> dict[str, Any]:
    check_replaceable(folder, _replaceable, "holds other things than an export")
    if folder.exists() and not folder.is_dir():
        raise SettingError(f"{folder} is no folder, so it is left alone. Give another name.")
    folder = folder.resolve()
    folder.parent.mkdir(parents=True, exist_ok=True)
    with staging(folder) as work:
        new, old = work / "new", work / "old"
        new.mkdir(parents=True)
        if form == "static":
            agreement = static.write(model, new, partial)
        else:
            agreement = (onnx if form == "onnx" else sentence_transformers).write(model, new)
        written = {"format": form, "fingerprint": model.fingerprint, **agreement}
        record = {**written, "files": sorted(_contents(new))}
        (new / _RECORD).write_text(json.dumps(record, indent=1) + "\n", "utf-8")
        for path in *new.rglob("*"), new:
            copy_mode(folder / path.relative_to(new), path)
        try:
            if folder.exists():
                folder.rename(old)
            new.rename(folder)
        finally:
            if old.exists() and not folder.exists():
                old.rename(folder)
    return written


def _replaceable(folder: Path) -> bool:
    ours: set[str] = set()
    with suppress(OSError, ValueError, KeyError, TypeError):
        ours = {_RECORD, *json.loads((folder / _RECORD).read_bytes())["files"]}
    return folder.is_dir() and all(name in ours for name in _contents(folder))


def _contents(folder: Path) -> Iterator[str]:
    return (path.relative_to(folder).as_posix() for path in folder.rglob("*"))
