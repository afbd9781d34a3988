from dataclasses import replace
from itertools import pairwise
from pathlib import Path

import numpy as np
import pytest

from reference import racing
from support import build

HARBOUR = Path(__file__).parents[1] / "examples/data/harbour.csv"
CIRCUITS = ["Monza", "Norisring", "Oschersleben", "Spa", "Spielberg_centerline"]

# Each car is a row of a population, so that the steps run in lanes as they do in a race.
TRACE = """
param circuit = path("track.csv")
param dt = 0.04
track = physics.track(circuit)

def drive(_):
    genes = rng.uniform(size=6)
    trace = zeros((120, 13))
    car = physics.init_car(track, at=genes[0] * track.length).replace(speed=30 * genes[1])
    car = car.replace(heading=car.heading + 7 * genes[2] ** 4)
    for step in range(120):
        rays = physics.raycast(car, track, rays=5, fov=180, reach=50)
        steer = 2 * (rays[3] - rays[1]) + 0.4 * genes[3]
        trace[step] = [car.x, car.y, car.heading, car.speed, car.progress, car.time, car.crashed, steer, *rays]
        car = physics.car_update(car, track, steer, genes[4], 0.2 * genes[5], dt=dt)
    return concatenate([genes, reshape(trace, -1)])

wide = ga.real(6 + 120 * 13, low=-1e6, high=1e6)
output cars = ga.genomes(ga.init(19, wide) |> ga.map(drive))
"""


def check_step_by_step(path, dt):
    """The reference starts each step from the compiled state, so that rounding does not pile up."""
    track, crashes, rays_off, steps = racing.Track.read(path), 0, 0, 0
    for row in build(TRACE, circuit=path, dt=dt).run(threads=1).outputs["cars"]:
        genes, trace = row[:6], row[6:].reshape(120, 13)
        car = racing.init_car(track, at=genes[0] * track.length)
        assert trace[0, :2] == pytest.approx([car.x, car.y], abs=5e-3)
        for now, following in pairwise(trace):
            car = replace(car, x=now[0], y=now[1], heading=now[2], speed=now[3])
            rays_off += not np.allclose(racing.raycast(car, track), now[8:], atol=1e-3)
            steps += 1
            car = racing.car_update(car, track, now[7], genes[4], 0.2 * genes[5], dt=dt)
            assert following[:4] == pytest.approx([car.x, car.y, car.heading, car.speed], abs=1e-3)
            assert following[4:7] == pytest.approx([car.progress, car.time, float(car.crashed)], abs=1e-2)
            if car.crashed:
                crashes += 1
                assert (trace[-1, :7] == following[:7]).all()
                break
    assert 0 < crashes < 19
    assert rays_off <= steps // 500  # A ray that grazes a corner may pass it in one precision and not in the other.


@pytest.mark.parametrize("dt", [0.04, 0.3])
def test_car_and_rays_agree_with_the_reference(dt):
    check_step_by_step(HARBOUR, dt)


@pytest.mark.parametrize("name", ["Norisring", "Spielberg_centerline"])
def test_car_and_rays_agree_on_real_circuits(public_data, name):
    check_step_by_step(public_data / "tracks" / f"{name}.csv", 0.04 if name == "Norisring" else 0.01)


@pytest.mark.parametrize(
    ("sizes", "activation"), [([6, 24, 16, 3], "tanh"), ([70, 33, 1], "relu"), ([1, 2], "sigmoid")]
)
def test_forward_pass(sizes, activation):
    result = build(
        f"""
        pop = ga.init(21, nn.mlp({sizes}, "{activation}")) |> ga.gaussian_mutate(rate=1, std=0.1)
        inputs = rng.normal(size={sizes[0]})
        output inputs = inputs
        output genomes = ga.genomes(pop)
        output last = ga.fitness(ga.evaluate_population(pop, maximize=lambda net: nn.forward(net, inputs)[-1]))
        """
    ).run(threads=1)
    function = {"tanh": np.tanh, "relu": lambda x: np.maximum(x, 0), "sigmoid": lambda x: 1 / (1 + np.exp(-x))}[
        activation
    ]
    expected = [
        racing.mlp_forward(genome, sizes, result.outputs["inputs"], function)[-1]
        for genome in result.outputs["genomes"]
    ]
    assert result.outputs["last"] == pytest.approx(expected, abs=1e-5)


def program(public_data, **params):
    file = public_data.parent / "programs/racing.ga"
    return build(file.read_text(), file=file, **params)


def test_the_driver_learns_norisring(public_data):
    race = program(public_data)
    assert sorted(race.run(seed=seed).best.fitness for seed in range(3))[1] > 5000


@pytest.mark.parametrize("name", [name for name in CIRCUITS if name != "Norisring"])
def test_the_driver_improves_on_every_circuit(public_data, name):
    result = program(public_data, circuit=public_data / "tracks" / f"{name}.csv", generations=40).run()
    assert result.history["mean"][-1] > 1.5 * abs(result.history["mean"][0])
