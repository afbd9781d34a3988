"""A compiled experiment, ready to run."""

import copy
import os
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import TYPE_CHECKING, Any, Protocol, Self, runtime_checkable

from evofuse_runtime.abi.artifact import Artifact
from evofuse_runtime.abi.manifest import current_value
from evofuse_runtime.errors import UserError, WrongSetting
from evofuse_runtime.params import binding
from evofuse_runtime.results.result import Result
from evofuse_runtime.run.growth import GrowingSession
from evofuse_runtime.run.loop import Callback, Observer, require_time_limit, run_to_end
from evofuse_runtime.run.progress import notebook_observers
from evofuse_runtime.run.session import Session
from evofuse_runtime.store import evx

if TYPE_CHECKING:
    from evofuse_runtime.callbacks.ask_tell import AskTell
    from evofuse_runtime.callbacks.evaluators import Evaluator


@runtime_checkable
class IslandRunner(Protocol):
    """Workers that can take whole generations of a run, and not just its calls of Python functions."""

    def island_session(self, experiment: "Experiment", seed: int, threads: int | None, profile: bool) -> Session: ...


class Experiment:
    """Where a param has the name of one of a method's own arguments, set it through `params`."""

    def __init__(self, artifact: Artifact, compile_seconds: float = 0.0) -> None:
        self.artifact = artifact
        self.manifest = artifact.manifest
        self.compile_seconds = compile_seconds

    @property
    def params(self) -> dict[str, Any]:
        """Each param's value. It is None for a default that the pipeline computes."""
        return {name: current_value(param) for name, param in self.manifest.params.items()}

    def with_params(self, params: Mapping[str, Any]) -> "Experiment":
        """The same code with other numbers, or other data of the same shapes."""
        return Experiment(binding.rebind(self.artifact, params))

    def frozen(self) -> Self:
        """The same experiment, which goes on calling its Python functions as their files are now."""
        if not self.manifest.calls:
            return self
        from evofuse_runtime.callbacks.host import with_snapshots

        frozen = copy.copy(self)
        frozen.artifact = with_snapshots(self.artifact)
        return frozen

    def grown(self, factor: int) -> Artifact:
        """The same experiment with this many times the capacity for genomes that grow, if it can be compiled again."""
        return self.artifact

    def in_one_block(self, factor: int) -> Artifact:
        """Like `grown`, with generations that take one block of a GPU, if it can be compiled again."""
        return self.artifact

    def builds(
        self, kinds: Iterable[tuple[str, frozenset[str]]], islands: int = 0, capacity_factor: int = 1
    ) -> list[Artifact]:
        """Code for these kinds of processor, the most demanding first. With `islands`, for one island of that many."""
        if islands:
            raise WrongSetting("a compiled file holds no code for a single island", help="run its .ga file instead")
        return [self.artifact]

    def session(
        self, seed: int = 0, threads: int | None = None, profile: bool = False, workers: "int | Evaluator | None" = None
    ) -> Session:
        """A run to take step by step."""
        # The calls of Python functions are all that a pipeline with any can spread.
        if not self.manifest.calls and isinstance(workers, IslandRunner):
            return workers.island_session(self, seed, threads, profile)
        return GrowingSession(self.artifact, self.grown, seed, threads, profile, self.compile_seconds, workers)

    def ask_tell(self, seed: int = 0, **options: Any) -> "AskTell":
        """A run that hands out its calls of Python functions. It takes the options and params of `run`."""
        from evofuse_runtime.callbacks.ask_tell import AskTell

        if not self.manifest.calls:
            advice = "score its populations with `minimize=python(batch=True)`"
            raise UserError("this pipeline has nothing to ask, since all its functions are compiled", help=advice)
        return AskTell(lambda evaluator: self.run(seed, workers=evaluator, **options))

    def save(self, path: str | os.PathLike[str]) -> None:
        """Writes a `.evx` file, which holds the data too."""
        evx.write(self.artifact, Path(path))

    def run(
        self,
        seed: int = 0,
        threads: int | None = None,
        *,
        callback: Callable[[Session], object] | None = None,
        time_limit: float | None = None,
        out: str | os.PathLike[str] | None = None,
        checkpoint_every: int | None = None,
        profile: bool = False,
        workers: "int | Evaluator | None" = None,
        observers: Sequence[Observer] = (),
        params: Mapping[str, Any] | None = None,
        **settings: Any,
    ) -> Result:
        """Runs to the end. `callback` sees each generation, and stops the run by StopIteration or by returning True.

        With `out`, the run keeps its results and checkpoints in that new folder. `workers` processes share the calls
        of Python functions.
        """
        require_time_limit(time_limit)
        if checkpoint_every is not None and out is None:
            raise WrongSetting("checkpoints need a folder", help="name a new one with `out=`")
        chosen = self.with_params({**(params or {}), **settings}) if params or settings else self
        chosen = chosen.frozen()
        everyone = [*observers, Callback(callback)] if callback else list(observers)
        everyone += notebook_observers(time_limit)
        with chosen.session(seed, threads, profile, workers) as session, ExitStack() as stack:
            if out is not None:
                from evofuse_runtime.store.folder import RunFolder
                from evofuse_runtime.store.writer import CheckpointWriter, require_interval

                require_interval(checkpoint_every)
                folder = stack.enter_context(RunFolder.create(Path(out), chosen.artifact, session.seed))
                everyone.insert(0, stack.enter_context(CheckpointWriter(folder, checkpoint_every)))
            return run_to_end(session, everyone, time_limit)
