import numpy as np

from manyhead.cascade.thresholds import HeldOutRoutes, Joined
from manyhead.model.calibration import plain_head
from manyhead.model.family import Scored
from manyhead.training import job
from tests.samples import themed


def routes(*gains):
    """Each stage knows what the one before it did, and has this much evidence of its own."""
    rng, (dataset,) = np.random.default_rng(0), job.prepare(themed(600), {}).datasets
    ideal = np.eye(3)[dataset.train.targets]
    news = [gain * ideal + rng.normal(0, gain**0.5, ideal.shape) for gain in gains]
    fast, *joined = np.cumsum(news, axis=0)
    held = Scored(dataset.train, fast)
    return HeldOutRoutes(
        plain_head(dataset), held, held, [*map(Joined, joined, joined)], [1 / 3, 1]
    )


def test_an_exit_is_kept_only_where_it_saves_work():
    useless, useful = routes(1, 0, 4), routes(1, 4, 0)
    assert not useless.factors
    assert useful.factors
    assert useful.score(0.2) > useless.score(0.2) + 0.05
    assert useful.least() <= 0.35 < useless.least()
