"""The settings of the `cascade` family."""

from typing import Literal

from pydantic import Field

from manyhead.data.dataset import Dataset
from manyhead.fast.settings import FastSettings
from manyhead.neural.run_settings import NameOrPath, RunSettings

_FEWEST = 100  # Rows that are tuned on by default. Fewer would leave too few to hold out.


class CascadeSettings(RunSettings, FastSettings):
    """Each is described in docs/cascade.md. `epochs` counts the encoder's passes."""

    pretrained: NameOrPath = "sentence-transformers/all-MiniLM-L6-v2"
    adapter: bool = True
    sharing: Literal["private", "none", "full"] = "private"  # type: ignore[assignment]
    hold: float = Field(1.5, ge=0, le=1e6)
    tune: bool | None = None
    escalate: float | None = Field(None, ge=0, le=1)
    quantize: bool | None = None
    max_tokens: int = Field(1024, ge=16, le=1_000_000)
    tune_rate: float | None = Field(None, gt=0, le=1e35)
    learning_rate: float = Field(3e-3, gt=0, le=1e35)
    batch_size: int = Field(32, ge=1)

    def tunes_on(self, dataset: Dataset) -> bool:
        enough = self.tune or (self.tune is None and len(dataset.train) >= _FEWEST)
        return (
            enough and dataset.options.weight > 0 and not (dataset.pseudo or dataset.partly_named)
        )

    @property
    def fast(self) -> FastSettings:
        given = self.model_fields_set & FastSettings.model_fields.keys() - {"epochs", "sharing"}
        sharing: Literal["private", "none"] = "none" if self.sharing == "none" else "private"
        return FastSettings(sharing=sharing, **{name: getattr(self, name) for name in given})
