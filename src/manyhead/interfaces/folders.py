"""`predict` and `embed` over a folder: an output for each file, and none of them made twice.

An output is finished once a record of what it was made from lies in `.manyhead/` beside it.
"""

import hashlib
import json
import logging
from collections import Counter
from collections.abc import Callable
from contextlib import closing, suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, NamedTuple

from manyhead.data.reading import format_by_name
from manyhead.errors import DataError, ManyheadError, SettingError, listed, unknown
from manyhead.extras import require_extra
from manyhead.files import is_inside, written_whole
from manyhead.interfaces.feed import Source
from manyhead.model.model import Model, family_of, heads_of
from manyhead.progress import log

_RECORDS = ".manyhead"


@dataclass(frozen=True)
class Work:
    """What is done to each file. `write` is called as `write(model, source, output, *options)`."""

    write: Callable[..., None]
    options: tuple[Any, ...]
    suffix: str | None  # Of the outputs, unless it follows the inputs.


class Job(NamedTuple):
    work: Work
    source: Source
    output: Path
    record: Path
    origin: list[Any]


class Outcome(NamedTuple):
    notes: list[tuple[int, str]]
    error: ManyheadError | OSError | None


def is_folder_run(source: Source, backend: str) -> bool:
    if backend not in ("local", "ray"):
        raise SettingError(unknown("--backend", backend, ("local", "ray")))
    if backend == "ray" and not source.path.is_dir():
        raise SettingError(f"Ray shares out the files of a folder, and {source.path} is none.")
    return source.path.is_dir()


def run(model: Model, source: Source, output: Path | None, work: Work, backend: str) -> None:
    if backend == "ray":
        require_extra("ray", "--backend ray", "ray", "pandas")
    output = (output or Path("-")).expanduser()
    like_file = output == Path("-") or output.suffix == ".npy" or format_by_name(output)
    if (like_file or output.exists()) and not output.is_dir():
        raise SettingError(f"{source.path} is a folder, so give -o a folder for the outputs.")
    if is_inside(output, source.path) or is_inside(source.path, output):
        raise SettingError(
            f"{output} and {source.path} lie in one another. Give -o a folder apart."
        )
    jobs = _jobs(model, source, output.absolute(), work)
    left = [job for job in jobs if not _is_finished(job)]
    if len(left) < len(jobs):
        log.info(f"Skipping {len(jobs) - len(left):,} of {len(jobs):,} files, which are finished.")
    if backend == "local" or not left:
        for job in left:
            _do(model, job)
        return
    from manyhead.interfaces.cluster import on_ray

    with closing(on_ray(model, left, _watched)) as outcomes:
        for notes, error in outcomes:
            for level, note in notes:
                log.log(level, note)
            if error:
                raise error


def _jobs(model: Model, source: Source, output: Path, work: Work) -> list[Job]:
    files = _data_files(source)
    names = [_output_name(file, work.suffix) for file in files]
    uses, settings = Counter(names), [source.options, source.skip_errors, work.options, work.suffix]
    recipe = _digest(model, ascii(settings))
    jobs = []
    for file, name in zip(files, names, strict=True):
        if uses[name] > 1 and name != file:
            name = file.with_name(file.name + name.suffix)
        own = replace(source, path=source.path.absolute() / file)
        origin = [recipe, *_stamp(own.path)]
        jobs.append(Job(work, own, output / name, output / _RECORDS / f"{name}.done", origin))
    return jobs


def _data_files(source: Source) -> list[Path]:
    """Names that begin with `.` or `_` are not data, as for Spark and Arrow."""
    found = (path.relative_to(source.path) for path in source.path.rglob("*") if path.is_file())
    names = sorted(name for name in found if not any(p.startswith((".", "_")) for p in name.parts))
    files = [
        name
        for name in names
        if source.options.format or format_by_name(name) or ".txt" in name.suffixes[-2:]
    ]
    if not files:
        raise DataError(
            f"{source.path} has no Parquet, JSON Lines, JSON, CSV, TSV, xlsx or .txt files. Give "
            "another folder, or their --format."
        )
    if others := sorted({*names} - {*files}):
        log.warning(f"Passing over {listed(map(str, others), 5)}. If they are data, give --format.")
    return files


def _output_name(file: Path, suffix: str | None) -> Path:
    if suffix is None and format_by_name(file):
        return file
    bare = file.with_suffix("") if file.suffix.lower() == ".gz" else file
    return bare.with_suffix(suffix or ".tsv")


def _digest(model: Model, settings: str) -> str:
    config, tensors = family_of(model).state()
    heads = [head.model_dump_json() for head in heads_of(model).values()]
    digest = hashlib.sha256(json.dumps([config, heads, settings]).encode())
    for _, array in sorted(tensors.items()):
        digest.update(array.tobytes())
    return digest.hexdigest()


def _stamp(path: Path) -> list[int]:
    return [(status := path.stat()).st_size, status.st_mtime_ns]


def _is_finished(job: Job) -> bool:
    with suppress(OSError, ValueError):
        return json.loads(job.record.read_bytes()) == [*job.origin, job.output.stat().st_size]
    return False


def _do(model: Model, job: Job) -> None:
    for path in job.output, job.record:
        path.parent.mkdir(parents=True, exist_ok=True)
    job.record.unlink(missing_ok=True)
    job.work.write(model, job.source, job.output, *job.work.options)
    with written_whole(job.record) as file:
        file.write(json.dumps([*job.origin, job.output.stat().st_size]).encode())


def _watched(model: Model, job: Job) -> Outcome:
    """Do a job in another process, and bring back what it had to say."""
    notes: list[tuple[int, str]] = []

    def note(record: logging.LogRecord) -> bool:
        notes.append((record.levelno, record.getMessage()))
        return False

    log.setLevel(logging.INFO)
    log.addFilter(note)
    try:
        if not job.source.path.exists():
            raise DataError(f"A node lacks {job.source.path}. Put it on storage that all share.")
        _do(model, job)
    except (ManyheadError, OSError) as error:
        return Outcome(notes, error)
    finally:
        log.removeFilter(note)
    return Outcome(notes, None)
