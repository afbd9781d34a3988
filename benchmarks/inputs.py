"""Where the pipelines and their data are."""

import os
from pathlib import Path
from typing import NamedTuple

ROOT = Path(__file__).resolve().parent.parent
EXAMPLES = ROOT / "examples"
PIPELINES = ROOT / "benchmarks" / "pipelines"


class DataFiles(NamedTuple):
    circuit: str
    cities: str
    measurements: str
    items: str


def data_files() -> DataFiles:
    """The public data sets if EVOFUSE_DATA names their folder, and otherwise the examples' own."""
    if public := os.environ.get("EVOFUSE_DATA"):
        folder = Path(public).resolve()
        names = "tracks/Norisring.csv", "tsplib/berlin52.tsp", "nist/rat43.csv", "knapsack/items100.csv"
    else:
        folder = EXAMPLES / "data"
        names = "harbour.csv", "cities.tsp", "growth.csv", "items.csv"
    return DataFiles(*(str(folder / name) for name in names))
