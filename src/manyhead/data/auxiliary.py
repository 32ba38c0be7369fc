"""Choosing the tasks that are trained beside the main one."""

from collections.abc import Sequence

from manyhead.data.dataset import Dataset
from manyhead.errors import SettingError, listed, unknown

# Table 2 of Ebner et al. (2019).
EBNER = {
    "multinli": ("topic5",),
    "absa_l": ("topic5",),
    "absa_r": ("topic5", "absa_l", "target"),
    "target": ("fnc1", "multinli", "topic5"),
    "stance": ("fnc1", "multinli", "target"),
    "topic2": ("fnc1", "multinli", "target"),
    "topic5": ("fnc1", "multinli", "absa_l", "target"),
}


def with_auxiliary(
    datasets: Sequence[Dataset], main: str | None, auxiliary: Sequence[str] | None
) -> list[Dataset]:
    """Keep the main task and these others: all for `None`, and Table 2's for `["ebner"]`."""
    by_name = {dataset.name: dataset for dataset in datasets}
    if auxiliary is None:
        return list(datasets)
    if main is None:
        raise SettingError(
            f"Auxiliary tasks need a main one. Set main to one of {listed(by_name)}."
        )
    if list(auxiliary) == ["ebner"] and "ebner" not in by_name:
        if main not in EBNER:
            raise SettingError(unknown("main task of Ebner et al.", main, EBNER))
        auxiliary = EBNER[main]
    for name in auxiliary:
        if name not in by_name:
            raise SettingError(
                f"The auxiliary task {name!r} is not among {listed(by_name)}. "
                f"Add it as {name}=PATH."
            )
    return [by_name[name] for name in dict.fromkeys([main, *auxiliary])]
