"""Running one pipeline on both targets."""

from contextlib import contextmanager

import numpy as np

from ptx.driver import StandIn


@contextmanager
def gpu_for(experiment, **traits):
    with StandIn(slots=experiment.manifest.buffers, **traits).installed() as driver:
        yield driver


def run_on_gpu(experiment, **options):
    with gpu_for(experiment):
        return experiment.run(**options)


def assert_same(found, expected):
    """NumPy's comparison takes any two NaNs as equal, and tells 0 from -0 only in single numbers."""
    for name in ("generations", "evaluations", "stopped_by", "digest", "history", "outputs"):
        np.testing.assert_equal(getattr(found, name), getattr(expected, name), err_msg=name)
    assert (found.winners and found.winners.digest()) == (expected.winners and expected.winners.digest())
