"""Figures of a model study: confirmation, the overlay and the trade-off."""

import numpy as np
import pandas as pd
from matplotlib.artist import Artist
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.patches import Patch

from doetune.report.drawing import AMBER, BLUE, GREY, RED, WIDTH, label, new_axes, styled
from doetune.text import number
lazy from doetune.study.modelling.overlay import Overlay

MOST_SETTINGS = 60
PALE, DEEP = "#d5e6f5", "#7fb2dd"


def _scale(values: pd.Series[float]) -> str:
    return "log" if values.min() > 0 and values.max() > 30 * values.min() else "linear"


@styled
def confirmation(runs: pd.DataFrame, response: str) -> Figure:
    """Each fresh setting's runs against its interval, in the order of the predictions."""
    settings = runs.groupby("setting")[["fit", "low", "high"]].first()[:MOST_SETTINGS]
    settings = settings.sort_values("fit").replace(np.inf, np.nan)
    places = pd.Series(np.arange(1, len(settings) + 1), settings.index)
    runs = runs[runs["setting"].isin(settings.index)]
    figure, axes = new_axes(WIDTH, 2.8)
    axes.vlines(places, settings["low"], settings["high"], color=PALE, linewidth=5)
    axes.plot(places, settings["fit"], "_", color=BLUE)
    held = runs["actual"].between(runs["low"], runs["high"])
    for own, colour in [(runs[held], "black"), (runs[~held], RED)]:
        axes.plot(places[own["setting"]], own["actual"], ".", color=colour, markersize=3)
    axes.set(xlabel="fresh setting", ylabel=label(response), yscale=_scale(runs["actual"]))
    axes.set_xticks([])
    if axes.get_yscale() == "log":
        axes.yaxis.set_major_formatter(lambda value, _: number(value))
    return figure


@styled
def overlay(found: Overlay) -> Figure:
    table, (across, up) = found.table, found.axes
    side = round(len(table) ** 0.5)

    def grid(name: str) -> np.ndarray:
        return table.loc[:, table.columns == name].iloc[:, 0].to_numpy(float).reshape(side, side)

    figure, axes = new_axes(WIDTH, 4.6)
    x, y = grid(across), grid(up)
    # The least margin to a limit is smooth, and so gives a clean edge where true and false do not.
    margins = []
    keys: list[Artist] = [
        Patch(color=PALE, label="prediction within limits"),
        Patch(color=DEEP, label="95% of runs"),
    ]
    for (name, (low, high)), colour in zip(
        found.limits.items(), [RED, AMBER, GREY] * 9, strict=False
    ):
        values = np.clip(grid(name), -1e100, 1e100)
        ends = [(end, sign) for end, sign in [(low, 1), (high, -1)] if end is not None]
        margins += [sign * (values - end) / (np.ptp(values) or 1) for end, sign in ends]
        if crossed := [end for end, _ in ends if values.min() < end < values.max()]:
            lines = axes.contour(
                x, y, values, crossed, colors=[colour], linewidths=1.3, linestyles="solid"
            )
            axes.clabel(lines, fmt=number, fontsize=8)
            keys.append(Line2D([], [], color=colour, label=f"limit of {label(name, 16)}"))
    if margins:
        axes.contourf(x, y, np.min(margins, axis=0), [0, np.inf], colors=[PALE], zorder=0)
    axes.contourf(x, y, np.nan_to_num(grid("share")), [0.95, 2], colors=[DEEP], zorder=0.5)
    if table["outside"].any():
        axes.contourf(x, y, grid("outside"), [0.5, 2], colors="none", hatches=["//"])
        keys.append(Patch(fill=False, hatch="//", label="outside the runs"))
    for name, axis, rescale in [
        (across, axes.xaxis, axes.set_xscale),
        (up, axes.yaxis, axes.set_yscale),
    ]:
        axis.set_label_text(label(name))
        if getattr(found.fit.space[name], "log", False):
            rescale("log")
            axis.set_major_formatter(lambda value, _: number(value))
            axis.set_minor_formatter("")
    if found.caution:
        axes.set_title("A model failed confirmation", color=RED, fontsize=10)
    figure.legend(handles=keys, loc="outside upper center", ncols=2, frameon=False, fontsize=9)
    return figure


@styled
def tradeoff(front: pd.DataFrame, chosen: pd.Series[float]) -> Figure:
    """`front` ends with its two responses; `chosen` holds them at the recommended settings."""
    figure, axes = new_axes(WIDTH, 3)
    first, second = front.iloc[:, -2], front.iloc[:, -1]
    axes.plot(second, first, ".-", color=BLUE)
    axes.plot(chosen[str(second.name)], chosen[str(first.name)], "*", color=RED, markersize=12)
    axes.set(xlabel=label(second.name), ylabel=label(first.name))
    return figure
