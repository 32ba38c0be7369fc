"""From what the user gave to a job: data and settings that have been read and checked."""

from collections.abc import Mapping, Sequence
from functools import cache
from pathlib import Path
from typing import Any

from manyhead.data.auxiliary import with_auxiliary
from manyhead.data.dataset import Dataset
from manyhead.data.further_tables import with_tasks_dev
from manyhead.data.leaks import without_leaks
from manyhead.data.loading import load_datasets
from manyhead.data.sources import Source, name_of, resolve, with_dev
from manyhead.errors import DataError, SettingError, listed, unknown
from manyhead.model.job import Job
from manyhead.model.loading import opened
from manyhead.model.model import Model
from manyhead.model.registry import FAMILIES, capabilities_of, spec_of
from manyhead.settings import Settings
from manyhead.training.chance import without_chance_tasks
from manyhead.training.config import General, configure, inherited_options
from manyhead.training.self_training import self_trainable
from manyhead.training.vectors import load_table


def prepare(
    data: Any,
    given: Mapping[str, Any],
    base: Model | None = None,
    checkpoints: Path | None = None,
    needs_data: bool = True,
    taught: bool = False,
) -> Job:
    """Resolve, read and check. A bad setting is refused before any data is read.

    For a job that will be `taught`, the rows also get the features that any teacher reads.
    """
    plan = resolve(data, needs_data)
    if not plan.sources and given.get("dev") is not None and "labels" in given:
        plan.sources.append(Source(name_of(given["labels"]), False, None, None, {}))
    (sources, given), devs = with_dev(plan, given)
    general, settings, options = configure(given, base, checkpoints)
    theirs = []
    if taught and general.teacher is not None:
        general = general.model_copy(update={"teacher": opened(general.teacher, "teacher")})
        theirs = [head.columns for head in general.teacher.heads.values()]
    datasets = load_datasets(sources, options, general.seed, inherited_options(base), theirs)
    datasets = with_tasks_dev(datasets, devs, general.seed, theirs)
    return _job(datasets, general, settings, given, base)


def job_of(datasets: Sequence[Dataset], given: Mapping[str, Any]) -> Job:
    """As `prepare`, for data that has been read."""
    general, settings, _ = configure(given)
    return _job(datasets, general, settings, given, None)


def require_labelling(encoder: Any, what: str) -> None:
    if not capabilities_of(encoder).labelling:
        able = listed(name for name in FAMILIES if capabilities_of(name).labelling)
        raise SettingError(f"{what} needs one of the encoders {able}. Choose one of those.")


def _job(
    datasets: Sequence[Dataset],
    general: General,
    settings: Settings,
    given: Mapping[str, Any],
    base: Model | None,
) -> Job:
    datasets, family = _chosen(datasets, general, base), base and base.family
    settings, asked = spec_of(general.encoder).for_data(settings, datasets, general.vectors, family)
    vectors = "wordllama" if asked is None else asked
    return Job(
        datasets=datasets,
        encoder=general.encoder,
        settings=settings,
        main=general.main,
        seed=general.seed,
        vectors=vectors,
        load_table=cache(lambda: family.table if family else load_table(vectors)),
        teacher=general.teacher,
        unlabelled=general.unlabelled,
        given=given,
        base_model=base,
        base=family,
    )


def _chosen(datasets: Sequence[Dataset], general: General, base: Model | None) -> list[Dataset]:
    """Keep the tasks that are asked for, and check the settings against them."""
    datasets = without_chance_tasks(datasets, {general.main, *(general.auxiliary or ())})
    old = {*(base.tasks if base else ())} - {dataset.name for dataset in datasets}
    if general.main not in (None, *old, *(names := [dataset.name for dataset in datasets])):
        raise SettingError(unknown("main task", general.main, [*sorted(old), *names]))
    if general.main in old and general.auxiliary is not None:
        raise SettingError(f"{general.main!r} is not trained again. Leave out auxiliary.")
    main = None if general.main in old else general.main
    chosen = [*map(without_leaks, with_auxiliary(datasets, main, general.auxiliary))]
    for dataset in chosen:
        if dataset.doubt:
            raise DataError(dataset.doubt)
    named = [dataset for dataset in chosen if dataset.options.labels]
    if named or not chosen:
        require_labelling(general.encoder, "Training from labels' names, or from nothing,")
    if not named and any(dataset.options.strays == "skip" for dataset in chosen):
        raise SettingError("Strays are the labels that are not listed. List the others as labels.")
    if any(dataset.options.max_novelty is not None for dataset in chosen):
        require_labelling(general.encoder, "max_novelty")
    if any(dataset.catch_all is not None for dataset in chosen):
        require_labelling(general.encoder, "catch_all")
    if any(dataset.columns.features for dataset in chosen):
        require_labelling(general.encoder, "features")
    if named and general.vectors == "none":
        raise SettingError("Names are understood through vectors. Leave out vectors=none.")
    if general.unlabelled is not None and general.teacher is None and not self_trainable(chosen):
        raise SettingError(
            "Raw text needs a teacher, or a task with one label a row and its names as labels. "
            "Give teacher and unlabelled together, or give labels."
        )
    return chosen
