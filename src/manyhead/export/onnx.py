"""A neural model with its heads, for onnxruntime."""

import json
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from tokenizers import Tokenizer

from manyhead.arrays import Tensors
from manyhead.errors import SettingError, listed, require_extra
from manyhead.export.verify import lowest_cosine, require_agreement, sample_texts
from manyhead.model.model import Model

_MOST_BYTES = 2_000_000_000  # Of one protobuf message.


def write(model: Model, folder: Path) -> dict[str, Any]:
    family: Any = model.family
    require_extra("onnx", "The format onnx", "onnx", "onnxruntime", "onnxscript")
    if unfit := [name for name, head in model.heads.items() if head.extras()]:
        raise SettingError(
            f"The format onnx cannot hold the parents, the thresholds by label or the rows out of "
            f"scope of {listed(unfit)}. Use manyhead serve."
        )
    from manyhead.neural.export.model import EMBEDDING, Graphs, output_of

    if sum(array.nbytes for array in family.state()[1].values()) > _MOST_BYTES:
        raise SettingError("This model is over the 2 GB of an ONNX file. Use manyhead serve.")
    graphs, texts, tasks = Graphs(family), sample_texts(model), {}
    tokenizer = Tokenizer.from_str(graphs.tokenizer.to_str())
    tokenizer.enable_padding(pad_token=tokenizer.id_to_token(0))
    tokenizer.save(str(folder / "tokenizer.json"), pretty=False)
    gaps, cosine = [0.0], None
    for file, pair in ("model.onnx", False), ("pairs.onnx", True):
        heads = [head for head in model.heads.values() if head.pair == pair]
        if not heads and (pair or not graphs.embeds):
            continue
        (folder / file).write_bytes(graphs.graph(heads, pair).SerializeToString())
        sides = [texts, texts[::-1]] if pair else [texts]
        exported, inputs = (
            _run(folder / file, tokenizer, sides),
            [*zip(*sides, strict=True)] if pair else texts,
        )
        if EMBEDDING in exported:
            ours = model.embed(texts)
            cosine = lowest_cosine(ours, exported[EMBEDDING])
            gaps.append(np.abs(ours - exported[EMBEDDING]).max())
        for head in heads:
            unit = family.units.get(head.name, (0, 1))[1]
            answer: Any = model.predict_proba if head.labels else model.predict
            gaps.append(np.abs(answer(inputs, head.name) - exported[output_of(head)]).max() / unit)
            described = head.model_dump(include={"kind", "labels", "thresholds", "min_confidence"})
            tasks[head.name] = {"file": file, "output": output_of(head), **described}
    (folder / "tasks.json").write_text(json.dumps(tasks, indent=1) + "\n", "utf-8")
    require_agreement(
        gap := float(np.max(gaps)),
        "An encoder of your own must do the same on every input when torch.onnx.export traces it. "
        "Mend that, or use manyhead serve.",
    )
    return {"texts": len(texts), "lowest_cosine": cosine, "largest_difference": gap}


def _run(path: Path, tokenizer: Any, sides: Sequence[list[str]]) -> Tensors:
    import onnxruntime

    onnxruntime.disable_telemetry_events()  # For a program that loaded it before manyhead.
    reader = {}
    for name, texts in zip(("_a", "_b") if len(sides) > 1 else ("",), sides, strict=True):
        batch = tokenizer.encode_batch(texts)
        reader[f"input_ids{name}"] = np.array([text.ids for text in batch], np.int64)
        reader[f"attention_mask{name}"] = np.array(
            [text.attention_mask for text in batch], np.int64
        )
    try:
        session = onnxruntime.InferenceSession(path, providers=["CPUExecutionProvider"])
        outputs = session.run(None, reader)
    except Exception as error:  # Its errors have no common class.
        raise SettingError(
            f"onnxruntime cannot run this encoder as exported ({error}). Use manyhead serve."
        ) from error
    return {
        output.name: exported
        for output, exported in zip(session.get_outputs(), outputs, strict=True)
    }
