"""What a result means, in sentences and rows that both the summary and the report show."""

import math
from collections import Counter
from typing import NamedTuple

import numpy as np

from doetune.objective import Objective
from doetune.runs import DEVIATION
from doetune.space import Choice
from doetune.study.result import ALPHA, Result
from doetune.study.stored import StoredStudy
from doetune.study.validation import Gain
from doetune.surfaces.scores import group_means, renumber
from doetune.text import counted, duration, number, p_value, some, spell

# "A few instances dominate" when a fifth of them make up this share of the mean.
DOMINANT_SHARE = 0.7


class ParameterRow(NamedTuple):
    parameter: str
    best: str
    default: str
    importance: str
    p: str
    matters: str


def objective_name(result: Result) -> str:
    objective = result.objective
    if objective.goals:
        return f"desirability of {some(own.label for own in objective.parts.values())}"
    if objective.aggregate == "relative":
        return f"{objective.label} relative to the default's"
    return _aggregated(objective)


def _aggregated(objective: Objective) -> str:
    if objective.aggregate == "geometric":
        return f"geometric mean {objective.label} (shift {objective.shift:g})"
    return f"{objective.aggregate} {objective.label}"


def overview(result: Result) -> str:
    """The objective, and the effort spent on it."""
    direction = "Maximised" if result.objective.maximize or result.objective.goals else "Minimised"
    used = len({run.call.instance for run in result.made})
    known = len(result.record.setup.instances)
    instances = counted(known, "instance") if used == known else f"{used} of {known} instances"
    text = (
        f"{direction} {objective_name(result)}: {counted(len(result.made), 'run')} on {instances}"
    )
    return f"{text}, in {duration(result.record.state.seconds)}."


def verdict(result: Result) -> str:
    """Whether to use the best settings, in one sentence."""
    gain = result.gain
    if not result.finished and not (gain and gain.pairs):
        return "The study is not finished; these are the best settings so far."
    if gain is None:
        lacking = ", ".join(result.space.lacking_default)
        why = f"there is no default for {lacking}" if lacking else "the space has no default"
        return f"No gain was measured, because {why}."
    if all(run.call.config == result.space.default for run in result.made):
        return "Only the default was run, so nothing is known of other settings."
    if result.best == result.space.default:
        return "No settings were found that beat the default; keep the default."
    if wrong := result.wrong_answers:
        return f"The tuned settings gave {counted(wrong, 'WRONG answer')}; do not use them."
    if gain.significant:
        return f"The tuned settings beat the default, on {gain.scope}."
    if gain.high < 0:
        return f"The tuned settings did worse than the default, on {gain.scope}; keep the default."
    if not gain.pairs:
        return "No gain is shown: the budget left no runs to compare with the default."
    if math.isinf(gain.low):
        return f"No gain is shown: there is too little independent evidence, on {gain.scope}."
    return f"No significant gain over the default was shown, on {gain.scope}."


def evidence(result: Result) -> list[str]:
    """The figures behind the verdict."""
    gain = result.gain
    if gain is None or not gain.pairs:
        return []
    name, where = objective_name(result), counted(gain.instances, "instance")
    if result.best == result.space.default:
        return [
            f"Its {name} was {number(gain.default)} in {counted(gain.pairs, 'fresh run')} on "
            f"{where}, and {gain.default_failures:.0%} of them failed."
        ]
    interval = "no interval can be given"
    if math.isfinite(gain.low):
        interval = f"95% interval {number(gain.low, 3)} to {number(gain.high, 3)}"
    digits, objective = _digits_to_tell_apart(gain), result.objective
    own = "desirability" if objective.goals else _aggregated(objective)
    # A share means something only where 0 is the response's floor.
    floored = objective.aggregate != "relative" and not objective.goals and _positive(result)
    share = f" That is {number(100 * gain.estimate / gain.default, 2)}%." if floored else ""
    if floored and not objective.maximize and gain.default < gain.high < math.inf:
        share += " The interval passes the default's own mean, which is as uncertain."
    return [
        f"Gain: {number(gain.estimate, 3)} ({interval}).{share}",
        f"{own[0].upper()}{own[1:]}: "
        f"{number(gain.default, digits)} by default, {number(gain.tuned, digits)} tuned.",
        f"From {counted(gain.pairs, 'fresh pair')} of runs on {where}; tuned was better on "
        f"{gain.wins}.",
        f"Failed runs: {gain.default_failures:.0%} by default, {gain.tuned_failures:.0%} tuned.",
    ]


def _positive(result: Result) -> bool:
    (pairs,) = result.pairs.values()
    default, tuned = (result.objective.sign * side for side in (pairs.default, pairs.tuned))
    return bool(default.min() > 0 and tuned.min() >= 0)


def _digits_to_tell_apart(gain: Gain) -> int:
    ratio = abs(gain.default / gain.estimate) if gain.estimate else 0
    return min(max(4, math.ceil(math.log10(ratio or 1)) + 2), 12)


def parameter_rows(result: Result) -> list[ParameterRow]:
    """The parameters, the most important first."""
    rows = []
    for name, effect in result.ranking.items():
        parameter, tested = result.space[name], not math.isnan(effect.p)
        untested = "fixed" if isinstance(parameter, Choice) and parameter.count == 1 else "untested"
        rows.append(
            ParameterRow(
                name,
                spell(result.best[name]) if name in result.best else "(inactive)",
                spell(parameter.default) if parameter.has_default else "",
                f"{effect.importance:.0%}" if tested else "",
                p_value(effect.p),
                ("yes" if effect.p < ALPHA else "not shown") if tested else untested,
            )
        )
    return rows


def what_matters(result: Result) -> str:
    tested = {name: own for name, own in result.ranking.items() if not math.isnan(own.p)}
    if not tested:
        return "The screening runs are too few, or too alike, to test any parameter."
    active = [f"{name} ({own.importance:.0%})" for name, own in tested.items() if own.p < ALPHA]
    if not active:
        return f"No parameter was shown to matter over its whole range.{_credited(result)}"
    # The first paper's screening tests a parameter by its main effect alone.
    kind = "main effect" if "screening" in result.record.state.trace else "effect"
    rest = f" No {kind} was shown for {some((n for n in tested if tested[n].p >= ALPHA), 6)}."
    shared = (
        not result.objective.goals
        and sum(own.importance for own in tested.values() if own.p < ALPHA) > 1
    )
    return (
        f"What matters, with its share of the variation: {some(active, 6)}."
        + " An interaction counts for both its parameters." * shared
        + rest * (len(tested) > len(active))
        + _credited(result)
    )


def _credited(result: Result) -> str:
    """Screening has few runs, and the search may find an effect that they could not show."""
    shares = result.contributions if result.gain and result.gain.significant else {}
    names = [n for n, own in shares.items() if own > 0.25 and not result.ranking[n].p < ALPHA]
    return bool(names) * (
        f" That test uses the screening runs alone; the model of all runs credits much of the gain "
        f"to {some(names)}."
    )


def _unreached(result: Result) -> str:
    train = {at for at, each in enumerate(result.record.setup.instances) if each.role == "train"}
    used = len(train & {run.call.instance for run in result.searched})
    return (result.finished and used < len(train)) * (
        f"The search used {used:,} of the {len(train):,} training instances. A larger budget "
        "reaches more."
    )


def constant(result: Result) -> bool:
    """Whether several runs succeeded, all with the same response."""
    good, parts = [run for run in result.made if run.ok], result.objective.parts.values()
    return len(good) > 1 and not any(np.ptp(own.costs(good)) for own in parts)


def failure_counts(result: StoredStudy) -> str:
    """How many runs failed and how, or nothing if none did."""
    counts = Counter(run.outcome.status for run in result.made if run.outcome and run.failed)
    kinds = ", ".join(f"{count} {status}" for status, count in counts.most_common())
    return f"{counts.total()} of {counted(len(result.made), 'run')} failed: {kinds}." * bool(counts)


def notes(result: Result) -> list[str]:
    """What else the reader must know to judge the answer."""
    gain, state = result.gain, result.record.state
    found = [failure_counts(result), _hopeless(result), _cheap_failures(result), _dominance(result)]
    found += [
        _rare_faults(result),
        _missed_limits(result),
        _records(result),
        _capped(result),
        _hosts(result),
        _unreached(result),
        *state.notes,
    ]
    if not result.finished and gain and gain.pairs:
        found.append("The study is not finished; more validation runs are planned.")
    if gain and gain.exact and gain.pairs:
        found.append("The seed made no difference, so each instance counts as evidence once.")
        if gain.pairs > gain.instances:
            found.append("Setting deterministic to true would spend no runs on such repeats.")
    if constant(result):
        found.append("Every run that succeeded gave the same response.")
    return [note for note in found if note]


def _rare_faults(result: Result) -> str:
    if result.wrong_answers or not any(run.wrong for run in result.made):
        return ""
    runs = sum(run.call.config == result.best for run in result.made)
    return (
        f"Other settings gave wrong answers. The best ones gave none in "
        f"{counted(runs, 'run')}, which cannot rule out rarer faults."
    )


def _missed_limits(result: Result) -> str:
    """The stated limits that the best settings miss, in fresh runs or else by prediction."""
    missed = []
    for name, goal in result.objective.stated_goals.items():
        means = result.responses["tuned"].fillna(result.responses["predicted"])
        if goal.limit is not None and result.goals[name].ramp(np.array(means[name])) < 0:
            missed.append(f"{result.objective.parts[name].label} (mean {number(means[name])})")
    return f"The best settings found MISS the limit on {some(missed)}." * bool(missed)


def _records(result: Result) -> str:
    """The best run on each instance whose best known value was beaten."""
    record, best = result.record, {}
    gaps = [(run.outcome.responses.get(DEVIATION, 0), run) for run in result.made if run.outcome]
    for gap, run in sorted(gaps, key=lambda each: -each[0]):
        instance = record.setup.instances[run.call.instance]
        if gap < -1e-9 and run.outcome and instance.best_known is not None:
            value = run.outcome.responses[record.state.response or ""]
            best[instance.name] = f"{instance.name} ({value:.12g} in run {run.number})"
    return bool(best) * (
        f"Runs beat the best known value of {some(best.values(), 5)}. They count as negative "
        "deviations. Check that these solutions, and the table, are right."
    )


def _capped(result: Result) -> str:
    count = sum(run.capped for run in result.made)
    return (
        f"Capping cut off {counted(count, 'run')} that had taken far longer than good ones."
        * bool(count)
    )


def _hosts(result: Result) -> str:
    factors = result.objective.slowness
    if not factors or (ratio := max(factors.values()) / min(factors.values())) < 1.05:
        return ""
    slowest, fastest = (pick(factors, key=factors.__getitem__) for pick in (max, min))
    return (
        f"Times are levelled to those of an average host: {slowest} takes {ratio:.2f} times as "
        f"long as {fastest}."
    )


def _hopeless(result: Result) -> str:
    """The instances that failed too often for chance and never worked, as a damaged file would."""
    worked = {run.call.instance for run in result.made if run.ok}
    rest = [run.failed for run in result.made if run.call.instance in worked]
    rate = (sum(rest) + 1) / (len(rest) + 2)
    tries = Counter(run.call.instance for run in result.made if run.call.instance not in worked)
    instances = result.record.setup.instances
    names = [str(instances[at].name) for at in sorted(tries) if rate ** tries[at] < 0.001]
    return (
        f"Every run failed on {counted(len(names), 'instance')}: {some(names, 5)}." if names else ""
    )


def _cheap_failures(result: Result) -> str:
    objective, good = result.objective, [run for run in result.made if run.ok]
    if objective.failure_cost is None or len(good) == len(result.made):
        return ""
    beaten = int((objective.costs(good) > objective.cost_of(objective.failure_cost)).sum())
    return bool(beaten) * (
        f"failure_cost = {objective.failure_cost:g} is better than {beaten} of the {len(good)} "
        "successes, so failing can look like a gain."
    )


def _dominance(result: Result) -> str:
    runs = [run for run in result.made if run.ok]
    instances = renumber(np.array([run.call.instance for run in runs]))
    sizes = np.sort(group_means(np.abs(result.objective.costs(runs)), instances))[::-1]
    if (
        result.objective.aggregate != "mean"
        or result.objective.goals
        or len(sizes) < 2
        or not sizes.any()
    ):
        return ""
    shares = np.cumsum(sizes) / sizes.sum()
    few = int((shares < (DOMINANT_SHARE if len(sizes) > 2 else 0.9)).sum()) + 1
    if few > max(len(sizes) // 5, 1):
        return ""
    return (
        f"A few instances dominate the mean: {shares[few - 1]:.0%} of it comes from {few} of "
        f'{len(sizes)}. To weigh them all equally, use aggregate = "relative".'
    )
