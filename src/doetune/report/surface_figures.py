"""Figures of a fitted surface: its effects, and slices through it in natural units."""

from collections.abc import Sequence
from typing import Any, get_args

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from scipy.special import ndtri, stdtrit

from doetune.errors import SpecError, suggest
from doetune.report import diagnostic_figures
from doetune.report.drawing import (
    AMBER,
    BLUE,
    GREY,
    PANEL_WIDTH,
    RED,
    WIDTH,
    label,
    new_axes,
    pareto,
    styled,
)
from doetune.space import Choice, Int
from doetune.space.coding import choice_levels, uncode
from doetune.space.parameters import Floats
from doetune.surfaces.regression.surface import Fit, PlotKind
from doetune.text import number

PANEL = (PANEL_WIDTH, 2.6)
MOST_LEVELS = 8
KINDS = get_args(PlotKind.__value__)


def plot(fit: Fit, kind: str, *factors: str) -> Figure:
    if kind not in KINDS:
        raise SpecError(f"The plot {kind!r} is unknown. {suggest(kind, KINDS)}")
    for name in factors:
        if name not in fit.space:
            raise SpecError(f"{name!r} is not a factor. {suggest(name, fit.space)}")
    if kind in ("interaction", "contour"):
        if len(set(factors)) != 2 or len(factors) != 2:
            raise SpecError(f'Name two factors, as in plot("{kind}", "A", "B").')
        return (interaction if kind == "interaction" else contour)(fit, *factors)
    if kind == "main-effects":
        return main_effects(fit, factors or fit.factors or list(fit.space))
    if kind in ("pareto", "half-normal"):
        return (effect_bars if kind == "pareto" else half_normal)(fit)
    return (diagnostic_figures.together if kind == "diagnostics" else diagnostic_figures.box_cox)(
        fit
    )


def standardised(fit: Fit) -> tuple[dict[str, float], float]:
    """The t of each effect and its 5% limit: Lenth's without replicates, else before reduction."""
    if fit.lenth and fit.unreplicated:
        return dict(fit.lenth.effects["t"]), fit.lenth.margin / fit.lenth.pse
    t = fit.unreduced.coefficients["t"][fit.unreduced.effects.index].dropna()
    return dict(t), float(stdtrit(fit.unreduced.df_residual, 0.975))


def _effects(fit: Fit) -> tuple[dict[str, float], float]:
    sizes, limit = standardised(fit)
    if not sizes:
        raise SpecError("No effect can be tested. Add runs, or fit fewer terms.")
    return sizes, limit


def effect_bars(fit: Fit) -> Figure:
    return pareto(*_effects(fit), "standardised effect |t|")


@styled
def half_normal(fit: Fit) -> Figure:
    """Idle effects lie along the line, and active ones to its right (Daniel, 1959)."""
    sizes, limit = _effects(fit)
    names = sorted(sizes, key=lambda name: abs(sizes[name]))
    t = np.abs([sizes[name] for name in names])
    quantiles = ndtri(0.5 + (np.arange(len(t)) + 0.5) / len(t) / 2)
    figure, axes = new_axes(WIDTH, 3.4)
    axes.scatter(t, quantiles, s=16, c=np.where(t > limit, BLUE, GREY).tolist())
    axes.plot([0, quantiles[-1]], [0, quantiles[-1]], color="black", linewidth=0.8)
    above = np.inf
    for at in np.flatnonzero(t > limit)[::-1]:
        if above - quantiles[at] > 0.055 * quantiles[-1]:
            above = quantiles[at]
            axes.annotate(
                label(names[at], 20),
                (t[at], above),
                (5, -3),
                textcoords="offset points",
                fontsize=8,
            )
    axes.set(xlabel="standardised effect |t|", ylabel="half-normal quantile", ylim=0)
    axes.set_xlim(0, 1.3 * max(t[-1], quantiles[-1]))
    return figure


def _grid(fit: Fit, name: str, steps: int) -> Floats:
    """Coded values over all that was run."""
    levels = fit.experiment.levels[name] if len(fit.experiment.levels[name]) else np.zeros(1)
    if isinstance(fit.space[name], Choice):
        return levels[:MOST_LEVELS]
    return np.linspace(levels[0], levels[-1], steps)


def _rows(fit: Fit, at: Floats | None, columns: dict[str, Floats]) -> Floats:
    """Coded rows that vary `columns` about `at`, or the runs' middle and average choice."""
    if at is None:
        middles = [
            (own[0] + own[-1]) / 2 if len(own) else 0 for own in fit.experiment.levels.values()
        ]
        at = np.where(fit.experiment.numeric, middles, np.nan)
    rows = np.tile(at, (np.size(next(iter(columns.values()))), 1))
    for name, values in columns.items():
        rows[:, list(fit.space).index(name)] = np.ravel(values)
    return rows


def _words(fit: Fit, name: str, coded: Floats) -> list[str]:
    if isinstance(parameter := fit.space[name], Choice):
        return [label(parameter.values[at], 12) for at in choice_levels(parameter, coded)]
    return [f"{value:.3g}" for value in uncode(parameter, coded)]


def mark_axis(fit: Fit, axes: Axes, name: str, coded: Floats, vertical: bool = False) -> Floats:
    """Label an axis for a factor, and give the places of coded values on it."""
    parameter, axis = fit.space[name], axes.yaxis if vertical else axes.xaxis
    axis.set_label_text(label(name))
    if isinstance(parameter, Choice):
        words = _words(fit, name, coded)
        slanted = not vertical and len(words) * max(map(len, words)) > 24
        side = "right" if slanted or vertical else "center"
        places = np.arange(len(words), dtype=float)
        axis.set_ticks(places, words, rotation=40 * slanted, ha=side)
        axes.margins(x=0.15)
        return places
    if parameter.log:
        (axes.set_yscale if vertical else axes.set_xscale)("log")
        ticks = uncode(parameter, np.linspace(coded[0], coded[-1], 3))
        ticks = ticks.round() if isinstance(parameter, Int) else ticks
        axis.set_ticks(ticks, [number(each, 3) for each in ticks])
        axis.set_ticks([], minor=True)
    else:
        axes.locator_params(axis="y" if vertical else "x", nbins=4)
    return uncode(parameter, coded)


def _finite(values: Floats) -> Floats:
    return np.where(np.isfinite(values), values, np.nan)


@styled
def main_effects(fit: Fit, names: Sequence[str]) -> Figure:
    """The prediction along each factor with its 95% confidence interval, the others mid-range."""
    across = min(len(names), 2)
    down = -(-len(names) // across)
    figure = Figure(figsize=(WIDTH if across > 1 else PANEL_WIDTH, 0.3 + 1.9 * down))
    panels = figure.subplots(down, across, sharey=True, squeeze=False)
    for axes, name in zip(panels.flat, names, strict=False):
        coded = _grid(fit, name, 40)
        found = fit.intervals(_rows(fit, None, {name: coded}))
        middle, low, high = (_finite(found[key]) for key in ("fit", "fit_low", "fit_high"))
        places = mark_axis(fit, axes, name, coded)
        if isinstance(fit.space[name], Choice):
            axes.vlines(places, low, high, color=BLUE)
            axes.plot(places, middle, "o", color=BLUE)
        else:
            axes.fill_between(places, low, high, color=BLUE, alpha=0.2, linewidth=0)
            axes.plot(places, middle, color=BLUE)
    for axes in panels.flat[len(names) :]:
        axes.remove()
    figure.supylabel(label(fit.response), fontsize=10)
    return figure


@styled
def interaction(fit: Fit, first: str, second: str) -> Figure:
    """The prediction along one factor, at a few values of another."""
    figure, axes = new_axes(*PANEL)
    coded, others = _grid(fit, first, 40), _grid(fit, second, 3)[:4]
    places = mark_axis(fit, axes, first, coded)
    style = "o-" if isinstance(fit.space[first], Choice) else "-"
    colours = (BLUE, GREY, RED, AMBER)
    for value, word, colour in zip(others, _words(fit, second, others), colours, strict=False):
        rows = _rows(fit, None, {first: coded, second: np.full(len(coded), value)})
        axes.plot(places, _finite(fit.median(rows)), style, color=colour, label=f" {word}")
    axes.set(ylabel=label(fit.response))
    crowded = sum(map(len, _words(fit, second, others))) > 18
    key: dict[str, Any] = {"title": label(second), "ncols": 2 if crowded else 4, "frameon": False}
    figure.legend(loc="outside upper center", fontsize=8, title_fontsize=8, handlelength=1, **key)
    return figure


def plane(
    fit: Fit, axes: Axes, names: Sequence[str], at: Floats | None, steps: int = 40
) -> tuple[Floats, Floats, Floats]:
    """Label both axes for two numeric factors, and give a grid's places and its coded rows."""
    for name in names:
        if isinstance(fit.space[name], Choice) or len(fit.experiment.levels[name]) < 2:
            raise SpecError(f"This plot needs numeric factors that vary, and {name!r} is none.")
    grids = [_grid(fit, name, steps) for name in names]
    x, y = (mark_axis(fit, axes, names[i], grids[i], vertical=bool(i)) for i in (0, 1))
    return x, y, _rows(fit, at, dict(zip(names, np.meshgrid(*grids), strict=True)))


@styled
def contour(fit: Fit, first: str, second: str, at: Floats | None = None) -> Figure:
    """Lines of equal prediction, in the slice through the coded row `at`, which is starred."""
    figure, axes = new_axes(*PANEL)
    x, y, rows = plane(fit, axes, (first, second), at)
    heights = _finite(fit.median(rows)).reshape(len(y), len(x))
    if np.isfinite(heights).any() and np.nanmax(heights) > np.nanmin(heights):
        bands = axes.contourf(x, y, heights, levels=8, cmap="YlGnBu")
        scale = figure.colorbar(bands, label=label(fit.response))
        scale.solids.set_rasterized(False)  # type: ignore[union-attr]
    if at is not None:
        place = [uncode(fit.space[n], at[list(fit.space).index(n)]) for n in (first, second)]  # type: ignore[arg-type]
        axes.plot(*place, "*", color=RED, markersize=12, clip_on=False)
    return figure
