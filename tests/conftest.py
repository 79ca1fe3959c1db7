import os
from pathlib import Path

import pytest
from hypothesis import settings

# The tests run side by side, so each keeps to one core.
os.environ["OPENBLAS_NUM_THREADS"] = os.environ["OMP_NUM_THREADS"] = "1"

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=60)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def shared():
    """The folder that holds data/ and formats/, which are not part of the project."""
    folder = os.environ.get("MICROSVM_SHARED")
    if not folder:
        pytest.skip("set MICROSVM_SHARED to the folder with data/ and formats/")
    return Path(folder).resolve()


@pytest.fixture
def here(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return tmp_path


@pytest.fixture(scope="session")
def golub_model(tmp_path_factory):
    from helpers import GOLUB, run

    path = tmp_path_factory.mktemp("model") / "golub.model"
    run("train", *GOLUB, "-o", path)
    return path
