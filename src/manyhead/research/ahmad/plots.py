"""Figures 2 and 3."""

from collections.abc import Mapping
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

from manyhead.progress import log
from manyhead.research.experiment import Image
from manyhead.storage.files import atomic_write


def weights(by_model: Mapping[str, Mapping[str, Mapping[str, float]]], path: Path) -> list[Image]:
    """Draw, for each model and transfer task, the weight of each encoder."""
    if not (by_model := {row: tasks for row, tasks in by_model.items() if tasks}):
        return []
    figure = Figure(figsize=(5.5 * len(by_model), 3.6), layout="constrained")
    panels = figure.subplots(1, len(by_model), squeeze=False, sharey=True)[0]
    for axes, (row, tasks) in zip(panels, by_model.items(), strict=True):
        left = np.zeros(len(tasks))
        for part in (p for p in next(iter(tasks.values())) if not p.endswith("_spread")):
            shares = [parts[part] for parts in tasks.values()]
            axes.barh([*tasks], shares, left=left, label=part)
            left += shares
        axes.set(title=row, xlabel="weight", xlim=(0, 1), ylim=(len(tasks) - 0.5, -0.5))
    figure.legend(*panels[0].get_legend_handles_labels(), loc="outside right center")
    _save(figure, path)
    return [Image("Figure 2: the weight that each transfer task gives to each encoder", path)]


def sizes(by_task: Mapping[str, Mapping[str, Mapping[int, float]]], path: Path) -> list[Image]:
    """Draw, for each task and system, the accuracy by the number of training rows."""
    if not (by_task := {task: rows for task, rows in by_task.items() if rows}):
        return []
    figure = Figure(figsize=(5.5 * len(by_task), 3.6), layout="constrained")
    panels = figure.subplots(1, len(by_task), squeeze=False)[0]
    for axes, (task, rows) in zip(panels, by_task.items(), strict=True):
        for row, points in rows.items():
            axes.plot([*points], 100 * np.array([*points.values()]), "o-", label=row)
        axes.set(title=task, xlabel="training rows", ylabel="accuracy", xscale="log")
    panels[0].legend()
    _save(figure, path)
    return [Image("Figure 3: accuracy by the number of training rows", path)]


def _save(figure: Figure, path: Path) -> None:
    with atomic_write(path) as file:
        figure.savefig(file, format="png", dpi=90)
    log.info(f"Drew {path}")
