"""Taking a session's generations on a cluster, each island on its own from one migration to the next.

The session here keeps the run: it makes the first population, and takes the joined state back for checkpoints and the
result. Workers keep nothing that matters, so any task can be run again.
"""

import os
import time
from collections.abc import Mapping
from concurrent import futures
from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np

from evofuse_runtime.abi import manifest
from evofuse_runtime.abi.manifest import HISTORY
from evofuse_runtime.callbacks.evaluators import LOOK_SECONDS
from evofuse_runtime.cluster.island import Orders, Report, run_islands
from evofuse_runtime.cluster.states import Cut
from evofuse_runtime.cluster.tallies import Tallies
from evofuse_runtime.run.session import Session
from evofuse_runtime.run.state import State

if TYPE_CHECKING:
    from evofuse_runtime.cluster.connection import Cluster
    from evofuse_runtime.experiment import Experiment

TASKS_PER_CORE = 4  # With more islands than this, a task takes several.
WATCH_SECONDS = 5.0  # Each look at the run costs a round trip to every island.


class Archipelago:
    def __init__(self, session: Session, experiment: "Experiment", cluster: "Cluster") -> None:
        self.session, self.experiment, self.cluster = session, experiment, cluster
        self.islands = max(roster.islands for roster in session.manifest.populations.values())
        self.threads = cluster.cores_for_each(self.islands)
        session.watch_seconds = WATCH_SECONDS
        self._compile()

    def _compile(self) -> None:
        session, began = self.session, time.perf_counter()
        self.room, self.code = session.room, os.urandom(8).hex()
        # The files may have changed since the run read them.
        names = [name for wanted in session.manifest.inputs for name in wanted.buffers.values()]
        data = {name: session.artifact.arrays[name] for name in names}
        builds = self.cluster.builds(self.experiment, one_of=self.islands, room=self.room)
        self.builds = self.cluster.share([replace(build, arrays=build.arrays | data) for build in builds])
        self.one = builds[0].manifest
        self.cut = Cut(session.manifest, self.one, self.islands)
        session.compile_seconds += (compiling := time.perf_counter() - began)
        session.began += compiling

    def advance(self, last: int) -> bool:
        """Goes towards this generation. Gives False if the session must take the next one itself.

        That is so after an interruption, and after a fault, which the session then reports or mends as in any run.
        """
        session = self.session
        if session.room != self.room:
            self._compile()
        before, generation = session.export_state(), session.generation
        states, mail, rows = self.cut.split(before), State(), list[np.ndarray]()
        stopped = failed = False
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
            session.history.extend(session.generation + 1, tallies.history(session.manifest.columns))
            own = {HISTORY: session.history.rows().copy(), manifest.STOPPED: np.array([int(stopped)])}
            session.import_state(self.cut.join(states, tallies.champion(), before) | own)
        return stopped or not failed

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
        cluster, orders = self.cluster, Orders(self.code, self.session.seed, self.threads, last)
        tasks, post = min(len(states), TASKS_PER_CORE * cluster.workers), cluster.share(mail)
        shares = [dict(list(states.items())[first::tasks]) for first in range(tasks)]
        pending = [
            cluster.call(run_islands, self.builds, post, orders, self.islands, share, num_cpus=self.threads)
            for share in shares
        ]
        while not self.session.interrupted:
            if not futures.wait(pending, LOOK_SECONDS).not_done:
                return {island: report for future in pending for island, report in future.result().items()}
        cluster.abandon()
        return None
