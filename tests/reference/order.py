"""The order of a population, stated plainly. `costs` has a row for each individual, and less is better."""

import numpy as np


def pareto_ranks(costs, violation):
    lost = np.isnan(costs).any(axis=1)
    a, b = costs[:, None], costs[None, :]
    dominates = (a <= b).all(axis=2) & (a < b).any(axis=2)
    dominates = np.where(violation[:, None] == violation, dominates, violation[:, None] < violation)
    dominates = ~lost[:, None] & (dominates | lost)
    ranks, above = np.full(len(costs), -1), dominates.sum(axis=0)
    while (ranks < 0).any():
        front = (ranks < 0) & (above == 0)
        ranks[front] = ranks.max() + 1
        above -= dominates[front].sum(axis=0)
    return ranks


def crowding_distances(costs, ranks):
    """Ties in an objective go by the objectives in turn. Two objectives share their neighbours."""
    distances = np.zeros(len(costs))
    for rank in np.unique(ranks):
        front = np.flatnonzero(ranks == rank)
        front = front[np.lexsort(costs[front].T[::-1])]
        for column in costs.T:
            line = front if costs.shape[1] == 2 else front[np.argsort(column[front], kind="stable")]
            values = column[line]
            if len(line) == 1:
                distances[line] = np.inf
            elif values[0] != values[-1] and not np.isnan(costs[front]).any():
                with np.errstate(invalid="ignore"):
                    gaps = np.where(values[2:] == values[:-2], 0, abs(values[2:] - values[:-2]))
                    extent = abs(values[-1] - values[0])
                    distances[line[1:-1]] += np.where(gaps == extent, 1, gaps / extent)
                distances[line[[0, -1]]] = np.inf
    return distances


def keys(costs, violation):
    """A tuple for each individual, of one objective."""
    return [(1, 0, 0) if np.isnan(cost) else (0, short, cost) for cost, short in zip(costs, violation, strict=True)]


def ordered(keys):
    return sorted(range(len(keys)), key=keys.__getitem__)


def igd(objectives, true_front):
    """The mean distance from a point of the true front to the nearest one found."""
    return np.linalg.norm(true_front[:, None] - np.array(objectives), axis=2).min(axis=1).mean()
