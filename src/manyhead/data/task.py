"""A task as the user describes it."""

from typing import TYPE_CHECKING, Any

from pydantic import ConfigDict, Field

from manyhead.data.task_options import TaskOptions


class Task(TaskOptions):
    """Labelled data, with whatever about it should not be left to inference.

    Args:
        data: A file, a folder of splits, a frame, a list of dicts, or `(inputs, labels)`. A list of
            paths or of `Task`s is one task made of several data sets.
        labels: The labels' names, `{name: description}`, or a file of them. The task learns from
            these too, so some labels or all may have no rows. A file may also have the columns
            `parent` and `aliases`.
        parents: `{label: parent}`, to any depth. Records then have a `path`.
        aliases: `{old name: label}`, to rename and merge labels.
        strays: `"skip"` leaves out the rows whose label is not in `labels`. They are an `"error"`.
        catch_all: The label for inputs that fit no other. It needs no rows.
        dev: Held-out data in any of those forms, in place of a folder's dev split.
        text: The column of the text. Several are joined.
        pair: The columns of the two texts of a pair.
        features: Columns of categories or numbers that count beside a single text.
        label: The label column. Several are several tasks, or with `kind="multi-label"` the
            columns of one.
        kind: `"single-label"`, `"multi-label"`, `"ordinal"` or `"regression"`.
        order: An ordinal task's labels from lowest to highest, where they are not numbers.
        separator: What stands between the labels in a multi-label cell.
        decimal: The decimal mark, where numbers such as `1,234` leave it open.
        merge_labels: Whether labels that differ only in case or spacing are one. They are, but
            for those of one or two letters, such as `Am` and `AM`, it must be said.
        negatives: For pairs that are all positive, how many wrong pairs to sample for each.
        group: A column whose rows stay together on one side of the dev split.
        time: A column of dates or numbers. The latest rows are held out.
        split: The column that says which rows are held out, as `"COLUMN"` or
            `"COLUMN:dev=VALUE,test=VALUE"`; or `"none"`, to use every row.
        metric: The score that training reports.
        classes: The labels that the metric `class_f1` averages over.
        topic: The column for `topic_recall` and `topic_mae`; by default a pair's first text.
        weight: How much this task moves the other tasks, or a shared encoder. Zero is not at all.
        row_weight: A column of numbers that say how much each training row counts.
        balance: Whether rare classes count for more. They do unless the metric is accuracy.
        name_weight: For `fast` on single texts: how many rows a label's name counts as, as an
            example of that label.
        min_confidence: The confidence under which the model abstains.
        min_precision: The share of answers that should be right; sets `min_confidence`.
        per_label: Whether `min_precision` is promised for each label too.
        max_novelty: The novelty above which the model abstains.
        format: The file's format, where its name and content mislead.
        encoding: The encoding of the data and of a file of labels, in place of the detected one.
        sheet: The sheet of an xlsx workbook.
    """

    model_config = ConfigDict(defer_build=False)  # So that `help` shows every option.

    data: Any = Field(default=None, kw_only=False)
    dev: Any = None

    if not TYPE_CHECKING:  # Type checkers make the same signature from the fields.

        def __init__(self, data: Any = None, *, dev: Any = None, **options: Any) -> None:
            given = {name: value for name, value in options.items() if value is not None}
            checked = TaskOptions.parse(given, others=("data", "dev"))
            super().__init__(data=data, dev=dev, **{name: getattr(checked, name) for name in given})

    # Two tables cannot be compared as values.
    __eq__, __hash__ = object.__eq__, object.__hash__

    def __repr__(self) -> str:
        data = repr(self.data) if isinstance(self.data, str) else f"<{type(self.data).__name__}>"
        options = "".join(f", {name}={value!r}" for name, value in given_options(self).items())
        return f"Task({data}{options})"

    __str__ = __repr__


def given_options(task: Task) -> dict[str, Any]:
    given = task.model_fields_set - {"data", "dev"}
    return {name: value for name, value in task if name in given}
