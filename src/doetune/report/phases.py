"""What the phases of the first paper's method found, from the trace that they left."""

from typing import Any

lazy from matplotlib.figure import Figure

from doetune.report.document import Part, Pictures, Section, Table
from doetune.space import Choice, Space
from doetune.study.result import Result
from doetune.text import counted, number, p_value, some, spell
lazy from doetune.report.drawing import pareto
lazy from doetune.report.phase_figures import descent, ranges

STOPS = {
    "curvature": "the curvature test was significant",
    "interaction": "the interaction test was significant",
    "bound": "the next region would have crossed a bound, and was moved inside it",
    "flat": "no slope was significant",
    "no descent": "no point of the path beat the centre",
    "no range": "no range was left to move in",
    "budget": "its share of the budget allowed no further round",
    "rounds": "it reached its last round",
}


def _range(space: Space, name: str, ends: list[Any]) -> str:
    if isinstance(space[name], Choice):
        return some(map(spell, ends), 5)
    return " to ".join(dict.fromkeys(number(end) for end in ends))


def _screening(space: Space, found: dict[str, Any]) -> Section:
    if not found["runs"]:
        text = f"The budget is too small for a factorial of {found['corners']} settings, so the"
        return Section("Screening", [f"{text} whole space was searched."])
    rows = [["parameter", "effect", "p", "decision"]]
    for name, own in found["effects"].items():
        ends = found["ranges"][name]
        verb = "fixed at" if len(set(ends)) == 1 else "kept"
        rows.append(
            [name, number(own["effect"]), p_value(own["p"]), f"{verb} {_range(space, name, ends)}"]
        )
    parts: list[Part] = [
        f"{counted(found['corners'], 'setting')} on the ends of the ranges, in "
        f"{counted(found['replicates'], 'replicate')}. An effect is the change in cost from the "
        "low end to the high one.",
        Table(rows) if found["effects"] else "No parameter could be tested.",
    ]
    if not any(own["p"] < found["alpha"] for own in found["effects"].values()):
        parts.append("No parameter was significant, so the whole space was handed on.")

    def draw() -> list[Figure]:
        return [pareto(found["pareto"], found["limit"], "standardised effect |t|", found["alpha"])]

    if "pareto" in found:
        parts.append(Pictures(draw, "The largest effects. Those past the line are significant."))
    return Section("Screening", parts)


def _exploration(result: Result, rounds: list[dict[str, Any]]) -> Section:
    space, objective, sign = result.space, result.objective, result.objective.sign
    rows = [["", *(f"round {at + 1}" for at in range(len(rounds)))]]
    rows += [
        [name, *(_range(space, name, own["ranges"][name]) for own in rounds)] for name in space
    ]
    figures = {
        "runs": ("runs", number),
        f"mean {objective.label}": ("objective", lambda cost: number(sign * cost)),
        "p of interaction": ("interaction", p_value),
        "p of curvature": ("curvature", p_value),
    }
    for title, (key, show) in figures.items():
        rows.append([title, *(show(own[key]) if key in own else "" for own in rounds)])  # type: ignore[no-untyped-call]
    parts: list[Part] = [Table([row for row in rows if any(row[1:])])]
    if "stop" in rounds[-1]:
        parts.append(f"Exploration stopped because {STOPS[rounds[-1]['stop']]}.")

    def draw() -> list[Figure]:
        return [
            descent(result, at + 1, own["path"]) for at, own in enumerate(rounds) if "path" in own
        ]

    if any("path" in own for own in rounds):
        caption = "Each path of steepest descent. Its best point, in red, is the next centre."
        parts.append(Pictures(draw, caption))
    return Section("Exploration", parts)


def phase_sections(result: Result) -> list[Section]:
    trace, space = result.record.state.trace, result.space
    if "screening" not in trace:
        return []
    sections, rounds = [_screening(space, trace["screening"])], trace.get("exploration", [])
    if rounds:
        sections.append(_exploration(result, rounds))
    if "ranges" in trace and trace["screening"]["runs"]:
        steps = {"screened": trace["screening"]["ranges"]}
        steps |= {f"round {at + 1}": own["ranges"] for at, own in enumerate(rounds) if at}
        steps |= {"final": trace["ranges"]}
        rows = [[name, _range(space, name, ends)] for name, ends in trace["ranges"].items()]

        def draw() -> list[Figure]:
            return [ranges(result, name, steps) for name in list(result.ranking)[:12]]

        caption = "Each parameter's range from phase to phase. The dashed line is the answer."
        parts: list[Part] = [Table([["parameter", "range"], *rows]), Pictures(draw, caption)]
        sections.append(Section("Narrowed ranges", parts))
    return sections
