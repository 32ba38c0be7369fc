"""Where a tuned encoder came from, so that tasks which are added later can read it untuned."""

from typing import Self

from manyhead.cascade.checkpoint import read_checkpoint
from manyhead.cascade.encoder import SharedEncoder
from manyhead.cascade.pretrained_adapter import adapted, weights_digest
from manyhead.errors import SettingError
from manyhead.progress import log
from manyhead.settings import Settings
from manyhead.storage.hub import is_hub_name


class Origin(Settings):
    pretrained: str | None  # A hub name. A model names no folder of the machine that trained it.
    adapter: bool
    digest: str  # Of the weights that tuning started from.

    @classmethod
    def of(cls, encoder: SharedEncoder, pretrained: str, adapter: bool) -> Self:
        name = pretrained if is_hub_name(pretrained) else None
        return cls(pretrained=name, adapter=adapter, digest=weights_digest(encoder.weights))

    def untuned(self, tuned: SharedEncoder, given: str | None) -> SharedEncoder | None:
        """Read the encoder again, from the place that is given or else from the hub."""
        if given:
            return self._read(tuned, given)
        try:
            if self.pretrained and is_hub_name(self.pretrained):
                return self._read(tuned, self.pretrained)
        except SettingError:
            pass
        log.warning(
            f"The encoder that this model was tuned from ({self.pretrained or 'a folder'}) is not "
            "at hand, so new tasks read the tuned one, even if they are unrelated to the old. To "
            "let them choose, set pretrained to its hub name or folder."
        )
        return None

    def _read(self, tuned: SharedEncoder, place: str) -> SharedEncoder:
        checkpoint = read_checkpoint(place)
        weights = (adapted(checkpoint) if self.adapter else checkpoint).weights
        if weights_digest(weights) != self.digest:
            raise SettingError(
                f"The model to add to was not tuned from {place!r}. Set pretrained to the encoder "
                "that it was tuned from, or leave it out."
            )
        return tuned.changed(weights, joins_pairs=False)
