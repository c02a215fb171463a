"""The report of a tuning study: the answer, the evidence, and how it was made."""

import math

from doetune.report import findings, next_steps
from doetune.report.balance import balance_sections
from doetune.report.changes import change_sections
from doetune.report.document import (
    Bullets,
    Document,
    Part,
    Pictures,
    Section,
    Table,
    Verbatim,
    Verdict,
)
from doetune.report.phases import phase_sections
from doetune.study.result import ALPHA, Result
from doetune.study.wording import settings_text
from doetune.surfaces.scores import group_means, renumber
lazy from doetune.report import figures, methods, provenance, slices

MOST_EFFECT_PLOTS = 6
MOST_LISTED_INSTANCES = 200


def findings_sections(result: Result) -> list[Section]:
    """All that needs no figure to be understood."""
    good = bool(result.gain and result.gain.significant)
    answer: list[Part] = [
        Verdict(findings.verdict(result), findings.evidence(result), good),
        Verbatim(settings_text(result.record.setup, result.best)),
        findings.what_matters(result),
        *findings.notes(result),
    ]
    return [
        Section("The answer", answer),
        Section("What to do next", [Bullets(next_steps.after_tuning(result))]),
        _effects(result),
        *change_sections(result),
        *balance_sections(result),
    ]


def tuning_document(result: Result) -> Document:
    progress = Pictures(
        lambda: [figures.progress(result)],
        "The runs of the search, each ranked among all those on its instance.",
    )
    sections = [
        *findings_sections(result),
        slices.interaction_section(result),
        _gains(result),
        *phase_sections(result),
        Section("Progress", [findings.overview(result), progress]),
        provenance.failure_section(result),
        provenance.repeat_section(result),
        methods.of_tuning(result),
    ]
    return Document("Tuning report", sections)


def _effects(result: Result) -> Section:
    parts: list[Part] = [Table([findings.ParameterRow._fields, *findings.parameter_rows(result)])]
    tested = [name for name, effect in result.ranking.items() if not math.isnan(effect.p)]
    if tested:
        screened = len(next(iter(result.screening.values())))
        caption = (
            f"From {screened:,} screening runs over the whole ranges. Blue effects are significant "
            "at 5%. One that is not shown may still exist, below what these runs could detect."
        )
        parts.append(Pictures(lambda: [figures.importance(result)], caption))
    if active := [name for name in tested if result.ranking[name].p < ALPHA][:MOST_EFFECT_PLOTS]:
        caption = (
            "The mean rank of a screening run among those on its instance, with its 95% interval, "
            "averaged over the other parameters."
        )
        parts.append(Pictures(lambda: [figures.main_effect(result, n) for n in active], caption))
    return Section("Which parameters matter", parts)


def _gains(result: Result) -> Section:
    title, gain = "Tuned against default", result.gain
    if not (gain and gain.pairs) or result.best == result.space.default:
        return Section(title, [])
    caption = "Means of fresh paired runs, made after the answer was fixed. Positive is better."
    parts: list[Part] = [
        Pictures(lambda: [figures.gains(result, n) for n in result.pairs], caption)
    ]
    overall = {"default": gain.default, "tuned": gain.tuned, "gain": gain.estimate}
    overall |= {"95% from": gain.low, "to": gain.high}
    cells = [f"{value:.6g}" if math.isfinite(value) else "" for value in overall.values()]
    parts.append(Table([list(overall), cells], "Over all these instances", folded=True))
    for response, pairs in result.pairs.items():
        own, groups = result.objective.parts[response], renumber(pairs.instances)
        names = [result.record.setup.instances[at].name for at in sorted(set(pairs.instances))]
        sides = [own.sign * group_means(side, groups) for side in (pairs.default, pairs.tuned)]
        rows = [
            [str(name), *(f"{each:.6g}" for each in (before, after, own.sign * (before - after)))]
            for name, before, after in zip(names, *sides, strict=True)
        ]
        shown = f", for the first {MOST_LISTED_INSTANCES}" * (len(rows) > MOST_LISTED_INSTANCES)
        header = ["instance", "default", "tuned", "gain"]
        caption = f"Mean {own.label} on each instance{shown}"
        parts.append(Table([header, *rows[:MOST_LISTED_INSTANCES]], caption, folded=True))
    return Section(title, parts)
