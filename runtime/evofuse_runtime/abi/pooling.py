"""The statistics of all islands, from each one's own.

The compiler runs this on its symbols and a cluster on arrays, so that both give the same history to the last bit.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

Total = Callable[[Callable[[Any], Any]], Any]


@dataclass(frozen=True)
class Islands:
    """`read(name, island)` is an island's own figure. `total(term)` adds `term(island)` to 0, island after island."""

    islands: int
    count: int
    read: Callable[[str, Any], Any]
    total: Total
    where: Callable[[Any, Any, Any], Any]
    sqrt: Callable[[Any], Any]

    def diversity(self) -> Any:
        return self.total(lambda island: self.read("diversity", island)) / self.islands

    def moments(self, objective: int) -> dict[str, Any]:
        def own(name: str, island: Any) -> Any:
            return self.read(f"{name}{objective}", island)

        nans = self.total(lambda island: own("nans", island))

        def average(term: Callable[[Any], Any]) -> Any:
            def weighted(island: Any) -> Any:
                numbers = self.count - own("nans", island)
                return self.where(numbers > 0, numbers * term(island), 0.0)

            return self.total(weighted) / (self.islands * self.count - nans)

        mean = average(lambda island: own("mean", island))

        def variance(island: Any) -> Any:
            centre, spread = own("mean", island), own("spread", island)
            gap = self.where(centre == mean, 0.0, centre - mean)
            return spread * spread + gap * gap

        return {"mean": mean, "spread": self.sqrt(average(variance)), "nans": nans}
