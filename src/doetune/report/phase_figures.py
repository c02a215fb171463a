"""Figures of the first paper's phases."""

from typing import Any

import numpy as np
from matplotlib.figure import Figure

from doetune.report.drawing import BLUE, GREY, PANEL_WIDTH, RED, label, new_axes, styled
from doetune.report.figures import value_ticks
from doetune.space import Choice
from doetune.study.result import Result


@styled
def descent(result: Result, number: int, path: list[dict[str, Any]]) -> Figure:
    figure, axes = new_axes(PANEL_WIDTH, 2.3)
    steps = [point["step"] for point in path]
    values = [result.objective.sign * point["objective"] for point in path]
    best = [point["best"] for point in path].index(True)
    axes.plot(steps, values, "o-", color=BLUE)
    axes.plot(steps[best], values[best], "o", color=RED)
    axes.set(xlabel=f"half widths along path {number}", ylabel=label(result.objective.response, 20))
    return figure


@styled
def ranges(result: Result, name: str, steps: dict[str, dict[str, list[Any]]]) -> Figure:
    parameter = result.space[name]
    whole = parameter.values if isinstance(parameter, Choice) else parameter.bounds
    spans = {"given": list(whole)} | {step: own[name] for step, own in steps.items()}
    figure, axes = new_axes(PANEL_WIDTH, 1.0 + 0.22 * len(spans))
    for row, ends in enumerate(spans.values()):
        style = "o" if isinstance(parameter, Choice) or ends[0] == ends[1] else "|-"
        places, colour = parameter.encode(ends), BLUE if row else GREY
        axes.plot(places, np.full(len(ends), row), style, color=colour, linewidth=3, markersize=6)
    if name in result.best:
        axes.axvline(parameter.encode([result.best[name]])[0], color=RED, linestyle="--", lw=1)
    shown = min(parameter.count, 6) if isinstance(parameter, Choice) else 3
    values = list(dict.fromkeys(parameter.value(unit) for unit in np.linspace(0, 1, int(shown))))
    value_ticks(axes.xaxis, parameter.encode(values), values)
    axes.set_yticks(range(len(spans)), list(spans))
    axes.set(xlim=(-0.08, 1.08), ylim=(len(spans) - 0.5, -0.5), xlabel=label(name))
    return figure
