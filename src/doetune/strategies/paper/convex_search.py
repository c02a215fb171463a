"""Randomized Convex Search, reconstructed from its outline in Gunawan, Lau and Lindawati (2011).

They say that it takes discrete and continuous values, that it expects good settings in the convex
hull of the best ones, and that it picks neighbours at random. The sizes and the steps are ours.
"""

from dataclasses import dataclass

import numpy as np

from doetune.checks import whole
from doetune.space.parameters import Floats
from doetune.strategies.base import runs_per_setting, setting_key
from doetune.strategies.paper.ledger import Ledger
from doetune.strategies.paper.region import Region
from doetune.strategies.paper.script import Context, Script, Scripted

# Generations without a new elite, after which the elites' runs are doubled.
PATIENCE = 3
# Generations without a new run, which mean that the region has been searched.
IDLE_GENERATIONS = 100


@dataclass(frozen=True)
class ConvexSearch(Scripted):
    """Draws settings from the convex hull of the best ones so far, and from just around it.

    Parameters
    ----------
    elites
        How many of the best settings span the hull.
    runs_per_setting
        At first; by default a third of the square root of the budget, from 1 to 20.
    """

    elites: int = 5
    runs_per_setting: int | None = None

    def __post_init__(self) -> None:
        whole(self.elites, "elites", least=2)
        if self.runs_per_setting is not None:
            whole(self.runs_per_setting, "runs_per_setting", least=1)

    def exploit(self, context: Context, region: Region, ledger: Ledger) -> Script[None]:
        """Search the region, and return when no run is left in it."""
        rng, size = context.rng, int(self.elites)
        count = int(min(self.runs_per_setting or runs_per_setting(context.budget), ledger.most))
        elites, fresh = np.empty((0, len(region.low))), region.sample(3 * size, rng)
        fresh[0], stale, idle = region.centre, 0, 0
        leaders = [context.leader] if ledger.runs and context.leader else []
        while idle < IDLE_GENERATIONS:
            rows, before = np.vstack([elites, region.legal(fresh, rng)]), ledger.runs
            configs = region.configs(rows)
            # A few at a time, so that the end of the budget finds a leader.
            for done in range(size, len(rows) + size, size):
                yield from ledger.run(known := configs[:done] + leaders, count)
                context.leader = min(known, key=lambda config: ledger.value(config, count))
            first = {setting_key(configs[at]): at for at in reversed(range(len(rows)))}
            ranked = sorted(first.values(), key=lambda at: (ledger.value(configs[at], count), at))
            stale = stale + 1 if max(ranked[:size]) < len(elites) else 0
            idle = 0 if ledger.runs > before else idle + 1
            if stale >= PATIENCE:
                count, stale = int(min(2 * count, ledger.most)), 0
            elites = rows[ranked[:size]]
            fresh = region.sample(4 * size, rng) if idle else _draw(region, elites, size, rng)

    def script(self, context: Context) -> Script[None]:
        region = Region.whole(context.history.space, context.rng)
        return self.exploit(context, region, Ledger(context, "exploitation"))


def search_the_rest(context: Context, ledger: Ledger) -> Script[None]:
    """Go on in the whole space, after a search that ran out of distinct runs."""
    return ConvexSearch().exploit(context, Region.whole(context.history.space, context.rng), ledger)


def _draw(region: Region, elites: Floats, count: int, rng: np.random.Generator) -> Floats:
    """Random points of the hull, nearer the better elites, with a random step in some parameters.

    Without those steps the hull could only shrink, and would never reach a bound.
    """
    weights = rng.dirichlet(1 / np.arange(1, len(elites) + 1), count)
    rows, stepping = weights @ elites, rng.random((count, elites.shape[1])) < 0.5
    spread = elites.std(axis=0) + 10 ** rng.uniform(-1.7, -0.6, (count, 1)) * (
        region.high - region.low
    )
    rows = np.clip(rows + stepping * spread * rng.normal(size=rows.shape), region.low, region.high)
    for at, own in region.levels.items():
        parents = [rng.choice(len(elites), p=each) for each in weights]
        rows[:, at] = np.where(
            rng.random(count) < 0.15, rng.choice(own, count), elites[parents, at]
        )
    return np.asarray(rows)
