"""What a user could do next, by what a study has shown."""

import math
from collections.abc import Iterable

from doetune.report.findings import constant
from doetune.runs import Config
from doetune.space import Choice, Space
from doetune.study.result import ALPHA, Result
from doetune.study.validation import GENERALISE_FROM
from doetune.text import number, some
lazy from doetune.study.modelling.model import FAILURES, Model

# The share of a range that counts as its edge, and of failed runs that is worth a remark.
EDGE, MANY_FAILURES = 0.02, 0.2
# A search is still gaining if its second half won so many points of loss, where random is 100.
UNSETTLED = 5
# A study with fewer runs than these is too small to have settled.
LEAST_RUNS, RUNS_PER_PARAMETER = 100, 25


def _edges(space: Space, best: Config, names: Iterable[str]) -> list[str]:
    """Ends of ranges that the best values lie at. 0, and 1 for a count or a share, are natural."""
    advice = []
    for name in names:
        if name not in best or isinstance(parameter := space[name], Choice):
            continue
        unit, *ends = parameter.encode([best[name], *parameter.bounds])
        share = parameter.low >= 0 and parameter.high == 1
        natural = parameter.low == 0 or (parameter.low == 1 and parameter.count < math.inf), share
        for side, end, bound, fixed in zip(
            ("lower", "upper"), ends, parameter.bounds, natural, strict=True
        ):
            if abs(unit - end) <= EDGE and not fixed:
                advice.append(
                    f"Widen the range of {name}, if the solver allows: its best value lies at its "
                    f"{side} end, {number(bound)}."
                )
    return advice


def after_tuning(result: Result) -> list[str]:
    gain, advice = result.gain, []
    if not result.finished:
        return ["Resume the study with the same command or call."]
    if result.wrong_answers:
        return ["Narrow the ranges that allow wrong answers, and tune again."]
    if constant(result):
        return ["Check that the settings reach the solver, and that the right number is read."]
    if gain and gain.significant:
        advice.append("Use the settings above.")
    adaptive = result.record.setup.strategy["name"] == "adaptive"
    enough = max(LEAST_RUNS, RUNS_PER_PARAMETER * sum(p.count > 1 for p in result.space.values()))
    more = f"Go on with a larger budget, such as {max(2 * len(result.made), enough):,} runs"
    judges = sum(each.role != "train" for each in result.record.setup.instances)
    if all(math.isnan(effect.p) for effect in result.ranking.values()):
        advice.append(f"{more}: these were too few, or too alike, to test any parameter.")
    elif gain and gain.estimate > 0 and not gain.significant:
        advice.append(f"{more}, or add test instances: the gain may be real, but is not shown.")
    elif len(result.made) < enough and not result.record.setup.deterministic:
        advice.append(f"{more}: these were few for this space.")
    elif adaptive and result.landscape and (late := result.landscape.late_gain) > UNSETTLED:
        advice.append(
            f"{more}: by the model, the search was still gaining in its second half "
            f"({late:.0f}% of the way from random settings to the best)."
        )
    active = [name for name, effect in result.ranking.items() if effect.p < ALPHA]
    advice += _edges(result.space, result.best, active)
    if sum(run.failed for run in result.made) > MANY_FAILURES * len(result.made):
        advice.append("Look at the failed runs, and forbid settings that cannot work.")
    if gain is None:
        advice.append("Give every parameter a default, so that the gain over it is measured.")
    elif judges < GENERALISE_FROM and len(result.record.setup.instances) > 1:
        advice.append("To learn what to expect on new instances, add five or more test instances.")
    return advice or ["Keep the default. To gain more, tune other parameters or wider ranges."]


def after_modelling(model: Model) -> list[str]:
    if not model.finished:
        return ["Resume the study with the same command or call."]
    found = model.overall
    verdicts = found.responses["confirmed"].drop(FAILURES, errors="ignore")
    advice = []
    if failed := [name for name, own in verdicts.items() if own is not None and not own]:
        advice.append(
            f"Do not rely on the predictions of {some(failed)}. Narrow the ranges or raise the "
            "budget, and model again."
        )
    else:
        advice.append("Ask for the settings for an instance by its features, with recommend.")
    return advice + _edges(
        model.space, found.settings, [n for n in model.space if n not in found.idle]
    )
