"""What any coded design can estimate, and how well, before a run is made."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd
from numpy.typing import NDArray
lazy from scipy import stats

from doetune.checks import finite
from doetune.errors import SpecError
from doetune.space import Choice
from doetune.space.coding import from_points
from doetune.space.parameters import Floats
from doetune.space.terms import Polynomial, Term
from doetune.text import some

MAX_CELLS = 50_000_000
REGION_POINTS = 10_000
TOLERANCE = 1e-9


@dataclass(frozen=True)
class Efficiency:
    """How precisely a design of n runs estimates p coefficients, with M = X'X / n.

    Attributes
    ----------
    d, a
        ``100 det(M)^(1/p)`` and ``100 p / trace(inverse(M))``. Both are 100 for an orthogonal
        two-level design. Squares and choices of over two values put the ceiling lower.
    variance
        The variance of the fitted mean, in units of the noise's, averaged over random allowed
        settings within the ranges. I-optimal designs minimise it.
    """

    d: float
    a: float
    variance: float


def independent_columns(matrix: Floats) -> list[int]:
    """The columns that are no combination of earlier ones."""
    gram = matrix.T @ matrix
    factor = np.zeros((min(matrix.shape), len(gram)))
    kept: list[int] = []
    for column, own in enumerate(gram):
        done = factor[: len(kept), column:]
        left = own[column] - done[:, 0] @ done[:, 0]
        if left > TOLERANCE * max(own[column], 1e-6) and len(kept) < len(factor):
            factor[len(kept), column:] = (own[column:] - done[:, 0] @ done) / np.sqrt(left)
            kept.append(column)
    return kept


def _columns(model: Polynomial, coded: Floats) -> Floats:
    if len(coded) * len(model.parts) > MAX_CELLS:
        raise SpecError(
            f"{len(coded):,} runs by {len(model.parts):,} coefficients make more than "
            f"{MAX_CELLS:,} numbers. Use fewer runs or a smaller model."
        )
    return model.matrix(coded)


@dataclass(frozen=True, eq=False)
class Quality:
    """Coded rows, judged for a model. `blocks` labels each row; blocks are fitted too."""

    model: Polynomial
    coded: Floats
    blocks: NDArray[np.intp] | None = None

    @cached_property
    def _labels(self) -> NDArray[np.intp]:
        """The blocks that have a column: all but the last."""
        return np.unique([0] if self.blocks is None else self.blocks)[:-1]

    @cached_property
    def _matrix(self) -> Floats:
        """The blocks' columns, centred so that they leave the intercept alone, then the model's."""
        columns = _columns(self.model, self.coded)
        if self.blocks is None:
            return columns
        marks = self.blocks[:, None] == self._labels
        return np.hstack([marks - marks.mean(axis=0), columns])

    @cached_property
    def _kept(self) -> list[int]:
        return independent_columns(self._matrix)

    @cached_property
    def aliased(self) -> list[str]:
        """The terms that cannot be told from the blocks and the terms before them."""
        lost = np.delete(np.r_[0 * self._labels, self.model.owners], self._kept)
        return [self.model.names[term] for term in np.unique(lost)]

    @property
    def residual_df(self) -> int:
        return len(self.coded) - len(self._kept)

    @cached_property
    def _covariance(self) -> Floats:
        """Of the model's coefficients, in units of the noise's variance."""
        if self.aliased:
            raise SpecError(
                f"This design cannot estimate {some(self.aliased, 5)} apart from the other terms. "
                "Use a smaller model; aliases() says what is mixed with what."
            )
        skip = len(self._labels)
        return np.asarray(np.linalg.inv(self._matrix.T @ self._matrix)[skip:, skip:], dtype=float)

    def standard_errors(self) -> pd.Series[float]:
        """Of each coded coefficient, in standard deviations of the noise."""
        return pd.Series(np.sqrt(np.diag(self._covariance)), index=self.model.columns, name="se")

    def vif(self) -> pd.Series[float]:
        """By what factor the other columns inflate the variance of each coefficient."""
        spread = self._matrix[:, len(self._labels) :].var(axis=0) * len(self.coded)
        inflation = spread * np.diag(self._covariance)
        return pd.Series(inflation[1:], index=self.model.columns[1:], name="vif")

    def power(self, effect_size: float = 1.0, alpha: float = 0.05) -> pd.Series[float]:
        """For each term, the chance that its F test at level `alpha` finds an effect.

        `effect_size` is the term's whole swing over the ranges, in standard deviations of the
        noise. For a choice it is the difference between the two values that are hardest to tell
        apart, with the others halfway.
        """
        if finite(effect_size, "effect_size") <= 0:
            raise SpecError(f"effect_size must be positive, not {effect_size!r}.")
        if not 0 < finite(alpha, "alpha") < 1:
            raise SpecError(f"alpha must lie between 0 and 1, not {alpha!r}.")
        covariance = self._covariance
        if not self.residual_df:
            raise SpecError(
                f"The model uses up all {len(self.coded)} runs, so no degree of freedom is left to "
                "test with. Add replicates or centre runs, or use a smaller model."
            )
        shifts = []
        for at, term in enumerate(self.model.terms[1:], start=1):
            own = np.flatnonzero(self.model.owners == at)
            shifts.append(self._unit_shift(term, covariance[np.ix_(own, own)]))
        # Far beyond a power of 1, the noncentral distribution no longer converges.
        shift = np.minimum(np.array(shifts) * min(effect_size, 1e9) ** 2, 1e8)
        df = np.bincount(self.model.owners)[1:], self.residual_df
        chance = stats.ncf.sf(stats.f.isf(alpha, *df), *df, np.maximum(shift, 1e-12))
        return pd.Series(chance, index=self.model.names[1:], name="power")

    def _unit_shift(self, term: Term, covariance: Floats) -> float:
        """The least noncentrality that a swing of 1 in a term gives."""
        parameters = [self.model.space[name] for name in reversed(term)]
        widths = [each.count - 1 for each in parameters if isinstance(each, Choice)]
        forms = np.linalg.inv(covariance)[None]
        for width in widths:
            # Each pair of values in turn is 1 and -1. The last value has no coefficient.
            rest = forms.shape[1] // width
            split = forms.reshape(-1, width, rest, width, rest).transpose(1, 3, 0, 2, 4)
            split = np.pad(split, [(0, 1), (0, 1), (0, 0), (0, 0), (0, 0)])
            a, b = np.triu_indices(width + 1, k=1)
            forms = (split[a, a] + split[b, b] - split[a, b] - split[b, a]).reshape(-1, rest, rest)
        swing = 2 if any(term.count(name) % 2 for name in term) else 1
        return float(forms.min()) / swing**2

    def efficiency(self) -> Efficiency:
        scaled = self._covariance * len(self.coded)
        space = self.model.space
        region = from_points(space, space.sample(REGION_POINTS, np.random.default_rng(0)))
        columns = self.model.matrix(region)
        return Efficiency(
            d=100 * float(np.exp(-np.linalg.slogdet(scaled)[1] / len(scaled))),
            a=100 * len(scaled) / float(np.trace(scaled)),
            variance=float(((columns @ self._covariance) * columns).sum(axis=1).mean()),
        )

    def aliases(self, among: Polynomial | None = None) -> pd.DataFrame:
        """What each estimate holds besides its own coefficient: `weight` times that of `alias`.

        The aliases are the model's own columns that cannot be estimated, and the other terms of
        `among`. A weight of ±1 in a two-level design is complete confounding.
        """
        names = np.array([f"block[{label}]" for label in self._labels] + self.model.columns)
        others = np.delete(self._matrix, self._kept, axis=1)
        other_names = np.delete(names, self._kept)
        if among is not None:
            known = {tuple(sorted(term)) for term in self.model.terms}
            new = [at for at, term in enumerate(among.terms) if tuple(sorted(term)) not in known]
            extra = among.only([0, *new])
            others = np.hstack([others, _columns(extra, self.coded)[:, 1:]])
            other_names = np.append(other_names, np.array(extra.columns)[1:])
        kept = self._matrix[:, self._kept]
        weights = np.linalg.solve(kept.T @ kept, kept.T @ others).round(10)
        rows, columns = np.nonzero(np.abs(weights) > 1e-8)
        return pd.DataFrame(
            {
                "term": names[self._kept][rows],
                "alias": other_names[columns],
                "weight": weights[rows, columns],
            }
        )
