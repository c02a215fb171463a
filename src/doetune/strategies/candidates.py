"""Searching a fitted surface: its minima, and the runs that would best tell them apart."""

import numpy as np
from scipy.linalg import lapack

from doetune.space import Choice, Space
from doetune.space.parameters import Floats
from doetune.surfaces.gaussian_process import embed
from doetune.surfaces.pooled import PooledSurface
from doetune.surfaces.scores import Ints
from doetune.surfaces.sparse_process import latest_and_earlier

STARTS = 6
POOL = 400
DRAWS = 100
# Steps follow the length scales, up to this many ranges.
LONGEST_STEP = 1.5
# A point is worth a run if it could be a rival within this many deviations.
HOPEFUL_DEVIATIONS = 3
# The least share of a round that runs the rivals themselves.
RIVAL_SHARE = 0.25


def neighbours(
    space: Space,
    lengths: Floats | float,
    parents: Floats,
    step: Floats | float,
    rng: np.random.Generator,
) -> Floats:
    """A random neighbour of each parent, or the parent where that neighbour is forbidden."""
    count, width = parents.shape
    cube = np.where(np.isnan(parents), rng.random(parents.shape), parents)
    moved = rng.random(parents.shape) < rng.uniform(0, 1, (count, 1)) ** 2
    moved[np.arange(count), rng.integers(width, size=count)] = True
    reach = np.reshape(step, (-1, 1)) * np.clip(lengths, 0.2, LONGEST_STEP)
    levels = np.array([parameter.count for parameter in space.values()])
    nominal = np.array([isinstance(each, Choice) and not each.ordered for each in space.values()])
    # A step shorter than the gap between two integers would never leave either.
    stepped = cube + np.maximum(reach, 0.6 / levels) * rng.standard_normal(parents.shape)
    redrawn = np.where(rng.random(parents.shape) < 0.5, rng.random(parents.shape), cube)
    points = space.snap(np.where(moved, np.where(nominal, redrawn, np.clip(stepped, 0, 1)), cube))
    return np.where(space.allowed(points)[:, None], points, parents)


def minima(surface: PooledSurface, tried: Floats, rng: np.random.Generator) -> Floats:
    """Local minima of the expected cost, best first, from good starts that lie far apart."""
    pool = np.vstack([tried[latest_and_earlier(len(tried), 500)], surface.space.sample(100, rng)])
    costs = surface.cost(pool)
    good = np.argsort(costs, kind="stable")[: len(pool) * 3 // 4]
    places = surface.posterior.kernel.scaled(embed(surface.space, pool[good]))
    distance, starts = np.full(len(good), np.inf), [0]
    for _ in range(STARTS - 1):
        distance = np.minimum(distance, ((places - places[starts[-1]]) ** 2).sum(axis=1))
        starts.append(int((distance * np.linspace(1, 0, len(good)) ** 2).argmax()))
    points, costs = pool[good[starts]], costs[good[starts]]
    for step in np.geomspace(0.3, 0.01, 12):
        # The best start gets half of the tries.
        origin = np.concatenate([np.repeat(np.arange(STARTS), 12), np.full(60, costs.argmin())])
        tries = neighbours(
            surface.space, surface.posterior.kernel.lengths, points[origin], step, rng
        )
        for start, point, cost in zip(origin, tries, surface.cost(tries), strict=True):
            if cost < costs[start]:
                points[start], costs[start] = point, cost
    return points[np.argsort(costs, kind="stable")]


def choose_runs(
    surface: PooledSurface, centres: Floats, count: int, bold: float, rng: np.random.Generator
) -> Floats:
    """Points whose runs most shrink the doubt about which plausible optimum is best.

    The plausible optima are the minima of draws from the posterior. A share `bold` of the points
    are minima of draws with the doubt doubled, which find basins that the runs have not shown yet.
    """
    space = surface.space
    parents = centres[np.maximum(rng.integers(-STARTS, len(centres), size=POOL), 0)]
    near = neighbours(
        space, surface.posterior.kernel.lengths, parents, 10 ** rng.uniform(-1.7, -0.3, POOL), rng
    )
    pool = np.vstack([centres, near, space.sample(POOL // 4, rng)])
    pool = pool[np.unique(np.nan_to_num(pool, nan=-1), axis=0, return_index=True)[1]]
    mean, covariance = surface.posterior.joint(embed(space, pool))
    factor, pivots, rank, _ = lapack.dpstrf(covariance, lower=True)
    root = np.tril(factor)[np.argsort(pivots), :rank]
    hazards = surface.hazard.by_term(pool)
    # What it adds that instances disagree.
    discord = surface.usual(pool) - surface.usual_cost(mean)

    def optima(draws: int, doubt: float) -> Ints:
        scores = mean + doubt * rng.standard_normal((draws, rank)) @ root.T
        believed = rng.random((draws, len(hazards))) < surface.hazard.beliefs
        costs = surface.overall(pool, surface.usual_cost(scores) + discord + believed @ hazards)
        return np.asarray(costs.argmin(axis=1))

    rivals = optima(DRAWS, 1.0)
    daring = optima(round(count * bold), 2.0).tolist()
    # Only runs on both sides of a suspected cause of disasters can clear it or convict it.
    plain = rivals[: round(count * max([RIVAL_SHARE, *(2 * surface.hazard.beliefs)]))].tolist()
    # Runs far worse than any rival would teach little about the optimum, and may fail or be slow.
    hopeful = surface.usual_cost(
        mean - HOPEFUL_DEVIATIONS * np.sqrt(np.maximum(np.diag(covariance), 0))
    )
    hopeful = surface.overall(pool, hopeful + discord + surface.hazard.excess(pool))
    eligible = hopeful <= np.quantile(surface.cost(pool[rivals]), 0.9)
    eligible[rivals] = True
    chosen: list[int] = []
    forced = plain + daring
    contrasts = root[rivals] - root[rivals].mean(axis=0)
    shared = contrasts @ root.T
    updates = np.zeros((count, len(pool)))
    variance = np.diag(covariance) + surface.noise
    for step in range(count):
        worth = np.where(eligible, (shared**2).sum(axis=0) / variance, -1)
        if step < len(forced):
            pick = forced[step]
        else:
            pick = int(worth.argmax()) if worth.max() > 1e-12 else int(rng.choice(rivals))
        scale = variance[pick] ** 0.5
        updates[step] = (covariance[pick] - updates[:step, pick] @ updates[:step]) / scale
        shared -= np.outer(shared[:, pick] / scale, updates[step])
        variance = np.maximum(variance - updates[step] ** 2, surface.noise)
        chosen.append(pick)
    return np.asarray(pool[rng.permutation(np.array(chosen, dtype=np.intp))])
