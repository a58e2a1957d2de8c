import os

import hypothesis
import numpy as np
import pytest
from support import small_grid

os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")
hypothesis.settings.register_profile(
    "quick", max_examples=25, deadline=None, derandomize=True, database=None
)
hypothesis.settings.load_profile("quick")


@pytest.fixture(scope="session")
def grid_file(tmp_path_factory):
    images, factors = small_grid()
    path = tmp_path_factory.mktemp("data") / "grid.npz"
    np.savez_compressed(path, images=images, factors=factors, factor_names=["x", "y", "shade"])
    return path


@pytest.fixture(scope="session")
def finished_run(grid_file, tmp_path_factory):
    """Shared between tests: copy it before changing it."""
    import kerasgroup

    out = tmp_path_factory.mktemp("runs") / "run"
    return kerasgroup.workflows.train(grid_file, out, steps=20, batch_size=8, log_every=5)
