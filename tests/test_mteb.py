import mteb
import numpy as np
import pytest
from datasets import Dataset, DatasetDict
from mteb.abstasks import AbsTaskRetrieval, AbsTaskSTS
from mteb.abstasks.task_metadata import TaskMetadata
from mteb.cache import ResultCache
from scipy.stats import spearmanr

import manyhead
from manyhead.mteb import ManyheadEncoder
from tests.samples import themed

(FIRST, A), (SECOND, B) = themed(30), themed(31, 1)
SECOND, B = SECOND[:15] + SECOND[16:], B[:15] + B[16:]
GOLD = [float(a == b) for a, b in zip(A, B, strict=True)]


def described(kind, score):
    return TaskMetadata(
        name=f"Local{kind}",
        description="Made-up sentences.",
        dataset={"path": "local", "revision": "1"},
        type=kind,
        eval_splits=["test"],
        eval_langs=["eng-Latn"],
        main_score=score,
    )


class Similar(AbsTaskSTS):
    metadata, min_score, max_score = described("STS", "cosine_spearman"), 0, 1

    def load_data(self, **_):
        rows = Dataset.from_dict({"sentence1": FIRST, "sentence2": SECOND, "score": GOLD})
        self.dataset, self.data_loaded = DatasetDict(test=rows), True


class Search(AbsTaskRetrieval):
    metadata = described("Retrieval", "ndcg_at_1")

    def load_data(self, **_):
        split = {
            "corpus": Dataset.from_dict({"id": ["a", "b"], "text": ["dog", "hot soup"]}),
            "queries": Dataset.from_dict({"id": ["p", "q"], "text": ["puppy", "broth"]}),
            "relevant_docs": {"p": {"a": 1}, "q": {"b": 1}},
            "top_ranked": None,
        }
        self.dataset, self.data_loaded = {"default": {"test": split}}, True


def scores(encoder, tasks, folder):
    options = {"cache": ResultCache(folder), "co2_tracker": False, "show_progress_bar": False}
    return [task.get_score() for task in mteb.evaluate(encoder, tasks, **options).task_results]


def test_mteb_scores_our_vectors(desk, desk_folder, tmp_path):
    wanted = spearmanr((desk.embed(FIRST) * desk.embed(SECOND)).sum(axis=1), GOLD).statistic
    found = scores(ManyheadEncoder(desk_folder), [Similar(), Search()], tmp_path)
    one = desk.embed(FIRST)[0]
    assert float(ManyheadEncoder(desk).similarity(one, one)) == pytest.approx(1)
    assert found == pytest.approx([wanted, 1], abs=1e-5)


def test_models_with_other_vectors_do_not_share_cached_scores(tmp_path):
    noise = np.random.default_rng(0).permutation(A).tolist()
    encoders = [ManyheadEncoder(manyhead.train({"t": (FIRST, y)}), "t") for y in (A, noise)]
    (good,), (bad,) = (scores(encoder, [Similar()], tmp_path) for encoder in encoders)
    assert good > bad + 0.3
