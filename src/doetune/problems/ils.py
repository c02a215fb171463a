"""Iterated local search for the TSP, with the parameters of Gunawan, Lau and Lindawati (2011).

The paper only outlines its heuristic, so this is a reconstruction: a nearest-neighbour start, 2-opt
over neighbour lists, and random kicks.
"""

import numpy as np
from numba import njit
from numpy.typing import NDArray

from doetune.problems.tsp import Tsp

type Ints = NDArray[np.int64]

NEIGHBOURS = 8
LONGEST_SEGMENT = 50


class IteratedLocalSearch:
    """The heuristic, prepared for one instance.

    Attributes
    ----------
    greedy_length
        The length of the nearest-neighbour tour from city 0: a yardstick for the instance.
    """

    def __init__(self, instance: Tsp) -> None:
        self._costs = instance.distances()
        # A reward above the length of any tour makes every good tour use the fixed edges.
        self._reward = len(instance) * int(np.abs(self._costs).max()) + 1
        self._fixed = {frozenset(edge) for edge in instance.fixed_edges}
        for a, b in instance.fixed_edges:
            self._costs[a, b] = self._costs[b, a] = self._costs[a, b] - self._reward
        self._near = np.array([self._nearest(city) for city in range(len(instance))])
        self.greedy_length = self.length(_nearest_neighbour_tour(self._costs, 0))

    def _nearest(self, city: int) -> Ints:
        row = self._costs[city]
        close = np.flatnonzero(row <= np.partition(row, at := min(NEIGHBOURS, len(row) - 1))[at])
        close = close[close != city]
        return np.asarray(close[np.argsort(row[close], kind="stable")][:NEIGHBOURS])

    def length(self, tour: Ints) -> int:
        following = np.roll(tour, -1)
        edges = map(frozenset, zip(tour, following, strict=True))
        used = sum(edge in self._fixed for edge in edges) if self._fixed else 0
        return int(self._costs[tour, following].sum()) + used * self._reward

    def solve(self, max_iter: int, perturb: int, non_imprv: int, opt_cho: int, seed: int) -> Ints:
        """The best tour found.

        Parameters
        ----------
        max_iter
            Rounds of kicking and descending.
        perturb
            Kicks in each round.
        non_imprv
            Rounds without a new best, after which the search goes back to the best tour.
        opt_cho
            Edges that a kick replaces: 3 swaps two neighbouring segments, 4 is a double bridge.
        """
        return _search(self._costs, self._near, max_iter, perturb, non_imprv, opt_cho, seed)


@njit(cache=True)
def _nearest_neighbour_tour(costs: Ints, start: int) -> Ints:
    tour = np.arange(len(costs))
    tour[0], tour[start] = start, 0
    for place in range(1, len(tour)):
        row, best = costs[tour[place - 1]], place
        for other in range(place + 1, len(tour)):
            if row[tour[other]] < row[tour[best]]:
                best = other
        tour[place], tour[best] = tour[best], tour[place]
    return tour


@njit(cache=True)
def _reverse(tour: Ints, places: Ints, first: int, count: int) -> None:
    """Reverse `count` cities from place `first` on, round the end if need be."""
    for step in range(count // 2):
        left, right = (first + step) % len(tour), (first + count - 1 - step) % len(tour)
        tour[left], tour[right] = tour[right], tour[left]
        places[tour[left]], places[tour[right]] = left, right


@njit(cache=True)
def _improve(costs: Ints, near: Ints, tour: Ints, places: Ints, awake: Ints, a: int) -> bool:
    """Make the first 2-opt move that shortens the tour at city `a`, and wake its four cities."""
    size = len(tour)
    for way in (1, -1):
        b = tour[(places[a] + way) % size]
        for c in near[a]:
            if costs[a, c] >= costs[a, b]:
                break
            d = tour[(places[c] + way) % size]
            if costs[a, c] + costs[b, d] < costs[a, b] + costs[c, d]:
                first, last = (places[b], places[c]) if way == 1 else (places[a], places[d])
                count = (last - first) % size + 1
                if 2 * count > size:
                    first, count = last + 1, size - count
                _reverse(tour, places, first, count)
                awake[a] = awake[b] = awake[c] = awake[d] = 1
                return True
    return False


@njit(cache=True)
def _descend(costs: Ints, near: Ints, tour: Ints, places: Ints, awake: Ints) -> int:
    """2-opt until no awake city offers a move. Gives the tour's cost."""
    moved = True
    while moved:
        moved = False
        for city in range(len(tour)):
            if awake[city]:
                awake[city] = 0
                moved |= _improve(costs, near, tour, places, awake, city)
    total = 0
    for place in range(len(tour)):
        total += costs[tour[place - 1], tour[place]]
    return total


@njit(cache=True)
def _kick(tour: Ints, places: Ints, awake: Ints, edges: int) -> None:
    """Put ``edges - 1`` neighbouring segments in the opposite order, each the right way round."""
    size = len(tour)
    longest = min(LONGEST_SEGMENT, (size - 1) // (edges - 1))
    if longest < 1:
        return
    first = end = np.random.randint(0, size)
    awake[tour[first - 1]] = 1
    for _ in range(edges - 1):
        count = np.random.randint(1, longest + 1)
        awake[tour[end % size]] = awake[tour[(end + count - 1) % size]] = 1
        _reverse(tour, places, end, count)
        end += count
    awake[tour[end % size]] = 1
    _reverse(tour, places, first, end - first)


@njit(cache=True)
def _copy(source: Ints, tour: Ints, places: Ints) -> None:
    for place in range(len(tour)):
        tour[place] = source[place]
        places[source[place]] = place


@njit(cache=True)
def _search(
    costs: Ints, near: Ints, rounds: int, kicks: int, patience: int, edges: int, seed: int
) -> Ints:
    np.random.seed(seed)
    tour = _nearest_neighbour_tour(costs, np.random.randint(0, len(costs)))
    best, places, awake = tour.copy(), tour.copy(), np.ones(len(tour), dtype=np.int64)
    _copy(best, tour, places)
    best_cost, stale = _descend(costs, near, tour, places, awake), 0
    _copy(tour, best, places)
    for _ in range(rounds):
        for _ in range(kicks):
            _kick(tour, places, awake, edges)
        cost = _descend(costs, near, tour, places, awake)
        stale += 1
        if cost < best_cost:
            best_cost, stale = cost, 0
            _copy(tour, best, places)
        elif stale >= patience:
            stale = 0
            _copy(best, tour, places)
    return best
