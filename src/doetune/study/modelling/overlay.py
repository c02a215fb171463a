"""Where responses keep within limits, over a plane of two factors (the paper's Figure 5)."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.special import stdtr
lazy from matplotlib.figure import Figure

from doetune.checks import finite
from doetune.errors import SpecError
from doetune.goals import Goal, Target
from doetune.runs import Config
from doetune.space import Choice
from doetune.space.coding import deactivated, uncode
from doetune.space.parameters import Floats
from doetune.surfaces.regression.surface import Fit
from doetune.text import number
lazy from doetune.report.model_figures import overlay

type Limits = Mapping[str, Sequence[float | None]]

STEPS = 61
RELIABLE = 0.95


def check_limits(limits: Limits) -> dict[str, list[float | None]]:
    checked = {}
    for name, pair in limits.items() if isinstance(limits, Mapping) else [("", None)]:
        if not isinstance(pair, list | tuple) or len(pair) != 2:
            raise SpecError(f'limits must look like {{"seconds": (None, 35)}}, not {limits!r}.')
        low, high = (
            None if end in (None, -np.inf, np.inf) else finite(end, f"A limit of {name!r}")
            for end in pair
        )
        if low is not None and high is not None and low >= high:
            raise SpecError(f"The limits of {name!r} must go from low to high, not {pair!r}.")
        checked[str(name)] = [low, high]
    return checked


def limits_of(goals: Mapping[str, Goal]) -> dict[str, list[float | None]]:
    """The limits that goals state."""
    return {
        name: list(goal.band("limit"))
        if isinstance(goal, Target)
        else [None, goal.limit][:: goal.sign]
        for name, goal in goals.items()
        if goal.limit is not None
    }


@dataclass(frozen=True, repr=False)
class Overlay:
    """A grid over two factors, with all others held at `settings`.

    Attributes
    ----------
    table
        For each point: the two factors, each limited response's prediction, whether the
        predictions `meet` all limits, the least `share` of runs that will, whether that is
        `reliable` (95%), and whether the point lies `outside` the modelled region.
    caution
        What confirmation has against the models, if anything.
    """

    axes: tuple[str, str]
    limits: dict[str, list[float | None]]
    settings: Config
    table: pd.DataFrame
    fit: Fit
    caution: str

    def __repr__(self) -> str:
        shares = self.table[["meets", "reliable"]].mean()
        limits = ", ".join(
            f"{name} {sign} {number(end)}"
            for name, ends in self.limits.items()
            for sign, end in zip((">=", "<="), ends, strict=True)
            if end is not None
        )
        return (
            f"Over {' and '.join(self.axes)}, the predictions meet the limits ({limits}) on "
            f"{shares['meets']:.0%} of the plane, and 95% of runs will on "
            f"{shares['reliable']:.0%}. {self.caution}"
        ).strip()

    def figure(self) -> Figure:
        return overlay(self)

    def save(self, path: str | os.PathLike[str]) -> Path:
        """Write the figure, as SVG, PDF or PNG by the suffix."""
        try:
            self.figure().savefig(path)
        except (OSError, ValueError) as error:
            raise SpecError(f"Cannot write {path}: {error}. Name an .svg, .pdf or .png.") from None
        return Path(path)


def _beyond(fit: Fit, rows: Floats, limit: float) -> Floats:
    """The chance that a new run's response is above `limit`."""
    if fit.transform.power != 1 and limit <= 0:
        return np.ones(len(rows))
    centre, _, deviation = fit.spread(rows)
    gap = fit.transform.direction * (centre - fit.transform.forward(np.array(limit)))
    return np.asarray(stdtr(fit.doubt.freedom, gap / np.maximum(deviation, 1e-300)))


def overlay_table(
    fits: Mapping[str, Fit], limits: dict[str, list[float | None]], axes: Sequence[str], at: Floats
) -> pd.DataFrame:
    """The chances of missing each limit are added, so `share` holds however responses depend."""
    first = next(iter(fits.values()))
    rows, table = np.tile(np.nan_to_num(at), (STEPS**2, 1)), {}
    for name, places in zip(axes, np.meshgrid(*[np.linspace(0, 1, STEPS)] * 2), strict=True):
        parameter, levels = first.space[name], first.experiment.levels[name]
        if isinstance(parameter, Choice) or len(levels) < 2:
            raise SpecError(f"An overlay needs numeric factors that vary, and {name!r} is none.")
        coded = levels[0] + places.ravel() * (levels[-1] - levels[0])
        rows[:, list(first.space).index(name)], table[name] = coded, uncode(parameter, coded)
    rows = deactivated(first.space, rows)
    meets, missing = np.ones(len(rows), dtype=bool), np.zeros(len(rows))
    for name, (low, high) in limits.items():
        table[name] = predicted = fits[name].median(rows)
        if low is not None:
            meets &= predicted >= low
            missing += 1 - _beyond(fits[name], rows, low)
        if high is not None:
            meets &= predicted <= high
            missing += _beyond(fits[name], rows, high)
    share = np.maximum(1 - missing, 0)
    marks = {"meets": meets, "share": share, "reliable": share >= RELIABLE}
    outside = first.experiment.outside(rows)
    return pd.concat([pd.DataFrame(table), pd.DataFrame(marks).assign(outside=outside)], axis=1)
