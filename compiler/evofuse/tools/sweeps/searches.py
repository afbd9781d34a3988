"""The programs of a sweep of a Python function."""

from collections.abc import Callable, Mapping
from typing import Any

from evofuse import api
from evofuse.tools.minimize.search import maximize, minimize
from evofuse.tools.sweeps.grid import Binder
from evofuse_runtime.errors import WrongSetting
from evofuse_runtime.experiment import Experiment

_OF_ONE_RUN = ("seed", "threads", "workers", "time_limit", "callback", "out", "checkpoint_every", "observers")


def search_binder(f: Callable[..., Any], genome: Any, fixed: Mapping[str, Any], time_limit: float | None) -> Binder:
    """One whole search of each setting shows whether compiled code gives Python's values, and so what to run."""

    def bind(point: Mapping[str, Any]) -> Experiment:
        keywords = {**fixed, **point}
        for name in (name for name in _OF_ONE_RUN if name in keywords):
            raise WrongSetting(f"the runs of a sweep cannot be given `{name}`", help="leave it out")
        search = maximize if keywords.pop("maximize", False) else minimize
        keywords["time_limit"] = time_limit
        found = search(f, genome, **keywords)
        return api.compile(found.pipeline, target=keywords.get("target"), params=found.params)

    return bind
