"""Which parameters move the cost, judged from runs whose settings did not depend on results.

For each parameter, a model of the *other* parameters and the instances is fitted first. What it
leaves is then tested against the parameter's slope, its curvature and its interactions. That model
never sees the parameter, so however it is chosen it cannot make an idle parameter look active.
"""

from dataclasses import dataclass
from functools import lru_cache

import numpy as np
from scipy.special import ndtr

from doetune.space import Choice, Parameter, Space
from doetune.space.parameters import Floats
from doetune.surfaces.pooled import Observations
from doetune.surfaces.regression.least_squares import f_test
from doetune.surfaces.scores import Ints, group_means, normal_scores, renumber, varying

MIN_FREEDOM = 3
MAX_ADJUSTERS = 25
MAX_PARTNERS = 50
MAX_CONTRASTS = 7
# How the 5% is shared among the tests of one parameter.
SLOPE, BEND, WAVE, INTERACTION = 0.45, 0.35, 0.05, 0.15


@dataclass(frozen=True)
class Effect:
    """`importance` is a share of the variation within instances; `p` is NaN without a test."""

    importance: float = 0.0
    p: float = np.nan


def screen(space: Space, data: Observations) -> dict[str, Effect]:
    """Test every parameter, with instances as blocks."""
    data = data.take(varying(data.costs, data.instances))
    if not len(data):
        return dict.fromkeys(space, Effect())
    blocks = renumber(data.instances)
    bases = {
        name: _basis(parameter, unit)
        for (name, parameter), unit in zip(space.items(), data.points.T, strict=True)
    }
    scales = _scales(data, blocks)
    rankings = []
    for centred in (_centred(scores, blocks) for scores in scales):
        strength = {name: ((centred @ own.columns) ** 2).sum() for name, own in bases.items()}
        rankings.append(sorted(strength, key=lambda name: -strength[name]))

    # In a wide space, most parameters leave the same others in the lead.
    @lru_cache(maxsize=8)
    def adjusted(scale: int, others: tuple[str, ...]) -> _Adjusted:
        return _Adjusted(scales[scale], blocks, [bases[name] for name in others])

    effects = {}
    for name in space:
        hidden = space.dependants(name) | {name}
        leading = [[other for other in own if other not in hidden] for own in rankings]
        fits = [adjusted(at, tuple(own[:MAX_PARTNERS])) for at, own in enumerate(leading)]
        effects[name] = _test(bases[name], min(fits, key=lambda each: each.unexplained))
    return effects


@dataclass(frozen=True)
class _Basis:
    """Contrasts of a choice, or polynomials up to the quartic; orthonormal, zero where inactive."""

    columns: Floats
    nominal: bool

    def leading(self, degree: int) -> Floats:
        """The columns that take part in interactions."""
        return self.columns[:, : MAX_CONTRASTS if self.nominal else degree]


def _basis(parameter: Parameter, unit: Floats) -> _Basis:
    nominal = isinstance(parameter, Choice) and not parameter.ordered
    active = ~np.isnan(unit)
    distinct, level = np.unique(unit[active], return_inverse=True)
    if len(distinct) < 2:
        return _Basis(np.zeros((len(unit), 0)), nominal)
    if nominal:
        raw = np.column_stack([np.ones(len(level)), np.eye(len(distinct))[level, 1:]])
    else:
        raw = np.vander(2 * unit[active] - 1, min(5, len(distinct)), increasing=True)
    columns = np.zeros((len(unit), raw.shape[1] - 1))
    columns[active] = np.linalg.qr(raw)[0][:, 1:]
    return _Basis(columns, nominal)


def _centred(columns: Floats, blocks: Ints) -> Floats:
    sums = (np.arange(blocks.max() + 1.0)[:, None] == blocks) @ columns
    return np.asarray(columns - (sums.T / np.bincount(blocks)).T[blocks])


def _scales(data: Observations, blocks: Ints) -> list[Floats]:
    """The costs on scales where effects may add up: plain, logarithmic and ranked."""

    def standard(values: Floats) -> Floats:
        gaps = _centred(values, blocks)
        spread = group_means(np.abs(gaps), blocks)[blocks]
        return np.asarray(gaps / np.where(spread > 0, spread, 1))

    plain = standard(data.costs)
    scales = [plain, normal_scores(plain)]
    if (data.costs > 0).all() or (data.costs < 0).all():
        logs = np.sign(data.costs) * np.log(np.abs(data.costs))
        scales.append(standard(logs))
    return scales


def _products(basis: _Basis, others: list[_Basis], degree: int) -> Floats:
    """Columns for the interactions of one parameter with each of some others."""
    first = basis.leading(degree)
    partners = np.hstack([first[:, :0], *(other.leading(degree) for other in others)])
    return np.asarray(first[:, :, None] * partners[:, None, :]).reshape(len(first), -1)


class _Adjusted:
    """Scores less the blocks and the strongest terms in the `ranked` others, chosen forwards."""

    def __init__(self, scores: Floats, blocks: Ints, ranked: list[_Basis]) -> None:
        self.blocks = blocks
        self.freedom = len(scores) - int(blocks.max()) - 1
        self.terms = np.zeros((len(scores), 0))
        self.residuals = _centred(scores, blocks)
        self.total = float(self.residuals @ self.residuals)
        start = np.abs(self.residuals).sum()
        self.ranked, strong = ranked, ranked[:6]
        pairs = [_products(each, strong[:at], 2) for at, each in enumerate(strong)]
        mains = np.hstack([self.terms, *(other.columns for other in ranked)])
        pool = self.clean(np.hstack([mains, *pairs]))
        # The F to enter: an interaction needs more evidence than a main effect.
        hurdle = np.where(np.arange(pool.shape[1]) < mains.shape[1], 4.0, 8.0)
        for _ in range(min(MAX_ADJUSTERS, self.freedom // 3, pool.shape[1])):
            sizes = (pool**2).sum(axis=0)
            gains = (self.residuals @ pool) ** 2 / np.where(sizes > 1e-12, sizes, np.inf)
            best = int((gains / hurdle).argmax())
            rest = self.residuals @ self.residuals - gains[best]
            if gains[best] * (self.freedom - 1) <= hurdle[best] * rest + 1e-18:
                break
            term = pool[:, best] / sizes[best] ** 0.5
            self.residuals = self.residuals - term * (term @ self.residuals)
            pool = pool - np.outer(term, term @ pool)
            self.terms = np.column_stack([self.terms, term])
            self.freedom -= 1
        self.unexplained = float(np.abs(self.residuals).sum() / (start or 1) / (self.freedom or 1))

    def clean(self, columns: Floats) -> Floats:
        """Columns less all that the blocks and the chosen terms explain."""
        centred = _centred(columns, self.blocks)
        return centred - self.terms @ (self.terms.T @ centred)

    def explained(self, columns: Floats, response: Floats) -> tuple[float, int]:
        """The sum of squares of `response` that `columns` add, and its degrees of freedom."""
        directions, sizes, _ = np.linalg.svd(self.clean(columns), full_matrices=False)
        directions = directions[:, sizes > 1e-8]
        return float(((response @ directions) ** 2).sum()), directions.shape[1]


def _test(basis: _Basis, fit: _Adjusted) -> Effect:
    own = basis.columns
    if not own.shape[1] or fit.freedom <= MIN_FREEDOM:
        return Effect()
    left = float(fit.residuals @ fit.residuals)
    if left <= 1e-16 * fit.total:
        return Effect(0.0, 1.0)
    scores = fit.clean(normal_scores(np.round(fit.residuals / left**0.5, 9)))
    total = float(scores @ scores)

    def chance(columns: Floats) -> float:
        squares, used = fit.explained(columns, scores)
        if not used or fit.freedom - used < MIN_FREEDOM:
            return np.nan
        error = max(total - squares, 1e-12 * total)
        return float(f_test(squares, used, error, fit.freedom - used)[1])

    if basis.nominal or own.shape[1] == 1:
        tests = [(1 - INTERACTION, chance(own))]
    else:
        tests = [(SLOPE, chance(own[:, :1])), (BEND, chance(own[:, 1:2])), (WAVE, chance(own))]
    products = _products(basis, fit.ranked, 1)
    crossed = fit.clean(products)
    # The variance of these sums is taken from their own terms, since noise may vary with a partner.
    spread = np.sqrt(scores**2 @ crossed**2 * len(scores) / fit.freedom)
    chances = 2 * ndtr(-np.abs(scores @ crossed) / np.where(spread > 1e-12, spread, np.inf))
    tests += [(INTERACTION / len(chances), float(chance)) for chance in chances]
    shares, p = np.array(tests).T
    if np.isnan(p).all():
        return Effect()
    shares, p = shares[~np.isnan(p)], p[~np.isnan(p)]
    order = p.argsort()
    combined = float((p[order] / np.cumsum(shares[order]) * shares.sum()).min())

    terms = np.hstack([own, products[:, chances * len(chances) < 0.05]])
    return Effect(_importance(terms, fit), min(combined, 1.0))


def _importance(terms: Floats, fit: _Adjusted) -> float:
    """The variance of the terms' fitted effect as a share of the total, less what chance gives."""
    squares, used = fit.explained(terms, fit.residuals)
    error = (fit.residuals @ fit.residuals - squares) / max(fit.freedom - used, 1)
    if squares <= used * error:
        return 0.0
    coefficients = np.linalg.lstsq(fit.clean(terms), fit.residuals, rcond=1e-6)[0]
    effect = _centred(terms, fit.blocks) @ coefficients
    return min(float(effect @ effect * (1 - used * error / squares) / fit.total), 1.0)
