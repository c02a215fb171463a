"""Pheromone trails, and the rule by which an ant of Ant Colony System chooses its next city.

The city with the largest log weight plus Gumbel noise is a draw in proportion to weight. So both of
an ant's rules are one maximum over its candidates, with noise or without, and need no branch.

An edge from a city is one 32-bit key. From the top: its log weight in fixed point, a bit that is
set while it has more pheromone than at first, and the city that it leads to.
"""

import math
from collections.abc import Callable
from typing import Any, NamedTuple, cast

import numpy as np
from numba import njit
from numpy.typing import NDArray

from doetune.problems.lanes import LANES, PAGE, aligned, highest

type Ints = NDArray[np.int64]
type Words = NDArray[np.int32]

# A choice reads its noise from a random place in a pool, which is renewed bit by bit.
POOL = 4096
# Gumbel noise lies between these bounds, but for a chance of 1e-9.
LEAST_NOISE, MOST_NOISE = -4.0, 21.0
NO_EDGE = -(2**31)

# `extra` is pheromone above the first level, in units of that level. `plain` is the key without
# pheromone or city. `up` and `down` are the places of its keys, from the lower city and to it.
_EDGE = np.dtype([("extra", "f4"), ("plain", "i4"), ("up", "u4"), ("down", "u4")])

# Without Numba's runtime nothing can be allocated, but no call counts references to its arrays.
_OPTIONS: dict[str, Any] = {"_nrt": False, "error_model": "numpy", "no_cfunc_wrapper": True}


def outer[Function: Callable[..., Any]](function: Function) -> Function:
    """Compile a function for Python to call. Numba renews its cache only when its file changes."""
    return cast(Function, njit(cache=True, **_OPTIONS)(function))


def inner[Function: Callable[..., Any]](function: Function) -> Function:
    """Compile a function into its callers, which must be compiled themselves."""
    options: dict[str, Any] = _OPTIONS | {"forceinline": True, "no_cpython_wrapper": True}
    return cast(Function, njit(**options)(function))


class Trails(NamedTuple):
    """The state of a run.

    Attributes
    ----------
    keys
        A row for each city with its candidates, then from `far_start` on a row for each with the
        other cities. `near_pages` and `far_pages` describe the rows, as `highest` needs it.
    edges
        A record for each pair of cities, under the lower city.
    noise
        The pool, then from `silence` on zeros.
    flag, scale
        The bit above a key's city, and the steps of a key's log weight that make 1.
    """

    alpha: float
    keys: Words
    near_pages: Ints
    far_pages: Ints
    far_start: int
    edges: NDArray[Any]
    noise: Words
    silence: int
    flag: int
    scale: float


def _layout(member: NDArray[np.bool_]) -> tuple[Ints, Ints]:
    """Rows for the members, with one page to a group of lanes. Gives their places and the pages."""
    columns, pages = np.zeros(member.shape, np.int64), list[int]()
    for page, first in enumerate(range(0, len(member), PAGE)):
        counts = member[:, first : first + PAGE].cumsum(axis=1)
        columns[:, first : first + PAGE] = len(pages) * LANES + counts - 1
        pages += [page] * math.ceil(counts.max() / LANES)
    starts = np.arange(len(member))[:, None] * len(pages) * LANES
    return starts + columns, np.array(pages, dtype=np.int64)


def fresh_trails(costs: Ints, candidates: Ints, alpha: float, beta: float, most: float) -> Trails:
    """Trails with the same pheromone everywhere, which may grow to `most` times as much.

    `candidates` has a row of other cities for each city. The noise is still to be drawn.
    """
    size = len(costs)
    cities, others = np.arange(size), ~np.eye(size, dtype=bool)
    near = np.zeros((size, size), dtype=bool)
    near[cities[:, None], candidates] = True
    (near_places, near_pages), (far_places, far_pages) = _layout(near), _layout(others & ~near)
    far_start = size * len(near_pages) * LANES
    places = np.where(near, near_places, far_start + far_places)

    # The tenth keeps the weight finite between cities that coincide.
    appeal = beta * np.log((costs.max() + 0.1) / (costs + 0.1))
    flag = max(PAGE, 1 << (size - 1).bit_length())
    span = appeal[others].max() + alpha * math.log(most) + MOST_NOISE - LEAST_NOISE
    scale = (2**30 // flag - 4) / span
    edges = np.zeros((size, size), _EDGE)
    edges["plain"] = np.rint(appeal * others * scale) * 2 * flag
    edges["up"], edges["down"] = places, places.T

    keys = aligned(far_start + size * len(far_pages) * LANES, NO_EDGE)
    keys[places[others]] = (edges["plain"] + cities)[others]
    width = LANES * max(len(near_pages), len(far_pages))
    noise, silence = np.zeros(POOL + 2 * width, np.int32), POOL + width
    return Trails(
        float(alpha), keys, near_pages, far_pages, far_start, edges, noise, silence, flag, scale
    )


@inner
def random_bits(state: NDArray[np.uint64]) -> int:
    """53 bits from SplitMix64, which is several times as fast as Numba's own generator."""
    z = state[0] = state[0] + np.uint64(0x9E3779B97F4A7C15)
    z = (z ^ (z >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    z = (z ^ (z >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return int(np.int64(z >> np.uint64(11)))


@inner
def renew_noise(t: Trails, state: NDArray[np.uint64], first: int, count: int) -> None:
    """Draw `count` entries of the pool again, going round its end."""
    for place in range(first, first + count):
        gumbel = -math.log(-math.log((random_bits(state) | 1) * 2.0**-53))
        steps = int((min(gumbel, MOST_NOISE) - LEAST_NOISE) * t.scale)
        t.noise[place % t.silence] = steps * 2 * t.flag


@inner
def update(t: Trails, a: int, b: int, rho: float, target: float) -> None:
    """Move an edge's pheromone a share `rho` of the way to `target` times its first level."""
    edge = t.edges[np.uint64(min(a, b)), np.uint64(max(a, b))]
    extra = (1 - rho) * edge.extra + rho * (target - 1)
    steps = int(t.alpha * t.scale * math.log(1 + extra) + 0.5)
    # Pheromone too faint to show in a key is gone, and the ants stop updating it.
    edge.extra = extra * (steps > 0)
    key = edge.plain + (2 * steps + (steps > 0)) * t.flag
    t.keys[edge.up], t.keys[edge.down] = key + max(a, b), key + min(a, b)


@inner
def choose(t: Trails, city: int, unvisited: Words, first_word: int, q0: float, bits: int) -> int:
    """The key of the next edge: the heaviest with chance `q0`, and else one drawn by weight.

    The choice is among the unvisited candidates, or among all unvisited cities if there is none.
    """
    greedy = int(bits < int(q0 * 2.0**53))
    noise = bits % POOL
    noise += -greedy & (t.silence - noise)
    row = city * len(t.near_pages) * LANES
    key: int = highest(t.keys, t.noise, unvisited, t.near_pages, row, noise, first_word)
    if key < 0:
        row = t.far_start + city * len(t.far_pages) * LANES
        key = highest(t.keys, t.noise, unvisited, t.far_pages, row, noise, first_word)
    return key
