"""Checks a real GPU. `prepare` needs the compiler and no GPU; `check` needs a GPU, the runtime and this folder."""

import argparse
import json
import sys
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from importlib.util import find_spec
from pathlib import Path
from tempfile import TemporaryDirectory
from time import monotonic
from typing import Any

import numpy as np

from benchmarks import report, runner
from benchmarks.gpu_cases import ONE_CORE, RACE, Case, all_cases
from benchmarks.gpu_trials import PLAN, saved
from benchmarks.runner import ContenderError, Measurement, Row
from benchmarks.workloads import Call, Goal
from evofuse_runtime.errors import UserError

JAX_PLATFORM = "cuda"
MINUTES = 9.5
DIGESTS_AT_ONCE = 8  # The driver compiles PTX on one core, and keeps the result for the timings.
DEAREST_KERNELS = 4
RESULTS = "results.json"


class Check:
    """Every run has a process of its own, so one that fails or hangs spoils no other."""

    def __init__(self, folder: Path, minutes: float = MINUTES) -> None:
        if not (folder / PLAN).is_file():
            raise UserError(f"{folder} has no {PLAN}", help="make it with `python -m benchmarks.gpu prepare`")
        self.folder, self.plan = folder, json.loads((folder / PLAN).read_text())
        self.deadline = monotonic() + 60 * minutes
        self.longest_run = runner.TIME_LIMIT * max(1, minutes / MINUTES)

    def _ask(self, mode: str, call: Call) -> dict[str, Any]:
        if (left := self.deadline - monotonic()) <= 0:
            raise ContenderError("the time ran out before it")
        return runner.in_fresh_process(mode, call, JAX_PLATFORM, min(left, self.longest_run))

    def _ours(self, function: str, case: Case, **arguments: Any) -> dict[str, Any]:
        return self._ask("call", Call(f"gpu_trials:{function}", folder=str(self.folder), name=case.name, **arguments))

    def _difference(self, case: Case) -> str | None:
        planned = self.plan[case.name]
        try:
            found = self._ours("digest", case, params=planned["shorter"])["digest"]
        except ContenderError as error:
            return f"FAILED: {error}"
        return None if found == planned["digest"] else "DIFFERENT DIGEST"

    def differences(self, cases: Sequence[Case]) -> list[str]:
        """The cases that do not give the CPU's digest."""
        names = []
        with ThreadPoolExecutor(DIGESTS_AT_ONCE) as pool:
            for case, difference in zip(cases, pool.map(self._difference, cases), strict=True):
                print(f"{case.name:<24}{difference or 'same digest'}", flush=True)
                names += [case.name] if difference else []
        return names

    def _peer(self, case: Case, name: str) -> Measurement:
        peer, params = case.peers[name], self.plan[case.name]["params"]
        arguments = peer.arguments | {key: params[key] for key in peer.takes}
        with TemporaryDirectory() as scratch:
            if name == ONE_CORE:
                arguments["file"] = str(saved(self.folder, case.name, "cpu.evx"))
            elif case.timed == RACE:
                drivers = np.load(saved(self.folder, case.name, "npy"))
                arguments["genomes"] = str(Path(scratch) / "crowd.npy")
                np.save(arguments["genomes"], np.tile(drivers, (params["population"] // len(drivers), 1)))
            try:
                return Measurement(**self._ask("warm", Call(peer.target, **arguments)))
            except ContenderError as error:
                return Measurement(error=str(error))

    def time(self, case: Case) -> dict[str, Any]:
        """Prints the case, and gives its record. `met` is None without a goal, or without a peer to judge it by."""
        try:
            answer = self._ours("on_gpu", case, timed=case.timed)
            ours, kernels = Measurement(**answer["measurement"]), answer["kernels"]
        except ContenderError as error:
            ours, kernels = Measurement(error=str(error)), []
        peers = {name: self._peer(case, name) for name, peer in case.peers.items() if find_spec(peer.needs)}
        goal = case.must or Goal(0)
        row = Row(case.name, "car step" if case.timed == RACE else "generation", goal, goal, ours, peers)
        print("", *_lines(case, row, kernels), sep="\n", flush=True)
        sides = {name: side.seconds for name, side in {"evofuse": ours, **peers}.items()}
        return {"seconds": sides, "met": case.must and row.meets(goal), "errors": row.errors(), "kernels": kernels}


def _lines(case: Case, row: Row, kernels: list[dict[str, Any]]) -> list[str]:
    launches = sum(kernel["rounds"] for kernel in kernels)
    lines = [f"{case.name}: {report.duration(row.evofuse)} a {row.unit}, {launches} launches a generation"]
    if row.evofuse.error:
        lines = [f"{case.name}: FAILED: {row.evofuse.error}"]
    for name in case.peers:
        if (peer := row.peers.get(name)) is None:
            text = "skipped, since it is not installed"
        elif peer.error:
            text = f"FAILED: {peer.error}"
        else:
            ratio = row.ratio(name)
            text = report.duration(peer) + (f", so evofuse is {report.figure(ratio)}x as fast" if ratio else "")
        lines.append(f"  {name}: {text}")
    if case.must:
        lines.append(f"  must reach {report.verdict(row, case.must)}{': not judged' * (row.meets(case.must) is None)}")
    for kernel in kernels[:DEAREST_KERNELS]:
        time, (blocks, threads) = report.duration(Measurement(kernel["seconds"])), kernel["grid"]
        shape = f"{kernel['rounds']} x {blocks} x {threads}"
        lines.append(f"  {time:>10}  {kernel['name']:<12} {kernel['place']:<26} {shape:<18} {kernel['strategy']}")
    return lines


def check(folder: Path, names: Sequence[str] = (), digests_only: bool = False, minutes: float = MINUTES) -> bool:
    """Whether every digest is the CPU's, nothing failed, and no goal was missed."""
    run = Check(folder, minutes)
    cases = _chosen([case for case in all_cases() if case.name in run.plan], names)
    different, records = run.differences(cases), {}
    for case in cases:
        if case.timed and not digests_only:
            records[case.name] = run.time(case)
            (folder / RESULTS).write_text(json.dumps(records, indent=2))
    verdicts = {case.name: records[case.name]["met"] for case in cases if case.must and case.name in records}
    faults = {
        "Without the CPU's digest": different,
        "Failed": [name for name, record in records.items() if record["errors"]],
        "Short of the goal": [name for name, met in verdicts.items() if met is False],
    }
    print()
    for title, listed in (faults | {"Not judged": [name for name, met in verdicts.items() if met is None]}).items():
        print(f"{title}: {', '.join(listed) or 'none'}")
    return not any(faults.values())


def _chosen(cases: list[Case], names: Sequence[str]) -> list[Case]:
    known = [case.name for case in cases]
    if unknown := [name for name in names if name not in known]:
        raise UserError(f"there is no case {unknown[0]}", help=f"choose from {', '.join(known)}")
    return [case for case in cases if case.name in (names or known)]


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.gpu", description=__doc__)
    parser.add_argument("command", choices=("prepare", "check"))
    parser.add_argument("folder", type=Path)
    parser.add_argument("names", nargs="*", metavar="case", help="by default, all")
    parser.add_argument("--cpu", help="for `prepare`: the GPU machine's processor, if it is not like this one's")
    parser.add_argument("--digests-only", action="store_true", help="leave out the timings, as under a sanitizer")
    parser.add_argument("--minutes", type=float, default=MINUTES, help="what `check` has not run by then fails")
    options = parser.parse_intermixed_args()
    try:
        if options.command == "check":
            return int(not check(options.folder.resolve(), options.names, options.digests_only, options.minutes))
        from benchmarks.gpu_prepare import prepare

        prepare(options.folder.resolve(), _chosen(all_cases(), options.names), options.cpu)
        return 0
    except (UserError, OSError) as error:
        print(error, file=sys.stderr)
        return 1


if __name__ == "__main__":
    sys.exit(main())
