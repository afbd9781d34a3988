"""Checks a real GPU. `prepare` needs the compiler and no GPU; `check` needs a GPU, the runtime and this folder."""

import argparse
import json
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

import evofuse_runtime
from benchmarks import runner
from benchmarks.inputs import EXAMPLES
from benchmarks.workloads import Call, peers
from evofuse_runtime.errors import UserError

PLAN, DRIVERS = "plan.json", "drivers.npy"
CIRCUIT = str(EXAMPLES / "data" / "harbour.csv")
SEED = 1
CROWD = 65_536
RASTRIGIN = {"population": CROWD, "genes": 1000, "generations": 50}
GOAL = 2.0


def differences(folder: Path) -> int:
    """How many experiments do not give the CPU's digest."""
    count = 0
    for name, digest in json.loads((folder / PLAN).read_text()).items():
        is_same = evofuse_runtime.load(folder / f"{name}.evx").run(seed=SEED).digest == digest
        print(f"{name:<20}{'same digest' if is_same else 'DIFFERENT DIGEST'}", flush=True)
        count += not is_same
    return count


def misses(folder: Path, scratch: Path) -> int:
    """How many comparisons fall short of the goal, or cannot be made."""
    drivers = np.load(folder / DRIVERS)
    np.save(crowd := scratch / "crowd.npy", np.tile(drivers, (CROWD // len(drivers), 1)))
    return _compare(
        "racing, a car step",
        Call("gpu_trials:racing", folder=str(folder)),
        peers("racing", "JAX", "evaluation", circuit=CIRCUIT, genomes=str(crowd)),
    ) + _compare(
        "rastrigin, a generation",
        Call("gpu_trials:rastrigin", folder=str(folder)),
        peers("rastrigin", "JAX evosax", **RASTRIGIN),
    )


def _compare(title: str, ours: Call, others: dict[str, Call]) -> int:
    print(f"\n{title}", flush=True)
    own, count = None, 0
    for name, call in {"evofuse": ours, **others}.items():
        measured = runner.measure(call, cold=False, platform="cuda")
        if measured.seconds is None:
            text, is_missed = f"failed: {measured.error}", True
        else:
            own = measured.seconds if call is ours else own
            text, is_missed = f"{measured.seconds:.3g} s, reaching {measured.reached:.6g}", False
            if own and call is not ours:
                is_missed = measured.seconds / own < GOAL
                text += f"; evofuse is {measured.seconds / own:.2f} times as fast{', SHORT OF THE GOAL' * is_missed}"
        print(f"  {name:<10}{text}", flush=True)
        count += is_missed
    return count


def _run(options: argparse.Namespace) -> bool:
    folder = options.folder.resolve()
    if options.command == "prepare":
        from benchmarks.gpu_prepare import prepare

        prepare(folder)
        return True
    if not (folder / PLAN).is_file():
        raise UserError(f"{folder} has no {PLAN}", help="make it with `python -m benchmarks.gpu prepare`")
    failures = differences(folder)
    if not options.digests_only:
        with TemporaryDirectory() as scratch:
            failures += misses(folder, Path(scratch))
    return not failures


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.gpu", description=__doc__)
    parser.add_argument("command", choices=("prepare", "check"))
    parser.add_argument("folder", type=Path)
    parser.add_argument("--digests-only", action="store_true", help="leave out the timings, as under a sanitizer")
    try:
        return int(not _run(parser.parse_args()))
    except (UserError, OSError) as error:
        print(error, file=sys.stderr)
        return 1


if __name__ == "__main__":
    sys.exit(main())
