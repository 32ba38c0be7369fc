"""Packages that the base install lacks."""

import importlib.util

from manyhead.errors import SettingError


def require_extra(extra: str, user: str, *packages: str) -> None:
    """`user` says what needs the packages."""
    for package in packages:
        if importlib.util.find_spec(package) is None:
            raise SettingError(
                f"{user} needs the package {package}. "
                f"Install the extra that brings it: pip install 'manyhead[{extra}]'"
            )
