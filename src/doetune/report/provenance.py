"""The end of a study's report: its failures, and what is needed to repeat it."""

import hashlib
import shlex
from collections import Counter, defaultdict

from doetune.errors import SpecError
from doetune.formats.study_text import study_text
from doetune.report.document import Part, Section, Table, Verbatim
from doetune.report.findings import failure_counts
from doetune.runs import Run
from doetune.space import Space
from doetune.store.record import Budget
from doetune.study.stored import StoredStudy
from doetune.study.wording import command_of, describe_run
from doetune.text import counted, some, spell

MOST_FAILURE_KINDS = 10


def failure_section(study: StoredStudy) -> Section:
    """One example of each of the commonest ways to fail."""
    kinds: dict[tuple[str, str], list[Run]] = defaultdict(list)
    for run in study.made:
        if run.outcome and run.failed:
            wording = "".join(sign for sign in run.outcome.message if not sign.isdigit())
            kinds[run.outcome.status, wording[:60]].append(run)
    parts: list[Part] = [failure_counts(study) or "No run failed."]
    commonest = sorted(kinds.items(), key=lambda each: -len(each[1]))[:MOST_FAILURE_KINDS]
    for (status, _), runs in commonest:
        parts.append(f"{status.capitalize()}: {len(runs):,} like this one.")
        parts.append(Verbatim(describe_run(study.record.setup, runs[0])))
    return Section("Failures", parts)


def _budget(budget: Budget) -> str:
    limits = {"runs": budget.runs, "s": budget.seconds, "s in the target": budget.target_seconds}
    return " or ".join(f"{limit:,.10g} {unit}" for unit, limit in limits.items() if limit)


def space_part(space: Space, flags: dict[str, str | dict[str, str]], caption: str) -> Verbatim:
    try:
        text = "\n".join(study_text(space, flags)[1])
    except SpecError:  # TOML has no None.
        text = repr(space)
    return Verbatim(text, folded=caption)


def repeat_section(study: StoredStudy) -> Section:
    record, setup = study.record, study.record.setup
    command, objective = command_of(setup), setup.objective
    roles = Counter(each.role for each in setup.instances)
    digest = hashlib.sha256(" ".join(each.digest for each in setup.instances).encode()).hexdigest()
    options = [f"{key} = {spell(value)}" for key, value in setup.strategy["options"].items()]
    hosts = sorted({run.outcome.host for run in study.made if run.outcome} - {""})
    facts = {
        "target": shlex.join(command.words) if command else setup.target["function"],
        "files (SHA-256)": some(f"{name} {own[:12]}" for name, own in setup.files.items()),
        "instances": ", ".join(f"{count:,} {role}" for role, count in roles.items()),
        "their digest": digest[:12],
        "strategy": ", ".join([setup.strategy["name"], *options]),
        "seed": str(setup.seed),
        "budget": ", then ".join(_budget(stage.budget) for stage in record.stages),
        "workers": some(record.state.workers),
        "aggregate": objective.aggregate * (setup.model is None),
        "failure cost": "" if objective.failure_cost is None else f"{objective.failure_cost:g}",
        "timeout": f"{objective.time_limit:g} s" if objective.time_limit else "",
        "memory limit": f"{setup.memory_limit / 2**20:g} MB" if setup.memory_limit else "",
        "deterministic": "yes" * setup.deterministic,
        "warm start": counted(len(setup.start), "setting") if setup.start else "",
        "software": "; ".join(record.state.software),
        "hosts": some(hosts, 6),
    }
    parts: list[Part] = [
        Table(
            [["what", "value"], *([key, value] for key, value in facts.items() if value)],
            prose=True,
        ),
        "The same set-up and software repeat the study run for run, if the target's responses "
        "repeat, the budget is in runs and there are at most 8 local workers. The store keeps "
        "every run with its seed.",
        space_part(setup.space, command.flags if command else {}, "The parameters"),
    ]
    if setup.model:
        parts.append(space_part(Space.from_json(setup.model["features"]), {}, "The features"))
    return Section("To repeat this study", parts)
