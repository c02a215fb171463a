"""What a model study says, for the terminal and the page alike."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace

lazy from matplotlib.figure import Figure

from doetune.errors import SpecError
from doetune.report import analysis, findings, methods, next_steps, provenance
from doetune.report.document import Bullets, Document, Part, Pictures, Section, Table, Verbatim
from doetune.runs import Config
from doetune.study.modelling.advice import Recommendation
from doetune.study.modelling.model import FAILURES, Model
from doetune.study.wording import settings_text
from doetune.text import counted, duration, number, some, spell
lazy from doetune.report.model_figures import confirmation, tradeoff

VERDICTS = {True: "confirmed", False: "FAILED", None: "not confirmed"}


def _short(value: object) -> str:
    return number(value) if isinstance(value, float) else spell(value)


def _listed(values: Config) -> str:
    return ", ".join(f"{name} = {_short(value)}" for name, value in values.items())


def recommendation_section(found: Recommendation, title: str = "", pasted: str = "") -> Section:
    table = found.responses
    goals = [analysis.goal_text(found.goals[n]) if n in found.goals else "" for n in table.index]
    verdicts = [VERDICTS[own] * (name != FAILURES) for name, own in table["confirmed"].items()]
    shown = table[["fit", "low", "high"]].assign(model=verdicts, goal=goals)
    caption = f"At {_listed(found.features)}, with the 95% interval of a run on a new instance:"
    parts: list[Part] = [
        Verbatim(pasted or repr(found.settings)),
        analysis.tabulate(shown, caption),
    ]
    if idle := [name for name in found.idle if name in found.settings]:
        parts.append(f"No effect was shown for {some(idle)}.")
    if not found.desirability:
        parts.append("No setting is predicted to meet every limit; these come nearest.")
    if found.outside:
        parts.append(
            "This lies OUTSIDE the modelled region, so the predictions are extrapolations."
        )
    return Section(title or "Recommended settings", [*parts, found.caution])


def _grid(model: Model) -> Section:
    names = [*model.features, *model.space]
    rows = [[*names, *model.fits, "desirability", "note"]]
    for each in model.grid:
        values = each.features | each.settings
        cells = [_short(values[name]) if name in values else "" for name in names]
        cells += [*(number(v, 3) for v in each.responses["fit"]), f"{each.desirability:.2f}"]
        rows.append([*cells, "outside" * each.outside])
    return Section("Settings by features", [Table(rows), model.caution])


def _confirmation(model: Model) -> Section:
    if model.confirmation.empty:
        return Section("Confirmation", ["No fresh run has tested the models' predictions."])
    rows = [["response", "on", "runs", "within 95% interval", "conservative", "trend", "model"]]
    parts: list[Part] = []
    for row in model.confirmation.reset_index().to_dict("records"):
        name, kind = row["response"], row["instances"]
        trend = f"{row['trend']:.2f}" * (row["trend"] == row["trend"])
        shares = [f"{row['coverage']:.0%}", f"{row['conservative']:.0%}"]
        trend += ", extremes match" * (row["extremes"] and bool(trend))
        rows.append([name, kind, str(row["runs"]), *shares, trend, VERDICTS[row["confirmed"]]])

        def draw(name: str = name, kind: str = kind) -> list[Figure]:
            runs = model.confirmation_runs
            return [
                confirmation(runs[(runs["response"] == name) & (runs["instances"] == kind)], name)
            ]

        parts.append(Pictures(draw, f"Runs on {kind} against their 95% intervals. Misses are red."))
    legend = (
        "Conservative is the share of settings predicted no better than they ran. Trend is the "
        "rank correlation of predictions and runs."
    )
    return Section("Confirmation", [Table(rows), legend, *parts])


def _robustness(model: Model) -> Iterator[Section]:
    with suppress(SpecError):  # There are no limits, or no two numeric factors.
        found = model.overlay()
        caption = f"With {_listed(found.settings)}."
        yield Section(
            "Where the limits hold", [repr(found), Pictures(lambda: [found.figure()], caption)]
        )
    if len(pair := [name for name in model.goals if name != FAILURES][:2]) == 2:

        def draw() -> list[Figure]:
            return [tradeoff(model.tradeoff(*pair), model.overall.responses["fit"])]

        caption = (
            f"The best predictions at {_listed(model.overall.features)}. The star is the overall"
        )
        parts: list[Part] = [Pictures(draw, f"{caption} setting."), model.caution]
        yield Section("Trade-off", parts, detail=True)


def _opening(model: Model) -> list[Section]:
    state, setup = model.record.state, model.record.setup
    instances = len({setup.instance_name(run.call) for run in model.made})
    effort = f"{counted(len(model.made), 'run')} on {counted(instances, 'instance')}"
    notes: list[Part] = [f"{effort}, in {duration(state.seconds)}.", *state.notes]
    notes.append(
        "" if model.finished else "The study is not finished; these are the models so far."
    )
    if dropped := state.trace.get("dropped"):
        notes.append(f"Screening found no effect of {some(dropped, 30)}, and held them fixed.")
    if failures := findings.failure_counts(model):
        notes.append(f"{failures} Predictions are for the runs that succeed.")
    pasted = settings_text(setup, model.overall.settings)
    overall = recommendation_section(model.overall, "Overall settings", pasted)
    matters = [analysis.what_matters(fit) for fit in model.fits.values()]
    return [
        replace(overall, parts=[*overall.parts, "\n".join(matters)]),
        Section("What to do next", [Bullets(next_steps.after_modelling(model))]),
        _grid(model),
        _confirmation(model),
        *_robustness(model),
        Section("Runs", notes),
    ]


def brief_sections(model: Model) -> list[Section]:
    return [*_opening(model), *(analysis.brief_section(fit) for fit in model.fits.values())]


def model_document(model: Model) -> Document:
    design = Verbatim(model.record.state.trace.get("design", ""))
    sections = [
        *_opening(model),
        *(own for fit in model.fits.values() for own in analysis.page_sections(fit, None)),
        Section("Design", [design]),
        provenance.failure_section(model),
        provenance.repeat_section(model),
        methods.of_modelling(model),
    ]
    return Document("Model report", sections)
