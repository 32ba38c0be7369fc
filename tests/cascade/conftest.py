import pytest

import manyhead
from tests.cascade.parts import QUICK, every_kind
from tests.neural.parts import write_transformer


@pytest.fixture(scope="session")
def bert(tmp_path_factory):
    folder = tmp_path_factory.mktemp("bert")
    write_transformer(folder)
    return folder


@pytest.fixture(scope="session")
def train(bert):
    def train(data, **settings):
        return manyhead.train(data, encoder="cascade", **{"pretrained": bert, **QUICK, **settings})

    return train


@pytest.fixture(scope="session")
def tuned(train):
    return train(every_kind())
