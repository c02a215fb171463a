"""Interactions and contours of a tuning study, from the model of all its runs."""

from itertools import combinations
from typing import Any

import numpy as np
from matplotlib.colors import BoundaryNorm
from matplotlib.figure import Figure

from doetune.report.document import Pictures, Section, Table
from doetune.report.drawing import RED, WIDTH, label, new_axes, styled
from doetune.report.figures import value_ticks
from doetune.space import Choice
from doetune.study.landscape import Slice
from doetune.study.planner import one_thread
from doetune.study.result import ALPHA, Result

MOST_PARAMETERS, MOST_CONTOURS = 4, 3
LEVELS = [0, 5, 10, 20, 35, 50, 75, 100, 150]


def interaction_section(result: Result) -> Section:
    title = "Interactions and contours"
    varied = [
        name for name in result.ranking if name in result.best and result.space[name].count > 1
    ]
    active = [name for name in varied if result.ranking[name].p < ALPHA][:MOST_PARAMETERS]
    # The other strategies keep to corners and small regions, between which a model only guesses.
    spread = result.record.setup.strategy["name"] in ("adaptive", "random")
    if not (spread and active) or len(varied) < 2 or not (landscape := result.landscape):
        return Section(title, [])
    names = list(dict.fromkeys(active + varied))[: max(len(active), 2)]
    with one_thread():
        slices = [landscape.slice(*pair) for pair in combinations(names, 2)]
    # The two most important parameters come first, and then the pairs that interact most.
    slices[1:] = sorted(slices[1:], key=lambda each: -each.interaction)
    rows = [[*each.names, f"{each.interaction:.0%}"] for each in slices]
    shares = (
        "By the model, the share of two parameters' joint effect near the answer that their "
        "separate effects do not explain. It is an estimate, not a test."
    )
    caption = (
        "The modelled loss, with the other parameters at the answer, which is starred: 0 there, "
        "and 100 for the median random setting. Blank areas are forbidden."
    )
    return Section(
        title,
        [
            Table([["parameter", "with", "interaction"], *rows], shares),
            Pictures(lambda: [contour(result, each) for each in slices[:MOST_CONTOURS]], caption),
        ],
    )


@styled
def contour(result: Result, found: Slice) -> Figure:
    figure, axes = new_axes(WIDTH, 3.2)
    places, star = [], []
    for name, units, axis in zip(found.names, found.units, (axes.xaxis, axes.yaxis), strict=True):
        parameter = result.space[name]
        best = parameter.encode([result.best[name]])[0]
        if isinstance(parameter, Choice) or len(units) <= 8:
            places.append(spots := np.arange(len(units), dtype=float))
            star.append(np.abs(units - best).argmin())
            values = [parameter.value(unit) for unit in units]
        else:
            places.append(units)
            star.append(best)
            values = [parameter.value(unit) for unit in np.linspace(0, 1, 3)]
            spots = parameter.encode(values)
        value_ticks(axis, spots, values)
        axis.set_label_text(label(name))
    colours: dict[str, Any] = {"cmap": "YlGnBu", "norm": BoundaryNorm(LEVELS, 256, extend="max")}
    losses = np.ma.masked_invalid(np.maximum(found.losses, 0))
    bands: Any
    if min(map(len, places)) > 8:
        bands = axes.contourf(*places, losses, LEVELS, extend="max", **colours)
    else:
        bands = axes.pcolormesh(*places, losses, shading="nearest", **colours)
    scale = figure.colorbar(bands, label="loss")
    scale.solids.set_rasterized(False)  # type: ignore[union-attr]
    axes.plot(*star, "*", color=RED, markersize=13, clip_on=False)
    return figure
