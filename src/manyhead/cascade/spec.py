"""The `cascade` family's entry in the registry."""

from collections.abc import Iterable, Mapping
from typing import Any

from manyhead.cascade.family import CascadeFamily, require_runtime
from manyhead.cascade.settings import CascadeSettings
from manyhead.errors import SettingError, require_extra
from manyhead.fast import spec as fast
from manyhead.model.family import HeldOut
from manyhead.model.job import Job
from manyhead.model.registry import Capabilities
from manyhead.neural import run_settings

SETTINGS = CascadeSettings
PER_TASK = ()
RUNNING = run_settings.RUNNING
ALONE: dict[str, str] = {}


def capabilities(encoder: str) -> Capabilities:
    untuned = ("tune", False), ("escalate", 1.0)
    return Capabilities(
        extra="cascade",
        seed_sensitive=True,
        labelling=True,
        untuned=untuned,
        exports=frozenset({"compact", "sentence-transformers"}),
    )


def fixed(base: CascadeFamily) -> dict[str, Any]:
    frozen = {"encoder": base.encoder, "max_tokens": base.shared.config.max_tokens}
    return fast.fixed(base.fast) | frozen | {"quantize": base.shared.config.quantized}


def configure(
    encoder: str, given: Mapping[str, Any], others: Iterable[str], defaults: Any
) -> tuple[CascadeSettings, dict[str, Any]]:
    return CascadeSettings.parse({**defaults, **given}, others=others), {}


def for_data(settings: Any, datasets: Any, vectors: str | None, base: Any) -> tuple[Any, Any]:
    settled = {"adapter"} if base and base.origin else {"pretrained", "adapter"}
    if base and (given := settled & settings.model_fields_set):
        raise SettingError(f"The model to add to has its encoder fixed. Leave out {min(given)}.")
    if base and settings.tune is None:
        settings = settings.model_copy(update={"tune": False})
    return settings, vectors


def train(job: Job) -> tuple[CascadeFamily, dict[str, HeldOut]]:
    require_runtime()
    if any(map(job.settings.tunes_on, job.datasets)):
        require_extra("neural", "Fine-tuning a cascade (tune=false does without)", "torch")
    from manyhead.cascade import train

    return train.train(job)
