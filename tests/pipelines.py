"""Pipelines that the tests of runs share, so that each is compiled once."""

# It has every kind of state: a carried number and array, a second population that shares individuals with the first,
# and one from before the loop that the loop still reads.
ADAPTIVE = """\
from distances import gap
param population = 12
param generations = 10
param rate = 0.3
param goal = -1.0
param centre = path("centre.csv")

middle = data.array(centre)
weights = data.csv("weights.csv")["weight"]

def loss(x):
    return sum(weights * gap(x, middle))

pop = ga.init(population, ga.real(3, -5, 5)) |> ga.evaluate_population(minimize=loss)
founders = pop
archive = ga.best_select(pop, count=2)
step = 1.0
trail = zeros(3)

evolve pop for generations:
    children = (
        ga.tournament_select(ga.concat(pop, archive), size=2, count=population)
        |> ga.uniform_crossover(founders, rate=0.1)
        |> ga.gaussian_mutate(rate=rate, std=step)
        |> ga.evaluate_population(minimize=loss)
    )
    step = min(step * 1.1, 2) if ga.best(children).fitness < ga.best(pop).fitness else max(step * 0.95, 0.01)
    archive = ga.best_select(ga.concat(archive, pop), count=2)
    pop = ga.generational_replacement(pop, children, elitism=1)
    trail = trail / 2 + ga.best(pop).genome
    log step = step
    stop when ga.best(pop).fitness < goal

output trail = trail
"""

# Each param makes one thing go wrong: at `spin_at` or `fail_at` in the loop, or else before or after it.
TROUBLED = """\
param generations = 10
param spin_at = -1
param spin_after = 0
param fail_at = -1
param offset = 0.0
param least = -9.0

def spin(x, endless):
    while endless and x < 9:
        x = x * 0.5
    return x

def loss(x):
    ga.require(x[0] >= least)
    return spin(x[0], generation == spin_at) * 0 + x[2 if generation == fail_at else 1] + offset

pop = ga.init(5, ga.real(2, 0, 1)) |> ga.evaluate_population(minimize=loss)
evolve pop for generations:
    pop = ga.tournament_select(pop, size=2) |> ga.gaussian_mutate(rate=1, std=0.1)
    pop = pop |> ga.evaluate_population(minimize=loss)
    log sometimes = nan if generation % 2 == 1 else inf

output ending = spin(ga.best(pop).genome[0], spin_after == 1)
output odd = (inf, nan * offset, "text")
"""


def write_adaptive(folder):
    folder.mkdir(exist_ok=True)
    (folder / "distances.ga").write_text("def gap(a, b):\n    return (a - b) * (a - b)\n")
    (folder / "centre.csv").write_text("1.5\n-2\n0.25\n")
    (folder / "weights.csv").write_text("name,weight\na,1.5\nb,2\nc,3\n")
    (folder / "adaptive.ga").write_text(ADAPTIVE)
    return folder / "adaptive.ga"
