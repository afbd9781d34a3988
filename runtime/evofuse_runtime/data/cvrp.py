"""`data.cvrp`: what a vehicle routing instance adds to TSPLIB's distances."""

import re
from pathlib import Path

import numpy as np

from evofuse_runtime.data.files import quote
from evofuse_runtime.data.tsplib import Instance, dimension, rows_by_city
from evofuse_runtime.errors import UserError


def read(path: Path) -> dict[str, np.ndarray]:
    instance = Instance(path)
    capacity = instance.require("CAPACITY", "give the vehicles' load in a line such as `CAPACITY: 100`")
    if not re.fullmatch("[0-9]{1,15}", capacity.value):
        message = f"CAPACITY is {quote(capacity.value)}, but must be a whole number"
        raise instance.fault(message, capacity.line, "use a smaller unit, and no thousands separator")
    section = instance.require("DEMAND_SECTION", "list each city's number and demand in one")
    demands = rows_by_city(instance, section, dimension(instance), 1, "a city has a number and a demand")
    places = instance.entries.get("NODE_COORD_SECTION")
    cities = {instance.numbers(line)[0] for line in places.body} if places else demands.keys()
    for line in section.body:
        city, demand = instance.numbers(line)
        if city not in cities:
            help = "give the cities the same numbers in both sections"
            raise instance.fault(f"city {city:g} has a demand, but is not in NODE_COORD_SECTION", line, help, 0)
        if demand % 1:
            raise instance.fault(f"a demand is a whole number, but this one is {demand}", line, "use a smaller unit", 1)
    return {
        "demands": np.concatenate(list(demands.values())).astype(np.int64),
        "capacity": np.array([int(capacity.value)]),
        "depot": np.array([_depot(instance, list(demands))]),
    }


def from_array(array: np.ndarray, name: str) -> dict[str, np.ndarray]:
    raise UserError(f"`data.cvrp` reads a file, but `{name}` is an array", help="give the path of a CVRP file")


def _depot(instance: Instance, cities: list[float]) -> int:
    help = "list the number of one city in DEPOT_SECTION, and then -1"
    section = instance.require("DEPOT_SECTION", help)
    depots = [city for line in section.body for city in instance.numbers(line) if city != -1]
    if len(depots) != 1 or depots[0] not in cities:
        raise instance.fault("DEPOT_SECTION must name exactly one of the cities", section.line, help)
    return cities.index(depots[0])
