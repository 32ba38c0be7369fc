import numpy as np

import manyhead
from manyhead.fast.precompile import _compile
from manyhead.fast.stacker import Stacker
from manyhead.fast.stacking import Evidence, matched
from manyhead.kernels import align, linear_predict
from tests.samples import themed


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


def test_matched_biases_answer_each_class_as_often_as_it_occurs():
    rng = np.random.default_rng(0)
    truth = rng.choice(3, 3000, p=[0.7, 0.2, 0.1])
    own = (np.eye(4)[truth] + rng.normal(size=(3000, 4))).astype(np.float32)
    own[:, 3] -= 9  # A class with no held-out rows.
    stacker = Stacker(1.0, np.zeros(4, np.float32), (), np.zeros((0, 4), np.float32))
    moved = matched(stacker, Evidence(own, {}, truth))
    for tuned, fits in (stacker, False), (moved, True):
        shares = np.bincount(tuned.apply(own, {}).argmax(axis=1)) / 3000
        assert np.allclose(shares, [0.7, 0.2, 0.1], atol=0.03) == fits
    assert moved.bias[3] == 0


def test_what_is_compiled_ahead_is_what_a_model_needs():
    texts, themes = themed(12)
    model = manyhead.train({"one": (texts, themes), "two": ([(t, t) for t in texts], themes)})
    model.annotate([("a", "b")])
    kernels = (
        linear_predict.sum_texts,
        linear_predict.fold_vectors,
        align.dense_features,
        align.sparse_features,
    )
    needed = [list(kernel.signatures) for kernel in kernels]
    _compile()
    assert [kernel.signatures for kernel in kernels] == needed
