"""Confidence intervals for paired comparisons with skewed or heavy-tailed differences."""

from collections.abc import Callable

import numpy as np
from scipy.special import ndtr, stdtrit

from doetune.space.parameters import Floats
from doetune.surfaces.scores import Ints, renumber

TAIL = 0.025
RESAMPLES = 4095
# With fewer values no subset of signs is as rare as TAIL; with more, Student's t is as good.
SIGN_FLIP_SIZES = range(6, 301)


def mean_interval(differences: Floats, sizes: Floats | None = None) -> tuple[float, float]:
    """A 95% interval for the mean of independent differences.

    The base is the inverted sign-flip test, which is exact for symmetric differences however
    unlike their scales: its ends are quantiles of the means of subsets (Hartigan, 1969). The end
    on the side of the longer tail is then moved out to where Hall's (1992) correction for skewness
    puts it. A small sample often misses its tail, so the skewness of `sizes`, the magnitudes of the
    responses behind the differences, also counts for the end that points away from zero.
    """
    count = len(differences)
    # A few equal values, as whole-number responses often give, say nothing of the spread.
    if count < 2 or (count < SIGN_FLIP_SIZES.start and not np.ptp(differences)):
        return -np.inf, np.inf
    mean = float(differences.mean())
    error = float(differences.std(ddof=1)) / count**0.5
    quantile = float(stdtrit(count - 1, 1 - TAIL))
    low, high = mean - quantile * error, mean + quantile * error
    if count in SIGN_FLIP_SIZES:
        low, high = _subset_interval(differences)
    skew = _skewness(differences)
    outward = 0.0 if sizes is None else _skewness(sizes)
    if (left := max(-skew, outward if mean < 0 else 0)) > 1e-6:
        low = min(low, mean - error * _hall_reach(left / count**0.5, quantile))
    if (right := max(skew, outward if mean > 0 else 0)) > 1e-6:
        high = max(high, mean + error * _hall_reach(right / count**0.5, quantile))
    return low, high


def bootstrap_interval(statistic: Callable[[Ints], float], units: Ints) -> tuple[float, float]:
    """A 95% interval by resampling whole units. `statistic` is given how often each row counts.

    Percentiles are widened as Student's t widens the normal. Under six units support no interval.
    """
    place = renumber(units)
    count = int(place.max()) + 1
    if count < SIGN_FLIP_SIZES.start:
        return -np.inf, np.inf
    rng = np.random.default_rng(0)
    even = np.full(count, 1 / count)
    values = [statistic(rng.multinomial(count, even)[place]) for _ in range(1999)]
    tail = ndtr(stdtrit(count - 1, TAIL) * (count / (count - 1)) ** 0.5)
    low, high = np.quantile(values, [tail, 1 - tail])
    return float(low), float(high)


def median_interval(first: Floats, second: Floats, units: Ints) -> tuple[float, float]:
    """A 95% interval for ``median(first) - median(second)``."""

    def gap(times: Ints) -> float:
        return float(np.median(np.repeat(first, times)) - np.median(np.repeat(second, times)))

    return bootstrap_interval(gap, units)


def _subset_interval(values: Floats) -> tuple[float, float]:
    count = len(values)
    if 2**count - 1 <= RESAMPLES:
        subsets = (np.arange(1, 2**count)[:, None] >> np.arange(count)) & 1
    else:
        subsets = np.random.default_rng(0).integers(2, size=(RESAMPLES, count))
        subsets = subsets[subsets.any(axis=1)]
    means = np.sort(subsets @ values / subsets.sum(axis=1))
    outside = int(TAIL * (len(means) + 1))
    return float(means[outside - 1]), float(means[-outside])


def _skewness(values: Floats) -> float:
    count, spread = len(values), values.std(ddof=1)
    if count < 3 or spread <= 1e-12 * np.abs(values).max():
        return 0.0
    cubes = ((values - values.mean()) / spread) ** 3
    return float(cubes.sum() * count / ((count - 1) * (count - 2)))


def _hall_reach(skew: float, quantile: float) -> float:
    """Standard errors from the mean to the end on the long side; `skew` is that of the mean.

    Hall's cubic turns back for a large skewness, so the furthest reach up to `skew` is taken.
    """
    skews = np.linspace(0.05, 1, 20) * skew
    return float(np.max(3 / skews * (1 - np.cbrt(1 - skews * (quantile + skews / 6)))))
