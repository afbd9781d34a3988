"""The best answers to the examples' problems, by exact methods that have nothing to do with evolution."""

import numpy as np
from scipy import optimize, sparse


def best_packing(values, weights, capacity):
    worth = np.zeros(capacity + 1)
    for value, weight in zip(values, weights, strict=True):
        worth[weight:] = np.maximum(worth[weight:], worth[:-weight] + value)
    return worth[-1]


def shortest_tour(distances):
    """The integer program of Dantzig, Fulkerson and Johnson. A subtour is forbidden once it turns up."""
    count = len(distances)
    first, second = np.triu_indices(count, 1)
    cities = np.arange(count)[:, None]
    rules = [optimize.LinearConstraint((first == cities) | (second == cities), 2, 2)]
    while True:
        best = optimize.milp(
            distances[first, second], constraints=rules, integrality=1, bounds=(0, 1), options={"mip_rel_gap": 0}
        )
        taken = best.x > 0.5
        edges = sparse.coo_array((best.x[taken], (first[taken], second[taken])), (count, count))
        tours, tour_of = sparse.csgraph.connected_components(edges, directed=False)
        if tours == 1:
            return round(best.fun)
        inside = tour_of == np.arange(tours)[:, None]
        rules.append(optimize.LinearConstraint(inside[:, first] != inside[:, second], 2, np.inf))


def least_residual(x, y):
    """Of a Richards curve, by SciPy's trust-region method."""

    def errors(b):
        return b[0] / (1 + np.exp(b[1] - b[2] * x)) ** (1 / b[3]) - y

    return 2 * optimize.least_squares(errors, [700, 5, 0.5, 1], ftol=1e-14, xtol=1e-14).cost


def true_front(problem):
    """Points of the Pareto front, from the problem's definition."""
    if problem == "DTLZ2":
        grid = np.array([(a, b, 40 - a - b) for a in range(41) for b in range(41 - a)])
        return grid / np.linalg.norm(grid, axis=1, keepdims=True)
    first = np.linspace(0, 1, 2001)
    second = 1 - np.sqrt(first) - (first * np.sin(10 * np.pi * first) if problem == "ZDT3" else 0)
    return np.column_stack([first, second])[second == np.minimum.accumulate(second)]
