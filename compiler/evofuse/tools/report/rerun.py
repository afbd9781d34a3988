"""Running a kept run again with probes, and stopping at the generations that the page shows."""

import signal
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from evofuse.driver.stored_run import StoredRun
from evofuse.tools.report import genes, lineage, networks, species
from evofuse.tools.report.replay import Replay
from evofuse.tools.sampling import evenly
from evofuse_dialects.ga.types import Genome
from evofuse_runtime.abi.manifest import FAULT, HEALTHY, INTERRUPTED, VIOLATION
from evofuse_runtime.callbacks.hangs import breaking_hangs
from evofuse_runtime.errors import UserError
from evofuse_runtime.results.ranking import as_cost, best_of
from evofuse_runtime.results.result import plain
from evofuse_runtime.run.interrupts import INTERRUPT, Interrupts
from evofuse_runtime.run.session import Session
from evofuse_runtime.store.folder import RunFolder

LOOKS, SPECIES_LOOKS, CHAMPIONS, FRONTS = 100, 400, 6, 24
MAX_POINTS = 2000  # Of one generation, in the picture of the objectives.
FIRST_STEPPED = 3


@dataclass
class Findings:
    """What only running again can tell. `notes` say where it falls short of the run."""

    directions: tuple[str, ...] = ()
    genome: Genome | None = None
    defaults: dict[str, Any] = field(default_factory=dict)  # Of the params.
    leaders: list[dict[str, Any]] = field(default_factory=list)  # Of a run that has no result,
    reached: int = 0  # in this generation.
    genes: dict[str, Any] | None = None
    network: dict[str, Any] | None = None
    fronts: list[dict[str, Any]] = field(default_factory=list)
    species: list[dict[str, Any]] = field(default_factory=list)
    champions: list[dict[str, Any]] = field(default_factory=list)
    scenery: dict[str, Any] = field(default_factory=dict)
    steps: list[dict[str, Any]] = field(default_factory=list)
    verified: bool = False
    notes: list[str] = field(default_factory=list)


def _some(generations: np.ndarray, count: int) -> set[int]:
    return set(evenly(generations, count).tolist())


def _record_setters(record: StoredRun, direction: str) -> np.ndarray:
    best = record.history.get("best", record.history.get("best0", record.generations))
    ever = np.fmin.accumulate(as_cost(best, direction))
    is_record = np.concatenate([[True], ever[1:] < ever[:-1]])
    is_record[-1] |= VIOLATION in record.history  # The champion may then have a worse fitness than an infeasible one.
    return record.generations[is_record]


def rerun(folder: RunFolder, record: StoredRun, chosen: Sequence[int], seconds: float) -> Findings:
    found = Findings()
    with Replay(folder) as replay:
        again = _Rerun(replay, record, chosen, found)
        with (
            Interrupts(replay.interrupt, (signal.SIGINT,)) as interrupts,
            breaking_hangs(lambda: replay.session.interrupted),
        ):
            replay.session.setup()
            interrupts.stop_after(seconds)
            obstacle = again.follow(seconds) if replay.session.generation == 0 else None
        if interrupts.reason == INTERRUPT:
            raise KeyboardInterrupt
        again.conclude(folder, obstacle)
    return found


class _Rerun:
    def __init__(self, replay: Replay, record: StoredRun, chosen: Sequence[int], found: Findings) -> None:
        if (probed := replay.probed).population is None:
            raise UserError("the pipeline has no `evolve` loop")
        self.replay, self.record, self.found = replay, record, found
        self.genome, found.directions = probed.population.genome, probed.population.directions
        found.genome = self.genome
        found.defaults = {name: param.default for name, param in self.session.manifest.params.items()}
        self.shown = -1  # The last generation that has been looked at.
        self.distributions = genes.Distributions(self.genome)
        known, setters = record.generations, _record_setters(record, found.directions[0])
        # Close together at the start, where most happens, and which is all that a bounded rerun may reach.
        early = {int(generation) for generation in np.geomspace(1, max(record.last, 1), FRONTS)} & {*known.tolist()}
        self.stepped = set(chosen) or {*range(1, FIRST_STEPPED + 1), *_some(setters, CHAMPIONS)}
        self.stepped = {number for number in self.stepped if 0 < number <= record.last and probed.breeders}
        # What to look at, and in which generations.
        self.plan: dict[Callable[[], None], set[int]] = {self.look_at_genes: _some(known, LOOKS) | early}
        if len(found.directions) > 1:
            self.plan[self.look_at_front] = {0, record.last} | early
        if probed.speciated:
            self.plan[self.look_at_species] = _some(known[1:], SPECIES_LOOKS) | early
        if probed.replayed:
            self.plan[self.look_at_champion] = set(chosen) or _some(known if probed.in_group else setters, CHAMPIONS)

    @property
    def session(self) -> Session:
        return self.replay.session

    def conclude(self, folder: RunFolder, obstacle: str | None) -> None:
        record, found = self.record, self.found
        found.genes = self.distributions.describe()
        if obstacle:
            found.notes.append(f"{obstacle} Of what follows, only the curves and the last checkpoint are shown.")
            if not self.jump(folder):
                return
        elif record.digest:
            digest = self.session.population.digest()
            if self.replay.probed.scored_after_loop:
                found.verified = self.jump(folder) and digest == self.session.population.digest()
            else:
                found.verified = digest == record.digest
            if not found.verified:
                found.notes.append("Running again gave the run's statistics, but another digest.")
        if len(found.directions) == 1:
            found.network = networks.describe(self.genome, self.session.best.genome)
        if not record.result:
            is_single = len(found.directions) == 1
            found.leaders = plain([self.session.best] if is_single else best_of(self.session.population).individuals())
            found.reached = self.session.generation

    def jump(self, folder: RunFolder) -> bool:
        """To the last checkpoint, if there is one."""
        if (state := folder.latest_state()) is None or not self.replay.jump(state):
            return False
        if self.session.generation > self.shown:
            for look in self.plan.keys() & {self.look_at_front, self.look_at_champion}:
                look()
        return True

    def follow(self, seconds: float) -> str | None:
        """Gives what kept it from reaching the run's end."""
        replay, record = self.replay, self.record
        for generation in sorted(self.stepped.union(*self.plan.values())):
            if not replay.reach(generation - 1):
                break
            session = self.session
            before = lineage.begin(session, replay.probed) if generation in self.stepped else None
            if not replay.advance(generation):
                break
            if session.generation != generation or not record.agrees_with(session.history.latest()):
                return (
                    f"By generation {generation:,}, running again gives other numbers than the run did, as when "
                    "a Python function does not repeat itself."
                )
            if before and (step := lineage.describe(session, self.replay.probed, before)):
                self.found.steps.append(step)
            if generation == record.last and not replay.reach(generation):
                break
            for look in (look for look, generations in self.plan.items() if generation in generations):
                look()
            if self.session.interrupted:
                break
            self.shown = generation
        if self.shown == record.last:
            return None
        reached = max(self.session.generation, self.shown)
        return (
            f"Running again reached generation {reached:,} of {record.last:,} in its {seconds:g} s; "
            "--time-limit allows more."
        )

    def look_at_genes(self) -> None:
        self.distributions.add(self.session.generation, self.session.population)

    def look_at_front(self) -> None:
        points = evenly(self.session.population.fitness, MAX_POINTS)
        self.found.fronts.append({"generation": self.session.generation, "points": points.T})

    def look_at_species(self) -> None:
        assert self.replay.probed.speciated
        sizes = species.sizes(self.session.device, self.replay.probed.speciated)
        self.found.species.append({"generation": self.session.generation - 1, "sizes": sizes})

    def look_at_champion(self) -> None:
        """Records the best individual so far, or the best group, unless scoring it is interrupted or fails."""
        probed, device = self.replay.probed, self.session.device
        assert probed.replayed and probed.replayed.fitness
        self.found.scenery = probed.recorder.scenery(device)
        probed.recorder.rewind(device)
        device.run("finish")
        if (state := device.read(FAULT)[0]) == HEALTHY:
            champion = {
                "generation": self.session.generation,
                "fitness": self.session.best.fitness,
                "replayed": device.read(probed.replayed.fitness).tolist(),
                "together": probed.in_group,
            }
            self.found.champions.append(champion | probed.recorder.recording(device, probed.in_group))
        elif state != INTERRUPTED:
            device.write(FAULT, HEALTHY)
