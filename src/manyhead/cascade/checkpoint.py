"""A BERT-like encoder from the Hugging Face hub or a folder, read without PyTorch.

BERT, RoBERTa, DistilBERT and MPNet differ in their weights' names and in how they mark positions.
Here all get one set of names, which the ONNX graph, fine-tuning and saved models share.
"""

import json
import re
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from pydantic import Field

from manyhead.arrays import Array, Tensors
from manyhead.embeddings.sentence_modules import SentenceModules, first_module, read_modules
from manyhead.embeddings.token_matrix import WEIGHTS, float_arrays, shards
from manyhead.errors import SettingError, listed
from manyhead.settings import Settings
from manyhead.storage.hub import FetchError, Repository, is_hub_name

WINDOW = 256  # The most tokens that attend to each other.
EMBEDDINGS = "words", "types", "positions", "distances"  # Fine-tuning leaves these as they are.
_SMALLEST_WINDOW = 16
_PARTS = "query", "key", "value", "output", "norm1", "up", "down", "norm2"
_TAIL = "intermediate.dense output.dense output.LayerNorm"
_BERT = (
    "encoder.layer attention.self.query attention.self.key attention.self.value "
    f"attention.output.dense attention.output.LayerNorm {_TAIL}"
)
_MPNET = (
    "encoder.layer attention.attn.q attention.attn.k attention.attn.v attention.attn.o "
    f"attention.LayerNorm {_TAIL}"
)
_DISTILBERT = (
    "transformer.layer attention.q_lin attention.k_lin attention.v_lin attention.out_lin "
    "sa_layer_norm ffn.lin1 ffn.lin2 output_layer_norm"
)
# For each `model_type`: the names of its layers and their parts, and whether its positions are
# counted from the padding token's id.
_ARCHITECTURES = {
    "bert": (_BERT, False),
    "electra": (_BERT, False),
    "distilbert": (_DISTILBERT, False),
    "roberta": (_BERT, True),
    "xlm-roberta": (_BERT, True),
    "camembert": (_BERT, True),
    "mpnet": (_MPNET, True),
}


class Sizes(Settings):
    tokens: int = Field(ge=1)
    width: int = Field(ge=1)
    inner: int = Field(ge=1)
    layers: int = Field(ge=1, le=1000)
    heads: int = Field(ge=1)
    window: int = Field(ge=_SMALLEST_WINDOW, le=WINDOW)
    epsilon: float = Field(gt=0, lt=1)
    relative: bool  # Whether attention has a bias for each distance, as MPNet's does.

    @property
    def top(self) -> range:
        """The layers that a private adapter changes: the last third."""
        return range(2 * self.layers // 3, self.layers)

    @property
    def exits(self) -> list[int]:
        """The counts of layers after which a row may leave early. The last is all below the top."""
        return sorted({self.layers // 6, self.layers // 3, self.top.start} - {0})

    def shapes(self) -> dict[str, tuple[int, ...]]:
        """Return the name and shape of every weight. A matrix is outputs by inputs."""
        width, inner = self.width, self.inner
        shapes: dict[str, tuple[int, ...]] = {"words": (self.tokens, width), "types": (2, width)}
        shapes |= {"positions": (self.window, width)}
        shapes |= {"distances": (2 * self.window - 1, self.heads)} if self.relative else {}
        matrices = {"qkv": (3 * width, width), "output": (width, width), "norm1": (width,)}
        matrices |= {"up": (inner, width), "down": (width, inner), "norm2": (width,)}
        layers = {f"{n}.{k}": shape for n in range(self.layers) for k, shape in matrices.items()}
        for name, shape in {"norm": (width,), **layers}.items():
            shapes |= {f"{name}.weight": shape, f"{name}.bias": shape[:1]}
        return shapes


class Checkpoint(NamedTuple):
    sizes: Sizes
    weights: Tensors  # As float16.
    tokenizer: str  # Its tokenizer.json.
    modules: SentenceModules


def read_checkpoint(place: str) -> Checkpoint:
    model = Repository(place)
    try:
        if not (is_hub_name(place) or (place and model.folder and model.folder.is_dir())):
            raise ValueError("there is no such folder, and a hub name is OWNER/NAME")
        transformer = first_module(model)
        config = json.loads(_file(transformer, "config.json").read_bytes())
        _check(config)
        tokenizer = _file(transformer, "tokenizer.json").read_text("utf-8")
        sizes, weights = _renamed(config, _arrays(transformer))
        modules, dense, tokenizer = read_modules(model, tokenizer, sizes.width)
        weights |= {name: _halved(name, array) for name, array in dense.items()}
    except FetchError as error:
        raise unusable(place, f"the Hugging Face hub did not give it ({error})") from error
    except KeyError as error:
        raise unusable(place, f"it lacks {error}, or has it quantised") from error
    except Exception as error:  # `tokenizers` raises nothing more specific.
        raise unusable(place, str(error).partition("\n")[0]) from error
    return Checkpoint(sizes, weights, tokenizer, modules)


def unusable(place: str, cause: str) -> SettingError:
    return SettingError(
        f"The cascade cannot run {place!r}: {cause}. Set pretrained to the hub name or folder of "
        f"an encoder of type {listed(_ARCHITECTURES)}. encoder=transformer takes other types."
    )


def _file(model: Repository, name: str) -> Path:
    if not (path := model.file(name)):
        raise ValueError(f"it has no {name}")
    return path


def _check(config: dict[str, Any]) -> None:
    if (kind := config.get("model_type")) not in _ARCHITECTURES:
        raise ValueError(f"its type is {kind!r}")
    if (activation := config.get("hidden_act", config.get("activation", "gelu"))) != "gelu":
        raise ValueError(f"its activation is {activation!r}, not 'gelu'")
    if (positions := config.get("position_embedding_type") or "absolute") != "absolute":
        raise ValueError(f"its positions are {positions!r}, not 'absolute'")
    if config.get("is_decoder") or "auto_map" in config:
        raise ValueError("it is a decoder, or needs code of its own")
    if config.get("embedding_size") not in (None, config.get("hidden_size")):
        raise ValueError("its embeddings are narrower than its layers")


def _arrays(model: Repository) -> Callable[[str], Array]:
    """Return a look-up that passes over a task model's prefix, and knows older names."""
    arrays = {}
    for file in [WEIGHTS] if model.file(WEIGHTS) else {*shards(model).values()} or [WEIGHTS]:
        for name, array in float_arrays(_file(model, file)).items():
            name = re.sub(r"^\w+\.(?=(embeddings|encoder|transformer)\.)", "", name)
            arrays[re.sub(r"\.beta$", ".bias", re.sub(r"\.gamma$", ".weight", name))] = array
    return lambda name: _halved(name, arrays[name])


def _halved(name: str, values: Array) -> Array:
    if not np.abs(values).max() < np.finfo(np.float16).max:
        raise ValueError(f"its {name} is not finite as float16")
    return values.astype(np.float16)


def _renamed(config: dict[str, Any], array: Callable[[str], Array]) -> tuple[Sizes, Tensors]:
    kind = config["model_type"]
    names, offset = _ARCHITECTURES[kind]
    layer, *parts = names.split()
    first = config.get("pad_token_id", 1) + 1 if offset else 0
    words = array("embeddings.word_embeddings.weight")
    positions = array("embeddings.position_embeddings.weight")[first:][:WINDOW]
    types = np.zeros((1, words.shape[1]), np.float16)
    if kind not in ("distilbert", "mpnet"):
        types = array("embeddings.token_type_embeddings.weight")
    weights = {"words": words, "positions": positions, "types": types[[0, min(1, len(types) - 1)]]}
    if kind == "mpnet":
        biases = array("encoder.relative_attention_bias.weight")
        weights["distances"] = biases[_buckets(np.arange(1 - len(positions), len(positions)))]
    layers = config.get("num_hidden_layers") or config["n_layers"]
    for end in ("weight", "bias"):
        weights[f"norm.{end}"] = array(f"embeddings.LayerNorm.{end}")
        for n in range(layers):
            arrays = [array(f"{layer}.{n}.{part}.{end}") for part in parts]
            weights[f"{n}.qkv.{end}"] = np.concatenate(arrays[:3])
            weights |= {f"{n}.{k}.{end}": a for k, a in zip(_PARTS[3:], arrays[3:], strict=True)}
    if len(positions) < _SMALLEST_WINDOW:
        raise ValueError(f"it reads only {len(positions)} tokens at once")
    sizes = Sizes(
        tokens=len(words),
        width=words.shape[1],
        inner=len(weights["0.up.bias"]),
        layers=layers,
        heads=config.get("num_attention_heads") or config["n_heads"],
        window=len(positions),
        epsilon=config.get("layer_norm_eps", 1e-12),
        relative=kind == "mpnet",
    )
    if sizes.width % sizes.heads or sizes.shapes() != {k: a.shape for k, a in weights.items()}:
        raise ValueError("its weights' shapes do not fit together")
    return sizes, weights


def transformers_weights(sizes: Sizes, weights: Tensors) -> tuple[str, Tensors]:
    """Undo `_renamed`: return a `model_type` that computes the same, and its weights."""
    kind = "mpnet" if sizes.relative else "bert"
    names, offset = _ARCHITECTURES[kind]
    layer, *parts = names.split()
    positions = np.pad(weights["positions"], ((2 * offset, 0), (0, 0)))
    embeddings = {"word": weights["words"], "position": positions}
    embeddings |= {} if sizes.relative else {"token_type": weights["types"]}
    arrays = {f"embeddings.{name}_embeddings.weight": a for name, a in embeddings.items()}
    if sizes.relative:
        biases = arrays["encoder.relative_attention_bias.weight"] = np.zeros((32, sizes.heads))
        biases[_buckets(np.arange(1 - sizes.window, sizes.window))] = weights["distances"]
    for end in ("weight", "bias"):
        arrays[f"embeddings.LayerNorm.{end}"] = weights[f"norm.{end}"]
        # Nothing reads the pooler, but transformers warns where it is missing.
        arrays[f"pooler.dense.{end}"] = np.zeros_like(weights[f"0.output.{end}"])
        for n in range(sizes.layers):
            of_layer = np.split(weights[f"{n}.qkv.{end}"], 3)
            of_layer += [weights[f"{n}.{part}.{end}"] for part in _PARTS[3:]]
            arrays |= {f"{layer}.{n}.{p}.{end}": a for p, a in zip(parts, of_layer, strict=True)}
    return kind, arrays


def _buckets(distances: Array) -> Array:
    """Group distances as T5 and MPNet do: 16 on each side, exact under 8, then logarithmic."""
    far = np.abs(distances)
    coarse = 8 + (2 * np.log2(np.maximum(far, 8) / 8)).astype(int)
    return np.where(far < 8, far, np.minimum(coarse, 15)) + 16 * (distances > 0)
