"""Frozen, checked settings."""

from collections.abc import Iterable, Mapping
from typing import Any, Self

from pydantic import BaseModel, ConfigDict, ValidationError

from manyhead.errors import SettingError, unknown


class Settings(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False, defer_build=True)

    @classmethod
    def parse(cls, values: Mapping[str, Any], place: str = "", others: Iterable[str] = ()) -> Self:
        """Check what a user gave. `others` are valid names that the caller has taken out."""
        for name in values:
            if name not in cls.model_fields:
                raise SettingError(place + unknown("setting", name, [*cls.model_fields, *others]))
        try:
            return cls.model_validate(dict(values))
        except ValidationError as error:
            first = error.errors()[0]
            reason = first["msg"].removeprefix("Value error, ")
            if first["loc"]:
                name = str(first["loc"][0])
                reason = f"{name} cannot be {values[name]!r}. {reason}."
            raise SettingError(place + reason) from None
