"""The peers, each as a function from training rows to a function that predicts."""

import ctypes
import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.multiclass import OneVsRestClassifier
from sklearn.pipeline import make_pipeline, make_union
from sklearn.preprocessing import MultiLabelBinarizer, StandardScaler
from sklearn.svm import LinearSVC

from benchmarks.measure import macro_f1
from benchmarks.sets import Rows
from manyhead.cascade.settings import CascadeSettings
from manyhead.embeddings.pretrained import wordllama_files

Predict = Callable[[list[Any]], Sequence[Any]]
ENCODER = CascadeSettings().pretrained
_M_PERTURB = -6  # Makes glibc fill new memory with the complement of a byte.
_WORD = re.compile(r"\w+|[^\w\s]")


def for_fasttext(item: str | tuple[str, str]) -> str:
    """Lower the case and split off punctuation. A pair's words are marked by side and overlap."""
    if isinstance(item, str):
        return " ".join(_WORD.findall(item.lower()))
    a, b = (_WORD.findall(text.lower()) for text in item)
    return " ".join([f"a{w in b:d}{w}" for w in a] + [f"b{w in a:d}{w}" for w in b])


def fasttext_file(rows: Rows, scratch: Path) -> Path:
    order = np.random.default_rng(0).permutation(len(rows.inputs))  # fastText does not shuffle.
    lines = (f"__label__{rows.labels[i]} {for_fasttext(rows.inputs[i])}\n" for i in order)
    (scratch / "fasttext.txt").write_text("".join(lines), "utf-8")
    return scratch / "fasttext.txt"


def fasttext_model(file: Path, **changes: Any) -> Any:
    import fasttext

    settings = {"epoch": 25, "lr": 0.5, "wordNgrams": 2, "bucket": 200_000, "thread": 2} | changes
    return fasttext.train_supervised(str(file), verbose=0, **settings)


@contextmanager
def zeroed_memory() -> Iterator[None]:
    """fastText now and then stops at a NaN unless the memory that it gets is zeroed."""
    libc = ctypes.CDLL(None)
    libc.mallopt(_M_PERTURB, 255)
    try:
        yield
    finally:
        libc.mallopt(_M_PERTURB, 0)


def fasttext(rows: Rows, scratch: Path, **changes: Any) -> Predict:
    file = fasttext_file(rows, scratch)
    with zeroed_memory():
        return labelling(fasttext_model(file, **changes))


def fasttext_settings(
    train: Rows, dev: Rows, scratch: Path, epochs: Sequence[int]
) -> dict[str, int]:
    """Return the epochs, with or without character n-grams, that score best on dev."""

    def score(settings: dict[str, int]) -> float:
        return macro_f1(dev.labels, fasttext(train, scratch, **settings)(dev.inputs))

    grams = {}, {"minn": 2, "maxn": 5}
    return max(({**kind, "epoch": count} for kind in grams for count in epochs), key=score)


def labelling(model: Any) -> Predict:
    def predict(inputs: list[Any]) -> list[str]:
        labels, _ = model.predict([for_fasttext(item) for item in inputs])
        return [best[0].removeprefix("__label__") for best in labels]

    return predict


def static_model() -> Any:
    """model2vec on the same static embeddings as manyhead."""
    from model2vec import StaticModel
    from safetensors.numpy import load_file
    from tokenizers import Tokenizer

    table, tokenizer = wordllama_files()
    vectors = load_file(table)["embedding.weight"].astype(np.float32)
    return StaticModel(vectors, Tokenizer.from_file(str(tokenizer)), normalize=True)


def model2vec(rows: Rows, **changes: Any) -> Any:
    from model2vec.train import StaticModelForClassification

    model = StaticModelForClassification.from_static_model(model=static_model())
    return model.fit(rows.inputs, rows.labels, class_weight="balanced", **changes).to_pipeline()


def model2vec_pairs(rows: Rows) -> Predict:
    model = static_model()

    def features(pairs: list[tuple[str, str]]) -> Any:
        u, v = (model.encode(list(side)) for side in zip(*pairs, strict=True))
        return np.hstack([u, v, abs(u - v), u * v])

    head = make_pipeline(
        StandardScaler(), LogisticRegression(C=0.01, class_weight="balanced", max_iter=300)
    )
    head.fit(features(rows.inputs), rows.labels)
    return lambda pairs: head.predict(features(pairs))


def setfit(rows: Rows, scratch: Path, seed: int, device: str | None = None) -> Predict:
    """SetFit on the cascade's default encoder, with the settings of its paper."""
    from datasets import Dataset
    from setfit import SetFitModel, Trainer, TrainingArguments

    head = {"class_weight": "balanced"}
    model = SetFitModel.from_pretrained(ENCODER, device=device, head_params=head)
    quiet = {"report_to": "none", "save_strategy": "no", "show_progress_bar": False}
    arguments = TrainingArguments(str(scratch), num_iterations=20, seed=seed, **quiet)
    data = Dataset.from_dict({"text": rows.inputs, "label": rows.labels})
    Trainer(model, arguments, train_dataset=data).train()
    return lambda inputs: list(model.predict(inputs, as_numpy=True))


def entailment(labels: list[str]) -> Predict:
    """facebook/bart-large-mnli under transformers' zero-shot pipeline, with its own template."""
    from transformers import pipeline

    classify = pipeline("zero-shot-classification", "facebook/bart-large-mnli")
    return lambda inputs: [
        answer["labels"][0] for answer in classify(inputs, labels, batch_size=len(labels))
    ]


def tfidf_svm(rows: Rows, spaced: bool = True) -> Predict:
    """A script without spaces gets character 1- and 2-grams."""
    words = TfidfVectorizer(ngram_range=(1, 2), sublinear_tf=True)
    grams = TfidfVectorizer(analyzer="char_wb", ngram_range=(2, 5), sublinear_tf=True)
    unspaced = TfidfVectorizer(analyzer="char", ngram_range=(1, 2), sublinear_tf=True)
    features = make_union(words, grams) if spaced else unspaced
    svm = LinearSVC(C=0.3, class_weight="balanced", random_state=0)
    if not isinstance(rows.labels[0], list):
        return make_pipeline(features, svm).fit(*rows).predict
    sets = MultiLabelBinarizer()
    model = make_pipeline(features, OneVsRestClassifier(svm))
    model.fit(rows.inputs, sets.fit_transform(rows.labels))
    return lambda inputs: sets.inverse_transform(model.predict(inputs))


def tfidf_svm_pairs(rows: Rows) -> Predict:
    words = TfidfVectorizer(ngram_range=(1, 2), sublinear_tf=True, min_df=2)
    words.fit([text for pair in rows.inputs for text in pair])

    def features(pairs: list[tuple[str, str]]) -> Any:
        u, v = (words.transform(side) for side in zip(*pairs, strict=True))
        return sparse.hstack([u, v, abs(u - v), u.multiply(v), u.multiply(v).sum(axis=1)]).tocsr()

    svm = LinearSVC(C=0.1, class_weight="balanced", random_state=0)
    svm.fit(features(rows.inputs), rows.labels)
    return lambda pairs: svm.predict(features(pairs))
