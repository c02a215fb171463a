"""Analysis of variance, and the figures of merit of a fit. Rows are plain, for strategies too."""

from itertools import groupby
from typing import NamedTuple

import numpy as np

from doetune.space.parameters import Floats
from doetune.surfaces.regression.experiment import Experiment, order_of
from doetune.surfaces.regression.least_squares import BLOCK, Basis, Regression, f_test

ORDER_NAMES = {
    (1, False): "linear",
    (2, True): "quadratic",
    (3, True): "cubic",
    (4, True): "quartic",
}


class Source(NamedTuple):
    """A row of an ANOVA table."""

    df: int
    ss: float
    ms: float
    F: float = np.nan
    p: float = np.nan


def source(squares: float, freedom: int, against: tuple[float, int] = (0, 0)) -> Source:
    """A row, tested against the sum of squares and degrees of freedom of an error."""
    ratio, p = f_test(squares, freedom, *against)
    return Source(freedom, squares, squares / freedom if freedom else np.nan, ratio, p)


def order_name(order: tuple[int, bool]) -> str:
    degree, powers = order
    return ORDER_NAMES.get(order, f"degree {degree}" if powers else f"{degree}fi")


def lack_of_fit(fit: Regression, error: float, freedom: int) -> tuple[Source, Source]:
    """A residual split into lack of fit, and the pure error that it is tested against."""
    pure, pure_freedom = fit.basis.experiment.pure_error(fit.values)
    lack = max(error - pure, 0) if freedom > pure_freedom else 0
    against = max(pure, fit.rounding), pure_freedom
    return source(lack, freedom - pure_freedom, against), source(pure, pure_freedom)


def _closing_rows(fit: Regression) -> dict[str, Source]:
    rows = {"Residual": source(fit.error, fit.freedom)}
    lack, pure = lack_of_fit(fit, fit.error, fit.freedom)
    if pure.df:
        rows |= {"Lack of fit": lack, "Pure error": pure}
    return rows | {"Total": source(fit.total, len(fit.values) - 1)}


def by_term(fit: Regression) -> list[tuple[str, Source]]:
    """The model, then each term's Type III test. Blocks count as a term."""
    basis, against = fit.basis, (fit.error, fit.freedom)
    rows = [("Model", source(float((fit.projections[1:] ** 2).sum()), len(fit.inner) - 1, against))]
    for owner, squares in fit.partial_squares().items():
        name = basis.experiment.block_name if owner == BLOCK else basis.model.names[owner]
        freedom = int(basis.freedoms[(columns := basis.groups[owner])[0]])
        error = fit.error * freedom / max(fit.freedom, 1), freedom
        rows.append((name, source(squares, len(columns), error)))
    return [*rows, *_closing_rows(fit).items()]


def order_spans(basis: Basis) -> dict[str, slice]:
    """The columns of the blocks and of each order."""
    names = [
        "blocks" if owner == BLOCK else order_name(order_of(basis.model.terms[owner]))
        for owner in basis.owners[1:]
    ]
    spans, start = {}, 1
    for name, members in groupby(names):
        spans[name] = slice(start, start := start + len(list(members)))
    return spans


def sequential(fit: Regression, span: slice, against: tuple[float, int]) -> Source:
    added = fit.projections[span]
    return source(float(added @ added), len(added), against)


def by_order(fit: Regression) -> list[tuple[str, Source]]:
    """Sequential sums of squares, each tested against the whole model's residual."""
    spans = order_spans(fit.basis).items()
    rows = [(name, sequential(fit, span, (fit.error, fit.freedom))) for name, span in spans]
    return [*rows, *_closing_rows(fit).items()]


def planarity(experiment: Experiment, values: Floats) -> dict[str, Source]:
    """Whether a plane will do: the tests for `interaction` and for `curvature`.

    Each takes all of its kind that the runs can estimate, which for a factorial with centre runs
    is one degree of freedom of curvature. The error is pure error, or else the residual.
    """
    fit = Regression(Basis(experiment, experiment.model("quadratic")), values)
    pure, freedom = experiment.pure_error(values)
    against = (max(pure, fit.rounding), freedom) if freedom else (fit.error, fit.freedom)
    spans = order_spans(fit.basis)
    kinds = {"interaction": "2fi", "curvature": "quadratic"}
    return {kind: sequential(fit, spans.get(o, slice(0)), against) for kind, o in kinds.items()}


class Merit(NamedTuple):
    residual_sd: float
    r2: float
    adjusted_r2: float
    predicted_r2: float
    press: float


def merit(fit: Regression, residuals: Floats, leverage: Floats, freedom: int) -> Merit:
    """The figures for the residuals of `fit` or a smaller model. A leverage of 1 voids PRESS."""
    error, total = float(residuals @ residuals), fit.total or np.nan
    variance = error / freedom if freedom else np.nan
    press = np.nan if leverage.max() > 1 - 1e-9 else ((residuals / (1 - leverage)) ** 2).sum()
    adjusted = 1 - variance / total * (len(residuals) - 1)
    return Merit(variance**0.5, 1 - error / total, adjusted, float(1 - press / total), float(press))
