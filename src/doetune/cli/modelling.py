"""The commands of a model study."""

import json
import warnings
from pathlib import Path
from typing import Any

from doetune.cli.reading import open_model
from doetune.cli.tuning import run_and_report
from doetune.errors import DoetuneWarning, SpecError, located
from doetune.formats.model_file import read_model_study
from doetune.formats.study_file import study_file
from doetune.report.document import as_text
from doetune.report.model import recommendation_section
from doetune.store.record import Record
from doetune.study.modelling.advice import Recommendation
from doetune.study.modelling.planner import ModelPlanner
from doetune.study.modelling.start import make_model_plan
from doetune.study.wording import settings_text


def run_model(
    study: Path, out: Path | None, keep_runs: bool, as_json: bool, dry_run: bool, **overrides: Any
) -> int:
    study = study_file(study)
    out = out or study.parent
    with located(study):
        arguments = read_model_study(study, out)
        arguments |= {key: value for key, value in overrides.items() if value is not None}
        plan = make_model_plan(**arguments)
    if not dry_run:
        return run_and_report(plan, out, keep_runs, as_json)
    runs = ModelPlanner(Record(plan.setup), plan.budget, 1, print).extend(0)
    phases = [run.call.phase for run in runs]
    print(f"Runs: {', '.join(f'{phases.count(each)} {each}' for each in dict.fromkeys(phases))}.")
    return 0


def recommendation_json(found: Recommendation) -> dict[str, Any]:
    responses = found.responses[["fit", "low", "high", "confirmed"]]
    return {
        "best": found.settings,
        "features": found.features,
        "responses": json.loads(responses.to_json(orient="index", double_precision=15)),
        "outside": found.outside,
    }


def show_recommendation(place: Path, words: tuple[str, ...], as_json: bool) -> None:
    model, features = open_model(place), {}
    known = {str(each.name) for each in model.record.setup.instances}
    for word in words:
        name, sign, value = word.partition("=")
        name, value = (name, value) if sign and word not in known else ("instance", word)
        if name in features:
            raise SpecError(f"{name!r} is given twice. Write each feature once, as NAME=VALUE.")
        features[name] = value
    with warnings.catch_warnings(action="ignore", category=DoetuneWarning):
        found = model.recommend(**features)
    section = recommendation_section(found, "", settings_text(model.record.setup, found.settings))
    print(json.dumps(recommendation_json(found)) if as_json else as_text([section]))
