"""What a reader must know of a fit before trusting it, in sentences."""

import numpy as np

from doetune.space import Choice
from doetune.space.coding import choice_levels
from doetune.surfaces.regression.surface import Fit
from doetune.text import counted, some


def cautions(fit: Fit) -> list[str]:
    """What was left out, and what cannot be estimated or tested."""
    found = []
    if fit.left_out:
        rows = counted(len(fit.left_out), "row")
        found.append(
            f"Left out {rows} without a value for {fit.response!r}: {some(fit.left_out, 30)}."
        )
    if constant := [
        name
        for name, levels in fit.experiment.levels.items()
        if len(levels) < 2 <= fit.space[name].count
    ]:
        found.append(f"These factors never vary, so their effects are unknown: {some(constant)}.")
    unseen = [
        f"{name} = {value}"
        for name, parameter in fit.space.items()
        if isinstance(parameter, Choice) and name not in constant
        for level, value in enumerate(parameter.values)
        if level not in choice_levels(parameter, fit.experiment.levels[name])
    ]
    if unseen:
        found.append(f"These values were never run: {some(unseen)}.")
    if fit.aliased:
        chains = [
            f"{name} (with {some(own, 3) or 'nothing run'})" for name, own in fit.aliased.items()
        ]
        found.append(
            f"These terms are aliased, so they were left out, and any effect of theirs shows in "
            f"their partners: {some(chains)}. More runs, or a smaller model, would part them."
        )
    if not fit.df_residual:
        found.append(
            f"The model has as many coefficients as there are runs ({len(fit.rows)}), which leaves "
            "zero residual degrees of freedom: it has no tests and no intervals. Add runs, fit "
            "fewer terms, or for a two-level design read Lenth's test."
        )
    if not np.ptp(fit.observed):
        found.append(f"Every run has the same {fit.response!r}.")
    return found
