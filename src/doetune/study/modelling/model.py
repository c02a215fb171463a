"""The answers of a model study. Each is computed from the stored runs when first asked for."""

import warnings
from collections.abc import Mapping
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from doetune.errors import DoetuneWarning, SpecError, StoreError, suggest
from doetune.goals import Goal, Maximize, Minimize, goal_from_json
from doetune.runs import Config, Run
from doetune.space import Choice
from doetune.space.cells import coded_rows, one_row
from doetune.space.coding import natural_columns, to_configs
from doetune.space.parameters import Floats
from doetune.store.record import Record
from doetune.study.deviation import look_up
from doetune.study.modelling import advice
from doetune.study.modelling.advice import Recommendation
from doetune.study.modelling.confirmation import Verdict, judge
from doetune.study.modelling.factors import (
    coded_runs,
    features_of,
    joined,
    response_names,
    response_values,
)
from doetune.study.modelling.overlay import Limits, Overlay, check_limits, limits_of, overlay_table
from doetune.study.planner import one_thread
from doetune.study.stored import StoredStudy
from doetune.surfaces.regression.experiment import Experiment
from doetune.surfaces.regression.fitting import fit_experiment
from doetune.surfaces.regression.optimum import Preference, optimum_at, search_for
from doetune.surfaces.regression.surface import Fit
lazy from doetune.study.modelling.exported import model_json

FAILURES = "failure rate"
HIGHEST_POWER = 4
KINDS = {"train": "the design's instances", "held-out": "new instances", "test": "test instances"}


class Model(StoredStudy):
    """Surfaces of the responses in the parameters and the features, and what they advise."""

    def __init__(self, record: Record) -> None:
        super().__init__(record)
        assert record.setup.model is not None
        self.features = features_of(record.setup)
        self.factors = joined(self.space, self.features)
        self._stated = {n: goal_from_json(g) for n, g in record.setup.model["goals"].items()}
        self.limits = limits_of(self._stated) | record.setup.model["limits"]

    def _fit(self, name: str, runs: list[Run], values: Floats, transform: str = "auto") -> Fit:
        setup, known = self.record.setup, ~np.isnan(values)
        used = [run for run, has in zip(runs, known, strict=True) if has]
        instances = [f"{run.call.instance} {setup.instance_name(run.call)}" for run in used]
        experiment = Experiment(
            self.factors,
            coded_runs(setup, self.factors, used),
            np.zeros(len(used), dtype=np.intp),
            groups=np.unique(instances, return_inverse=True)[1],
            features=frozenset(self.features),
            ignored=frozenset(self.record.state.trace.get("dropped", ())),
        )
        rows = pd.Index([run.number for run in used], name="run")
        power = HIGHEST_POWER if transform == "auto" else 2
        with one_thread():
            fit = fit_experiment(
                experiment, values[known], name, rows, transform=transform, power=power
            )
        fit.left_out = [run.number for run, has in zip(runs, known, strict=True) if not has]
        return fit

    @cached_property
    def fits(self) -> dict[str, Fit]:
        """A surface for each response, and one for the failure rate if it follows the factors."""
        runs = [run for run in self.searched if not run.control]
        if not any(run.ok for run in runs):
            raise StoreError("No run of this study has succeeded yet, so it has no model.")
        columns = {n: response_values(runs, n) for n in response_names(self.record.setup, runs)}
        given = [name for name, values in columns.items() if not np.isnan(values).all()]
        for name in columns.keys() - given:
            raise SpecError(f"No run gave the response {name!r}. {suggest(name, given)}")
        fits = {name: self._fit(name, runs, values) for name, values in columns.items()}
        failed = np.array([run.failed for run in runs], dtype=float)
        if failed.sum() >= 3 and (rate := self._fit(FAILURES, runs, failed, "none")).terms:
            rate.is_rate = True
            fits[FAILURES] = rate
        return fits

    @cached_property
    def goals(self) -> dict[str, Goal]:
        goals = self._stated or dict.fromkeys(self.fits, Minimize())
        weight = sum(goal.weight for name, goal in goals.items() if name != FAILURES)
        failing = {FAILURES: Minimize(ideal=0, limit=0.25, weight=weight)}
        return goals | failing if FAILURES in self.fits else goals

    @cached_property
    def confirmation_runs(self) -> pd.DataFrame:
        """For each response and fresh run: its `setting`, the `actual` value and the prediction."""
        setup = self.record.setup
        runs = [run for run in self.made if run.call.phase == "validation" and not run.control]
        coded = coded_runs(setup, self.factors, runs)
        about = {
            "instances": [
                KINDS["held-out" if run.call.generated else setup.instances[run.call.instance].role]
                for run in runs
            ],
            "setting": pd.factorize(pd.Index([str(replace(run.call, seed=0)) for run in runs]))[0],
        }
        parts = [
            pd.DataFrame(about | {"response": name, "actual": response_values(runs, name)} | own)
            for name, fit in self.fits.items()
            if name != FAILURES and (own := fit.intervals(coded))
        ]
        return pd.concat(parts, ignore_index=True).dropna(subset="actual")

    @cached_property
    def confirmation(self) -> pd.DataFrame:
        """By response and kind of instance, the fields of a `Verdict`."""
        groups = self.confirmation_runs.groupby(["response", "instances"], sort=False)
        rows = [
            (name, kind, *judge(own, -1 if isinstance(self.goals.get(str(name)), Maximize) else 1))
            for (name, kind), own in groups
        ]
        table = pd.DataFrame(rows, columns=["response", "instances", *Verdict._fields])
        return table.set_index(["response", "instances"])

    @cached_property
    def confirmed(self) -> dict[str, bool | None]:
        """By response: False if it failed on any kind of instance, None if it was not judged."""
        verdicts = self.confirmation["confirmed"].dropna().astype(bool).groupby("response").all()
        return {name: bool(verdicts[name]) if name in verdicts else None for name in self.fits}

    @cached_property
    def caution(self) -> str:
        """What confirmation has against the models, if anything."""
        return " ".join(
            f"The model of {row.response!r} FAILED confirmation: its 95% intervals held "
            f"{row.coverage:.0%} of {row.runs} runs on {row.instances}."
            for row in self.confirmation.reset_index().itertuples()
            if row.confirmed is False
        )

    def _warned(self) -> str:
        if self.caution:
            warnings.warn(self.caution, DoetuneWarning, stacklevel=3)
        return self.caution

    def predict(self, points: Any) -> pd.DataFrame:
        """Predictions for a table of parameters and features, or for one dict of them.

        Under each response stand the columns of `Fit.predict`, for a run on a new instance, and
        whether its model is `confirmed`.
        """
        self._warned()
        parts = {
            n: fit.predict(points).assign(confirmed=self.confirmed[n])
            for n, fit in self.fits.items()
        }
        return pd.concat(parts, axis=1)

    def _features(self, given: Mapping[str, Any]) -> Floats:
        """One coded row, from the features' values or the name of an `instance` in the table."""
        given = dict(given)
        if (name := given.pop("instance", None)) is not None:
            known = {str(i.name): i.features for i in self.record.setup.instances if i.features}
            by_file = {Path(key).name: own for key, own in known.items()}
            if (found := look_up(by_file | known, name)) is None:
                hint = suggest(name, known) if known else "Give the features' values."
                raise SpecError(f"No instance in the study's table is called {name!r}. {hint}")
            given = found | given
        for name in given.keys() - self.features.keys():
            raise SpecError(f"{name!r} is not a feature. {suggest(name, self.features)}")
        for name, each in self.features.items():
            if name not in given and each.count > 1 and not each.when:
                raise SpecError(f"The feature {name!r} has no value. Add {name}=VALUE.")
        return coded_rows(self.features, one_row(given, "feature")).ravel()

    @cached_property
    def _middle(self) -> Floats:
        grid = advice.feature_grid(self.features)
        return np.asarray(grid[np.abs(np.nan_to_num(grid)).sum(axis=1).argmin()])

    def _search(self, features: Floats, goals: Mapping[str, Goal] | None = None) -> Any:
        preference = Preference(list(self.fits.values()), goals or self.goals)
        fixed = to_configs(self.features, np.nan_to_num(features)[None])[0]
        return preference, *search_for(preference, fixed)

    def _advise(self, features: Floats, grid: Floats | None = None) -> Recommendation:
        preference, search, idle = self._search(features)
        with one_thread():
            search = search if grid is None else advice.over_grid(search, preference, grid)
            row = search.best(np.random.default_rng([self.record.setup.seed, 0, 7]))
        best = optimum_at(row, list(self.fits.values()), preference, idle)
        return Recommendation(
            {name: value for name, value in best.settings.items() if name in self.space},
            to_configs(self.features, features[None])[0],
            best.responses.assign(confirmed=pd.Series(self.confirmed, dtype=object)),
            best.desirability,
            best.goals,
            idle,
            bool(best.responses["outside"].any()),
            self.caution,
        )

    @cached_property
    def grid(self) -> list[Recommendation]:
        """For each combination of low, middle and high features: the paper's Table 4."""
        return [self._advise(row) for row in advice.feature_grid(self.features)]

    @cached_property
    def overall(self) -> Recommendation:
        """The settings with the highest geometric mean of desirability over that grid.

        Combinations at which no setting meets the limits are left out of the mean.
        """
        grid = advice.feature_grid(self.features)
        possible = np.array([each.desirability > 0 for each in self.grid])
        return self._advise(self._middle, grid[possible] if possible.any() else grid)

    def recommend(self, /, **features: Any) -> Recommendation:
        """The best settings for these features, for an ``instance=`` of the table, or overall."""
        self._warned()
        return self._advise(self._features(features)) if features else self.overall

    def tradeoff(self, first: str, second: str, /, **features: Any) -> pd.DataFrame:
        """Settings that no other should beat on both responses; by default at mid-features."""
        goals = {name: self.goals.get(name, Minimize()) for name in (first, second)}
        if len(goals) < 2:
            raise SpecError(f"A trade-off needs two responses, not {first!r} twice.")
        self._warned()
        preference, search, _ = self._search(
            self._features(features) if features else self._middle, goals
        )
        rows = advice.front(search, preference, np.random.default_rng(self.record.setup.seed))
        predicted = {name: self.fits[name].median(rows) for name in goals}
        settings = natural_columns(self.space, rows[:, : len(self.space)])
        return pd.concat([pd.DataFrame(settings), pd.DataFrame(predicted)], axis=1)

    def overlay(
        self,
        x: str | None = None,
        y: str | None = None,
        *,
        limits: Limits | None = None,
        settings: Mapping[str, Any] | None = None,
    ) -> Overlay:
        """Where the responses keep within `limits`, by default the study's, over two features.

        The other factors stand at the overall settings and the middle features, or as `settings`
        says. Either axis may also be a parameter.
        """
        checked = self.limits if limits is None else check_limits(limits)
        if not checked:
            raise SpecError('An overlay needs limits, such as limits={"seconds": (None, 35)}.')
        for name in checked.keys() - self.fits.keys():
            raise SpecError(
                f"There is a limit on {name!r}, but no model. {suggest(name, self.fits)}"
            )
        for name in {x, y, *(settings or ())} - {None, *self.factors}:
            raise SpecError(f"{name!r} is not a factor. {suggest(name, self.factors)}")
        numeric = [
            n for n in [*self.features, *self.space] if not isinstance(self.factors[n], Choice)
        ]
        axes = list(dict.fromkeys(filter(None, [x, y, *numeric])))[:2]
        if len(axes) < 2:
            raise SpecError("An overlay needs two numeric factors.")
        held: Config = to_configs(self.features, self._middle[None])[0] | dict(settings or {})
        if any(name not in held and not each.when for name, each in self.space.items()):
            held = self.overall.settings | held
        at = coded_rows(self.factors, one_row(held, "setting"))[0]
        table = overlay_table(self.fits, checked, axes, at)
        held = {name: value for name, value in held.items() if name not in axes}
        first = next(iter(self.fits.values()))
        return Overlay((axes[0], axes[1]), checked, held, table, first, self._warned())

    def to_json(self) -> dict[str, Any]:
        """The models in a form that another program can evaluate."""
        return model_json(self)
