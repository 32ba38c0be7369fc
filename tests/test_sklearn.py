import pickle

import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone, is_classifier, is_regressor
from sklearn.calibration import CalibratedClassifierCV
from sklearn.compose import make_column_transformer
from sklearn.exceptions import NotFittedError
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import (
    GridSearchCV,
    StratifiedKFold,
    cross_val_predict,
    cross_val_score,
)
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer

import manyhead
from manyhead.sklearn import ManyheadClassifier, ManyheadEmbedder, ManyheadRegressor
from tests.samples import themed

TEXTS, THEMES = themed(90)
OTHER = {"other": themed(60, 1)}


@pytest.mark.parametrize(
    "names",
    [("x", "b", "A"), (10, 9, -1), ("10", "9", "007"), (True, False, False), (2.0, 1.0, 0.0)],
)
def test_columns_follow_classes_whatever_the_labels(names):
    y = np.array([names[n % 3] for n in range(90)])
    classifier = ManyheadClassifier().fit(pd.Series(TEXTS), y)
    assert classifier.classes_.tolist() == sorted({*names})
    assert np.array_equal(classifier.predict(np.array(TEXTS)[:, None]), y)
    assert np.array_equal(classifier.classes_[classifier.predict_proba(TEXTS).argmax(axis=1)], y)


def test_a_search_over_a_pipeline_with_auxiliary_tasks():
    pipeline = make_pipeline(FunctionTransformer(np.char.upper), ManyheadClassifier())
    grid = {"manyheadclassifier__cost": [0.01, 1], "manyheadclassifier__auxiliary": [None, OTHER]}
    search = GridSearchCV(pipeline, grid, cv=2, scoring="neg_log_loss", error_score="raise")
    scores = search.fit(TEXTS[:24], THEMES[:24]).cv_results_["mean_test_score"]
    assert len({*scores}) == 4
    assert search.best_estimator_[-1].model_.tasks == ["target", "other"]
    assert is_classifier(search)
    calibrated = CalibratedClassifierCV(ManyheadClassifier(), cv=2).fit(TEXTS, THEMES)
    assert calibrated.score(TEXTS, THEMES) == 1


def test_a_matrix_of_labels():
    y = np.array([[theme == "food", 0, theme != "city"] for theme in THEMES])
    classifier = ManyheadClassifier().fit(TEXTS, y)
    assert np.array_equal(classifier.predict(TEXTS), y)
    assert np.array_equal(classifier.predict_proba(TEXTS) > 0.5, y)


def test_a_regressor_on_pairs():
    X, y = pd.DataFrame({"a": TEXTS, "b": "a"}), [1000.0 * len(theme) for theme in THEMES]
    regressor = ManyheadRegressor(auxiliary=OTHER, settings={"hidden": 16, "metric": "mae"})
    assert is_regressor(regressor)
    assert cross_val_score(regressor, X, y, cv=2).min() > 0.7


def test_the_embedder(desk, desk_folder):
    for embedder in (
        ManyheadEmbedder(vectors=["wordllama"]),
        ManyheadEmbedder(desk),
        ManyheadEmbedder(desk_folder),
    ):
        assert np.array_equal(clone(embedder).fit_transform(TEXTS), desk.embed(TEXTS))
    columns = make_column_transformer((ManyheadEmbedder(auxiliary=OTHER), "text"))
    pipeline = make_pipeline(columns, LogisticRegression()).set_output(transform="pandas")
    frame = pd.DataFrame({"text": TEXTS})
    assert pipeline.fit(frame, THEMES).score(frame, THEMES) == 1
    assert len(pipeline[0].get_feature_names_out()) == 256 + 3


@pytest.mark.parametrize(
    "estimator",
    [
        ManyheadClassifier(auxiliary=OTHER),
        ManyheadClassifier(encoder="bilstm", settings={"hidden": 4, "epochs": 1}),
        ManyheadRegressor(random_state=np.random.RandomState(0)),
        ManyheadEmbedder(),
    ],
    ids=["fast", "neural", "regressor", "embedder"],
)
def test_clone_and_pickle(estimator):
    method = "transform" if hasattr(estimator, "transform") else "predict"
    fitted = clone(estimator).fit(TEXTS, list(map(len, THEMES)))
    wanted = getattr(fitted, method)(TEXTS)
    assert np.array_equal(getattr(pickle.loads(pickle.dumps(fitted)), method)(TEXTS), wanted)
    with pytest.raises(NotFittedError):
        getattr(clone(fitted), method)(TEXTS)


def test_mistakes():
    with pytest.raises(manyhead.DataError, match="only 0 and 1"):
        ManyheadClassifier().fit(TEXTS, np.array([[1, -1], [-1, 1]] * 45))
    with pytest.raises(manyhead.SettingError, match="parameter already"):
        ManyheadClassifier(cost=1, settings={"cost": 2}).fit(TEXTS, THEMES)
    with pytest.raises(manyhead.DataError, match="blank labels"):
        ManyheadClassifier().fit(TEXTS, ["", "a", "b"] * 30)
    with pytest.raises(manyhead.DataError, match="position 0"):
        ManyheadClassifier().fit(np.ones((90, 3)), THEMES)
    with pytest.raises(ValueError, match="continuous"):
        ManyheadClassifier().fit(TEXTS, np.linspace(0, 1, 90))
    with pytest.raises(manyhead.SettingError, match="auxiliary"):
        ManyheadClassifier(auxiliary=["a.csv"]).fit(TEXTS, THEMES)


@pytest.mark.parametrize("settings", [None, {"order": ["food", "animal", "city"]}])
def test_label_names_outlive_the_numbering_of_cross_val_predict(settings):
    texts, y = TEXTS[:9], np.array(THEMES[:9])
    named = ManyheadClassifier(settings=settings, label_names=np.unique(y))
    found = cross_val_predict(named, texts, y, cv=3, method="predict_proba")
    for train, test in StratifiedKFold(3).split(texts, y):
        plain = ManyheadClassifier(settings=settings).fit(np.take(texts, train), y[train])
        assert np.array_equal(found[test], plain.predict_proba(np.take(texts, test)))
    assert named.fit(texts, y).predict(["a dog"]).tolist() == ["animal"]


def test_label_names_name_the_columns_of_a_matrix():
    y = np.array([[theme == "food", 0, theme == "animal"] for theme in THEMES])
    classifier = ManyheadClassifier(label_names=["food", "none", "animal"]).fit(TEXTS, y)
    assert classifier.model_.predict(["soup"]) == [["food"]]
    assert np.array_equal(classifier.predict(TEXTS), y)
    with pytest.raises(manyhead.SettingError, match="label_names does not fit"):
        ManyheadClassifier(label_names=["food"]).fit(TEXTS, y)


@pytest.mark.parametrize("pairs", [False, True])
def test_sample_weight_decides_between_rows_that_disagree(pairs):
    texts, themes = themed(45)
    X = [(text, "it") for text in texts] if pairs else texts
    food = np.array(themes) == "food"
    for weights, wanted in ([9, 1], food), ([1, 9], ~food):
        given = X * 2, np.append(food, ~food).astype(int), np.repeat(weights, len(X))
        assert ManyheadClassifier().fit(*given).score(X, wanted) > 0.9
        assert np.corrcoef(ManyheadRegressor().fit(*given).predict(X), wanted)[0, 1] > 0.8


def test_a_class_without_weight_is_never_predicted_and_bad_weights_are_refused():
    texts, themes = themed(45)
    fitted = ManyheadClassifier().fit(texts, themes, sample_weight=np.array(themes) != "city")
    assert fitted.classes_.tolist() == ["animal", "city", "food"]
    assert not fitted.predict_proba(texts)[:, 1].any()
    for weights in [1.0] * 44, [np.nan] * 45, [-1] * 45:
        with pytest.raises(ValueError, match="weight"):
            ManyheadClassifier().fit(texts, themes, sample_weight=weights)
