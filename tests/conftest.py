import dataclasses
import gc
import os
from pathlib import Path

import pytest
from hypothesis import settings

import pipelines
from browsers import browser, new_page, visit  # noqa: F401
from evofuse.driver import pipeline

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")

gc.set_threshold(50_000)  # By default, the collector searches the many imported libraries again and again.


def pytest_collection_finish():
    gc.freeze()


@pytest.fixture(scope="session")
def public_data():
    """The folder of public data sets: circuits, TSPLIB, reference fronts and known answers."""
    if "EVOFUSE_DATA" not in os.environ:
        pytest.skip("EVOFUSE_DATA is not set")
    return Path(os.environ["EVOFUSE_DATA"]).resolve()


@pytest.fixture(scope="session", autouse=True)
def private_cache(tmp_path_factory):
    """Empty when the suite starts, and shared by its workers."""
    folder = tmp_path_factory.getbasetemp()
    os.environ["EVOFUSE_CACHE"] = str((folder.parent if "PYTEST_XDIST_WORKER" in os.environ else folder) / "cache")


def verified(step):
    def run(build):
        step.run(build)
        if build.text is None:
            build.module.operation.verify()

    return dataclasses.replace(step, run=run)


@pytest.fixture(scope="session", autouse=True)
def verify_after_each_pass():
    steps = pipeline._steps
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(pipeline, "_steps", lambda *arguments: [verified(step) for step in steps(*arguments)])
        yield


@pytest.fixture(scope="session")
def adaptive(tmp_path_factory):
    """The path of a pipeline with an import, data and much state. Tests that change its files make their own copy."""
    return pipelines.write_adaptive(tmp_path_factory.mktemp("adaptive"))


@pytest.fixture(scope="session")
def troubled(tmp_path_factory):
    path = tmp_path_factory.mktemp("troubled") / "troubled.ga"
    path.write_text(pipelines.TROUBLED)
    return path
