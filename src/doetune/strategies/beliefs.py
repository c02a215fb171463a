"""What the runs so far say of the objective: the surfaces that the default strategy searches."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from doetune.space.parameters import Floats
from doetune.strategies.base import History, observe
from doetune.surfaces.balance import Balance, mean_response
from doetune.surfaces.hazard import Hazard, fit_hazard
from doetune.surfaces.pooled import Observations, PooledSurface, fit_surface
from doetune.surfaces.scores import varying
from doetune.surfaces.sparse_process import latest_and_earlier

MODEL_ROWS = 20_000
# The latest runs, among which the best and the worst settings are looked for.
RECENT = 3000
# The chance of a wrong answer that counts as none, as a share of the highest.
TOLERATED = 0.1


@dataclass(frozen=True)
class Beliefs:
    """A surface for each response that has told two settings apart; all have the same `cost`."""

    surfaces: list[PooledSurface]
    memo: dict[str, Any]


def believe(history: History) -> Beliefs:
    beliefs = _on_objective(history)
    if not history.wrong:
        return beliefs
    points = history.data.points
    wrong = np.array([run.wrong for run in history.runs], dtype=float)
    # Blaming the wrong parameter mends itself: the search moves away, and the faults go on.
    hazard = fit_hazard(history.space, points, wrong, blame=True)
    return replace(beliefs, surfaces=[_wary(own, hazard, points) for own in beliefs.surfaces])


def _wary(surface: PooledSurface, hazard: Hazard, tried: Floats) -> PooledSurface:
    """The surface with a wall around the settings that make wrong answers likelier.

    A high price for them would not do: the doubt about where they end would then rule out good
    settings far from any.
    """
    risks = hazard.excess(tried)
    tolerated = risks.min() + TOLERATED * (np.ptp(risks) or 1)
    height = np.ptp(surface.cost(tried[-RECENT:]))

    def overall(points: Floats, costs: Floats) -> Floats:
        beyond = np.maximum(hazard.excess(points) / tolerated - 1, 0)
        return np.asarray(surface.overall(points, costs) + height * beyond)

    return replace(surface, overall=overall)


def _on_objective(history: History) -> Beliefs:
    if not history.objective.goals:
        surface = _fit(history, _thinned(history.data), history.memo)
        return Beliefs([surface], surface.memo) if surface else Beliefs([], history.memo)
    if not any(run.ok for run in history.runs):
        return Beliefs([], history.memo)
    surfaces = balance(history).surfaces()
    return Beliefs(list(surfaces.values()), {name: own.memo for name, own in surfaces.items()})


def balance(history: History) -> Balance:
    """For a study with goals on several responses, and at least one success."""
    goals, means = history.objective.stated_goals, {}
    for name, objective in history.objective.parts.items():
        data = _thinned(observe(history.space, objective, history.runs))
        surface = _fit(history, data, history.memo.get(name, {}))
        means[name] = mean_response(surface, data, objective.sign)
    tried = history.data.points[~history.data.failed | history.data.failed.all()]
    return Balance(means, goals, tried[latest_and_earlier(len(tried), RECENT)])


def _thinned(data: Observations) -> Observations:
    return data.take(latest_and_earlier(len(data), MODEL_ROWS))


def _fit(history: History, data: Observations, memo: dict[str, Any]) -> PooledSurface | None:
    """The surface, or None while no instance has told two settings apart."""
    solved = np.isin(data.instances, data.instances[~data.failed])
    data = data.take(solved & varying(np.where(data.failed, np.inf, data.costs), data.instances))
    if not len(data):
        return None
    return fit_surface(history.space, data, history.objective.aggregate, memo)
