"""Opening a saved model. This imports no training code."""

import hashlib
import json
import os
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
from pydantic import ValidationError

from manyhead.arrays import Tensors
from manyhead.errors import ModelError, SettingError
from manyhead.model.head import Head
from manyhead.model.model import Model
from manyhead.model.registry import FAMILIES, family_module, is_encoder
from manyhead.model.seen import SeenInputs
from manyhead.storage.guard import note_input
from manyhead.storage.tensors import DamageError, Stored, require, views_of
from manyhead.text.characters import SPLITTER_VERSION

FORMAT_VERSION = 3  # Older models open as they are.
MANIFEST = "manifest.json"
CARD = "README.md"
WEIGHTS = re.compile(r"weights-[0-9a-f]{16}\.safetensors")


def opened(model: Any, role: str) -> Model:
    if not isinstance(model, Model | str | os.PathLike):
        raise SettingError(f"{role} must be a model, or the folder that holds one.")
    return model if isinstance(model, Model) else load(model)


def load(path: str | os.PathLike[str], *, trust_code: bool = False, encoder: Any = None) -> Model:
    """Open a folder that `Model.save` or `manyhead train` wrote, or a compact file.

    Args:
        path: The model's folder, or as a string its `owner/name` or `owner/name@revision` on the
            Hugging Face hub. A name whose first part exists on disk is always a path. Or the file
            that `manyhead export --format compact` wrote, which only predicts.
        trust_code: For a model with an encoder of the user's own: import the class that it names.
        encoder: Or that encoder itself, as a class or an object, so that nothing is imported.
    """
    if os.path.isfile(place := Path(path).expanduser()):  # noqa: PTH113  This one never raises.
        from manyhead.model import compact

        return compact.read(place)
    try:
        if isinstance(path, str) and not os.path.lexists(place):
            place = _fetched(path) or place
        manifest, tensors = _read(place)
        return _restore(manifest, Stored(tensors), place, trust_code, encoder)
    except DamageError as error:
        fault = str(error)
    except ValidationError as error:
        first = error.errors()[0]
        fault = f"{MANIFEST} is invalid at {'.'.join(map(str, first['loc'])) or 'a task'}"
    raise ModelError(f"The model in {place} is damaged: {fault}. Copy it afresh, or train again.")


def _restore(
    manifest: Mapping[str, Any], stored: Stored, place: Path, trust_code: bool, custom: Any
) -> Model:
    encoder: Any = manifest.get("encoder")
    tasks, main, saved = manifest.get("tasks"), manifest.get("main"), manifest.get("family")
    require(isinstance(encoder, str), "it names no encoder")
    if not is_encoder(encoder):
        raise ModelError(f"{place} needs the encoder {encoder!r}. Upgrade manyhead to open it.")
    if encoder not in FAMILIES and custom is None and trust_code is not True:
        raise ModelError(
            f"{place} names outside code, {encoder}, and importing that would run it. If you trust "
            "the model, pass --trust-code, or in Python trust_code=True or encoder=YourClass."
        )
    heads = [Head.model_validate(task) for task in (tasks if isinstance(tasks, list) else [])]
    heads = [
        head.model_copy(
            update={
                "seen": SeenInputs.restore(stored, number, head.sample),
                "calibrated_on": SeenInputs.restore(stored, f"{number}.calibration"),
            }
        )
        for number, head in enumerate(heads)
    ]
    names = [head.name for head in heads]
    require(
        isinstance(tasks, list) and len(set(names)) == len(names), "its list of tasks is invalid"
    )
    require(main is None or main in names, "its main task is unknown")
    require(isinstance(recipe := manifest.get("recipe"), str | None), "its recipe is invalid")
    family = family_module(encoder).restore(
        encoder, saved, stored, heads, encoder if custom is None else custom
    )
    for head in heads:
        if head.out_of_scope and head.needs_novelty:
            scale, width = family.novelty_scale(head.name), len(head.out_of_scope.direction)
            require(scale and width in (0, scale.kept.shape[1]), "a task cannot measure novelty")
    return Model(family, heads, main, recipe)


def _fetched(name: str) -> Path | None:
    """Bring a model from the Hugging Face hub into that client's cache, and return its folder."""
    from manyhead.storage.hub import FetchError, Repository, is_hub_name

    if not is_hub_name(name):
        return None
    cause = f"it has no {MANIFEST}"
    try:
        if manifest := Repository(name).file(MANIFEST):
            # The folder's name is the commit, which keeps the two files of one version.
            version = Repository(f"{name.partition('@')[0]}@{manifest.parent.name}")
            version.file(read_manifest(manifest.parent)["weights"]["file"])
            return manifest.parent
    except FetchError as error:
        cause = str(error)
    raise ModelError(
        f"{name} is not a model: there is no such folder as {Path(name).absolute()}. Give the "
        f"folder that training wrote. It was also tried as a Hugging Face hub name ({cause})."
    )


def _read(folder: Path) -> tuple[dict[str, Any], Tensors]:
    """Return the manifest and the arrays. Raises `DamageError` where they are not as written."""
    try:
        manifest = read_manifest(folder)
        while True:
            name = manifest["weights"]["file"]
            note_input(folder, folder / MANIFEST, folder / CARD, folder / name)
            try:
                data = np.fromfile(folder / name, np.uint8)
                break
            except FileNotFoundError:  # Unless a save has just replaced the model, it is lost.
                manifest = read_manifest(folder)
                require(manifest["weights"]["file"] != name, f"{name} is missing")
    except OSError as error:
        raise ModelError(f"Cannot read the model in {folder}: {error.strerror}.") from error
    intact = hashlib.sha256(data.data).hexdigest() == manifest["weights"].get("sha256")
    require(intact, f"{name} does not match its checksum")
    return manifest, views_of(data, name)


def read_manifest(folder: Path) -> dict[str, Any]:
    if not (folder / MANIFEST).is_file():
        cause = f"it has no {MANIFEST}" if folder.is_dir() else "there is no such file or folder"
        raise ModelError(
            f"{folder.absolute()} is not a model: {cause}. Give the folder that training wrote."
        )
    try:
        manifest = json.loads((folder / MANIFEST).read_bytes())
    except (ValueError, RecursionError) as error:
        raise DamageError(f"{MANIFEST} is not valid JSON") from error
    if not isinstance(manifest, dict) or manifest.get("format") != "manyhead":
        raise ModelError(f"{folder} is not a manyhead model. Give the folder that training wrote.")
    for key, newest in ("format_version", FORMAT_VERSION), ("splitter_version", SPLITTER_VERSION):
        version: Any = manifest.get(key)
        require(type(version) is int and version >= 1, f"{MANIFEST} has no valid {key}")
        if version > newest:
            raise ModelError(
                f"{folder} was saved by a newer manyhead ({key} {version}; this one reads up to "
                f"{newest}). Upgrade manyhead to open it."
            )
    weights = manifest.get("weights")
    named = isinstance(weights, dict) and WEIGHTS.fullmatch(str(weights.get("file")))
    require(named, f"{MANIFEST} names no weights")
    return manifest
