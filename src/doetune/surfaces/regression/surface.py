"""A fitted response surface as users see it: tables, predictions and paths."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Literal

import numpy as np
import pandas as pd
from scipy.special import stdtr, stdtrit
lazy from matplotlib.figure import Figure

from doetune.errors import SpecError, suggest
from doetune.shown import Reported
from doetune.space import Choice, Space
from doetune.space.cells import as_table, coded_rows, column_of, fault, find_column
from doetune.space.coding import middle_and_half
from doetune.space.parameters import Floats
from doetune.space.terms import term_name
from doetune.surfaces.regression import anova, diagnostics, paths
from doetune.surfaces.regression.expansion import expand
from doetune.surfaces.regression.experiment import Experiment
from doetune.surfaces.regression.least_squares import BLOCK, Regression
from doetune.surfaces.regression.lenth import Lenth, lenth
from doetune.surfaces.regression.selection import Candidate
from doetune.surfaces.regression.transform import BoxCox, Transform
from doetune.surfaces.regression.variance import Doubt, doubt_of
from doetune.surfaces.scores import Ints
lazy from doetune.report.surface_figures import plot

type PlotKind = Literal[
    "pareto", "half-normal", "main-effects", "interaction", "contour", "diagnostics", "box-cox"
]

RADII = (0, 0.5, 1, 1.5, 2, 2.5)


def _sources(rows: Iterable[tuple[str, anova.Source]]) -> pd.DataFrame:
    names, sources = zip(*rows, strict=True)
    return pd.DataFrame(sources, index=pd.Index(names, name="source"))


@dataclass(eq=False, repr=False)
class Fit(Reported):
    """A response surface. Its tables are on the scale of `transform`; predictions are natural.

    Attributes
    ----------
    rows
        The labels of the table's rows that were fitted, and `observed` their natural responses.
    order
        The order that the fit summary chose, or None for a model that was given.
    aliased
        Each column that could not be estimated, with those that it cannot be told from.
    removed
        Each term that was eliminated, in turn, with its p at the time.
    left_out, dropped
        The rows without a response, and the outliers that were dropped on request.
    is_rate
        Whether the response is 0 or 1, and the surface its mean: that has no run's interval.
    """

    response: str
    rows: pd.Index[Any]
    observed: Floats
    transform: Transform
    regression: Regression
    box_cox: BoxCox | None
    candidates: dict[str, Candidate]
    order: str | None
    aliased: dict[str, list[str]]
    removed: dict[str, float]
    before_removal: Regression
    left_out: list[Any] = field(default_factory=list)
    dropped: list[Any] = field(default_factory=list)
    is_rate: bool = False

    def __post_init__(self) -> None:
        fit, basis = self.regression, self.regression.basis
        self.experiment: Experiment = basis.experiment
        self.space: Space = basis.experiment.space
        self.terms = [basis.model.names[owner] for owner in basis.groups if owner != BLOCK]
        used = {name for parts in basis.parts for name, _ in parts}
        self.factors = [name for name in self.space if name in used]
        self.df_residual = fit.freedom
        figures = anova.merit(fit, fit.residuals, basis.leverage, fit.freedom)
        self.residual_sd, self.r2, self.adjusted_r2, self.predicted_r2, self.press = figures

    def _estimates(self, names: list[str], estimates: Floats, root: Floats) -> pd.DataFrame:
        errors = np.linalg.norm(root, axis=1) * self.regression.variance**0.5
        t = estimates / np.where(errors > 0, errors, np.nan)
        freedoms = np.full(len(names), self.df_residual)
        freedoms[: len(self.regression.inner)] = self.regression.basis.freedoms
        margin = stdtrit(freedoms, 0.975) * errors
        table = {"estimate": estimates, "se": errors, "t": t}
        table |= {"p": 2 * stdtr(freedoms, -np.abs(t))}
        table |= {"low": estimates - margin, "high": estimates + margin}
        return pd.DataFrame(table, index=pd.Index(names, name="term"))

    @cached_property
    def unreduced(self) -> Fit:
        """The fit before any term was removed."""
        return replace(self, regression=self.before_removal, removed={}) if self.removed else self

    @cached_property
    def coefficients(self) -> pd.DataFrame:
        """In coded units: `estimate`, `se`, `t`, `p`, and the 95% interval `low` to `high`."""
        return self._estimates(self.regression.basis.columns, *self.regression.coded)

    @cached_property
    def natural_coefficients(self) -> pd.DataFrame:
        """The same surface in the factors' own units, or their natural logs for log ranges."""
        basis = self.regression.basis
        ranges = {name: each for name, each in self.space.items() if not isinstance(each, Choice)}
        columns, matrix = expand(basis.parts, {n: middle_and_half(r) for n, r in ranges.items()})

        def label(name: str, level: int) -> str:
            if isinstance(parameter := self.space[name], Choice):
                return f"{name}[{parameter.values[level]}]"
            return f"log({name})" if parameter.log else name

        blocks = self.experiment.block_count
        names = [term_name(tuple(label(*part) for part in parts)) for parts in columns[blocks:]]
        estimates, root = self.regression.coded
        return self._estimates(basis.columns[:blocks] + names, matrix @ estimates, matrix @ root)

    @cached_property
    def effects(self) -> pd.Series[float]:
        """Twice each coded coefficient: for a factor, the change from one end to the other."""
        return 2 * self.coefficients["estimate"].iloc[self.experiment.block_count :].rename(
            "effect"
        )

    @cached_property
    def anova(self) -> pd.DataFrame:
        """Type III tests by term, with lack of fit and pure error: `df`, `ss`, `ms`, `F`, `p`."""
        return _sources(anova.by_term(self.regression))

    @cached_property
    def anova_by_order(self) -> pd.DataFrame:
        """Sequential tests of the blocks and of each order, against the model's residual."""
        return _sources(anova.by_order(self.regression))

    @cached_property
    def planarity(self) -> pd.DataFrame:
        """The tests for `interaction` and `curvature`, whatever the model."""
        return _sources(anova.planarity(self.experiment, self.regression.values).items())

    @cached_property
    def fit_summary(self) -> pd.DataFrame:
        """For each order before any term was removed: its test, lack of fit and R2."""
        rows = {
            order: each.added._asdict()
            | {"df_residual": each.freedom, "lack_of_fit_p": each.lack_of_fit.p}
            | each.merit._asdict()
            | {"aliased": each.aliased}
            for order, each in self.candidates.items()
        }
        return pd.DataFrame.from_dict(rows, orient="index").rename_axis("order")

    @cached_property
    def lenth(self) -> Lenth | None:
        """Lenth's test of all effects, if the corner runs are an orthogonal two-level design."""
        return lenth(self.experiment, self.regression.values)

    @property
    def unreplicated(self) -> bool:
        """Whether too few runs are replicates, or left over from a model with interactions."""
        pure = self.experiment.pure_error(self.regression.values)[1]
        crossed = any(len(parts) > 1 for parts in self.before_removal.basis.parts)
        return max(pure, self.before_removal.freedom * crossed) < 3

    @cached_property
    def diagnostics(self) -> pd.DataFrame:
        """By row: residuals, leverage, Cook's distance, DFFITS, and whether it is an `outlier`."""
        columns = diagnostics.influence(self.regression)
        beyond = np.abs(columns["externally_studentized"]) > self.outlier_limit
        return pd.DataFrame(columns | {"outlier": beyond}, index=self.rows)

    @cached_property
    def dfbetas(self) -> pd.DataFrame:
        external = self.diagnostics["externally_studentized"].to_numpy()
        changes = diagnostics.dfbetas(self.regression, external)
        return pd.DataFrame(changes, self.rows, self.regression.basis.columns, copy=False)

    @property
    def outlier_limit(self) -> float:
        return diagnostics.outlier_limit(self.regression)

    @property
    def outliers(self) -> list[Any]:
        """The rows whose externally studentized residuals pass Bonferroni's 5% limit."""
        return list(self.rows[self.diagnostics["outlier"].to_numpy()])

    @cached_property
    def doubt(self) -> Doubt:
        return doubt_of(self.regression)

    def median(self, coded: Floats) -> Floats:
        """The prediction at coded rows, in natural units and the average block."""
        return self.transform.backward(self.regression.at(coded))

    def spread(self, coded: Floats, blocks: Ints | None = None) -> tuple[Floats, Floats, Floats]:
        """On the model's scale: the prediction, its standard error, and that of one new run."""
        fit, basis = self.regression, self.regression.basis
        rows = basis.rows(coded, blocks)
        centre, scatter = rows @ fit.inner, self.doubt.scatter
        doubt = ((rows @ self.doubt.root) ** 2).sum(axis=1) + self.doubt.misfit
        if blocks is None:
            shifts = fit.inner[1 : self.experiment.block_count]
            scatter += (shifts @ shifts + shifts.sum() ** 2) / self.experiment.block_count
        return centre, np.sqrt(doubt), np.sqrt(doubt + scatter)

    def intervals(
        self, coded: Floats, blocks: Ints | None = None, level: float = 0.95
    ) -> dict[str, Any]:
        """The columns of `predict`, at coded rows."""
        centre, mean, run = self.spread(coded, blocks)
        reach = stdtrit(self.doubt.freedom, (1 + level) / 2) * self.transform.direction
        run, mean = reach * run, reach * mean
        ends = {"fit": 0, "low": -run, "high": run, "fit_low": -mean, "fit_high": mean}
        table = {name: self.transform.backward(centre + step) for name, step in ends.items()}
        if self.is_rate:
            table |= {"low": table["fit_low"], "high": table["fit_high"]}
            table = {name: np.clip(values, 0, 1) for name, values in table.items()}
        return table | {"outside": self.experiment.outside(coded)}

    def predict(self, points: Any, *, level: float = 0.95) -> pd.DataFrame:
        """Predictions in natural units, for a table of points or one dict.

        `fit` is the median response. `low` to `high` is the prediction interval for one new run,
        and `fit_low` to `fit_high` the confidence interval of `fit`. `outside` marks points beyond
        the runs. Without the block column, the run is taken to fall in any of the blocks.
        """
        if not isinstance(level, float) or not 0 < level < 1:
            raise SpecError(f"level must be a share such as 0.95, not {level!r}.")
        table, experiment, blocks = as_table(points, "points"), self.experiment, None
        coded = coded_rows(self.space, table, optional=self.space.keys() - set(self.factors))
        labels = experiment.block_labels
        if labels and find_column(table.columns, experiment.block_name) is not None:
            column = column_of(table, experiment.block_name)
            blocks = pd.Index(labels).get_indexer(pd.Index(column))
            for row in np.flatnonzero(blocks < 0):
                label = column.iloc[row]
                raise fault(column, row, f"{label!r} is no block. {suggest(label, labels)}")
        return pd.DataFrame(self.intervals(coded, blocks, level), index=table.index)

    def steepest(
        self,
        radii: Iterable[float] = RADII,
        *,
        maximize: bool = False,
        fixed: Mapping[str, Any] | None = None,
    ) -> pd.DataFrame:
        """Settings and predictions along the steepest descent from the centre, by coded radius."""
        return paths.path(self, radii, maximize, fixed, straight=True)

    def ridge(
        self,
        radii: Iterable[float] = RADII,
        *,
        maximize: bool = False,
        fixed: Mapping[str, Any] | None = None,
    ) -> pd.DataFrame:
        """The best settings at each coded radius from the centre, on a second-order surface."""
        return paths.path(self, radii, maximize, fixed, straight=False)

    def canonical(self, *, fixed: Mapping[str, Any] | None = None) -> paths.Canonical:
        """The stationary point of a second-order surface, and its kind."""
        return paths.canonical(self, fixed)

    def plot(self, kind: PlotKind, *factors: str) -> Figure:
        """A matplotlib figure. `interaction` and `contour` take two factors."""
        return plot(self, kind, *factors)
