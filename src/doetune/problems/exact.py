"""Shortest tours, proved with HiGHS.

The linear relaxation, with degree and subtour constraints, is priced over all edges. The integer
program then holds only edges of small reduced cost, and gains subtour constraints until its answer
is one tour. That tour is optimal once no edge left out could be part of a shorter one.
"""

import math
import time
from collections.abc import Iterator

import highspy
import numpy as np
from numpy.typing import NDArray
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components, depth_first_order

from doetune.errors import DoetuneError
from doetune.problems.tsp import Floats

type Ints = NDArray[np.int64]
type Mask = NDArray[np.bool_]

NEIGHBOURS = 8
TOLERANCE = 1e-6


class UnprovedError(DoetuneError):
    """No tour was proved to be the shortest."""


def _light_cuts(joins: Floats) -> Iterator[Mask]:
    """Sides of the cuts lighter than 2 that Stoer and Wagner's search for the lightest meets."""
    members, merged = np.eye(len(joins), dtype=bool), np.zeros(len(joins))
    for left in range(len(joins), 1, -1):
        pull, before, last, weight = merged.copy(), 0, 0, 0.0
        for _ in range(left):
            before, last = last, int(pull.argmax())
            weight, pull[last] = pull[last], -np.inf
            pull += joins[last]
        if weight < 1.99:
            yield members[last].copy()
        members[before] |= members[last]
        joins[before] += joins[last]
        joins[:, before] += joins[:, last]
        merged[last] = -np.inf


class _Program:
    """The program over some of the edges, which are numbered along the upper triangle."""

    def __init__(self, costs: Ints, seconds: float) -> None:
        self.size, self.deadline = len(costs), time.monotonic() + seconds
        self.a, self.b = np.triu_indices(self.size, 1)
        self.costs = costs[self.a, self.b]
        self.subtours: list[Mask] = []

    def start(self, edges: Ints, *, whole: bool) -> None:
        """A new model with these edges, and the subtour constraints found so far."""
        self.edges, count = edges, len(edges)
        self.highs = highs = highspy.Highs()  # type: ignore[no-untyped-call]
        highs.setOptionValue("output_flag", False)
        highs.setOptionValue("threads", 1)
        highs.setOptionValue("mip_rel_gap", 0.0)
        highs.setOptionValue("mip_improving_solution_save", True)
        highs.setOptionValue("mip_allow_restart", False)
        # The search for good solutions takes longer than it saves, since the bound is close.
        for heuristic in ("rins", "rens", "root_reduced_cost", "feasibility_jump"):
            highs.setOptionValue(f"mip_heuristic_run_{heuristic}", False)
        columns = np.arange(count, dtype=np.int32)
        highs.addVars(count, np.zeros(count), np.ones(count))
        highs.changeColsCost(count, columns, self.costs[edges].astype(float))
        if whole:
            highs.changeColsIntegrality(count, columns, np.ones(count, np.uint8))
        a, b = self.a[edges], self.b[edges]
        for city in range(self.size):
            self._constrain(2, 2, (a == city) | (b == city))
        for inside in self.subtours:
            self._constrain(-math.inf, int(inside.sum()) - 1, inside[a] & inside[b])

    def _constrain(self, low: float, high: float, members: Mask) -> None:
        columns = np.flatnonzero(members).astype(np.int32)
        self.highs.addRow(low, high, len(columns), columns, np.ones(len(columns)))

    def solve(self) -> Floats:
        """The best use of each edge in which no subtour is found."""
        while True:
            if (left := self.deadline - time.monotonic()) <= 0:
                raise UnprovedError("no tour was proved to be the shortest within the time limit.")
            # HiGHS counts the time of all runs of a model.
            self.highs.setOptionValue("time_limit", self.highs.getRunTime() + left)
            self.highs.run()
            if (status := self.highs.getModelStatus()) != highspy.HighsModelStatus.kOptimal:
                why = self.highs.modelStatusToString(status).lower()
                raise UnprovedError(f"no tour was proved to be the shortest (HiGHS: {why}).")
            use = np.array(self.highs.getSolution().col_value)
            if not self._cut(use):
                return use
            for passed in self.highs.getSavedMipSolutions()[:-1]:
                self._cut(np.array(passed.col_value))

    def graph(self, edges: Ints) -> coo_array:
        return coo_array((np.ones(len(edges)), (self.a[edges], self.b[edges])), (self.size,) * 2)

    def _cut(self, use: Floats) -> bool:
        """Forbid the sets of cities that too little use joins to the rest, if there are any."""
        a, b, known = self.a[self.edges], self.b[self.edges], len(self.subtours)
        count, labels = connected_components(self.graph(self.edges[use > 1e-4]), directed=False)
        if count > 1:
            sides = list(np.eye(count, dtype=bool))
        else:
            # Some lightest cut keeps the ends of each fully used edge together.
            full = self.graph(self.edges[use > 1 - 1e-4])
            count, labels = connected_components(full, directed=False)
            joins = coo_array((use, (labels[a], labels[b])), (count, count)).toarray()
            sides = list(_light_cuts(joins + joins.T))
        for side in sides:
            # Either side of a cut gives the same constraint, the smaller with fewer terms.
            inside = side[labels] ^ (2 * side[labels].sum() > self.size)
            self.subtours.append(inside)
            self._constrain(-math.inf, int(inside.sum()) - 1, inside[a] & inside[b])
        return len(self.subtours) > known

    def prices(self) -> tuple[float, Floats]:
        """A bound on all tours, and the reduced costs: a tour exceeds it by that of any edge used.

        Both follow from weak duality, so they hold however inexact the multipliers are.
        """
        duals = np.array(self.highs.getSolution().row_dual)
        degree, subtour = duals[: self.size], np.minimum(duals[self.size :], 0)
        inside = np.array(self.subtours, dtype=float).reshape(-1, self.size)
        shared = (inside.T * subtour) @ inside
        reduced = self.costs - degree[self.a] - degree[self.b] - shared[self.a, self.b]
        bound = 2 * degree.sum() + subtour @ (inside.sum(axis=1) - 1) + reduced[reduced < 0].sum()
        return float(bound), reduced


def shortest_tour(costs: Ints, seconds: float = math.inf) -> Ints:
    """An optimal tour for a symmetric matrix of whole numbers, or else an `UnprovedError`."""
    program, size = _Program(costs, seconds), len(costs)
    rank = costs.argsort(axis=1, kind="stable").argsort(axis=1)
    # The cities in their own order are a tour, which keeps every program feasible.
    tour = np.flatnonzero(np.isin(program.b - program.a, (1, size - 1)))
    close = np.minimum(rank, rank.T)[program.a, program.b] <= NEIGHBOURS
    edges = np.union1d(np.flatnonzero(close), tour)
    while True:
        program.start(edges, whole=False)
        program.solve()
        bound, reduced = program.prices()
        order = reduced.argsort(kind="stable")
        wanted = np.setdiff1d(order[reduced[order] < -TOLERANCE], edges, assume_unique=True)
        if not len(wanted):
            break
        edges = np.union1d(edges, wanted[:size])

    count = 3 * size
    while True:
        edges = np.union1d(order[:count], tour)
        program.start(edges, whole=True)
        tour = edges[program.solve() > 0.5]
        # A shorter tour is shorter by at least 1. Half of that is left for rounding errors.
        needed = int((reduced < program.costs[tour].sum() - bound - 0.5).sum())
        if needed <= count:
            cities = depth_first_order(program.graph(tour), 0, directed=False)[0]
            return np.asarray(cities, dtype=np.int64)
        count = min(needed, 3 * count)
