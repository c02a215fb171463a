"""A space or a study from a file of any syntax that we read."""

import os
import warnings
from pathlib import Path
from typing import Any

from doetune.errors import DoetuneWarning, SpecError, located
from doetune.formats.files import read_text, syntax_of
from doetune.formats.study_command import flags_of
from doetune.formats.study_file import MISSING, parse_tables, space_of
from doetune.formats.study_schema import StudyTable, validate
from doetune.space import Space
lazy from doetune.formats.tuners import configspace, irace_space, pcs_space, translation
lazy from doetune.formats.tuners.configspace import from_serialised
lazy from doetune.formats.tuners.irace_scenario import read_irace_scenario
lazy from doetune.formats.tuners.paramils_scenario import read_paramils_scenario
lazy from doetune.formats.tuners.scenario import Scenario
lazy from doetune.formats.tuners.translation import Reading


def read_space(path: str | os.PathLike[str] | Any) -> Space:
    """The space in a file, or that of a ConfigSpace `ConfigurationSpace`.

    The file may be a study file, an irace parameter file, a PCS file, ConfigSpace's JSON, or a
    scenario of irace, ParamILS or SMAC2. Its content tells which.
    """
    if hasattr(path, "to_serialized_dict"):
        reading = from_serialised(path.to_serialized_dict())
    elif isinstance(path, str | os.PathLike):
        with located(path):
            reading = read_source(Path(path))[0]
    else:
        raise SpecError(f"A space is read from a path or a ConfigurationSpace, not {path!r}.")
    for note in reading.notes:
        warnings.warn(note, DoetuneWarning, stacklevel=2)
    return reading.space


def read_source(path: Path) -> tuple[Reading, Scenario | None]:
    """The space in a file, and the scenario if it is one."""
    text = read_text(path, MISSING)
    match syntax_of(text):
        case "study":
            table = parse_tables(text)
            space = space_of(table)
            return translation.Reading(space, flags_of(table.parameters, space)), None
        case "irace":
            return irace_space.read_irace(text), None
        case "pcs":
            return pcs_space.read_pcs(text), None
        case "configspace":
            return configspace.read_configspace(text), None
    scenario = _scenario(text, path)
    return scenario.reading, scenario


def read_runnable(path: Path) -> tuple[StudyTable, list[str]]:
    """The tables of a study file or a scenario, and notes on what is not used."""
    text = read_text(path, MISSING)
    if (syntax := syntax_of(text)) == "study":
        return parse_tables(text), []
    if not syntax.endswith("scenario"):
        raise SpecError(
            "It holds only parameters. Name the scenario that uses it, or begin a study file from "
            "it with `doetune convert`."
        )
    scenario = _scenario(text, path)
    if scenario.faults:
        raise SpecError("\n".join(scenario.faults))
    return validate(scenario.study), scenario.notes


def _scenario(text: str, path: Path) -> Scenario:
    irace = syntax_of(text) == "irace scenario"
    return (read_irace_scenario if irace else read_paramils_scenario)(text, path)
