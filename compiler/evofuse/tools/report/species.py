"""The sizes of the species, out of the tables that `ga.speciate` keeps."""

from evofuse.tools.report.probes import SPECIES_CENSUS, SPECIES_MEMORY
from evofuse_dialects.ga import niches
from evofuse_dialects.ga.types import Population
from evofuse_runtime.devices.device import Device


def sizes(device: Device, population: Population) -> dict[str, int]:
    """By the species' number, which follows that of its island if there are several."""
    found: dict[str, int] = {}
    memories, censuses = (
        device.read(name).reshape(population.islands, -1) for name in (SPECIES_MEMORY, SPECIES_CENSUS)
    )
    for island, (memory, census) in enumerate(zip(memories, censuses, strict=True)):
        count = memory[niches.table_offset(niches.MEMORY, population.count, "count")]
        numbers = memory[niches.table_offset(niches.MEMORY, population.count, "id") :][:count]
        members = census[niches.table_offset(niches.CENSUS, population.count, "size") :][:count]
        prefix = f"{island}." if population.islands > 1 else ""
        found |= {f"{prefix}{number}": int(size) for number, size in zip(numbers, members, strict=True)}
    return found
