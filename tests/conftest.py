import os
from pathlib import Path

import pytest
from hypothesis import settings

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def public_data():
    """The folder of public data sets: circuits, TSPLIB, reference fronts and known answers."""
    if "EVOFUSE_DATA" not in os.environ:
        pytest.skip("EVOFUSE_DATA is not set")
    return Path(os.environ["EVOFUSE_DATA"]).resolve()


@pytest.fixture(scope="session", autouse=True)
def private_cache(tmp_path_factory):
    os.environ["EVOFUSE_CACHE"] = str(tmp_path_factory.mktemp("cache"))
