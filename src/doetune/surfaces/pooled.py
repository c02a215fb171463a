"""One surface for the objective, pooled from runs on many instances.

Costs are put on a common scale, turned into normal scores, and fitted by a Gaussian process. Three
things then make the surface answer for the objective, and not for typical ranks: instances count
by what they weigh in it, scores are mapped back to expected costs, and disasters are added.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.special import log_ndtr, ndtri

from doetune.objective import Aggregate
from doetune.space import Space
from doetune.space.parameters import Floats
from doetune.surfaces.gaussian_process import (
    ExactProcess,
    Layout,
    Posterior,
    Process,
    embed,
    fit_hyperparameters,
    prior,
)
from doetune.surfaces.hazard import Hazard, fit_hazard
from doetune.surfaces.scaling import Scaling, first_scaling, refit_scaling
from doetune.surfaces.scores import Bools, Ints, group_means, normal_scores, percentiles
from doetune.surfaces.sparse_process import SparseProcess
from doetune.surfaces.warp import Warp

TUNING_ROWS, EXACT_ROWS = 450, 1200
# A disaster lies this many lower-side deviations above the cost that the model expects.
FENCE = 6.0
_NOISE_QUANTILES = ndtri((np.arange(41) + 0.5) / 41)


@dataclass(frozen=True)
class Observations:
    """Finished runs as arrays. `instances` holds positions in the study's list of instances.

    For a timed run that was stopped, `least` is the cost that it had reached; else it is NaN.
    """

    points: Floats
    instances: Ints
    costs: Floats
    failed: Bools
    least: Floats

    def __len__(self) -> int:
        return len(self.costs)

    def take(self, rows: Ints | Bools) -> Observations:
        return Observations(*(column[rows] for column in vars(self).values()))

    @property
    def censored(self) -> Bools:
        return ~np.isnan(self.least)


@dataclass(frozen=True)
class PooledSurface:
    """The fitted objective, in units of a typical instance's spread.

    Attributes
    ----------
    weights
        Each instance's share in the objective's response to the settings.
    spreads
        Each instance's unit of cost.
    noise
        The variance of one run's score about the surface.
    overall
        From points and this response's costs there, the cost to search by. Among several responses
        it is that of them all.
    memo
        Values, fit for JSON, from which the next fit can start.
    """

    space: Space
    posterior: Posterior
    expected_costs: tuple[Floats, Floats]
    hazard: Hazard
    noise: float
    weights: dict[int, float]
    spreads: dict[int, float]
    memo: dict[str, Any]
    overall: Callable[[Floats, Floats], Floats] = lambda points, costs: costs

    def usual_cost(self, scores: Floats) -> Floats:
        """The expected cost at these scores, without disasters."""
        return np.interp(scores, *self.expected_costs)

    def usual(self, points: Floats) -> Floats:
        """The expected cost at these points, without disasters.

        Costs are averaged over instances, and not scores, which would side with the majority.
        """
        scores = self.posterior.by_instance(embed(self.space, points))
        return self.usual_cost(scores) @ self.posterior.weights

    def cost(self, points: Floats) -> Floats:
        return self.overall(points, self.usual(points) + self.hazard.excess(points))


def _ranked(common: Floats, failed: Bools) -> Floats:
    return normal_scores(np.where(failed, np.inf, common))


class _Scores:
    """Costs on the common scale as the process likes them best, with failures last; and back."""

    def __init__(self, common: Floats, failed: Bools, process: Process) -> None:
        self.values = Warp(_ranked(common, failed)).fit(process.precision)[0]
        self._scores, first = np.unique(self.values[~failed], return_index=True)
        self._common = common[~failed][first]

    def cost(self, scores: Floats) -> Floats:
        return np.asarray(np.interp(scores, self._scores, self._common))

    def score(self, common: Floats) -> Floats:
        return np.asarray(np.interp(common, self._common, self._scores))

    def beyond(self, least: Floats, expected: Floats, deviation: Floats) -> Floats:
        """The common cost at the mean score of a run that is known to have passed `least`."""
        gap = (self.score(least) - expected) / deviation
        rise = np.exp(-(gap**2) / 2 - log_ndtr(-gap)) / np.sqrt(2 * np.pi) - gap
        return np.asarray(least + self.deviation(self.score(least), deviation) * rise)

    def deviation(self, scores: Floats, deviation: Floats | float) -> Floats:
        """A deviation of scores as one of costs, read on the low side, which has no disasters."""
        scores = np.clip(scores, self._scores[0] + deviation, self._scores[-1])
        return self.cost(scores) - self.cost(scores - deviation)


def fit_surface(
    space: Space, data: Observations, aggregate: Aggregate, memo: dict[str, Any]
) -> PooledSurface:
    """Fit the surface. Every instance in `data` needs a success, and costs that vary."""
    names, instances = np.unique(data.instances, return_inverse=True)
    # A run that was stopped stands at what the model expects of it, given that it got so far.
    cut = data.censored
    costs, broken = np.where(cut, data.least, data.costs), data.failed & ~cut
    ok = ~broken
    features = embed(space, data.points)
    scaling, theta = _start(space, costs[ok], instances[ok], names, memo)
    for _ in range(1 if "theta" in memo else 3):
        layout = Layout(features, instances, np.log(scaling.spreads))
        ranked = _ranked(scaling.common(costs, instances), broken)
        rows = np.unique(np.linspace(0, len(data) - 1, TUNING_ROWS).astype(np.intp))
        steps = 5 if "theta" in memo else 12
        theta = fit_hyperparameters(layout.take(rows), ranked[rows], theta, steps)
        process = (ExactProcess if len(data) <= EXACT_ROWS else SparseProcess)(layout, theta)
        scores = _Scores(scaling.common(costs, instances), broken, process)
        for _ in range(4 if len(names) > 1 or cut.any() else 0):
            expected, deviation, offset = process.leave_one_out(scores.values)
            least = scaling.common(data.least[cut], instances[cut])
            likely = scores.beyond(least, expected[cut], deviation[cut])
            costs[cut] = data.least[cut] + scaling.spreads[instances[cut]] * (likely - least)
            centre, deviation = (expected - offset)[ok], deviation[ok]
            width = scores.deviation(centre + deviation / 2, deviation)
            width = np.maximum(width, np.median(width[width > 0]) / 10 if width.any() else 1)
            scaling = refit_scaling(scaling, costs[ok], instances[ok], scores.cost(centre), width)
            scores = _Scores(scaling.common(costs, instances), broken, process)

    weights = _weights(scaling, costs[ok], instances[ok], aggregate)
    values, hazard = scores.values, Hazard(space)
    if aggregate == "median":
        values = _winsorised(process, values)
    else:
        expected, deviation, _ = process.leave_one_out(values)
        fence = scores.cost(expected) + FENCE * scores.deviation(expected, deviation)
        # A failure where the process expects nothing better is already in the surface.
        foreseen = (data.failed | cut) & (values - expected < deviation)
        excess = np.where(foreseen, 0, scaling.common(data.costs, instances) - fence)
        excess = _completed(excess, cut & ~data.failed & ~foreseen)
        hazard = fit_hazard(space, data.points, excess)
        # What the hazard accounts for would only be noise to the process.
        values = np.where((excess > 0) & ok, np.minimum(values, expected + deviation), values)
    noise = process.scatter
    return PooledSurface(
        space,
        process.posterior(values, weights),
        _expected_costs(scores, noise**0.5),
        hazard,
        noise,
        dict(zip(names.tolist(), weights.tolist(), strict=True)),
        dict(zip(names.tolist(), scaling.spreads.tolist(), strict=True)),
        {
            "theta": theta.tolist(),
            "scaling": np.column_stack([names, scaling.levels, scaling.spreads]).tolist(),
        },
    )


def _completed(excess: Floats, capped: Bools) -> Floats:
    """Excesses from 0 up. That of a capped run is the mean over the whole runs that passed it."""
    whole = np.sort(excess[~capped])
    first = np.searchsorted(whole, excess[capped])
    sums = np.append(np.cumsum(np.maximum(whole, 0)[::-1])[::-1], 0)
    completed = np.maximum(excess, 0)
    completed[capped] = (sums[first] + completed[capped]) / (len(whole) - first + 1)
    return completed


def _start(
    space: Space, costs: Floats, instances: Ints, names: Ints, memo: dict[str, Any]
) -> tuple[Scaling, Floats]:
    """The last fit's scaling and hyperparameters where there are any, else first guesses."""
    scaling, theta = first_scaling(costs, instances), prior(len(space))[0]
    if len(memo.get("theta", ())) == len(theta):
        theta = np.array(memo["theta"])
    last = {int(name): pair for name, *pair in memo.get("scaling", ())}
    known = np.isin(names, list(last))
    if known.any():
        levels, spreads = np.array([last[name] for name in names[known]]).T
        scaling.spreads[:] *= np.median(spreads / scaling.spreads[known])
        scaling.levels[known], scaling.spreads[known] = levels, spreads
        # A newcomer has seen only recent settings, so it is matched to the recent runs.
        recent = scaling.common(costs, instances)[known[instances]][-30:]
        scaling.levels[~known] -= np.median(recent) * scaling.spreads[~known]
    return scaling, theta


def _weights(scaling: Scaling, costs: Floats, instances: Ints, aggregate: Aggregate) -> Floats:
    """How far the objective moves when each instance's common cost does."""
    weights = scaling.spreads
    if aggregate == "relative":
        sizes = group_means(np.abs(costs), instances)
        weights = weights / np.where(sizes > 0, sizes, weights)
    elif aggregate == "median":
        weights = np.exp(-0.5 * ((percentiles(scaling.levels) - 0.5) / 0.25) ** 2)
    return np.asarray(weights / weights.sum())


def _winsorised(process: Process, scores: Floats) -> Floats:
    """Scores pulled close to the fit, again and again, so that it follows their median."""
    values = scores
    for _ in range(10):
        expected, deviation, _ = process.leave_one_out(values)
        values = expected + np.clip(scores - expected, -deviation / 2, deviation / 2)
    return values


def _expected_costs(scores: _Scores, deviation: float) -> tuple[Floats, Floats]:
    """A grid of scores and the mean cost below the fence at each, which always rises."""
    span = np.ptp(scores.values) + deviation
    grid = np.linspace(scores.values.min() - span, scores.values.max() + span, 301)
    fence = scores.cost(grid) + FENCE * scores.deviation(grid, deviation)
    outcomes = scores.cost(grid[:, None] + deviation * _NOISE_QUANTILES)
    steps = np.diff(np.minimum(outcomes, fence[:, None]).mean(axis=1))
    least = np.quantile(steps[steps > 0], 0.25) / 5 if (steps > 0).any() else 1.0
    return grid, np.concatenate([[0], np.cumsum(np.maximum(steps, least))])
