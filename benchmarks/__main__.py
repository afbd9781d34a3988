"""The command line. The exit status is 1 if a contender failed to run; a missed goal shows only in the table."""

import argparse
import compileall
import json
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks import report, runner
from benchmarks.inputs import ROOT, data_files
from benchmarks.workloads import Workload, workloads


def is_called(workload: Workload, name: str) -> bool:
    return name in (workload.name, workload.name.partition("-")[0])


def main(scratch: Path) -> int:
    data = data_files()
    known = workloads(data, scratch)
    listing = ", ".join(workload.name for workload in known)
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description="Times evofuse beside its peers.")
    parser.add_argument("names", nargs="*", metavar="NAME", help=f"{listing}; or a first word, such as racing")
    parser.add_argument("--json", type=Path, metavar="FILE", help="also write every measurement to this file")
    options = parser.parse_args()

    for name in options.names:
        if not any(is_called(workload, name) for workload in known):
            parser.error(f"no workload is called {name!r}; choose from {listing}")
    if options.json and (options.json.is_dir() or not options.json.parent.is_dir()):
        parser.error(f"--json needs a file in a folder that exists, and {options.json} is not one")
    for file in data:
        if not Path(file).is_file():
            parser.error(f"{file} is missing; without EVOFUSE_DATA the examples' own data is used")

    for package in ("compiler", "dialects", "runtime"):  # An installed package has bytecode, as the peers have.
        compileall.compile_dir(ROOT / package, quiet=1)

    print(report.HEADER, flush=True)
    rows = []
    for workload in known:
        if not options.names or any(is_called(workload, name) for name in options.names):
            rows.append(runner.run(workload))
            print(report.lines(rows[-1]), flush=True)
            if workload.quality:
                print(report.reached(rows[-1], workload.quality), flush=True)

    conditions = report.conditions(data)
    print("", report.LEGEND, *(f"{name}: {value}" for name, value in conditions.items()), sep="\n")
    if options.json:
        options.json.write_text(json.dumps({**conditions, "workloads": list(map(report.record, rows))}, indent=2))
    return int(any(row.errors() for row in rows))


if __name__ == "__main__":
    with TemporaryDirectory() as folder:
        sys.exit(main(Path(folder)))
