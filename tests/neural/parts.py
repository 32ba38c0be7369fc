"""Small stand-ins for what users bring: data of every kind, an encoder, a loss, a transformer."""

import json

import numpy as np
import torch
from torch import nn

from manyhead import Task
from tests.samples import FILLER, THEMES, python, themed

WORDS = [*FILLER, *(word for words in THEMES.values() for word in words)]
SMALL = {"hidden": 8, "head_hidden": 16, "batch_size": 8}


def ordered_pairs(rows, seed=0):
    """Pairs whose label says which side holds the animal, so that their order matters."""
    texts, _ = themed(3 * rows, seed)
    pairs = list(zip(texts[::3], texts[1::3], strict=True))
    sides = ["left", "right"] * (rows // 2)
    return [p if s == "left" else p[::-1] for p, s in zip(pairs, sides, strict=True)], sides


def two_tasks(theme=None, side=None):
    """Tasks of unequal size, one on pairs. Each has a dev split, so every row is learned."""
    singles, pairs = themed(24), ordered_pairs(12)
    return {
        "theme": Task(singles, dev=themed(24, 1), **theme or {}),
        "side": Task(pairs, dev=ordered_pairs(12, 1), **side or {}),
    }


def torchrun(*arguments):
    """Run a command of manyhead in two processes, and return what it prints."""
    launch = "--nproc-per-node=2", "--rdzv-backend=c10d", "--rdzv-endpoint=127.0.0.1:0"
    done = python(
        *("-m", "torch.distributed.run", *launch, "--local-addr=127.0.0.1"),
        *("-m", "manyhead", *arguments),
        env={"GLOO_SOCKET_IFNAME": "lo"},
        timeout=300,
    )
    assert done.returncode == 0, done.stderr
    return done.stdout


def records(folder, name="log.jsonl"):
    return [json.loads(line) for line in (folder / name).read_text().splitlines()]


def weights(model):
    return model.family.state()[1]


def same_weights(a, b, prefix=""):
    a, b = ({k: v for k, v in weights(m).items() if k.startswith(prefix)} for m in (a, b))
    assert a
    return a.keys() == b.keys() and all(np.array_equal(a[name], b[name]) for name in a)


class Convolution(nn.Module):
    def __init__(self, inputs, hidden):
        super().__init__()
        self.filters, self.width = nn.Conv1d(inputs, hidden, 3, padding=1), hidden

    def forward(self, words, mask):
        states = self.filters(words.mT).mT.tanh()
        return states, states.masked_fill(~mask[..., None], -1).amax(dim=1)


class Short(nn.Module):
    """A loss that shortens the shared vectors."""

    def __init__(self, layout):
        super().__init__()

    def forward(self, step):
        return step.shared.vectors.square().sum(dim=1).mean()


def write_transformer(folder, layers=1):
    from transformers import BertConfig, BertModel, BertTokenizer

    tokens = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", *WORDS]
    BertTokenizer(vocab={token: n for n, token in enumerate(tokens)}).save_pretrained(folder)
    sizes = {"hidden_size": 16, "intermediate_size": 16, "max_position_embeddings": 64}
    config = BertConfig(
        vocab_size=len(tokens), num_hidden_layers=layers, num_attention_heads=2, **sizes
    )
    torch.manual_seed(0)
    BertModel(config).save_pretrained(folder)
