"""What the papers' reproductions share: their data, their finished runs, and their tables."""

import json
import os
import platform
import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from statistics import mean, stdev
from typing import Any, NamedTuple

from manyhead.data.dataset import Dataset
from manyhead.data.loading import load_datasets
from manyhead.data.sources import resolve
from manyhead.data.splits import split_of
from manyhead.embeddings.static import EmbeddingTable
from manyhead.errors import DataError, SettingError, unknown
from manyhead.inputs import Inputs
from manyhead.metrics import ERRORS
from manyhead.model.model import Model
from manyhead.progress import log, reporting
from manyhead.research.commit import current
from manyhead.storage.files import atomic_write, staging
from manyhead.storage.guard import note_input
from manyhead.training import pipeline
from manyhead.training.job import job_of

SCALES = ("laptop", "gpu", "paper")


class Gold(NamedTuple):
    inputs: Inputs
    labels: list[Any]

    def take(self, rows: slice) -> "Gold":
        return Gold(self.inputs[rows], self.labels[rows])


class Printed(NamedTuple):
    title: str
    header: list[str]
    rows: list[list[str]]
    note: str = ""


class Image(NamedTuple):
    caption: str
    path: Path


class Findings(NamedTuple):
    figures: dict[str, Any]  # For `--json`.
    tables: list[Printed]
    images: Sequence[Image] = ()


@dataclass
class Study:
    """What the user asked for, and the folder that holds the runs."""

    data: Path
    out: Path
    scale: str = "laptop"
    seeds: int | None = None
    vectors: str | None = None
    settings: Mapping[str, Any] = field(default_factory=dict)  # For every neural run.
    progress: bool = False
    hardware: set[str] = field(default_factory=set)  # What the runs so far were trained on,
    commits: set[str] = field(default_factory=set)  # and the code that made them.
    commit: str = field(default_factory=current)
    # Runs with the same static embeddings load them once.
    _loaders: dict[str, Callable[[], EmbeddingTable]] = field(default_factory=dict)

    def __post_init__(self) -> None:
        if self.scale not in SCALES:
            raise SettingError(unknown("scale", self.scale, SCALES))
        if self.vectors and Path(self.vectors).expanduser().exists():
            self.vectors = str(Path(self.vectors).expanduser().resolve())
            note_input(Path(self.vectors))  # Finished runs do not read it again.

    def folder(self, name: str) -> Path:
        """Find a data set in the data folder, or one level below it."""
        for place in (self.data / name, *sorted(self.data.glob(f"*/{name}"))):
            if place.is_dir():
                return place
        raise DataError(
            f"{self.data} has no folder {name!r}, in it or one level down. Give --data a folder "
            "laid out as docs/papers.md describes."
        )

    def rows(self, name: str, *splits: str) -> Gold:
        """Read the first of these splits that the data set has."""
        folder = self.folder(name)
        for split in splits:
            if files := sorted(folder.glob(f"{split}.*")) or split_of(folder, split):
                dataset = datasets_of({name: files[0]}, kind="single-label")[0]
                labels = [dataset.labels[number] for number in dataset.train.targets.tolist()]
                return Gold(dataset.train.inputs, labels)
        raise DataError(f"{folder} has no {splits[-1]} file. Add it, as docs/papers.md describes.")

    def result(
        self,
        name: str,
        settings: Mapping[str, Any],
        datasets: Callable[[], Sequence[Dataset]],
        measure: Callable[[Model], dict[str, Any]],
        keep: bool = False,
    ) -> dict[str, Any]:
        """Return a run's figures. It is trained only if it has not been, with the same settings.

        `keep` saves the model.
        """
        run, model_folder = self.out / "runs" / name, self.model_folder(name)
        neural = settings.get("encoder", "fast") != "fast"
        settings = {**settings, **self.settings} if neural else settings
        checkpoint, marker = run / "checkpoint.pt", run / "settings.json"

        def train() -> dict[str, Any]:
            resume = checkpoint.exists() and read_json(marker) == self._asked(settings)
            running = {"checkpoints": run, "resume": resume} if neural else {}
            job = job_of(datasets(), {**settings, **running})
            # The papers stop by their published dev splits, though some repeat training rows.
            job = job._replace(
                datasets=[replace(d, dev=d.whole_dev or d.dev) for d in job.datasets],
                load_table=self._loaders.setdefault(job.vectors, job.load_table),
            )
            if neural:
                write_json(marker, self._asked(settings))
            job.announce()
            with reporting(self.progress) as report:
                model = pipeline.fit_and_calibrate(job, report).model
            if keep:  # Were this run cut short, the old figures would vouch for the new model.
                self._path(name).unlink(missing_ok=True)
                model.save(model_folder)
            return measure(model) | (_costs(run) if neural else {})

        done = self.once(name, settings, train, model_folder if keep else None)
        checkpoint.unlink(missing_ok=True)
        return done

    def once(
        self,
        name: str,
        settings: Mapping[str, Any],
        work: Callable[[], dict[str, Any]],
        leaves: Path | None = None,
    ) -> dict[str, Any]:
        """Return the figures that were kept for these settings, or else work them out.

        They count only while what the work `leaves` is there. If another process is at the same
        work, this one waits for it.
        """
        path, asked = self._path(name), self._asked(settings)

        def kept() -> dict[str, Any]:
            done = read_json(path)
            return done if done.get("settings") == asked and (leaves or path).exists() else {}

        if not (done := kept()):
            log.info(f"Running {name}")
            path.parent.mkdir(parents=True, exist_ok=True)
            with staging(path.with_suffix(".run"), wait=True):  # For its lock.
                if not (done := kept()):
                    done = {"settings": asked, "commit": self.commit, **work()}
                    write_json(path, done)
        self.commits.add(done.get("commit", "an unknown commit"))
        if "hardware" in done:
            self.hardware.add(done["hardware"])
        return done

    def model_folder(self, name: str) -> Path:
        return self.out / "models" / name

    def _path(self, name: str) -> Path:
        return self.out / "results" / f"{re.sub('[/:]', '-', name)}.json"

    def _asked(self, settings: Mapping[str, Any]) -> Any:
        asked = {"data": os.path.realpath(self.data), "scale": self.scale, **settings}
        return json.loads(json.dumps(asked))


def datasets_of(data: Any, **options: Any) -> list[Dataset]:
    return load_datasets(resolve(data).sources, options, seed=0)


def chosen(what: str, asked: Sequence[str] | None, known: Iterable[str]) -> list[str]:
    """Return the names that were asked for, in the table's order; all if none were."""
    asked = [asked] if isinstance(asked, str) else asked
    names = [name.strip() for entry in asked or () for name in entry.split(",")]
    known = list(known)
    for name in names:
        if name not in known:
            raise SettingError(unknown(what, name, known))
    return [name for name in known if name in names or not names]


def shown(values: Sequence[float], metric: str = "accuracy") -> str:
    """Write the mean over seeds, and their standard deviation if there are several."""
    factor, digits = (1, 3) if metric in ERRORS else (100, 1)
    spread = f"±{factor * stdev(values):.{digits}f}" if len(values) > 1 else ""
    return f"{factor * mean(values):.{digits}f}{spread}"


def _costs(run: Path) -> dict[str, Any]:
    start, *epochs = map(json.loads, (run / "log.jsonl").read_text("utf-8").splitlines())
    seconds = mean(epoch["seconds"] for epoch in epochs)
    costs = {"parameters": start["parameters"], "epochs": len(epochs), "epoch_seconds": seconds}
    return costs | {"hardware": _hardware(start["device"])}


def _hardware(device: str) -> str:
    import torch

    if device != "cpu":
        return torch.cuda.get_device_name(device)
    threads = torch.get_num_threads()
    return f"{threads} {platform.machine()} core{'s' * (threads > 1)}"


def read_json(path: Path) -> dict[str, Any]:
    try:
        return dict(json.loads(path.read_bytes()))
    except (FileNotFoundError, ValueError, TypeError):
        return {}


def write_json(path: Path, content: Mapping[str, Any]) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    with atomic_write(path) as file:
        file.write(json.dumps(content, indent=1).encode())
