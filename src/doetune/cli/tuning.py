"""The commands that make runs."""

import glob
import json
import math
import sys
from contextlib import closing
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

import numpy as np

from doetune.cli.app import INTERRUPTED
from doetune.cli.reading import report_beside
from doetune.errors import SpecError, TargetError, located
from doetune.formats.sources import read_runnable
from doetune.formats.study_file import read_study, study_file
from doetune.report.document import REPORT_NAME
from doetune.runs import Outcome, Proposal, Run
from doetune.store.database import FILE_NAME
from doetune.study.plan import Plan, make_plan
from doetune.study.session import run_plan
from doetune.study.tune import result_of
from doetune.study.wording import describe_run
from doetune.text import printable
lazy from doetune.cli.modelling import recommendation_json


def _plan(study: Path, out: Path, **overrides: Any) -> Plan:
    """The plan of a study file, with what the command line gives in place of its values."""
    folders = [glob.escape(str(each.resolve())) for each in (out, study.parent)]
    ours = [f"{folder}/{name}" for folder in folders for name in (f"{FILE_NAME}*", REPORT_NAME)]
    with located(study):
        table, notes = read_runnable(study)
        for note in notes:
            print(printable(note), file=sys.stderr)
        arguments = read_study(table, study, {file for each in ours for file in glob.glob(each)})
        arguments |= {key: value for key, value in overrides.items() if value is not None}
        if overrides.get("strategy") not in (None, "adaptive") and table.target.protocol:
            arguments["start"] = None
        if arguments["budget"] is None:
            raise SpecError("budget: This is missing. Add budget = 500 at the top, or --budget.")
        return make_plan(**arguments)


def run_study(
    study: Path, out: Path | None, keep_runs: bool, as_json: bool, **overrides: Any
) -> int:
    study = study_file(study)
    out = out or study.parent
    return run_and_report(_plan(study, out, **overrides), out, keep_runs, as_json)


def run_and_report(plan: Plan, out: Path, keep_runs: bool, as_json: bool) -> int:
    store = (out / FILE_NAME).absolute()
    report = report_beside(store)
    result = result_of(run_plan(plan, store, progress=True, keep_runs=keep_runs))
    print(_as_json(result) if as_json else result.summary(), flush=True)
    if not result.finished:
        print("\nInterrupted. The same command goes on from here.", file=sys.stderr)
        return INTERRUPTED
    result.report(report)
    print(printable(f"\nReport: {out / REPORT_NAME}"), file=sys.stderr if as_json else sys.stdout)
    return 0


def _as_json(result: Any) -> str:
    """JSON has neither NaN nor infinity, so a figure that cannot be given is null."""
    if result.record.setup.model is not None:
        return json.dumps(recommendation_json(result.overall) | {"runs": len(result.made)})
    gain = result.gain and {
        key: None if isinstance(value, float) and not math.isfinite(value) else value
        for key, value in asdict(result.gain).items()
    }
    return json.dumps({"best": result.best, "runs": len(result.made), "gain": gain})


def check_study(study: Path) -> None:
    study = study_file(study)
    plan = _plan(study, study.parent, budget=1, workers=1)
    setup, space = plan.setup, plan.setup.space
    config = space.default or space.decode(space.sample(1, np.random.default_rng(setup.seed)))[0]
    roles = [each.role for each in setup.instances]
    counts = ", ".join(f"{roles.count(role)} {role}" for role in dict.fromkeys(roles))
    which = "the default" if space.default else "random settings, as there is no whole default"
    print(printable(f"Parameters: {len(space)}. Instances: {counts}. Running {which}."), flush=True)
    run = Run(0, 0, Proposal(config, 0, 1, "screening"))
    outcomes: dict[int, Outcome] = {}
    with closing(plan.executor()) as executor:
        executor.submit(run.number, run.call)
        while not outcomes:
            outcomes = executor.collect(60)
    run.outcome = outcome = outcomes[run.number]
    print(printable(describe_run(setup, run)))
    if not outcome.ok:
        raise TargetError(f"The run of {study} failed ({outcome.status}). {outcome.message}")
    tuned = replace(setup.objective, response=setup.objective.response_of(outcome))
    aims = {}
    for name, own in tuned.parts.items():
        what = f" the {own.label}" * bool(own.target)
        aims[name] = f" (to {'maximise' if own.maximize else 'minimise'}{what})"
    print("Read:")
    for name, value in outcome.responses.items():
        print(printable(f"  {name} = {value:.10g}{aims.get(name, '')}"))
    for name in (
        setup.target.get("command", {}).get("patterns", {}).keys() - outcome.responses.keys()
    ):
        print(printable(f"  {name}: its pattern found no number"))
    for name in aims.keys() - outcome.responses.keys():
        raise TargetError(f"The run gave no {name!r}, which has a goal. Mend its pattern.")
