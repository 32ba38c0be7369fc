"""Saving a model: manifest.json, the one safetensors file that it names, and a card.

A folder cannot be renamed over another. So the weights are written under a new name, and the
manifest is replaced last: at every moment the folder holds the old model or the new one.
"""

import hashlib
import json
import os
import re
from contextlib import suppress
from pathlib import Path

import safetensors.numpy

from manyhead.errors import ModelError
from manyhead.model.card import card, is_edited
from manyhead.model.loading import CARD, FORMAT_VERSION, MANIFEST, WEIGHTS, read_manifest
from manyhead.model.model import Model
from manyhead.progress import log
from manyhead.storage.files import atomic_write, staging, sync_folder
from manyhead.storage.tensors import DamageError, prefixed
from manyhead.text.characters import SPLITTER_VERSION
from manyhead.version import __version__

_LEFTOVER = re.compile(r"\.(manifest|weights|README)\S*\.(partial|lock)")


def check_target(folder: Path) -> None:
    """Refuse a place where saving would fail, or would overwrite something that is no model."""
    try:
        if folder.exists() and not (folder.is_dir() and _replaceable(folder)):
            raise ModelError(
                f"{folder} exists and is not a manyhead model, so it is left alone. "
                "Save to another name, or remove it first."
            )
        nearest = next(place for place in (folder, *folder.absolute().parents) if place.exists())
        if not nearest.is_dir() or not os.access(nearest, os.W_OK | os.X_OK):
            raise ModelError(f"Cannot save to {folder}: {nearest} is not a writable folder.")
    except OSError as error:
        raise ModelError(f"Cannot save to {folder}: {error.strerror}.") from error


def _replaceable(folder: Path) -> bool:
    """Accept a model, an empty folder, and one with only what a damaged or cut-off save left."""
    with suppress(OSError, ValueError, RecursionError, AttributeError):
        return bool(json.loads((folder / MANIFEST).read_bytes()).get("format") == "manyhead")
    names = {path.name for path in folder.iterdir()}
    others = {name for name in names if not _is_data_file(name)}
    return not others or (others <= {MANIFEST, CARD} and names != others)


def _is_data_file(name: str) -> bool:
    return bool(WEIGHTS.fullmatch(name) or _LEFTOVER.fullmatch(name))


def save(model: Model, folder: Path) -> None:
    check_target(folder)
    try:
        place = folder.resolve()
        place.parent.mkdir(parents=True, exist_ok=True)
        # Saves take turns, or they could clear away each other's weights.
        with staging(place, wait=True) as partial:
            if place.exists():
                _write_into(folder, model)
                return
            partial.mkdir()
            _write_into(partial, model)
            partial.rename(place)
        sync_folder(place.parent)
    except OSError as error:
        raise ModelError(
            f"Cannot save to {folder}: {error.strerror}. Any earlier model there is unchanged."
        ) from error


def _write_into(folder: Path, model: Model) -> None:
    config, tensors = model.family.state()
    for number, head in enumerate(model.heads.values()):
        tensors = tensors | prefixed(f"seen{number}", head.seen.tensors())
        if len(head.calibrated_on.keys):
            tensors |= prefixed(f"seen{number}.calibration", head.calibrated_on.tensors())
    # safetensors writes an array's memory as it lies, so a view must be laid out first.
    data = safetensors.numpy.save({name: a.copy(order="C") for name, a in tensors.items()})
    digest = hashlib.sha256(data).hexdigest()
    weights = folder / f"weights-{digest[:16]}.safetensors"
    manifest = {
        "format": "manyhead",
        "format_version": FORMAT_VERSION,
        "splitter_version": SPLITTER_VERSION,
        "weights": {"file": weights.name, "sha256": digest},
        "manyhead_version": __version__,
        "encoder": model.family.encoder,
        "fingerprint": model.fingerprint,
        "main": model.main,
        "recipe": model.recipe,
        "tasks": [head.model_dump(mode="json") for head in model.heads.values()],
        "family": config,
    }
    try:
        with atomic_write(weights, like=next(folder.glob("weights-*.safetensors"), None)) as file:
            file.write(data)
        with atomic_write(folder / MANIFEST) as file:
            file.write(json.dumps(manifest, indent=1, allow_nan=False).encode() + b"\n")
    finally:
        _clear_unused(folder)
    try:
        if is_edited(folder):
            log.info(f"{folder / CARD} has been edited, so it is kept. Remove it for a new one.")
            return
        with atomic_write(folder / CARD, like=folder / MANIFEST) as file:
            file.write(card(model))
    except OSError as error:
        log.warning(f"The model is saved, but not its {CARD}: {error.strerror}.")


def _clear_unused(folder: Path) -> None:
    """Remove the data files that the manifest, old or new, does not name."""
    with suppress(OSError, ModelError, DamageError):
        used = read_manifest(folder)["weights"]["file"]
        for path in folder.iterdir():
            if path.name != used and _is_data_file(path.name):
                path.unlink()
