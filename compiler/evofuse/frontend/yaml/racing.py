"""The problem `racing`, with its keys `circuit` and `early_termination`."""

import json

from evofuse.frontend.yaml.reader import Section
from evofuse.installation import examples_folder

_RACING = """\
param circuit = path({circuit})
param steps = 4000
param dt = 0.04

track = physics.track(circuit)
genome = nn.mlp([6, 24, 16, 3], activation="tanh", init="xavier")

def fitness(driver):
    car = physics.init_car(track)
    for _ in range(steps):
        rays = physics.raycast(car, track, rays=5, fov=180, reach=50)
        steer, throttle, brake = nn.forward(driver, [*rays, car.speed / 80])
        car = physics.car_update(car, track, steer, (throttle + 1) / 2, brake, dt=dt)
{leaving}    return car.progress
"""
_LEAVING = "        if car.crashed:\n            break\n"


def define(root: Section, leaves_early: bool) -> tuple[str, str]:
    circuit = root.text("circuit") or str(examples_folder() / "data" / "harbour.csv")
    return _RACING.format(circuit=json.dumps(circuit, ensure_ascii=False), leaving=_LEAVING * leaves_early), "maximize"
