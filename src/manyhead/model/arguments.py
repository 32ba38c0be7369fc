"""Checks of the numbers that callers give at prediction."""

from numbers import Integral, Real

from manyhead.errors import SettingError


def check_count(name: str, count: int) -> None:
    if not isinstance(count, Integral) or count < 1:
        raise SettingError(f"{name} cannot be {count!r}. Give a whole number of 1 or more.")


def check_thresholds(min_confidence: float | None, max_novelty: float | None) -> None:
    check_share("min_confidence", min_confidence)
    check_share("max_novelty", max_novelty)


def check_share(name: str, share: float | None) -> None:
    if share is not None and not (isinstance(share, Real) and 0 <= float(share) <= 1):
        raise SettingError(f"{name} cannot be {share!r}. Give a number from 0 to 1.")
