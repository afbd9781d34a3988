"""Taking a session's generations on a cluster, each island on its own from one migration to the next.

The session here keeps the run: it makes the first population, and takes the joined state back for checkpoints and the
result. Workers keep nothing that matters, so any task can be run again.
"""

import os
from collections.abc import Callable, Mapping, Sequence
from concurrent import futures
from typing import Any, Protocol

import numpy as np

from evofuse_runtime.abi import manifest
from evofuse_runtime.abi.artifact import Artifact
from evofuse_runtime.abi.manifest import HISTORY
from evofuse_runtime.callbacks.evaluators import LOOK_SECONDS
from evofuse_runtime.cluster.island import Orders, Report, run_islands
from evofuse_runtime.cluster.states import Partition
from evofuse_runtime.cluster.tallies import Tallies
from evofuse_runtime.errors import WrongSetting
from evofuse_runtime.experiment import Experiment
from evofuse_runtime.run.growth import GrowingSession
from evofuse_runtime.run.state import State

TASKS_PER_CORE = 4  # With more islands than this, a task takes several.
WATCH_SECONDS = 5.0  # Each look at the run costs a round trip to every island.


class Workers(Protocol):
    """What a session needs of a cluster."""

    workers: int

    def cores_for_each(self, tasks: int) -> int: ...

    def builds(self, experiment: Experiment, **options: int) -> Sequence[Artifact]: ...

    def share(self, value: Any) -> Any: ...

    def call(self, function: Callable[..., Any], *arguments: Any, **placement: Any) -> "futures.Future[Any]": ...

    def abandon(self) -> None: ...


class ClusterSession(GrowingSession):
    def __init__(self, experiment: Experiment, cluster: Workers, seed: int, threads: int | None, profile: bool) -> None:
        self.islands = max((layout.islands for layout in experiment.manifest.populations.values()), default=1)
        if self.islands == 1:
            advice = "give `ga.init` a number of `islands=`, or run many seeds with `evofuse sweep`"
            raise WrongSetting("this pipeline has no islands and no Python function to spread", help=advice)
        super().__init__(experiment.artifact, experiment.grown, seed, threads, profile, experiment.compile_seconds)
        self.experiment, self.cluster = experiment, cluster
        self.island_threads = cluster.cores_for_each(self.islands)
        self.watch_seconds = WATCH_SECONDS
        try:
            self._compile()
        except BaseException:
            self.close()
            raise

    def _compile(self) -> None:
        with self.untimed(compiling=True):
            self.compiled_factor, self.code = self.capacity_factor, os.urandom(8).hex()
            builds = self.cluster.builds(self.experiment, islands=self.islands, capacity_factor=self.capacity_factor)
            self.builds = self.cluster.share([build.with_data_of(self.artifact) for build in builds])
            self.one = builds[0].manifest
            self.partition = Partition(self.manifest, self.one, self.islands)

    def _step(self, last: int) -> None:
        """After a fault or an interruption, the next generation is taken here, and so ends as in any run."""
        if not self._step_on_cluster(last):
            super()._step(self.generation + 1)

    def _step_on_cluster(self, last: int) -> bool:
        """Gives whether all went well."""
        if self.capacity_factor != self.compiled_factor:
            self._compile()
        before, generation = self.export_state(), self.generation
        states, mail, rows = self.partition.split(before), State(), list[np.ndarray]()
        stopped, failed = 0, False
        while generation < last and not stopped and not failed:
            if (reports := self._round(states, mail, generation, last)) is None:
                failed = True
                break
            states = [report.state for report in reports]
            if passed := len(reports[0].rows):
                rows.append(np.stack([report.rows for report in reports]))
                generation, mail = generation + passed, {}
                stopped = reports[Tallies(self.one, rows[-1][:, -1:]).leaders()[0]].stopped
            failed = any(report.failed for report in reports)
            if all(report.site is not None for report in reports):
                mail |= {name: np.concatenate([report.mail[name] for report in reports]) for name in reports[0].mail}
                mail[f"{manifest.DELIVERED}{reports[0].site}"] = np.array([generation + 1])
        if rows:
            tallies = Tallies(self.one, np.concatenate(rows, axis=1))
            self.history.extend(self.generation + 1, tallies.history(self.manifest.columns))
            own = {HISTORY: self.history.rows().copy(), manifest.STOPPED: np.array([stopped])}
            self.import_state(self.partition.join(states, tallies.champion(), before) | own)
        return bool(stopped) or not failed

    def _round(self, states: list[State], mail: State, generation: int, last: int) -> list[Report] | None:
        """Reports that end at one generation: where an island stopped early, the others are run again up to there."""
        reports = self._run(dict(enumerate(states)), mail, last)
        if reports is None:
            return None
        passed = min(len(report.rows) for report in reports.values())
        ahead = {island: states[island] for island, report in reports.items() if len(report.rows) > passed}
        again = self._run(ahead, mail, generation + passed) if ahead else {}
        return None if again is None else [again.get(island) or reports[island] for island in range(self.islands)]

    def _run(self, states: Mapping[int, State], mail: State, last: int) -> dict[int, Report] | None:
        cluster, orders = self.cluster, Orders(self.code, self.seed, self.island_threads, last)
        tasks, post = min(len(states), TASKS_PER_CORE * cluster.workers), cluster.share(mail)
        shares = [dict(list(states.items())[first::tasks]) for first in range(tasks)]
        pending = [
            cluster.call(run_islands, self.builds, post, orders, self.islands, share, num_cpus=self.island_threads)
            for share in shares
        ]
        while not self.interrupted:
            if not futures.wait(pending, LOOK_SECONDS).not_done:
                return {island: report for future in pending for island, report in future.result().items()}
        cluster.abandon()
        return None
