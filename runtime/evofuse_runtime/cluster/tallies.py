"""The history of a whole run, from the rows that its islands wrote."""

import numpy as np

from evofuse_runtime.abi.manifest import OWN, VIOLATION, Manifest, statistic
from evofuse_runtime.abi.pooling import Islands
from evofuse_runtime.results.ranking import order_keys


class Tallies:
    """`rows` has an entry for each island, generation and column of the code for `one` island."""

    def __init__(self, one: Manifest, rows: np.ndarray) -> None:
        self.columns = dict(zip(one.columns, rows.transpose(2, 0, 1), strict=True))
        self.layout = next(iter(one.populations.values()))
        self.islands = len(rows)

    def _keys(self, objective: int) -> np.ndarray:
        best, violation = (self.columns[f"{OWN}{name}{objective}"] for name in ("best", VIOLATION))
        return order_keys(best, violation, self.layout.directions[objective])

    def leaders(self, objective: int = 0) -> np.ndarray:
        """The island that holds the best individual, in each generation."""
        return np.lexsort(self._keys(objective), axis=0)[0]

    def champion(self) -> int:
        """The first island to reach the best of all these generations."""
        return int(np.lexsort(self._keys(0).transpose(0, 2, 1).reshape(3, -1))[0] % self.islands)

    def history(self, columns: tuple[str, ...]) -> np.ndarray:
        def of_leader(name: str, objective: int = 0) -> np.ndarray:
            return np.take_along_axis(self.columns[name], self.leaders(objective)[None], axis=0)[0]

        islands = Islands(
            self.islands,
            self.layout.count,
            lambda name, island: self.columns[OWN + name][island],
            lambda term: sum(map(term, range(self.islands)), np.zeros(1)),
            np.where,
            np.sqrt,
        )
        objectives = len(self.layout.directions)
        with np.errstate(all="ignore"):
            pooled = {"diversity": islands.diversity(), VIOLATION: of_leader(f"{OWN}{VIOLATION}0")}
            for number in range(objectives):
                figures = {"best": of_leader(f"{OWN}best{number}", number)} | islands.moments(number)
                pooled |= {statistic(name, number, objectives): values for name, values in figures.items()}
        return np.stack([of_leader(name) if name in self.columns else pooled[name] for name in columns], axis=1)
