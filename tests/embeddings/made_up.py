"""Tiny language models, with a tokenizer of each kind that is trained on the spot."""

import json

import numpy as np
from safetensors.numpy import save_file
from tokenizers import Tokenizer, decoders, models, normalizers, pre_tokenizers, trainers

from tests.samples import EXAMPLES, themed

KINDS = {"bytes": "bpe", "wordpiece": "tokens", "unigram": "tokens", "plain": "tokenizer"}


def tokenizer_of(kind):
    options = {"vocab_size": 600, "show_progress": False, "special_tokens": ["<unk>"]}
    if kind == "bytes":
        tokenizer = Tokenizer(models.BPE())
        tokenizer.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=False)
        tokenizer.decoder = decoders.ByteLevel()
        alphabet = pre_tokenizers.ByteLevel.alphabet()
        trainer = trainers.BpeTrainer(initial_alphabet=alphabet, **options)
    elif kind == "wordpiece":
        tokenizer = Tokenizer(models.WordPiece(unk_token="<unk>"))
        tokenizer.normalizer = normalizers.BertNormalizer()
        tokenizer.pre_tokenizer = pre_tokenizers.BertPreTokenizer()
        trainer = trainers.WordPieceTrainer(**options)
    elif kind == "unigram":
        tokenizer = Tokenizer(models.Unigram())
        tokenizer.pre_tokenizer = pre_tokenizers.Metaspace()
        trainer = trainers.UnigramTrainer(unk_token="<unk>", **options)
    else:  # Byte pairs with no bytes to fall back on, which only the library runs.
        tokenizer = Tokenizer(models.BPE(unk_token="<unk>", continuing_subword_prefix="##"))
        tokenizer.pre_tokenizer = pre_tokenizers.Whitespace()
        trainer = trainers.BpeTrainer(continuing_subword_prefix="##", **options)
    lines = (EXAMPLES / "tickets.csv").read_text("utf-8").lower().splitlines()
    tokenizer.train_from_iterator([*lines, *themed(60)[0], "naïve жук 我的 é"], trainer)
    return tokenizer


def language_model(folder, kind="bytes", dtype=np.float32):
    """Write a checkpoint whose token table is a small part of it, and return that table."""
    folder.mkdir(parents=True, exist_ok=True)
    tokenizer = tokenizer_of(kind)
    tokenizer.save(str(folder / "tokenizer.json"))
    table = np.random.default_rng(0).normal(size=(tokenizer.get_vocab_size(), 21)).astype(dtype)
    layers = {name: np.zeros((500, 500), dtype) for name in ("a.weight", "z.weight")}
    save_file({"model.embed_tokens.weight": table, **layers}, folder / "model.safetensors")
    (folder / "config.json").write_text(json.dumps({"model_type": "llama"}))
    return table
