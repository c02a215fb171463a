"""Ant Colony System for the TSP, with the ten parameters of Ridge and Kudenko (2007).

It has candidate lists and no local search, and stops when it stagnates.
"""

import math
import time
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from doetune.errors import SpecError, suggest
from doetune.problems import trails
from doetune.problems.lanes import LANES, PAGE, aligned
from doetune.problems.trails import Ints, Trails, Words, choose, inner, outer, random_bits, update
from doetune.problems.tsp import Tsp

MAX_CITIES = 2048
STAGNATION = 250
CONSTRUCTIONS = ["parallel", "sequential"]
PLACEMENTS = ["random", "same"]
UPDATES = ["best_so_far", "best_of_iteration"]
# One entry of the pool of noise is drawn again for so many steps of the ants.
STEPS_PER_RENEWAL = 32


@dataclass(frozen=True)
class Outcome:
    """The best tour of a run. `seconds` is the CPU time of the search alone."""

    tour: Ints
    length: int
    iterations: int
    seconds: float


class _Rules(NamedTuple):
    q0: float
    rho: float
    rho_local: float
    parallel: bool
    scattered: bool
    best_so_far: bool
    # The first level of pheromone is the reciprocal of this length.
    unit: float


class _Colony(NamedTuple):
    """For each ant, its tour, and `words` words with a bit for each city still to visit.

    `worn` has room for the steps of one tour that call for a local update.
    """

    tours: NDArray[np.uint16]
    unvisited: Words
    words: int
    worn: Ints
    best: NDArray[np.uint16]
    random: NDArray[np.uint64]


class AntColonySystem:
    """The heuristic, prepared for one instance."""

    def __init__(self, instance: Tsp) -> None:
        if not 3 <= len(instance) <= MAX_CITIES:
            raise SpecError(
                f"{instance.name} has {len(instance)} cities. "
                f"Give the ants instances of 3 to {MAX_CITIES}."
            )
        self._costs = costs = instance.distances()
        if instance.fixed_edges or costs.min() < 0:
            raise SpecError(
                f"{instance.name} has fixed edges or negative costs, which the ants cannot follow. "
                "Leave it out."
            )
        apart = np.where(np.eye(len(costs), dtype=bool), np.inf, costs)
        self._near = apart.argsort(axis=1, kind="stable")[:, :-1]
        self._unit = float(len(costs) * max(1, _nearest_neighbour_length(costs)))
        self._shortest_conceivable = max(1.0, apart.min(axis=1).sum())

    def solve(
        self,
        *,
        alpha: float,
        beta: float,
        ants: float,
        nn_ants: float,
        q0: float,
        rho: float,
        rho_local: float,
        construction: str,
        placement: str,
        update: str,
        seed: int,
        stagnation: int = STAGNATION,
    ) -> Outcome:
        """The best tour found before `stagnation` iterations in a row bring no better one.

        Parameters
        ----------
        alpha, beta
            An edge weighs its pheromone to the power `alpha`, over its cost to the power `beta`.
        ants, nn_ants
            The ants, and the length of a candidate list, as percentages of the number of cities.
        q0
            The chance that an ant takes the heaviest edge, and not one drawn by weight.
        rho, rho_local
            The rates of the global and the local update of pheromone.
        construction
            ``parallel``: all ants take a step in turn. ``sequential``: each ends its tour first.
        placement
            Whether in each iteration the ants start at ``random`` cities, or all at the ``same``.
        update
            The tour of the global update: ``best_so_far`` or ``best_of_iteration``.
        """
        _check_within(0, 100, alpha=alpha, beta=beta, nn_ants=nn_ants)
        _check_within(0, 1000, ants=ants)
        _check_within(0, 1, q0=q0, rho=rho, rho_local=rho_local)
        _check_within(1, math.inf, stagnation=stagnation)
        rules = _Rules(
            q0=float(q0),
            rho=float(rho),
            rho_local=float(rho_local),
            parallel=_is_first("construction", construction, CONSTRUCTIONS),
            scattered=_is_first("placement", placement, PLACEMENTS),
            best_so_far=_is_first("update", update, UPDATES),
            unit=self._unit,
        )
        size = len(self._costs)
        count, listed = (max(1, round(size * percent / 100)) for percent in (ants, nn_ants))
        most = self._unit / self._shortest_conceivable
        t = trails.fresh_trails(self._costs, self._near[:, :listed], alpha, beta, most)
        words = math.ceil(size / PAGE) * LANES
        colony = _Colony(
            tours=np.zeros((count, size), np.uint16),
            unvisited=aligned(count * words, 0),
            words=words,
            worn=np.zeros(size + 1, np.int64),
            best=np.zeros(size, np.uint16),
            random=np.random.default_rng(seed).integers(2**64, size=1, dtype=np.uint64),
        )
        # A search of no iterations loads or compiles the code before the clock starts.
        _search(self._costs, t, colony, rules, 0)
        started = time.thread_time()
        length, iterations = _search(self._costs, t, colony, rules, int(stagnation))
        return Outcome(
            colony.best.astype(np.int64), length, iterations, time.thread_time() - started
        )


def _check_within(low: float, high: float, **settings: float) -> None:
    for name, value in settings.items():
        if not low <= value <= high:
            raise SpecError(f"{name} is {value}. Use a value from {low} to {high}.")


def _is_first(name: str, value: str, known: list[str]) -> bool:
    if value not in known:
        raise SpecError(f"{name} cannot be {value!r}. {suggest(value, known)}")
    return value == known[0]


def _nearest_neighbour_length(costs: Ints) -> int:
    city, length, barred = 0, 0, np.zeros(len(costs))
    for _ in range(len(costs) - 1):
        barred[city] = np.inf
        previous, city = city, int((costs[city] + barred).argmin())
        length += int(costs[previous, city])
    return length + int(costs[city, 0])


@inner
def _step(t: Trails, colony: _Colony, q0: float, ant: int, step: int, city: int) -> int:
    """Move an ant on from its city. Gives the key of the edge taken."""
    first_word = ant * colony.words
    key = choose(t, city, colony.unvisited, first_word, q0, random_bits(colony.random))
    # No edge leads from a city to itself, so it is marked only now, when nothing waits for that.
    colony.unvisited[np.uint64(first_word + (city >> 5))] &= ~(1 << (city & 31))
    colony.tours[np.uint64(ant), np.uint64(step)] = key & (t.flag - 1)
    return key


@inner
def _build_in_parallel(t: Trails, colony: _Colony, rules: _Rules) -> None:
    ants, size = colony.tours.shape
    for step in range(1, size):
        for ant in range(ants):
            city = colony.tours[np.uint64(ant), np.uint64(step - 1)]
            key = _step(t, colony, rules.q0, ant, step, city)
            if key & t.flag:
                update(t, city, colony.tours[ant, step], rules.rho_local, 1.0)
    for ant in range(ants):
        update(t, colony.tours[ant, -1], colony.tours[ant, 0], rules.rho_local, 1.0)


@inner
def _build_in_sequence(t: Trails, colony: _Colony, rules: _Rules) -> None:
    ants, size = colony.tours.shape
    for ant in range(ants):
        tour, worn = colony.tours[ant], 1
        city, colony.worn[0] = tour[0], 0
        for step in range(1, size):
            key = _step(t, colony, rules.q0, ant, step, city)
            colony.worn[np.uint64(worn)] = step
            city, worn = key & (t.flag - 1), worn + (key & t.flag > 0)
        # An ant never weighs an edge that it has taken, so its local updates can wait until here.
        for step in colony.worn[:worn]:
            update(t, tour[step - 1], tour[step], rules.rho_local, 1.0)


@inner
def _build_tours(costs: Ints, t: Trails, colony: _Colony, rules: _Rules) -> tuple[int, int]:
    """Send every ant round. Gives the one with the shortest tour, and that tour's length."""
    ants, size = colony.tours.shape
    for word in range(len(colony.unvisited)):
        colony.unvisited[word] = -1
    for ant in range(ants):
        scattered = rules.scattered or ant == 0
        colony.tours[ant, 0] = (
            random_bits(colony.random) % size if scattered else colony.tours[0, 0]
        )
    if rules.parallel:
        _build_in_parallel(t, colony, rules)
    else:
        _build_in_sequence(t, colony, rules)
    winner, shortest = 0, 2**62
    for ant in range(ants):
        tour = colony.tours[ant]
        length = costs[tour[-1], tour[0]]
        for place in range(1, size):
            length += costs[tour[place - 1], tour[place]]
        if length < shortest:
            winner, shortest = ant, length
    return winner, shortest


@outer
def _search(
    costs: Ints, t: Trails, colony: _Colony, rules: _Rules, stagnation: int
) -> tuple[int, int]:
    """The length of the best tour, which is left in the colony, and the number of iterations."""
    ants, size = colony.tours.shape
    shortest, iterations, stale = 2**62, 0, 0
    renewed, due = 0, t.silence
    while stale < stagnation:
        trails.renew_noise(t, colony.random, renewed, due)
        renewed, due = renewed + due, min(ants * size // STEPS_PER_RENEWAL + 1, t.silence)
        winner, length = _build_tours(costs, t, colony, rules)
        tour, iterations, stale = colony.tours[winner], iterations + 1, stale + 1
        if length < shortest:
            shortest, stale = length, 0
            for place in range(size):
                colony.best[place] = tour[place]
        if rules.best_so_far:
            tour, length = colony.best, shortest
        target = max(1.0, rules.unit / max(1, length))
        for place in range(size):
            update(t, tour[place - 1], tour[place], rules.rho, target)
    return shortest, iterations
