"""ConfigSpace's JSON, which is also what a `ConfigurationSpace` serialises to."""

import json
from collections import defaultdict
from typing import Any

from doetune.errors import SpecError, located, suggest
from doetune.formats.tuners.r_syntax import Call, Name, Node
from doetune.formats.tuners.translation import Placed, Reading, Translation, add_parameter
from doetune.space import Choice, Int, Parameter, Real
from doetune.space.conditions import MAX_DEPTH
from doetune.space.parameters import Missing
from doetune.text import some

_SIGNS = {"EQ": "==", "EQUALS": "==", "NEQ": "!=", "LT": "<", "GT": ">", "LE": "<=", "GE": ">="}
_SIGNS |= {"LESS": "<", "GREATER": ">"}
_NUMERIC = [f"{form}_{kind}" for form in ("uniform", "normal", "beta") for kind in ("float", "int")]


def read_configspace(text: str) -> Reading:
    try:
        data = json.loads(text)
    except (ValueError, RecursionError) as error:
        raise SpecError(f"It is not valid JSON: {error}. Save it again by ConfigSpace.") from None
    return from_serialised(data)


def from_serialised(data: Any) -> Reading:
    parameters: dict[str, Parameter] = {}
    conditions: dict[str, list[Placed]] = defaultdict(list)
    forbidden: list[Placed] = []
    shaped = []
    for place, entry in _entries(data, "hyperparameters"):
        with located(place):
            name = _field(entry, "name", str)
            with located(name):
                add_parameter(parameters, name, _parameter(entry))
        if entry["type"].startswith(("normal", "beta")) or entry.get("weights") or entry.get("q"):
            shaped.append(name)
    for place, entry in _entries(data, "conditions"):
        with located(place):
            conditions[_field(entry, "child", str)].append((place, _test(entry, 1)))
    for place, entry in _entries(data, "forbiddens"):
        with located(place):
            forbidden.append((place, _test(entry, 1)))
    translation = Translation(parameters, as_text=False)
    space = translation.space(conditions, forbidden)
    if shaped:
        translation.notes.append(
            f"Priors, weights and steps are not used; the whole range is searched: {some(shaped)}."
        )
    return Reading(space, {}, translation.notes)


def _field(entry: Any, key: str, kind: Any) -> Any:
    if not isinstance(entry, dict) or key not in entry or not isinstance(entry[key], kind):
        raise SpecError(f'"{key}" is missing or of the wrong kind. Save it again by ConfigSpace.')
    return entry[key]


def _entries(data: Any, key: str) -> list[tuple[str, Any]]:
    optional = key != "hyperparameters" and not data.get(key)
    entries = [] if optional else _field(data, key, list)
    return [(f"{key}, entry {number}", each) for number, each in enumerate(entries, start=1)]


def _parameter(entry: dict[str, Any]) -> Parameter:
    kind = _field(entry, "type", str)
    default = entry.get("default_value", entry.get("default", Missing.DEFAULT))
    if kind in ("constant", "unparametrized"):
        value = _field(entry, "value", object)
        return Choice([value], default=value)
    if kind in ("categorical", "ordinal"):
        values = _field(entry, "choices" if kind == "categorical" else "sequence", list | tuple)
        return Choice(values, ordered=kind == "ordinal", default=default)
    if kind not in _NUMERIC:
        known = [*_NUMERIC, "categorical", "ordinal", "constant"]
        raise SpecError(f"The type {kind!r} is unknown. {suggest(kind, known)}")
    if entry.get("lower") is None or entry.get("upper") is None:
        raise SpecError('It has no bounds, and a search needs some. Add "lower" and "upper".')
    return (Int if kind.endswith("int") else Real)(
        entry["lower"],
        entry["upper"],
        log=bool(entry.get("log")),
        default=None if default is Missing.DEFAULT else default,
    )


def _test(entry: Any, depth: int) -> Node:
    """A condition or a forbidden clause; they differ only in their keys."""
    kind, plain = _field(entry, "type", str), bool | int | float | str | None
    if depth > MAX_DEPTH:
        raise SpecError(f"It is nested more than {MAX_DEPTH} deep. Simplify it.")
    if kind in ("AND", "OR"):
        parts = _field(entry, "conditions" if "conditions" in entry else "clauses", list)
        return Call("&" if kind == "AND" else "|", tuple(_test(part, depth + 1) for part in parts))
    word = _field(entry, "lambda", str) if kind == "RELATION" else kind.rpartition("_")[2]
    if word not in [*_SIGNS, "IN"]:
        raise SpecError(f"The type {kind!r} is unknown. Save it again by ConfigSpace.")
    if kind.startswith("RELATION") and word in _SIGNS:
        return Call(_SIGNS[word], tuple(Name(_field(entry, key, str)) for key in ("left", "right")))
    name = Name(_field(entry, "parent" if "parent" in entry else "name", str))
    if word != "IN":
        return Call(_SIGNS[word], (name, _field(entry, "value", plain)))
    values = [_field({"values": v}, "values", plain) for v in _field(entry, "values", list | tuple)]
    return Call("%in%", (name, Call("c", tuple(values))))
