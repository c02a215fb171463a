"""GRASP, annealing and tabu search for the QAP, with the parameters of Gunawan et al. (2011).

The paper only outlines its heuristic, so this is a reconstruction: a greedy randomised start,
annealing over swaps, and a spell of tabu search whenever the annealing stalls.

All three read one table: ``load[i, a]``, the cost of facility i's flows if it stood at location a
and nothing else moved. With it a swap is priced in constant time, and made in quadratic time.
"""

from typing import Any, NamedTuple

import numpy as np
from numba import njit
from numpy.typing import NDArray

from doetune.problems.qap import Ints, Qap

type Floats = NDArray[np.floating[Any]]
type Indices = NDArray[np.uint64]

# An iteration looks at every swap once. A run has EFFORT / size**2 of them, within these bounds.
EFFORT = 1_250_000
LEAST_ITERATIONS, MOST_ITERATIONS = 100, 2000
COOLING_STEPS = 40
# The share of a run that one spell of tabu search takes.
SPELL = 0.04
# GRASP chooses among the placements within this share of the range of costs from the cheapest.
GREED = 0.1
# The `temp` that equals the mean change in cost of a swap in a random assignment.
TEMP_UNIT = 20_000


class _Tables(NamedTuple):
    """An instance as the search reads it.

    Facility k at location b adds ``outer(flows[t, k], distances[t, b])`` to the load for each
    term t. A swap's change in cost is that of four loads, plus a product of the two `bends`.
    """

    flows: Floats
    distances: Floats
    flow_bends: Floats
    distance_bends: Floats


def _tables(instance: Qap) -> _Tables:
    a, b = instance.flows, instance.distances
    # Flows in and flows out make one term if either matrix is symmetric, which halves the work.
    if (b == b.T).all():
        terms = [a + a.T], [b]
    elif (a == a.T).all():
        terms = [a], [b + b.T]
    else:
        terms = [a, a.T], [b, b.T]
    bends = (np.add.outer(m.diagonal(), m.diagonal()) - m - m.T for m in (a, b))
    # Single precision is faster, and exact while every sum in a swap's price fits in 24 bits.
    rows = (np.sort(np.abs(each)).max(axis=1).astype(float) for each in terms)
    largest = 4 * np.vdot(*rows) + 16.0 * np.abs(a).max() * np.abs(b).max()
    kind: Any = np.float32 if largest < 2**24 else np.float64
    return _Tables(*(np.ascontiguousarray(each, dtype=kind) for each in (*terms, *bends)))


def _typical_change(instance: Qap, tables: _Tables) -> float:
    """The mean size of the changes in cost that swaps make in a few random assignments."""
    rng, changes = np.random.default_rng(0), []
    for _ in range(4):
        places = rng.permutation(len(instance))
        terms = zip(tables.flows, tables.distances, strict=True)
        load = np.sum([a.T @ b[np.ix_(places, places)] for a, b in terms], axis=0, dtype=float)
        moved = load - load.diagonal()[:, None]
        bend = tables.flow_bends * tables.distance_bends[np.ix_(places, places)]
        changes.append(np.abs(moved + moved.T + bend))
    return float(np.sum(changes) / max(1, int(np.count_nonzero(changes))))


class Hybrid:
    """The heuristic, prepared for one instance."""

    def __init__(self, instance: Qap) -> None:
        self._tables = _tables(instance)
        self._degree = _typical_change(instance, self._tables) / TEMP_UNIT
        self._iterations = min(max(EFFORT // len(instance) ** 2, LEAST_ITERATIONS), MOST_ITERATIONS)

    def solve(self, temp: float, alpha: float, length: int, pct: float, seed: int) -> Ints:
        """The location of each facility in the best assignment found.

        Parameters
        ----------
        temp
            The first temperature, on a scale that follows the instance's: see `TEMP_UNIT`.
        alpha
            What the temperature is multiplied by, `COOLING_STEPS` times in a run.
        length
            Moves for which tabu search keeps a facility from a location that it has left.
        pct
            The share of the run's iterations without a new best, after which tabu search starts.
        """
        rng, total = np.random.default_rng(seed), self._iterations
        places, load = _construct(self._tables, rng.random(len(self._tables.flow_bends)))
        heat = temp * self._degree * alpha ** (np.arange(total) * COOLING_STEPS // total)
        patience, spell = max(1, round(pct * total)), round(SPELL * total)
        # Each iteration reads a stretch of these from a random start, which is far cheaper than a
        # fresh draw and a logarithm for each swap.
        luck = rng.standard_exponential(len(places) ** 2 // 2 + 8192)
        starts = rng.integers(8192, size=total, dtype=np.uint64)
        return _search(self._tables, places, load, heat, luck, starts, int(length), patience, spell)


@njit(cache=True)
def _construct(tables: _Tables, draws: Floats) -> tuple[Ints, Floats]:
    """GRASP: make one of the cheapest placements, again and again. Gives the places and loads."""
    size = len(draws)
    places, load = np.empty(size, np.int64), np.zeros((size, size), tables.flows.dtype)
    waiting, vacant = np.arange(size), np.arange(size)
    shortlist = np.empty(size * size, np.int64)
    for left in range(size, 0, -1):
        low, high, count = np.inf, -np.inf, 0
        for i in waiting[:left]:
            for a in vacant[:left]:
                low, high = min(low, load[i, a]), max(high, load[i, a])
        for row in range(left):
            for column in range(left):
                shortlist[count] = row * size + column
                count += load[waiting[row], vacant[column]] <= low + GREED * (high - low)
        row, column = divmod(shortlist[int(draws[left - 1] * count)], size)
        k, b = waiting[row], vacant[column]
        places[k], waiting[row], vacant[column] = b, waiting[left - 1], vacant[left - 1]
        for term in range(len(tables.flows)):
            for i in range(size):
                for a in range(size):
                    load[i, a] += tables.flows[term, k, i] * tables.distances[term, b, a]
    return places, load


@njit(cache=True, fastmath=True)
def _swap(tables: _Tables, load: Floats, own: Floats, places: Indices, r: int, s: int) -> None:
    """Exchange two facilities. `own` holds each facility's load where it stands."""
    flows, distances, size = tables.flows, tables.distances, len(places)
    a, b = places[r], places[s]
    places[r], places[s] = b, a
    for term in range(len(flows)):
        for c in range(size):
            own[c] = distances[term, b, c] - distances[term, a, c]  # Borrowed until the end.
        for i in range(size):
            flow = flows[term, r, i] - flows[term, s, i]
            if flow != 0:
                for c in range(size):
                    load[i, c] += flow * own[c]
    for i in range(size):
        own[i] = load[i, places[i]]


@njit(cache=True, fastmath=True)
def _search(
    tables: _Tables,
    start: Ints,
    load: Floats,
    heat: Floats,
    luck: Floats,
    starts: Indices,
    tenure: int,
    patience: int,
    spell: int,
) -> Ints:
    flow_bends, distance_bends, size = tables.flow_bends, tables.distance_bends, len(start)
    # Unsigned indices spare the test for a negative one, which costs as much as the pricing.
    places, best = start.astype(np.uint64), start.astype(np.uint64)
    own, banned_until = np.empty(size, load.dtype), np.zeros((size, size), np.int32)

    def change(r: int, s: int) -> float:
        a, b = places[r], places[s]
        bend = flow_bends[r, s] * distance_bends[a, b]
        return float(load[r, b] + load[s, a] - own[r] - own[s] + bend)

    for i in range(size):
        own[i] = load[i, places[i]]
    count: Any = np.uint64(size)
    excess, stale, tabu_left = 0.0, 0, 0  # The excess is the present cost less the best.
    for now in range(len(heat)):
        if tabu_left:
            tabu_left -= 1
            least, first, second = 1e300, count, count
            for r in range(count):
                for s in range(r):
                    delta = change(r, s)
                    if delta < least:
                        ban = max(banned_until[r, places[s]], banned_until[s, places[r]])
                        if ban <= now or excess + delta < 0:
                            least, first, second = delta, r, s
            if first != second:
                banned_until[first, places[first]] = now + 1 + tenure
                banned_until[second, places[second]] = now + 1 + tenure
                _swap(tables, load, own, places, first, second)
                excess += least
                if excess < 0:
                    excess, best = 0.0, places.copy()
            continue
        stale += 1
        draw, temperature = starts[now], heat[now]
        for r in range(count):
            for s in range(r):
                delta = change(r, s)
                # Metropolis's rule. Swaps of equals are many in some instances, and lead nowhere.
                if delta < temperature * luck[draw + s] and delta != 0:
                    _swap(tables, load, own, places, r, s)
                    excess += delta
                    if excess < 0:
                        excess, stale, best = 0.0, 0, places.copy()
            draw += r
        if stale >= patience:
            stale, tabu_left = 0, spell
    return best.astype(np.int64)
