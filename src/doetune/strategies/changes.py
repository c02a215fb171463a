"""The fewest changes from the default that keep the gain, and what each one adds, by the model."""

from typing import Any

import numpy as np

from doetune.space import Space
from doetune.space.parameters import Floats
from doetune.surfaces.gaussian_process import embed
from doetune.surfaces.pooled import PooledSurface
from doetune.surfaces.scores import Bools

# What a change must add to be kept, as a share of the gain: for a parameter that is seen to matter
# somewhere in its range, and for one that is not.
NEGLIGIBLE, UNPROVEN = 0.005, 0.04
# However small the gain, chance can lend the second kind this share of a run's noise.
CHANCE = 0.2
# A parameter is seen to matter if it moves the model by so many deviations of the doubt about that.
EVIDENT = 2.5
PROBES = np.linspace(0, 1, 5)


def _default(space: Space) -> Floats:
    """The default as a point, with the defaults that its inactive parameters have."""
    defaults: dict[str, Any] = {name: p.default for name, p in space.items() if p.has_default}
    return np.asarray(space.encode([defaults])[0])


def _changed(space: Space, points: Floats) -> Bools:
    return np.asarray(~np.isnan(points) & ~np.isclose(points, _default(space), 0, 1e-9))


def _swaps(space: Space, point: Floats, source: Floats, columns: Bools) -> Floats:
    """For each of the `columns`, the point with that value from `source`; NaN if it is not legal.

    A parameter that this switches on takes its value from `source` too.
    """
    rows = np.where(np.eye(len(space), dtype=bool)[columns] | np.isnan(point), source, point)
    points = space.deactivate(np.nan_to_num(rows, nan=0.5))
    legal = space.allowed(points) & ~(np.isnan(rows) & ~np.isnan(points)).any(axis=1)
    return np.where(legal[:, None], points, np.nan)


def _gain(surface: PooledSurface, point: Floats) -> float:
    space = surface.space
    return float(np.diff(surface.cost(np.vstack([point, space.encode([space.default or {}])])))[0])


def _prices(surfaces: list[PooledSurface], best: Floats) -> Floats:
    """The price of changing each parameter, in units of cost."""
    space = surfaces[0].space
    axes = np.repeat(np.eye(len(space), dtype=bool), len(PROBES), axis=0)
    cube = np.where(axes, np.tile(PROBES, len(space))[:, None], np.nan_to_num(best, nan=0.5))
    features = embed(space, np.vstack([best, space.snap(cube)]))
    gain, luck = max(_gain(surfaces[0], best), 0), max(_luck(own, best) for own in surfaces)
    matters = np.zeros(len(space), dtype=bool)
    for surface in surfaces:
        scores, doubts = surface.posterior.mean(features), surface.posterior.doubt(features)
        moved = np.abs(scores - scores[0]) > EVIDENT * doubts + 1e-6
        matters |= moved[1:].reshape(len(space), -1).any(axis=1)
        for term in surface.hazard.terms:
            matters[term.column] |= (
                term.belief * np.ptp(term.excess) > UNPROVEN * gain or term.belief > 0.5
            )
    return np.where(matters, NEGLIGIBLE * gain, max(UNPROVEN * gain, luck))


def _luck(surface: PooledSurface, point: Floats) -> float:
    pair = np.vstack([point, point])
    scores = surface.posterior.mean(embed(surface.space, pair))
    costs = surface.usual_cost(scores + np.array([0, CHANCE * surface.noise**0.5]))
    return float(np.ptp(surface.overall(pair, costs + surface.hazard.excess(pair))))


def _priced(surface: PooledSurface, points: Floats, prices: Floats) -> Floats:
    costs = surface.cost(points) + _changed(surface.space, points) @ prices
    return np.where(np.isnan(points).all(axis=1), np.inf, costs)


def simplified(surfaces: list[PooledSurface], best: Floats) -> Floats:
    """`best`, less the changes that are not worth their price."""
    surface, prices, point = surfaces[0], _prices(surfaces, best), best
    space, default = surface.space, _default(surface.space)
    changed = _changed(space, best)
    alone = _priced(surface, _swaps(space, best, default, changed), prices)
    for column in np.flatnonzero(changed)[np.argsort(alone, kind="stable")]:
        pair = np.vstack([point, _swaps(space, point, default, np.arange(len(space)) == column)])
        point = pair[_priced(surface, pair, prices).argmin()]
    return point


def cheapest(surfaces: list[PooledSurface], tried: Floats) -> int:
    """The row with the lowest cost, counting the price of its changes from a default."""
    best = int(surfaces[0].cost(tried).argmin())
    if surfaces[0].space.default is None:
        return best
    return int(_priced(surfaces[0], tried, _prices(surfaces, tried[best])).argmin())


def contributions(surface: PooledSurface, best: Floats) -> dict[str, float]:
    """Each change's share of the gain, on a path from the default that takes the best step first.

    A parameter that a change switches on comes with it at its default, if it has one.
    """
    space, shares = surface.space, {}
    gain, point = _gain(surface, best), space.encode([space.default or {}])[0]
    source = np.where(np.isnan(best), _default(space), best)
    while (left := (point != best) & ~np.isnan(point) & ~np.isnan(best)).any():
        filled = np.where(np.isnan(point), _default(space), point)
        swaps = _swaps(space, filled, source, left)
        legal = np.asarray(~np.isnan(swaps).all(axis=1))
        # If no single change is legal, the rest are made together, in the name of the first.
        swaps = np.where(legal[:, None], swaps, best)
        costs = surface.cost(np.vstack([point, swaps]))
        step = int(np.lexsort([costs[1:], ~legal])[0])
        name = list(space)[np.flatnonzero(left)[step]]
        shares[name] = float((costs[0] - costs[1 + step]) / gain) if gain > 0 else np.nan
        point = swaps[step]
    return shares
