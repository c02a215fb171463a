"""Choosing a model: its order by the sequential fit summary, and its terms by elimination."""

from collections import Counter
from dataclasses import replace
from itertools import combinations
from typing import NamedTuple

import numpy as np

from doetune.errors import SpecError
from doetune.space.terms import Polynomial
from doetune.surfaces.regression.anova import (
    Merit,
    Source,
    lack_of_fit,
    merit,
    order_name,
    order_spans,
    sequential,
)
from doetune.surfaces.regression.experiment import Experiment, order_of
from doetune.surfaces.regression.least_squares import BLOCK, Basis, Regression, f_test, wald
from doetune.surfaces.regression.transform import LEAST_FREEDOM


class Candidate(NamedTuple):
    """An order of the fit summary: what it adds, and the model that has just gained it."""

    added: Source
    lack_of_fit: Source
    merit: Merit
    freedom: int
    aliased: bool
    model: Polynomial


def orders_of(model: Polynomial) -> list[str]:
    return [order_name(order_of(term)) for term in model.terms]


def aliased_orders(basis: Basis) -> set[str]:
    orders = orders_of(basis.model)
    columns = zip(basis.model.columns, basis.model.owners, strict=True)
    return {orders[owner] for name, owner in columns if name in basis.aliased}


def _up_to(model: Polynomial, order: str) -> Polynomial:
    last = max(at for at, each in enumerate(orders_of(model)) if each == order)
    return model.only(range(last + 1))


def widest(experiment: Experiment, power: int = 2) -> Basis:
    """The quadratic model that the fit summary takes apart, with the powers that levels allow.

    Where the interactions are aliased and the squares alone are not, as in a definitive screening
    design, it leaves out the interactions. Single factors go up to `power`, where they have more
    than five levels and the runs are twice the coefficients.
    """
    try:
        model = experiment.model("quadratic")
    except SpecError:  # It has too many terms.
        model = experiment.model("linear")
    bent = [term[0] for term in model.terms if order_of(term) == (2, True)]
    bent = [name for name in bent if len(experiment.levels[name]) > 5]
    higher = [(name,) * degree for degree in range(3, power + 1) for name in bent]
    if 2 * (len(model.parts) + len(higher)) <= len(experiment.coded):
        model = replace(model, terms=(*model.terms, *higher))
    basis = Basis(experiment, model := experiment.supported(model))
    if "2fi" in aliased_orders(basis) and "quadratic" in (orders := orders_of(model)):
        pure = Basis(experiment, model.only(at for at, o in enumerate(orders) if o != "2fi"))
        if "quadratic" not in aliased_orders(pure):
            return pure
    return basis


def for_box_cox(basis: Basis) -> Basis:
    """The highest order that leaves enough residual degrees of freedom, or else the lowest."""
    chosen = None
    for order, span in order_spans(basis).items():
        if order != "blocks":
            if chosen and len(basis.q) - span.stop < LEAST_FREEDOM:
                return Basis(basis.experiment, _up_to(basis.model, chosen))
            chosen = order
    return basis


def fit_summary(fit: Regression) -> dict[str, Candidate]:
    """Each order, tested against the residual of the model that has just gained it."""
    basis = fit.basis
    rows: dict[str, Candidate] = {}
    spans, aliased = order_spans(basis), aliased_orders(basis)
    stop, spoilt = basis.experiment.block_count, False
    for order in dict.fromkeys(orders_of(basis.model)[1:]):
        span = spans.get(order, slice(stop, stop))
        stop, later = span.stop, basis.q[:, span.stop :]
        residuals = fit.residuals + later @ fit.projections[stop:]
        leverage = basis.leverage - np.einsum("ij,ij->i", later, later)
        error, freedom = max(float(residuals @ residuals), fit.rounding), len(residuals) - stop
        spoilt |= order in aliased and bool(rows)
        rows[order] = Candidate(
            sequential(fit, span, (error, freedom)),
            lack_of_fit(fit, error, freedom)[0],
            merit(fit, residuals, leverage, freedom),
            freedom,
            spoilt or order in aliased,
            _up_to(basis.model, order),
        )
    return rows


def highest_order(summary: dict[str, Candidate], alpha: float) -> str:
    """The highest order that is significant and not aliased, or else the lowest."""
    fitting = [name for name, row in summary.items() if row.added.p < alpha and not row.aliased]
    return fitting[-1] if fitting else next(iter(summary))


def eliminate(fit: Regression, alpha: float) -> tuple[Polynomial, dict[str, float]]:
    """The model after backward elimination, and the p of each term when it was removed.

    The term with the largest p above `alpha` goes, among those that no other term contains. Each
    step updates the inverse, so nothing is fitted again.
    """
    basis, model = fit.basis, fit.basis.model
    groups = {owner: own for owner, own in basis.groups.items() if owner != BLOCK}
    places = {tuple(sorted(model.terms[owner])): owner for owner in groups}
    inner = {
        owner: {places.get(part) for k in range(1, len(term)) for part in combinations(term, k)}
        for term, owner in places.items()
    }
    covered = Counter(*parts for parts in inner.values())
    estimates, root = fit.coded
    estimates, covariance = estimates.copy(), root @ root.T
    error, freedom, removed = fit.error, fit.freedom, {}
    while freedom and (free := [owner for owner in groups if not covered[owner]]):
        first, sizes = np.array([(groups[owner][0], len(groups[owner])) for owner in free]).T
        squares = estimates[first] ** 2 / covariance[first, first]
        for at in np.flatnonzero(sizes > 1):
            own = groups[free[at]]
            squares[at] = wald(estimates[own], covariance[np.ix_(own, own)])
        chances = np.nan_to_num(f_test(squares, sizes, error, freedom)[1], nan=1)
        # Of terms that tie but for rounding, the last goes, whatever the order of the rows.
        at = np.flatnonzero(chances >= chances.max() - 1e-10)[-1]
        if chances[at] <= alpha:
            break
        for column in groups.pop(free[at]):
            shares = covariance[column] / covariance[column, column]
            estimates -= shares * estimates[column]
            covariance -= np.outer(shares, covariance[column])
        covered.subtract(inner[free[at]])
        error, freedom = error + squares[at], freedom + sizes[at]
        removed[model.names[free[at]]] = float(chances[at])
    return model.only([0, *groups]), removed
