"""The cascade's shared encoder, as a folder for sentence-transformers.

Any architecture is written as BERT, which computes the same, but for MPNet with its distances.
"""

import json
from pathlib import Path
from typing import Any, cast

import numpy as np
import safetensors.numpy

from manyhead.arrays import unit_rows
from manyhead.cascade.checkpoint import read_checkpoint, transformers_weights
from manyhead.cascade.encoder import SharedEncoder
from manyhead.cascade.family import CascadeFamily
from manyhead.embeddings.sentence_modules import SentenceModules, plain_tokenizer
from manyhead.export.verify import lowest_cosine, require_agreement, sample_texts
from manyhead.inputs import Texts
from manyhead.model.model import Model

Files = dict[str, Any]  # By path: arrays for a safetensors file, and otherwise JSON.


def write(model: Model, folder: Path) -> dict[str, Any]:
    encoder = cast("CascadeFamily", model.family).shared
    for name, content in (_transformer(encoder) | _modules(encoder)).items():
        (path := folder / name).parent.mkdir(exist_ok=True)
        if path.suffix == ".safetensors":
            arrays = {
                key: np.ascontiguousarray(array, np.float32) for key, array in content.items()
            }
            path.write_bytes(safetensors.numpy.save(arrays, {"format": "pt"}))
        else:
            path.write_text(json.dumps(content, indent=1) + "\n", "utf-8")

    texts = Texts(sample_texts(model))
    whole = ~encoder.windows.truncated(texts)
    texts = texts.take(
        np.flatnonzero(whole & (encoder.windows.read(texts).lengths < _read(encoder)))
    )
    written = SharedEncoder.of(read_checkpoint(str(folder)), encoder.config.max_tokens)
    theirs, exact = (
        unit_rows(e.vectors(texts)) for e in (written, encoder.changed(quantized=False))
    )
    require_agreement(np.abs(exact - theirs).max(), "Use manyhead serve.")
    ours = model.embed(texts.texts)  # In int8, if the model runs so.
    gap = float(np.abs(ours - theirs).max())
    return {
        "texts": len(texts),
        "lowest_cosine": lowest_cosine(ours, theirs),
        "largest_difference": gap,
    }


def _read(encoder: SharedEncoder) -> int:
    """Return how many tokens of a long text are in its first window."""
    tokens = encoder.windows.read(Texts(["a " * encoder.windows.window]))
    return min(len(tokens.values), encoder.windows.window)


def _transformer(encoder: SharedEncoder) -> Files:
    sizes = encoder.config.sizes
    kind, weights = transformers_weights(sizes, encoder.weights)
    tokenizer = plain_tokenizer(encoder.tokenizer)
    return {
        "model.safetensors": weights,
        "config.json": {
            "model_type": kind,
            "vocab_size": sizes.tokens,
            "hidden_size": sizes.width,
            "intermediate_size": sizes.inner,
            "num_hidden_layers": sizes.layers,
            "num_attention_heads": sizes.heads,
            "max_position_embeddings": len(weights["embeddings.position_embeddings.weight"]),
            "layer_norm_eps": sizes.epsilon,
            "hidden_act": "gelu",
        },
        "tokenizer.json": json.loads(tokenizer.to_str()),
        "tokenizer_config.json": {
            "tokenizer_class": "PreTrainedTokenizerFast",
            "pad_token": tokenizer.encode("").tokens[-1],  # Any special one does, under the mask.
            "split_special_tokens": True,
            "model_max_length": _read(encoder),
        },
        "sentence_bert_config.json": {"max_seq_length": _read(encoder)},
    }


def _modules(encoder: SharedEncoder) -> Files:
    modules, width = encoder.config.modules, encoder.config.sizes.width
    pooling = {"word_embedding_dimension": width, "include_prompt": not modules.unpooled}
    stages: list[tuple[str, Files]] = [("Pooling", {"config.json": pooling | _modes(modules)})]
    for n, layer in enumerate(modules.dense):
        arrays = {f"linear.{end}": encoder.weights[f"dense{n}.{end}"] for end in ("weight", "bias")}
        config = {
            "in_features": arrays["linear.weight"].shape[1],
            "out_features": layer.width,
            "activation_function": f"torch.nn.{layer.activation}",
        }
        stages += [("Normalize", {})] * layer.normalized_input
        stages.append(("Dense", {"config.json": config, "model.safetensors": arrays}))
    stages += [("Normalize", {})] * (not modules.truncate_dim)

    settings: dict[str, Any] = {"truncate_dim": modules.truncate_dim}
    if modules.prompt:
        settings |= {"prompts": {"text": modules.prompt}, "default_prompt_name": "text"}
    files: Files = {"config_sentence_transformers.json": settings, "modules.json": []}
    for n, (kind, of_stage) in enumerate([("Transformer", {}), *stages]):
        path, name = f"{n}_{kind}" if n else "", f"sentence_transformers.models.{kind}"
        files["modules.json"].append({"idx": n, "name": str(n), "path": path, "type": name})
        files |= {f"{path}/{file}": content for file, content in of_stage.items()}
    return files


def _modes(modules: SentenceModules) -> dict[str, Any]:
    """Only newer versions of the library take a list."""
    return {"pooling_mode": modules.pooling if modules.pooling[1:] else modules.pooling[0]}
