import ntpath
import posixpath
from pathlib import Path

import pytest

from manyhead.batch import ray_backend


@pytest.mark.parametrize("system", [posixpath, ntpath], ids=["posix", "windows"])
def test_ray_would_find_the_file_that_keeps_it_from_asking_the_clouds(tmp_path, system):
    """This starts no Ray. It looks for the file as Ray's reporter of usage does."""
    with ray_backend._with(ray_backend._private(str(tmp_path))):
        assert Path(system.expanduser("~/ray_bootstrap_config.yaml")).is_file()
