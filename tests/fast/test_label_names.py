import numpy as np
import pytest

import manyhead
from tests.samples import sentence


def test_label_names_stand_in_for_missing_rows():
    labels = ["hot_soup", "wildAnimal", "bank-transfer"]
    data = ["one thing", "another matter", "something else"], labels
    texts = ["the soup is cold", "a wild boar", "my transfer is late"]
    assert manyhead.train(data).predict(texts) == labels
    scores = [
        manyhead.train(manyhead.Task((data[0], names), name_weight=0)).embed(texts, "label")
        for names in (labels, [name[0] for name in labels])
    ]
    assert np.array_equal(*scores)


@pytest.mark.parametrize("names", [("yes", "no"), ("urgent", 7), ("fine", "-")])
@pytest.mark.parametrize("kind", ["single-label", "multi-label"])
def test_a_name_that_says_nothing_does_not_cost_its_class_the_answers(names, kind):
    """The texts say nothing either, so each class should be as likely as the other."""
    rng, shares = np.random.default_rng(0), []
    labels = [[name] if kind == "multi-label" else name for name in names] * 2
    for _ in range(6):
        texts = [sentence(rng) for _ in range(104)]
        model = manyhead.train((texts[:4], labels), kind=kind, metric="accuracy")
        likeliest = model.predict_proba(texts[4:]).argmax(axis=1)
        shares.append(np.mean(likeliest == model.labels().index(names[0])))
    assert np.mean(shares) == pytest.approx(0.5, abs=0.17)
