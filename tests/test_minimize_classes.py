"""Objects that a Python function makes and changes, and SciPy's solvers, against Python itself."""

import copy
from collections import deque, namedtuple
from dataclasses import dataclass, field
from types import SimpleNamespace

import numpy as np
import pytest
from scipy.integrate import quad, solve_ivp
from scipy.interpolate import interp1d
from scipy.signal import freqz, lfilter

import evofuse
from evofuse import UserError
from evofuse.tools.minimize.lifting import Lifted

X = np.array([0.3, 0.9, 0.55])


class Controller:
    limit = 2.0

    def __init__(self, kp, ki, kd=0.1):
        self.kp, self.ki, self.kd = kp, ki, kd
        self.integral = 0
        self.previous = None

    def __call__(self, error, dt):
        self.integral += error * dt
        change = 0 if self.previous is None else (error - self.previous) / dt
        self.previous = error
        return min(self.limit, self.kp * error + self.ki * self.integral + self.kd * change)


class Plant:
    def __init__(self):
        self.reset()

    def reset(self):
        self.state = np.zeros(2)
        self.history = []
        self.done = False
        self.phase = "slow"

    def step(self, force):
        self.state = self.state + 0.1 * np.array([self.state[1], force - self.state[0]])
        self.history.append(self.state[0])
        if self.state[0] > 0.5:
            self.done = True
        elif self.state[1] > 0.4:
            self.phase = "faster"
        return self.state


class Counted(Plant):
    def __init__(self, steps=0):
        super().__init__()
        self.steps = steps

    def step(self, force):
        self.steps += 1
        return super().step(force)


@dataclass
class Battery:
    capacity: float
    charge: float = 0.0
    log: list = field(default_factory=list)

    def __post_init__(self):
        self.totals = {"in": 0.0}
        self.cells = np.zeros(2)

    @property
    def room(self):
        return self.capacity - self.charge

    def fill(self, amount):
        if amount > self.room:
            return 0.0
        self.charge += amount
        self.totals["in"] += 2 * amount
        self.cells[1] += amount
        self.cells *= 0.5
        self.log.append(amount)
        return amount


class Vector:
    def __init__(self, x, y):
        self.x, self.y = x, y

    def plus(self, other):
        return Vector(self.x + other.x, self.y + other.y)


Point = namedtuple("Point", "x y")
CURVE = interp1d([1, 0, 0.5], [3.0, 1.0, 7.0])
GRID, STOCK, SPARE = [[1.0, 2.0], [3.0, 4.0]], {"a": 1.0, "b": 2.0}, Vector(1.0, 2.0)


def control(x):
    controller, plant, total = Controller(x[0], x[1]), Counted(), 0.0
    for episode in range(3):
        plant.reset()
        while not plant.done:
            before = plant.state
            after = plant.step(controller(1 + episode - before[0], 0.1))
            total += after[0] - before[0] * 0.5 + (plant.phase == "faster")
        controller.limit = controller.limit + 1
    return total, plant.steps, len(plant.history), sum(plant.history), controller.integral, controller.limit


def storage(x):
    batteries = [Battery(1.0 + i) for i in range(2)]
    same, unlogged = batteries[0], Battery(1.0, log=None)
    taken = [same.fill(amount) for amount in x]
    for amount in x:
        for battery in batteries:
            battery.fill(amount / 3 if battery is same else amount)
    late = batteries[1].cells * 1.0 + batteries[1].fill(0.1)
    return (*taken, *late, batteries[0].room, same.totals["in"], len(same.log), *same.cells, unlogged.log is None)


def records(x):
    position, state = Vector(0.0, 0.0), SimpleNamespace(count=0, at=(0.0, 0), recent=deque(maxlen=2))
    for i in range(40):
        position = position.plus(Vector(x[i % 3], 1.0))
        state.count += x[i % 3] > 0.5
        state.at = (state.at[1] + x[0], i)
        state.recent.append(x[i % 3])
    return position.x, position.y, state.count, *state.at, sum(state.recent), Point(x[0], y=x[1]).y


def copies(x):
    grid, stock, spare, genes = copy.deepcopy(GRID), copy.copy(STOCK), copy.deepcopy(SPARE), copy.copy(x)
    first = Plant()
    deep, shallow = copy.deepcopy(first), copy.copy(first)
    for i in range(2):
        grid[i][0] += x[i]
        stock["a"] -= x[i]
        spare.x *= x[i]
        genes[i] = 0
        first.state[i] = x[i]
    return grid[1][0], GRID[1][0], stock["a"], spare.x, sum(genes), sum(x), deep.state[1], shallow.state[1]


def predation(t, y, a, b):
    return [a * y[0] - y[0] * y[1], y[0] * y[1] - b * y[1]]


def solvers(x):
    sampled = solve_ivp(predation, (0, 9), [2, 1], t_eval=np.linspace(0, 9, 5), args=(x[0], x[1]))
    free = solve_ivp(lambda t, y: -x[0] * y + np.sin(t), [0, 20], [1.0], rtol=1e-6)
    return *sampled.y[1], sampled.nfev, len(free.t), free.t[3], free.y[0, -1], free.success


def signals(x):
    w, h = freqz(x, [1, x[0]], worN=4)
    line = interp1d(x, [1, 5, 2], fill_value="extrapolate")
    filled = interp1d(x, x**2, bounds_error=False, fill_value=(-1, 7))
    return (
        *(*lfilter(x[:2], [2, x[2], 0.1], x), *w, *np.abs(h), *np.angle(h)),
        *(line(2.0), *line(x - 0.1), *filled(np.array([0, 0.4, 1])), interp1d(x, -x)(0.5), *CURVE(x)),
        quad(lambda t, a: np.sqrt(t) * a, x[1], 0, args=(x[0],))[0],
        quad(lambda t: np.exp(-x[0] * t * t), -np.inf, x[1])[0],
    )


def compiled(f, size):
    """Its argument depends on genes, so that nothing of it is known when compiling."""
    lifted = Lifted(f)
    pipeline = [
        f"values = lambda genes: array({lifted.name}(array({X.tolist()}) + (genes[0] > 2e9)))",
        f"pop = ga.init(2, ga.real({size}, -1e9, 1e9))",
        "output y = ga.genomes(ga.map(pop, values))[1]",
    ]
    return list(evofuse.compile("\n".join([*lifted.lines, *pipeline]), params=lifted.params).run().outputs["y"])


@pytest.mark.parametrize("f", [control, storage, records, copies, solvers, signals])
def test_the_values_are_those_of_python(f):
    expected = [float(value) for value in f(X)]
    assert compiled(f, len(expected)) == pytest.approx(expected, rel=1e-9)


def keeps_a_replaced_list(x):
    plant, total = Plant(), 0
    for force in x:
        plant.step(force)
        old = plant.history
        plant.reset()
        total += len(old)
    return [total]


def changes_a_shared_array(x):
    plant, start = Plant(), np.zeros(2)
    for force in x:
        plant.state = start
        plant.state[0] += force
    return start[:1]


def changes_an_outside_object(x):
    for vector in (SPARE, SPARE):
        vector.x += x[0]
    return x[:1]


def uses_none(x):
    controller = Controller(1, 1)
    if x[0] > 0.5:
        controller(1.0, 0.1)
    return [controller.previous + 1]


@pytest.mark.parametrize(
    ("f", "words"),
    [
        (keeps_a_replaced_list, "has replaced"),
        (changes_a_shared_array, "would be shared"),
        (changes_an_outside_object, "from outside"),
        (uses_none, "while it is None"),
    ],
)
def test_what_would_differ_from_python_is_refused(f, words):
    with pytest.raises(UserError, match=words):
        compiled(f, 1)
