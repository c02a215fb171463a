"""What fitted surfaces say, for the terminal and the page alike."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import combinations
from typing import Any

import numpy as np
import pandas as pd
lazy from matplotlib.figure import Figure

from doetune.errors import SpecError
from doetune.goals import Goal, Target
from doetune.report.document import Document, Part, Pictures, Section, Table, as_text
from doetune.space import Choice
from doetune.space.coding import code_configs
from doetune.surfaces.regression.cautions import cautions
from doetune.surfaces.regression.optimum import Optimum
from doetune.surfaces.regression.surface import Fit
from doetune.text import counted, number, p_value, some, spell
lazy from doetune.report import methods, provenance
lazy from doetune.report import surface_figures as figures

HEADINGS = {
    "lack_of_fit_p": "lack of fit p",
    "adjusted_r2": "adjusted R2",
    "predicted_r2": "predicted R2",
}
MOST_PANELS = 4
MOST_MAIN_EFFECTS = 12


def _cell(column: str, value: Any) -> str:
    if isinstance(value, bool | np.bool_):
        return "yes" if value else ""
    if isinstance(value, str) or pd.isna(value):
        return value if isinstance(value, str) else ""
    if column == "p" or column.endswith(" p"):
        return p_value(value)
    return f"{value:.3f}" if column.endswith(" R2") else number(value)


def tabulate(frame: pd.DataFrame, caption: str = "") -> Table:
    header = [str(frame.index.name or ""), *(HEADINGS.get(n, str(n)) for n in frame.columns)]
    rows = [
        [str(name), *map(_cell, header[1:], values, strict=False)]
        for name, *values in frame.itertuples(name=None)
    ]
    return Table([header, *rows], caption)


def goal_text(goal: Goal) -> str:
    if isinstance(goal, Target):
        low, high = goal.band("limit")
        return f"near {number(goal.value)}, within {number(low)} to {number(high)}"
    ends = f"ideal {number(goal.ideal or 0)}, limit {number(goal.limit or 0)}"
    return f"{'low' if goal.sign > 0 else 'high'}: {ends}"


def optimum_section(optimum: Optimum, title: str = "Best settings") -> Section:
    settings = [
        [name, spell(value), "no effect shown" * (name in optimum.idle)]
        for name, value in optimum.settings.items()
    ]
    table = optimum.responses
    goals = [goal_text(optimum.goals[n]) if n in optimum.goals else "" for n in table.index]
    shown = table[["fit", "low", "high", "desirability"]].assign(goal=goals)
    parts: list[Part] = [
        Table([["factor", "value", "note"], *settings]),
        tabulate(shown, "Predicted there, with the 95% interval of one new run:"),
    ]
    if len(optimum.goals) > 1:
        parts.append(f"Overall desirability: {optimum.desirability:.3f}.")
    if not optimum.desirability and len(optimum.idle) < len(optimum.settings):
        parts.append("No setting is predicted to meet every limit; these come nearest.")
    if table["outside"].any():
        parts.append("These settings lie outside the region of the runs. Confirm them with runs.")
    return Section(title, parts)


def _model_text(fit: Fit) -> str:
    blocks = fit.experiment.block_count
    runs = counted(len(fit.rows), "run") + f" in {blocks} blocks" * (blocks > 1)
    kind = f"{fit.order} model" if fit.order else "model"
    lines = [f"A {kind} of {fit.transform.name(fit.response)}, from {runs}."]
    if found := fit.box_cox:
        interval = f"{found.t_low:.2f} to {found.t_high:.2f}"
        lines.append(f"Box-Cox power: {found.power:.2f} (95% interval {interval}).")
    figures = {"R2": fit.r2, "adjusted": fit.adjusted_r2, "predicted": fit.predicted_r2}
    if shown := [f"{name} {value:.3f}" for name, value in figures.items() if value == value]:
        spread = f"; residual deviation {number(fit.residual_sd)}" * bool(fit.df_residual)
        lines.append(f"{', '.join(shown)}{spread}.")
    if ratio := fit.experiment.ratio:
        lines.append(
            f"Instances of equal features add {ratio / (1 + ratio):.0%} of a run's variance."
        )
    if fit.removed:
        lines.append(f"Removed as not significant: {some(fit.removed)}.")
    return "\n".join(lines)


def doubts(fit: Fit) -> list[str]:
    """The cautions, and the signs that the model is not adequate."""
    found = cautions(fit)
    if aliased := [order for order, each in fit.candidates.items() if each.aliased and fit.order]:
        found.append(f"The runs cannot tell apart all terms of these orders: {some(aliased)}.")
    if fit.anova["p"].get("Lack of fit", 1) < 0.05:
        found.append(
            "The lack of fit is significant: the model misses some of the surface's shape."
        )
    bent = any(len(set(parts)) < len(parts) for parts in fit.unreduced.regression.basis.parts)
    if not bent and fit.order and fit.planarity["p"]["curvature"] < 0.05:
        found.append("The curvature is significant, and not in the model. Add axial runs.")
    if fit.lenth and fit.unreplicated:
        clear = fit.lenth.effects.index[fit.lenth.effects["p"] < 0.05]
        if lacking := [term for term in clear if term not in fit.coefficients.index]:
            found.append(f"Lenth's test finds effects that the model lacks: {some(lacking)}.")
    if fit.dropped:
        found.append(f"Rows dropped as outliers, on request: {some(fit.dropped, 30)}.")
    if fit.outliers:
        found.append(f"Rows flagged as outliers, and kept: {some(fit.outliers, 30)}.")
    return found


def _pairs(fit: Fit) -> list[tuple[str, ...]]:
    """The pairs of factors that interact, the clearest first."""
    basis, t = fit.regression.basis, fit.coefficients["t"].abs().fillna(0).to_numpy()
    pairs = (tuple(dict(basis.parts[at])) for at in np.argsort(-t, kind="stable"))
    return list(dict.fromkeys(pair for pair in pairs if len(pair) == 2))


def _strongest(fit: Fit) -> list[str]:
    sizes = dict.fromkeys(fit.factors, 0.0)
    for parts, size in zip(fit.regression.basis.parts, fit.coefficients["estimate"], strict=True):
        for name in sizes.keys() & dict(parts):
            sizes[name] += size**2
    return sorted(sizes, key=lambda name: -sizes[name])


def what_matters(fit: Fit) -> str:
    if not fit.factors:
        return f"No factor was shown to move {fit.response}."
    return f"{fit.response} is modelled in {some(_strongest(fit))}, the strongest first."


def _pictures(fit: Fit, optimum: Optimum | None) -> Iterator[Pictures]:
    if figures.standardised(fit)[0]:
        judge = "Lenth's method" if fit.lenth and fit.unreplicated else "the residual"
        yield Pictures(lambda: [fit.plot("pareto")], f"The largest effects, judged by {judge}.")
        caption = "Idle effects lie along the line, and active ones to its right."
        yield Pictures(lambda: [fit.plot("half-normal")], caption)
    if strong := _strongest(fit)[:MOST_MAIN_EFFECTS]:
        caption = (
            "The prediction and its 95% confidence interval, with the other factors mid-range."
        )
        yield Pictures(lambda: [fit.plot("main-effects", *strong)], caption)
    if pairs := _pairs(fit)[:MOST_PANELS]:
        caption = "Interactions: the effect of one factor depends on another."
        yield Pictures(lambda: [fit.plot("interaction", *pair) for pair in pairs], caption)
    at = code_configs(fit.space, [optimum.settings])[0] if optimum else None
    numeric = [
        name
        for name in strong
        if not isinstance(fit.space[name], Choice) and (not optimum or name in optimum.settings)
    ]
    if planes := list(combinations(numeric[:3], 2))[:2]:

        def contours() -> list[Figure]:
            return [figures.contour(fit, first, second, at) for first, second in planes]

        where = "at the best settings, which are starred" if optimum else "mid-range"
        yield Pictures(contours, f"The prediction, with the other factors {where}.")


def _shape(fit: Fit, optimum: Optimum | None) -> Part:
    """Where a curved surface is level, or the way along a plane that the goal asks for."""
    goal = optimum.goals.get(fit.response) if optimum else None
    with suppress(SpecError):  # The surface has no such shape.
        if any(len(set(parts)) < len(parts) for parts in fit.regression.basis.parts):
            found = fit.canonical()
            place = ", ".join(f"{name} = {number(value)}" for name, value in found.point.items())
            where = "outside" if found.outside else "within"
            return (
                f"The surface is level at {place}: a {found.kind}, {where} the region of the runs."
            )
        if goal and not isinstance(goal, Target):
            path = fit.steepest([1.0, 1.5, 2.0, 2.5], maximize=goal.sign < 0)
            way = "ascent" if goal.sign < 0 else "descent"
            shown = path.iloc[:, [*range(path.shape[1] - 5), -1]]
            return tabulate(shown, f"Runs to try next, along the steepest {way}:")
    return ""


def fit_section(fit: Fit, optimum: Optimum | None, pictures: Sequence[Pictures] = ()) -> Section:
    parts: list[Part] = [_model_text(fit), *doubts(fit), *pictures, _shape(fit, optimum)]
    if fit.order:
        shown = ["df", "F", "p", "lack_of_fit_p", "adjusted_r2", "predicted_r2", "aliased"]
        parts.append(tabulate(fit.fit_summary[shown], "Fit summary, each order in turn:"))
    coefficients = fit.coefficients[["estimate", "se", "t", "p"]]
    if fit.experiment.block_count > 5:
        coefficients = coefficients.drop(coefficients.index[1 : fit.experiment.block_count])
    parts.append(
        tabulate(coefficients, "Coefficients in coded units; an effect is twice as large:")
    )
    parts.append(tabulate(fit.anova_by_order, "Analysis of variance:"))
    if fit.lenth and fit.unreplicated:
        caption = f"Lenth's test of all effects; the 5% margin is {number(fit.lenth.margin)}:"
        parts.append(tabulate(fit.lenth.effects, caption))
    return Section(fit.response, parts)


def brief_section(fit: Fit) -> Section:
    return Section(f"Model of {fit.response}", [_model_text(fit), *doubts(fit)])


def page_sections(fit: Fit, optimum: Optimum | None) -> list[Section]:
    """A response with its figures, and the details behind it."""
    parts: list[Part] = []
    if fit.df_residual:
        caption = (
            "Residuals on the model's scale; outliers are red. Of many runs, a sample is shown."
        )
        parts.append(Pictures(lambda: [fit.plot("diagnostics")], caption))
    if fit.box_cox:
        caption = "Box-Cox likelihood with its 95% interval. The dashed power is the one used."
        parts.append(Pictures(lambda: [fit.plot("box-cox")], caption))
    parts.append(replace(tabulate(fit.anova, "Tests by term (Type III)"), folded=True))
    natural = fit.natural_coefficients[["estimate", "se"]]
    parts.append(replace(tabulate(natural, "Coefficients in natural units"), folded=True))
    details = Section(f"{fit.response}: checks and details", parts, detail=True)
    return [fit_section(fit, optimum, list(_pictures(fit, optimum))), details]


def analysis_text(fits: Sequence[Fit], optimum: Optimum) -> str:
    return as_text([*(fit_section(fit, optimum) for fit in fits), optimum_section(optimum)])


def analysis_document(fits: Sequence[Fit], optimum: Optimum | None) -> Document:
    opening = optimum_section(optimum) if optimum else Section("What matters", [])
    sections = [replace(opening, parts=[*opening.parts, "\n".join(map(what_matters, fits))])]
    sections += [section for fit in fits for section in page_sections(fit, optimum)]
    factors = provenance.space_part(fits[0].space, {}, "The factors")
    closing = methods.of_analysis(fits, len(optimum.goals) if optimum else 0)
    return Document(
        "Analysis of an experiment", [*sections, replace(closing, parts=[*closing.parts, factors])]
    )
