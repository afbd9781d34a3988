"""Splitting a run's state into those of its islands, and joining them again."""

from collections.abc import Sequence

import numpy as np

from evofuse_runtime.abi import manifest
from evofuse_runtime.abi.manifest import EVALUATION_COUNT, ROW, Manifest
from evofuse_runtime.run.state import State, families, tables

EVALUATIONS = f"carried/{EVALUATION_COUNT}"


def _stacked(genes: Sequence[np.ndarray]) -> np.ndarray:
    """A table of genomes that grow is only as wide as its largest."""
    widest = max(own.shape[1:] for own in genes)
    return np.concatenate(
        [own if own.shape[1:] == widest else np.pad(own, [(0, 0), (0, widest[0] - own.shape[1])]) for own in genes]
    )


class Partition:
    """Each island has a share of what is larger in the `whole` than in the code for `one`, and a copy of the rest."""

    def __init__(self, whole: Manifest, one: Manifest, islands: int) -> None:
        self.islands = islands
        self.is_split = {
            f"carried/{name}": whole.buffers[buffer].length != one.buffers[one.carried[name]].length
            for name, buffer in whole.carried.items()
        }
        for name, layout in whole.populations.items():
            self.is_split |= {f"population/{name}/{part}": layout.islands > 1 for part in layout.columns}
        self.is_split |= {manifest.GENERATION: False, manifest.STOPPED: False}
        # For each kind of genome: the columns that refer to it, and the tables that hold it.
        self.kinds = [([f"population/{name}/{ROW}" for name in kin], list(tables(kin))) for kin in families(whole)]

    def split(self, whole: State) -> list[State]:
        def share(island: int) -> State:
            own = {
                key: whole[key].reshape(self.islands, -1)[island] for key, is_split in self.is_split.items() if is_split
            }
            return self._without_unused_genomes(whole | own | {EVALUATIONS: np.zeros(1, np.int64)})

        return [share(island) for island in range(self.islands)]

    def join(self, parts: Sequence[State], champion: int, before: State) -> State:
        """`champion` is the island that knows the best individual ever, and `before` the state that was split."""
        parts, whole = [dict(part) for part in parts], State()
        for references, genes in self.kinds:
            start = 0
            for part in parts:
                part |= {key: part[key] + start for key in references}
                start += len(part[genes[0]])
            whole |= {key: _stacked([part[key] for part in parts]) for key in genes}
        for key, is_split in self.is_split.items():
            whole[key] = np.concatenate([part[key] for part in parts]) if is_split else parts[champion][key]
        whole[EVALUATIONS] = before[EVALUATIONS] + sum(part[EVALUATIONS] for part in parts)
        return self._without_unused_genomes(whole)

    def _without_unused_genomes(self, state: State) -> State:
        for references, genes in self.kinds:
            used = np.unique(np.concatenate([state[key] for key in references]))
            state |= {key: np.searchsorted(used, state[key]) for key in references}
            state |= {key: state[key][used] for key in genes}
        return state
