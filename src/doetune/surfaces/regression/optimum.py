"""The settings that best meet the goals for one or more fitted responses."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from doetune.checks import finite, whole
from doetune.errors import SpecError, suggest
from doetune.goals import Goal, Minimize, check_goals, desirability, shortfall
from doetune.runs import Config
from doetune.shown import Shown
from doetune.space import Choice, Real
from doetune.space.cells import held_row
from doetune.space.coding import code, code_configs, to_configs
from doetune.space.parameters import Floats
from doetune.surfaces.box_search import BoxSearch
from doetune.surfaces.regression.surface import Fit


@dataclass(frozen=True, repr=False)
class Optimum(Shown):
    """The most desirable settings.

    Attributes
    ----------
    responses
        By response, the columns of `Fit.predict`, and the `desirability` of each that has a goal.
    desirability
        Their weighted geometric mean. At 0 no setting meets every limit, and this comes nearest.
    idle
        The factors that are in no model with a goal. They stand at their defaults, or mid-range.
    """

    settings: Config
    responses: pd.DataFrame
    desirability: float
    goals: dict[str, Goal]
    idle: list[str]


class Preference:
    """Goals, completed from the observed ranges, with the fits that predict their responses."""

    def __init__(self, fits: Sequence[Fit], goals: Mapping[str, Goal] | None) -> None:
        known = {fit.response: fit for fit in fits}
        if not fits or len(known) < len(fits) or any(fit.space != fits[0].space for fit in fits):
            raise SpecError("Give one fit for each response, all made with the same space.")
        goals = check_goals(dict.fromkeys(known, Minimize()) if goals is None else goals)
        for name in goals.keys() - known.keys():
            raise SpecError(f"There is a goal for {name!r}, but no fit. {suggest(name, known)}")
        self.fits = [known[name] for name in goals]
        self.goals: dict[str, Goal] = {
            name: goal.within(float(known[name].observed.min()), float(known[name].observed.max()))
            for name, goal in goals.items()
        }
        self.weights = np.array([goal.weight for goal in goals.values()], dtype=float)

    def ramps(self, coded: Floats) -> Floats:
        """A row for each goal."""
        return np.array([self.goals[fit.response].ramp(fit.median(coded)) for fit in self.fits])

    def cost(self, coded: Floats) -> Floats:
        return shortfall(self.ramps(coded), self.weights)


def optimize(
    fits: Fit | Iterable[Fit],
    goals: Mapping[str, Goal] | None = None,
    *,
    fixed: Mapping[str, Any] | None = None,
    bounds: Mapping[str, tuple[float, float]] | None = None,
    radius: float | None = None,
    seed: int = 1,
) -> Optimum:
    """The settings with the highest desirability (Derringer and Suich, 1980).

    Parameters
    ----------
    goals
        By response; without them, every response is minimised. An ideal or a limit that is not
        given is the best or the worst observed value.
    fixed
        Factors to hold at given values.
    bounds
        For numeric factors, in place of the part of the range that the runs cover.
    radius
        How far the free numeric factors may lie from the centre together, in coded units.
    """
    fits = [fits] if isinstance(fits, Fit) else list(fits)
    if not all(isinstance(each, Fit) for each in fits):
        raise SpecError("fits must be what dt.fit returns, or a list of such.")
    preference = Preference(fits, goals)
    search, idle = search_for(preference, fixed, bounds, radius)
    return optimum_at(
        search.best(np.random.default_rng(whole(seed, "seed", 0))), fits, preference, idle
    )


def search_for(
    preference: Preference,
    fixed: Mapping[str, Any] | None,
    bounds: Mapping[str, tuple[float, float]] | None = None,
    radius: float | None = None,
) -> tuple[BoxSearch, list[str]]:
    """The search over the region that the runs cover, and the factors that it need not move."""
    space, levels = preference.fits[0].space, preference.fits[0].experiment.levels
    bounds = bounds or {}
    for name in bounds:
        if name not in space or isinstance(space[name], Choice):
            raise SpecError(f"bounds are for numeric factors, and {name!r} is none. Remove it.")
        if np.shape(bounds[name]) != (2,):
            raise SpecError(f"The bounds of {name!r} must be (low, high), not {bounds[name]!r}.")
    if radius is not None and finite(radius, "radius") <= 0:
        raise SpecError(f"radius must be positive, not {radius}.")
    used = {name for fit in preference.fits for name in fit.factors}
    low, held = held_row(space, fixed)
    high, options, idle = low.copy(), {}, []
    for at, (name, parameter) in enumerate(space.items()):
        if held[at]:
            continue
        seen = levels[name] if len(levels[name]) else np.array([-1.0, 1.0])
        low[at], high[at] = seen[0], seen[-1]
        if isinstance(parameter, Choice):
            options[at] = seen
        elif name in bounds:
            ends = type(parameter)(*bounds[name], log=parameter.log).bounds
            low[at], high[at] = code(parameter, ends)
        elif seen[0] < 1 and seen[-1] > -1:
            low[at], high[at] = max(seen[0], -1), min(seen[-1], 1)
        if name not in used and not space.dependants(name) & used and parameter.count > 1:
            idle.append(name)
            if not space.forbidden:
                usual = code(parameter, [parameter.default])[0] if parameter.has_default else 0
                nearest = seen[np.abs(seen - usual).argmin()]
                usual = usual if options.pop(at, None) is None else nearest
                low[at] = high[at] = np.clip(usual, low[at], high[at])
    return BoxSearch(space, preference.cost, low, high, options, radius), idle


def optimum_at(
    row: Floats, fits: Sequence[Fit], preference: Preference, idle: list[str]
) -> Optimum:
    """The predictions at a settled row, whose reals are first written short."""
    space = fits[0].space
    settings = exact = to_configs(space, row[None])[0]
    short = {
        name: each.value(float(each.encode([value])[0]))
        for name, value in exact.items()
        if isinstance(each := space[name], Real) and each.low <= value <= each.high
    }
    if not space.forbidden and not any(each.when for each in space.values()):
        settings = exact | short
    coded = code_configs(space, [settings])
    table = pd.concat([pd.DataFrame(fit.intervals(coded), index=[fit.response]) for fit in fits])
    ramps = preference.ramps(coded)
    table["desirability"] = pd.Series(np.clip(ramps[:, 0], 0, 1), index=list(preference.goals))
    overall = float(desirability(ramps, preference.weights)[0])
    return Optimum(settings, table.rename_axis("response"), overall, preference.goals, idle)
