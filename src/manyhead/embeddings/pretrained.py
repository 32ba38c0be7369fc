"""Tables that come ready-made: WordLlama's, a static model's, or a list of words."""

import gzip
import importlib.util
import json
import re
from collections.abc import Iterator
from functools import cache
from itertools import islice
from pathlib import Path
from typing import IO

import numpy as np
from safetensors.numpy import load_file

from manyhead.arrays import Array
from manyhead.embeddings.static import Block, EmbeddingTable
from manyhead.embeddings.token_matrix import WEIGHTS
from manyhead.errors import DataError, SettingError
from manyhead.progress import log
from manyhead.storage.guard import note_input
from manyhead.storage.hub import Repository
from manyhead.text.subwords import Subwords, WholeWords, packed
from manyhead.text.tokenizer_import import byte_pairs, compiled
from manyhead.text.words import Lexicon

CHOICES = (
    "Give wordllama, english-large, multilingual-large, none, a GloVe, word2vec or fastText text "
    "file, or a Hugging Face model as a folder or OWNER/NAME. Join several with +."
)
STATIC_NAMES = "embeddings", "embedding.weight"  # Of model2vec, and of sentence-transformers.


def nothing() -> Block:
    return Block(np.zeros((0, 0), np.float16), WholeWords(np.zeros(0, np.uint64), {}))


def check_coverage(table: EmbeddingTable, texts: list[str]) -> None:
    """Warn of a word list that is for other text."""
    for block in table.blocks:
        if not (block.dimensions and isinstance(block.tokenizer, WholeWords)):
            continue
        ids, words = Lexicon().split_all(texts)
        known = block.tokenizer.cut(words).lengths[ids.values]
        if 2 * known.sum() < len(known):
            log.warning(
                f"The vectors have only {known.mean():.0%} of the words in the training texts. "
                "Check that they are for this language, and saved as UTF-8."
            )


def wordllama_files() -> tuple[Path, Path]:
    """Find WordLlama's table and tokenizer. Importing it would reconfigure the caller's logging."""
    spec = importlib.util.find_spec("wordllama")
    if spec is not None and spec.origin is not None:
        package = Path(spec.origin).parent
        table = package / "weights" / "l2_supercat_256.safetensors"
        tokenizer = package / "tokenizers" / "l2_supercat_tokenizer_config.json"
        if table.is_file() and tokenizer.is_file():
            return table, tokenizer
    raise SettingError("The default vectors are missing. Run: pip install 'wordllama>=0.4,<0.5'")


@cache
def wordllama() -> Block:
    table, config = wordllama_files()
    tokenizer = byte_pairs(json.loads(config.read_bytes())["model"], False, {})
    return Block(load_file(table)["embedding.weight"], tokenizer)


def static_model(model: Repository, library: Subwords) -> Block:
    """Read a model2vec or sentence-transformers table. Raises `ValueError` with a fault's cause."""
    tensors = load_file(weights := Path(str(model.file(WEIGHTS))))
    vectors = next(tensors[name] for name in STATIC_NAMES if name in tensors)
    try:
        vectors = vectors[tensors.get("mapping", slice(None)), :].astype(np.float32)
        if "weights" in tensors:
            vectors *= tensors["weights"][:, None]
    except (IndexError, ValueError) as error:
        raise ValueError("its mapping or weights do not fit its table") from error
    if library.rows > len(vectors) or vectors.ndim != 2:
        raise ValueError(f"it has {library.rows} tokens but {len(vectors)} vectors")
    return Block(_halved(vectors, weights), compiled(library))


def word_list(path: Path) -> Block:
    """Read lines of a word and its numbers. Of spellings that normalise alike, the first stays."""
    lexicon, taken = Lexicon(), set[int]()
    keys, blocks = [], []
    spellings: list[str] = []
    entries = word_entries(path)
    while block := list(islice(entries, 10_000)):
        ids, new = lexicon.split([word for word, _ in block])
        spellings += new.strings()
        for row in np.flatnonzero(np.diff(ids.starts) == 1):  # No text can reach "u.s.".
            number = int(ids.values[ids.starts[row]])
            if number not in taken:
                taken.add(number)
                keys.append(number)
                blocks.append(block[row][1])
    if not keys:
        raise DataError(f"{path} holds no word vectors. {CHOICES}")
    tokenizer = WholeWords(lexicon.keys[keys], packed([spellings[number] for number in keys]))
    return Block(_halved(np.stack(blocks), path), tokenizer)


def word_entries(path: Path) -> Iterator[tuple[str, Array]]:
    """Give each word as the file spells it, and its vector."""
    note_input(path)
    try:
        with gzip.open(path) if path.suffix == ".gz" else path.open("rb") as file:
            yield from _entries(file, path)
    except (OSError, EOFError) as error:
        raise DataError(f"Cannot read the vectors in {path}: {error}.") from error


def _entries(file: IO[bytes] | gzip.GzipFile, path: Path) -> Iterator[tuple[str, Array]]:
    width = promised = count = garbled = non_ascii = 0
    for number, line in enumerate(file, 1):
        if number == 1 and line.startswith((b"PK\x03\x04", b"\xff\xfe", b"\xfe\xff")):
            raise DataError(f"{path} is a zip archive or UTF-16. Unpack it, or save it as UTF-8.")
        fields = line.removeprefix(b"\xef\xbb\xbf").split()
        if number == 1 and len(fields) == 2 and all(field.isdigit() for field in fields):
            promised, width = map(int, fields)  # The header of word2vec and fastText.
        elif fields:
            width = width or max(len(fields) - 1, 1)
            try:
                vector = np.array(fields[-width:], np.float32)
                whole = len(fields) == width + 1 or _has_spaced_word(fields[:-width], line)
            except ValueError:
                whole = False
            if not whole or len(vector) != width:
                raise DataError(
                    f"{path}, line {number}: expected a word and {width} numbers. Give vectors in "
                    "the text format of GloVe, word2vec or fastText (.vec), not a binary one."
                )
            word, count = b" ".join(fields[:-width]).decode("utf-8", "replace"), count + 1
            non_ascii += not word.isascii()
            if "\ufffd" in word:  # word2vec cuts long words in the middle of a character.
                garbled += 1
            else:
                yield word, vector
    if 2 * garbled > non_ascii:
        raise DataError(f"{path} has {garbled:,} words that are not UTF-8. Save it as UTF-8.")
    if count < promised and not line.endswith(b"\n"):  # `head` keeps whole lines, on purpose.
        raise DataError(
            f"{path} is cut off in line {number}, after {count:,} of {promised:,} vectors. Fetch "
            "it again."
        )


def _has_spaced_word(word: list[bytes], line: bytes) -> bool:
    """Tell words such as GloVe's ". . ." or a blank from a line with a wrong count of numbers."""
    return not re.fullmatch(rb"[-+]?\.?\d[\d.eE+-]*", word[-1]) if word else line[:1].isspace()


def _halved(vectors: Array, path: Path) -> Array:
    if not (np.abs(vectors) <= np.finfo(np.float16).max).all():
        raise DataError(f"{path} holds numbers that are not finite or exceed 65504. Mend the file.")
    return vectors.astype(np.float16)
