"""A configuration's pipeline, which runs in the way that the configuration asks."""

import sys
import warnings
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from evofuse.driver.options import Options
from evofuse.driver.program import Program
from evofuse.frontend.yaml.translation import Config
from evofuse_runtime.errors import UserError
from evofuse_runtime.results.result import Result
from evofuse_runtime.run.loop import Observer
from evofuse_runtime.run.session import Session

LOG_LINES = 20  # In a run with no `checkpoint_interval`.


class _Log(Observer):
    def __init__(self, config: Config) -> None:
        self.config = config

    def begin(self, session: Session) -> None:
        self.every = self.config.checkpoint_interval or max(session.limit // LOG_LINES, 1)
        self.look(session)

    def due(self, session: Session) -> int:
        return (session.generation // self.every + 1) * self.every

    def look(self, session: Session) -> bool:
        if session.generation % self.every == 0 or session.done:
            row = session.history.latest()
            shown = (
                f"{name} {value:.6g}" for name, value in row.items() if name.rstrip("0123456789") in self.config.logged
            )
            print(f"generation {session.generation}: {', '.join(shown)}", file=sys.stderr)
        return False


def _gpu_or_cpu() -> str:
    from evofuse.targets.cuda.target import Cuda
    from evofuse_runtime.devices.cuda_driver import Driver

    try:
        Driver().first_gpu(Cuda.cpu)
    except UserError as error:
        warnings.warn(f"running on the CPU despite `gpu: true`: {error.message}", RuntimeWarning, stacklevel=1)
        return "cpu"
    return "cuda"


class ConfiguredProgram(Program):
    """What the caller asks for outranks the configuration."""

    def __init__(self, config: Config, settings: Mapping[str, Any], options: Options, any_target: bool) -> None:
        self.config = config
        if config.gpu and any_target and options.cpu is None:
            options = replace(options, target=_gpu_or_cpu())
        super().__init__(config.source, settings, options)

    def run(self, seed: int = 0, threads: int | None = None, **options: Any) -> Result:
        if options.get("checkpoint_every") is None:
            options["checkpoint_every"] = self.config.checkpoint_interval
        if self.config.logged:
            options["observers"] = [*options.get("observers", ()), _Log(self.config)]
        return super().run(seed, 1 if threads is None and not self.config.parallel else threads, **options)
