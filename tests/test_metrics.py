import numpy as np
import pytest
from scipy import stats
from sklearn import metrics as reference

from manyhead import metrics
from manyhead.model.calibration import plain_head
from tests.samples import dataset

GOLD, PREDICTED, TOPICS = np.random.default_rng(1).integers([[4], [4], [9]], size=(3, 50))


@pytest.mark.parametrize("shape", [(50,), (50, 4)])
def test_label_scores_equal_scikit_learns(shape):
    gold, predicted = np.random.default_rng(0).choice([0, 0, 1, 3, 7], (2, *shape))
    if len(shape) == 2:
        gold, predicted = gold > 0, predicted > 0
    expected = {
        "accuracy": reference.accuracy_score(gold, predicted),
        "macro_f1": reference.f1_score(gold, predicted, average="macro"),
    }
    if len(shape) == 2:
        expected["micro_f1"] = reference.f1_score(gold, predicted, average="micro")
    assert metrics.label_scores(gold, predicted) == pytest.approx(expected)


def test_value_scores_equal_scipys():
    gold, predicted = np.random.default_rng(0).integers(6, size=(2, 50)).astype(float)
    assert metrics.value_scores(gold, predicted) == pytest.approx(
        {
            "pearson": stats.pearsonr(gold, predicted).statistic,
            "spearman": stats.spearmanr(gold, predicted).statistic,
            "mae": reference.mean_absolute_error(gold, predicted),
            "rmse": reference.root_mean_squared_error(gold, predicted),
        }
    )
    assert metrics.value_scores(gold, 0 * predicted)["pearson"] == 0


@pytest.mark.parametrize("classes", [[0, 2], [1], [3, 6]])
def test_class_f1_equals_scikit_learns(classes):
    expected = reference.f1_score(GOLD, PREDICTED, labels=classes, average="macro", zero_division=0)
    assert metrics.class_f1(GOLD, PREDICTED, classes) == pytest.approx(expected)


def test_scores_by_topic_equal_scikit_learns():
    recalls, errors = [], []
    for topic in set(TOPICS):
        gold, predicted = GOLD[topic == TOPICS], PREDICTED[topic == TOPICS]
        recalls.append(reference.recall_score(gold, predicted, average="macro", zero_division=0))
        weights = 1 / np.bincount(gold)[gold]
        errors.append(reference.mean_absolute_error(gold, predicted, sample_weight=weights))
    assert metrics.topic_recall(GOLD, PREDICTED, TOPICS) == pytest.approx(np.mean(recalls))
    assert metrics.topic_mae(GOLD, PREDICTED, TOPICS) == pytest.approx(np.mean(errors))


@pytest.mark.parametrize("metric", ["accuracy", "macro_f1", "class_f1", "topic_recall"])
def test_a_catch_all_that_is_only_predicted_is_a_miss_and_no_class(metric):
    plain = plain_head(dataset((["one", "two", "three"], [*"abc"])))

    def score(gold, predicted, catch_all):
        head = plain.model_copy(update={"classes": (0, 1), "catch_all": catch_all})
        return head.score(np.array(gold * 2), np.array(predicted * 2), np.arange(8) // 4)[metric]

    wanted = 5 / 6 if "f1" in metric else 3 / 4
    assert score([0, 0, 1, 1], [0, 0, 1, 2], 2) == pytest.approx(wanted)
    assert score([0, 2, 1, 1], [0, 0, 1, 2], 2) == score([0, 2, 1, 1], [0, 0, 1, 2], None)
