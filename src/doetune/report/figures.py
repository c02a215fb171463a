"""The figures of a tuning study."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.axis import Axis, XAxis
from matplotlib.figure import Figure
from scipy.special import stdtrit

from doetune.report.drawing import (
    AMBER,
    BLUE,
    GREY,
    MOST_BARS,
    PANEL_WIDTH,
    RED,
    WIDTH,
    label,
    new_axes,
    styled,
)
from doetune.runs import Value
from doetune.space import Choice
from doetune.space.parameters import Floats
from doetune.study.result import ALPHA, Result
from doetune.surfaces.scores import Ints, group_means, percentiles, renumber
from doetune.text import number, spell

PHASES = {"screening": GREY, "exploration": AMBER, "exploitation": BLUE}
MOST_DOTS, MOST_LEVELS = 1500, 8


def _ranks(costs: Floats, instances: Ints) -> Floats:
    """Each run's percentile among the runs on its instance; 0 is the best."""
    ranks = np.empty(len(costs))
    for instance in np.unique(instances):
        ranks[instances == instance] = 100 * percentiles(costs[instances == instance])
    return ranks


def value_ticks(axis: Axis, spots: Floats, values: Sequence[Value]) -> None:
    labels = [number(v, 3) if isinstance(v, float) else label(spell(v), 12) for v in values]
    crowded = isinstance(axis, XAxis) and len(labels) * max(map(len, labels)) > 24
    slant: dict[str, Any] = {"rotation": 40, "ha": "right"} if crowded else {}
    axis.set_ticks(spots, labels, **slant)


@styled
def importance(result: Result) -> Figure:
    effects = {name: each for name, each in result.ranking.items() if not math.isnan(each.p)}
    names = list(effects)[:MOST_BARS]
    figure, axes = new_axes(WIDTH, 0.7 + 0.28 * len(names))
    shares = [100 * effects[name].importance for name in names]
    axes.barh(
        range(len(names)), shares, color=[BLUE if effects[n].p < ALPHA else GREY for n in names]
    )
    axes.set_yticks(range(len(names)), map(label, names))
    axes.set(xlim=(0, max(*shares, 10) * 1.05), xlabel="share of the variation (%)")
    axes.invert_yaxis()
    return figure


@styled
def main_effect(result: Result, name: str) -> Figure:
    """The mean rank of the screening runs in each part of a parameter's range."""
    response, parameter = result.clearest(name), result.space[name]
    data = result.screening[response]
    unit = data.points[:, list(result.space).index(name)]
    ranks, unit = _ranks(data.costs, data.instances)[~np.isnan(unit)], unit[~np.isnan(unit)]
    stepped = isinstance(parameter, Choice) or parameter.count <= 5
    parts = renumber(unit if stepped else np.minimum(unit * 5, 4).astype(np.intp))  # type: ignore[arg-type]
    places, means = group_means(unit, parts), group_means(ranks, parts)
    freedom = max(len(ranks) - len(means), 1)
    variance = ((ranks - means[parts]) ** 2).sum() / freedom
    errors = stdtrit(freedom, 0.975) * np.sqrt(variance / np.bincount(parts))
    figure, axes = new_axes(PANEL_WIDTH, 2.3)
    if isinstance(parameter, Choice):
        shown = np.sort(np.argsort(means)[:MOST_LEVELS])
        means, errors, ticks = means[shown], errors[shown], places[shown]
        places = spots = np.arange(len(shown), dtype=float)
        axes.set_xlim(-0.5, len(shown) - 0.5)
    else:
        ticks = places if stepped else np.linspace(0, 1, 3)
        spots = parameter.encode([parameter.value(tick) for tick in ticks])
        axes.set_xlim(-0.08, 1.08)
    values = [parameter.value(tick) for tick in ticks]
    value_ticks(axes.xaxis, spots, values)
    joined = not isinstance(parameter, Choice) or parameter.ordered
    axes.errorbar(places, means, errors, fmt="o-" if joined else "o", color=BLUE, capsize=3)
    ranked = f"rank in {label(response, 14)}" if result.objective.goals else "rank (0 is best)"
    axes.set(xlabel=label(name), ylabel=ranked, ylim=(0, 100))
    return figure


@styled
def gains(result: Result, response: str) -> Figure:
    """The gain on each instance that judged the answer."""
    pairs, known = result.pairs[response], result.record.setup.instances
    names, instances = np.unique(pairs.instances), renumber(pairs.instances)
    each = group_means(pairs.default - pairs.tuned, instances)
    order = np.argsort(-each)
    named = len(order) <= MOST_BARS
    figure, axes = new_axes(WIDTH, 0.7 + 0.24 * min(len(order), MOST_BARS))
    axes.barh(range(len(order)), each[order], color=np.where(each[order] >= 0, BLUE, RED).tolist())
    paths = [str(known[at].name) for at in names[order]]
    files = [path.rpartition("/")[2] for path in paths]
    labels = list(map(label, files if len(set(files)) == len(set(paths)) else paths)) * named
    axes.set_yticks(range(len(labels)), labels)
    axes.axvline(0, color="black", linewidth=0.8)
    axes.locator_params(axis="x", nbins=5)
    axes.set(xlabel=f"gain in {label(result.objective.parts[response].label)}")
    axes.set(ylabel="" if named else f"{len(order)} instances")
    axes.invert_yaxis()
    return figure


@styled
def progress(result: Result) -> Figure:
    runs = result.searched
    ranks = _ranks(result.objective.costs(runs), np.array([run.call.instance for run in runs]))
    numbers = np.array([run.number + 1 for run in runs])
    kinds = np.array(["failed" if run.failed else run.call.phase for run in runs])
    drawn = np.arange(len(runs)) % math.ceil(len(runs) / MOST_DOTS) == 0
    figure, axes = new_axes(WIDTH, 3.0)
    for kind, colour in (PHASES | {"failed": RED}).items():
        if (rows := drawn & (kinds == kind)).any():
            marker = "x" if kind == "failed" else "."
            axes.plot(numbers[rows], ranks[rows], marker, color=colour, markersize=4, label=kind)
    if len(runs) >= 30:
        windows = np.array_split(np.arange(len(runs)), min(len(runs) // 10, 25))
        trend = [(numbers[rows].mean(), np.median(ranks[rows])) for rows in windows]
        axes.plot(*zip(*trend, strict=True), color="black", linewidth=1.2, label="median")
    own = f"rank in {label(result.objective.response)}" if result.objective.goals else ""
    axes.set(xlabel="run", ylabel=own or "rank (0 is best)", ylim=(-2, 102))
    figure.legend(
        loc="outside upper center", ncols=3, frameon=False, columnspacing=0.8, handletextpad=0.2
    )
    return figure
