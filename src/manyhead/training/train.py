"""`train` and `load`: the one place that picks a family."""

import os
from collections.abc import Mapping, Sequence
from contextlib import AbstractContextManager, nullcontext
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from manyhead.arrays import Array
from manyhead.data.dataset import Dataset, Inputs
from manyhead.embeddings.pretrained import check_coverage
from manyhead.embeddings.static import Table
from manyhead.errors import ModelError, SettingError
from manyhead.fast.family import FastFamily
from manyhead.fast.settings import FastSettings
from manyhead.model import serialization
from manyhead.model.calibration import fit_head
from manyhead.model.family import Family, HeldOut, Trials
from manyhead.model.head import Head
from manyhead.model.model import Model, family_of, heads_of, main_of, scores_of
from manyhead.neural.family import NeuralFamily
from manyhead.neural.plugins import require_neural
from manyhead.neural.settings import NeuralSettings
from manyhead.progress import Report, log, reporting, silent
from manyhead.storage.hub import is_hub_name
from manyhead.storage.tensors import DamageError, Stored, require
from manyhead.training.distillation import taught
from manyhead.training.job import ENCODERS, Job, is_encoder, prepare, prepare_loaded
from manyhead.training.vectors import load_table

_NEED_PARTNERS = ("sharing", "label_transfer")  # Settings that a task alone does without.


def train(
    data: Any,
    *,
    encoder: Any = None,
    sharing: str | None = None,
    vectors: str | os.PathLike[str] | Sequence[str | os.PathLike[str]] | None = None,
    main: str | None = None,
    seed: int | None = None,
    base: Model | str | os.PathLike[str] | None = None,
    teacher: Model | str | os.PathLike[str] | None = None,
    unlabelled: Any = None,
    progress: bool = False,
    **settings: Any,
) -> Model:
    """Train one model on one or more labelled data sets.

    Args:
        data: `{name: source}`, or one source, or a list of paths. A source is a `Task` or anything
            that `Task` takes as data. A TOML file may describe the tasks and these arguments;
            those given here win.
        encoder: `"fast"` (the default), `"bilstm"`, `"biattention"`, `"dan"`, `"conditional"`,
            `"transformer"`, or a `manyhead.neural.Encoder` of your own.
        sharing: `"none"` or `"private"`; for neural encoders also `"full"` or `"adversarial"`.
        vectors: The shared table: `"wordllama"` (the default), `"english-large"`,
            `"multilingual-large"`, a GloVe, word2vec or fastText text file, a Hugging Face model's
            folder or hub name, or `"none"`. A list, or names joined by `+`, stand side by side.
        main: The task that the model answers for when none is named, and that early stopping
            follows.
        seed: Decides the held-out rows and the order of training. The default is 0.
        base: A trained model, or its folder, to add the tasks to. Its tasks answer as before,
            but for any that the data has too, which are replaced. `base` itself is not changed.
        teacher: A better model with the same tasks, or its folder, for `fast` to learn from.
        unlabelled: The raw text that the teacher labels: files, a frame, or a list of inputs.
        progress: Whether to show progress on standard error.
        settings: The family's further settings, and any option of `Task` as a default for all.
    """
    named: dict[str, Any] = {"encoder": encoder, "sharing": sharing, "vectors": vectors}
    named |= {"main": main, "seed": seed, "teacher": teacher, "unlabelled": unlabelled}
    given = {name: value for name, value in named.items() if value is not None}
    old = None if base is None else _opened(base, "base")
    return run(prepare(data, given | settings, base=old), progress)


def _opened(model: Any, role: str) -> Model:
    if not isinstance(model, Model | str | os.PathLike):
        raise SettingError(f"{role} must be a model, or the folder that holds one.")
    return model if isinstance(model, Model) else load(model)


def run(job: Job, progress: bool, table: Table | None = None) -> Model:
    """Train. `table` is the job's vectors, where they have been loaded already."""
    return run_with_held_out(job, progress, table)[0]


def run_with_held_out(
    job: Job, progress: bool, table: Table | None = None
) -> tuple[Model, dict[str, HeldOut]]:
    if isinstance(job.family, NeuralSettings):
        require_neural(job.family.encoder)
    job.announce()
    with reporting(progress) as report:
        return _trained(job, table, report)


def _trained(job: Job, table: Table | None, report: Report) -> tuple[Model, dict[str, HeldOut]]:
    datasets, general, settings, vectors, _, base = job
    old: Any = base and family_of(base)
    table = old.table if old else table or load_table(vectors)
    check_coverage(table, [text for d in datasets for text in d.sample_texts()])
    if general.teacher is not None:
        teacher = _opened(general.teacher, "teacher")
        job = job._replace(
            datasets=(datasets := taught(datasets, teacher, general.unlabelled, report))
        )
    family: Family
    if isinstance(settings, FastSettings):
        from manyhead.fast.train import train as train_fast

        family, held = train_fast(datasets, table, settings, general.seed, report, old)
    else:
        from manyhead.neural.train import train as train_neural

        family, held = train_neural(
            datasets, table, settings, general.encoder, general.main, general.seed, report, old
        )
    heads = dict(heads_of(base) if base else {})
    heads |= {dataset.name: fit_head(dataset, held[dataset.name]) for dataset in datasets}
    main = general.main or (main_of(base) if base else None)
    return Model(
        family, [*heads.values()], main, None if base else job.recipe(table.fingerprint)
    ), held


def without_tasks(encoder: str, source: str) -> Model:
    """Return a model that only embeds: the transformer `source`, or a random encoder over it."""
    require_neural(encoder)
    from manyhead.neural.untrained import untrained

    table = load_table("none" if encoder == "transformer" else source)
    return Model(untrained(encoder, source, table), [])


def trials_for(job: Job) -> Trials:
    """Return a way to train many models with the job's settings, on parts of its data."""
    if job.general.teacher is not None:
        log.warning("Gains between tasks are measured without the teacher.")
    if isinstance(job.family, FastSettings):
        from manyhead.fast.cached_fits import FastTrials

        return FastTrials(load_table(job.vectors), job.family, job.general.seed)
    require_neural(job.family.encoder)
    return _Retraining(job.given)


class _Retraining:
    """Trains each model from nothing. PyTorch's seeds are global, so each needs a process."""

    shares_memory = False

    def __init__(self, given: Mapping[str, Any]) -> None:
        self._given = {k: v for k, v in given.items() if k not in ("checkpoints", "auxiliary")}

    def running(self) -> AbstractContextManager[Any]:
        return nullcontext()

    def forget(self, dataset: Dataset) -> None:
        """Nothing is kept."""

    def run(
        self, main: Dataset, others: Sequence[Dataset], inputs: Inputs, seed: int
    ) -> tuple[Head, Array]:
        names = {"", main.name, *(other.name for other in others)}
        settings = {k: v for k, v in self._given.items() if k.rpartition(".")[0] in names}
        for key in () if others else _NEED_PARTNERS:
            settings.pop(key, None)
        job = prepare_loaded([main, *others], {**settings, "main": main.name, "seed": seed})
        model, _ = _trained(job, None, silent)
        head = heads_of(model)[main.name]
        return head, scores_of(model, inputs, [head])[0]


def load(path: str | os.PathLike[str], *, trust_code: bool = False, encoder: Any = None) -> Model:
    """Open a folder that `Model.save` or `manyhead train` wrote.

    Args:
        path: The model's folder, or as a string its `owner/name` or `owner/name@revision` on the
            Hugging Face hub. A name whose first part exists on disk is always a folder.
        trust_code: For a model with an encoder of the user's own: import the class that it names.
        encoder: Or that encoder itself, as a class or an object, so that nothing is imported.
    """
    place = Path(path).expanduser()
    try:
        if isinstance(path, str) and is_hub_name(path):
            place = serialization.fetched(path)
        manifest, tensors = serialization.read(place)
        return _restore(manifest, Stored(tensors), place, trust_code, encoder)
    except DamageError as error:
        fault = str(error)
    except ValidationError as error:
        first = error.errors()[0]
        fault = (
            f"{serialization.MANIFEST} is invalid at {'.'.join(map(str, first['loc'])) or 'a task'}"
        )
    raise ModelError(f"The model in {place} is damaged: {fault}. Copy it afresh, or train again.")


def _restore(
    manifest: Mapping[str, Any], stored: Stored, place: Path, trust_code: bool, own: Any
) -> Model:
    encoder: Any = manifest.get("encoder")
    tasks, main, saved = manifest.get("tasks"), manifest.get("main"), manifest.get("family")
    require(isinstance(encoder, str), "it names no encoder")
    if not is_encoder(encoder):
        raise ModelError(f"{place} needs the encoder {encoder!r}. Upgrade manyhead to open it.")
    if encoder not in ENCODERS and own is None and trust_code is not True:
        raise ModelError(
            f"{place} names outside code, {encoder}, and importing that would run it. If you trust "
            "the model, pass --trust-code, or in Python trust_code=True or encoder=YourClass."
        )
    heads = [Head.model_validate(task) for task in (tasks if isinstance(tasks, list) else [])]
    names = [head.name for head in heads]
    require(names and len(set(names)) == len(names), "its list of tasks is invalid")
    require(main is None or main in names, "its main task is unknown")
    require(isinstance(recipe := manifest.get("recipe"), str | None), "its recipe is invalid")
    if encoder == "fast":
        return Model(FastFamily.restore(saved, stored, heads), heads, main, recipe)
    own = encoder if own is None else own
    return Model(NeuralFamily.restore(encoder, saved, stored, heads, own), heads, main, recipe)
