"""Least squares by QR, which names aliased columns and keeps its digits far from the origin."""

from functools import cached_property
from typing import Any

import numpy as np
from scipy.linalg import qr, solve_triangular
from scipy.special import fdtrc, stdtrit

from doetune.space.parameters import Floats
from doetune.space.terms import Polynomial
from doetune.surfaces.regression.expansion import Parts, expand
from doetune.surfaces.regression.experiment import Experiment
from doetune.surfaces.scores import Ints

BLOCK = -1
# A column is aliased when the earlier ones leave less than this share of its length.
ALIASED = 1e-7


def f_test(squares: Any, freedom: Any, error: Any, error_freedom: Any) -> tuple[Any, Any]:
    """F and its p for sums of squares; NaN where either side has no degree of freedom."""
    with np.errstate(all="ignore"):
        ratio = np.divide(squares, freedom) / np.divide(error, error_freedom)
    ratio = np.where(np.minimum(freedom, error_freedom) > 0, np.maximum(ratio, 0), np.nan)[()]
    return ratio, fdtrc(freedom, error_freedom, ratio)


def t_limit(freedom: float, alpha: float = 0.05) -> float:
    """The size of Student's t that is significant, on either side."""
    return float(-stdtrit(freedom, alpha / 2))


class Basis:
    """A model's columns at an experiment's runs, decomposed: the intercept, blocks, then terms.

    Factors whose data lie far from coded 0 are centred inside, where hierarchy allows it;
    `to_coded` turns the coefficients of those inner columns into coded ones.

    Attributes
    ----------
    owners
        For each column that was kept, the position of its term, or `BLOCK`.
    aliased
        For each column that was not, the columns that it cannot be told from.
    """

    def __init__(self, experiment: Experiment, model: Polynomial) -> None:
        self.experiment, self.model = experiment, model
        extra = range(experiment.block_count - 1)
        labels = experiment.block_labels or extra
        parts = [(), *((("", at),) for at in extra), *model.parts[1:]]
        names = [f"{experiment.block_name}[{labels[at]}]" for at in extra]
        names = [model.columns[0], *names, *model.columns[1:]]
        owners = np.concatenate([[0], np.full(len(extra), BLOCK), model.owners[1:]])
        self._kept: Ints | slice = slice(None)
        self.aliased: dict[str, list[str]] = {}
        self._decompose(parts)
        sizes = np.linalg.norm(self.r, axis=0)
        if len(self.r) < len(parts) or (np.abs(np.diag(self.r)) <= ALIASED * sizes).any():
            self._kept = kept = _independent(self.r)
            unit = self.r / np.where(sizes > 0, sizes, 1)
            lost = np.setdiff1d(np.arange(len(parts)), kept)
            shares = np.abs(np.linalg.lstsq(unit[:, kept], unit[:, lost])[0]).T
            for column, own in zip(lost, shares, strict=True):
                self.aliased[names[column]] = [names[at] for at in kept[own > 1e-6]]
            parts, names = [parts[at] for at in kept], [names[at] for at in kept]
            self._decompose(parts)
        self.parts, self.columns, self.owners = parts, names, owners[self._kept]
        self.freedom = len(self.q) - len(parts)

    def _decompose(self, parts: list[Parts]) -> None:
        experiment = self.experiment
        self._shifts = {
            name: float(levels[0] + levels[-1]) / 2
            for (name, levels), numeric in zip(
                experiment.levels.items(), experiment.numeric, strict=True
            )
            if numeric
            and len(levels)
            and abs(levels[0] + levels[-1]) > (levels[-1] - levels[0]) / 2
            and _hierarchical(parts, name)
        }
        matrix = experiment.whiten(self.rows(experiment.coded, experiment.blocks))
        self.q, self.r = qr(matrix, mode="economic", overwrite_a=True, check_finite=False)

    def rows(self, coded: Floats, blocks: Ints | None = None) -> Floats:
        """The inner columns at coded rows; without `blocks`, in the average block."""
        if self._shifts:
            shifts = np.array([self._shifts.get(name, 0) for name in self.model.space])
            coded = np.where(np.isnan(coded) & (shifts != 0), 0, coded) - shifts
        columns = self.model.matrix(coded).T
        if (count := self.experiment.block_count) > 1:
            marks = np.zeros((count, len(coded)))
            if blocks is not None:
                marks[blocks, np.arange(len(coded))] = 1
            columns = np.concatenate([columns[:1], marks[:-1] - marks[-1], columns[1:]])
        return columns[self._kept].T

    @cached_property
    def to_coded(self) -> Floats:
        return expand(self.parts, {name: (shift, 1) for name, shift in self._shifts.items()})[1]

    @cached_property
    def root(self) -> Floats:
        """The matrix whose product with its transpose is (X'X)^-1, for the inner columns."""
        return np.asarray(solve_triangular(self.r, np.eye(len(self.r))))

    @cached_property
    def leverage(self) -> Floats:
        return np.asarray(np.einsum("ij,ij->i", self.q, self.q))

    @cached_property
    def freedoms(self) -> Ints:
        """The degrees of freedom that judge each column. Features are judged on instances."""
        experiment, freedoms = self.experiment, np.full(len(self.parts), self.freedom)
        if experiment.groups is not None:
            between = [experiment.features.issuperset(dict(parts)) for parts in self.parts]
            spare = experiment.groups.max() + 1 - sum(between)
            freedoms[between] = min(max(spare, 1), self.freedom)
        return freedoms

    @cached_property
    def groups(self) -> dict[int, Ints]:
        """The columns of each term but the intercept, by the term's position."""
        owners = dict.fromkeys(self.owners[1:].tolist())
        return {owner: np.flatnonzero(self.owners == owner) for owner in owners}


def _hierarchical(columns: list[Parts], name: str) -> bool:
    """Whether each column that holds the factor is also there with one power of it less."""
    known, own = {tuple(sorted(parts)) for parts in columns}, (name, 0)
    lower = (parts[: (at := parts.index(own))] + parts[at + 1 :] for parts in known if own in parts)
    return all(parts in known for parts in lower)


def _independent(columns: Floats) -> Ints:
    """The columns that the ones before them do not span, by Gram-Schmidt done twice."""
    directions = np.zeros((len(columns), len(columns)))
    kept: list[int] = []
    for at, column in enumerate(columns.T):
        known = directions[: len(kept)]
        rest = column - (known @ column) @ known
        rest -= (known @ rest) @ known
        if (length := np.linalg.norm(rest)) > ALIASED * np.linalg.norm(column):
            directions[len(kept)] = rest / length
            kept.append(at)
        if len(kept) == len(columns):
            break
    return np.array(kept)


class Regression:
    """One response fitted on a basis.

    Attributes
    ----------
    projections
        The response along each column of Q: their squares are the sequential sums of squares.
    error
        The residual sum of squares, but at least that of rounding, so that the terms of an exact
        fit are not tested against its last bits.
    """

    def __init__(self, basis: Basis, values: Floats) -> None:
        self.basis, self.values, self.freedom = basis, values, basis.freedom
        centred = basis.experiment.whiten(values - values.mean())
        self.projections = basis.q.T @ centred
        self.residuals = centred - basis.q @ self.projections
        self.inner = solve_triangular(basis.r, self.projections)
        self.inner[0] += values.mean()
        self.total = float(centred @ centred - self.projections[0] ** 2) if np.ptp(values) else 0.0
        rounding = 4e-15 * np.abs(values).max() + 1e-13 * np.abs(centred).max()
        self.rounding = float(len(values) * rounding**2)
        self.error = max(float(self.residuals @ self.residuals), self.rounding)
        self.variance = self.error / self.freedom if self.freedom else np.nan

    @cached_property
    def coded(self) -> tuple[Floats, Floats]:
        """The coded coefficients, and the root of their covariance over the error variance."""
        return self.basis.to_coded @ self.inner, self.basis.to_coded @ self.basis.root

    def at(self, coded: Floats, blocks: Ints | None = None) -> Floats:
        return np.asarray(self.basis.rows(coded, blocks) @ self.inner)

    @cached_property
    def scatter(self) -> tuple[float, float]:
        """The variance of a run on a new instance, and its degrees of freedom by Satterthwaite."""
        experiment = self.basis.experiment
        if experiment.groups is None or not experiment.ratio:
            return self.variance, self.freedom
        share, spare = (experiment.groups.max() + 1) / len(self.values), self.basis.freedoms[0]
        between, within = experiment.ratio + share, 1 - share
        doubt = between**2 / spare + within**2 / max(self.freedom - spare, 1)
        return self.variance * (between + within), float((between + within) ** 2 / doubt)

    def partial_squares(self) -> dict[int, float]:
        """For each term, what the residual gains without its columns: Type III."""
        estimates, root = self.coded
        return {
            owner: wald(estimates[own], root[own] @ root[own].T)
            for owner, own in self.basis.groups.items()
        }


def wald(estimates: Floats, covariance: Floats) -> float:
    if len(estimates) == 1:
        return float(estimates[0] ** 2 / covariance[0, 0])
    return float(estimates @ np.linalg.solve(covariance, estimates))
