"""Every variable comes in here, from an inventory, a module argument or join.yaml."""

from __future__ import annotations

import difflib
import functools
from collections.abc import Callable, Mapping
from typing import Any

from .. import layout
from ..components import audit, extra_files
from ..errors import refuse_all
from ..model import roles, settings
from . import charts, foreign, table
from .table import default as default
from .variable import Secrecy

PREFIX = "keel_"


def _parsers(*secrecies: Secrecy) -> dict[str, Callable[[Any], Any]]:
    return {name: each.parse for name, each in table.VARIABLES.items() if each.secrecy in secrecies}


PARSERS = _parsers(Secrecy.PLAIN)
PRIVATE_PARSERS = _parsers(Secrecy.PRIVATE)
SECRET_PARSERS = _parsers(Secrecy.PRIVATE, Secrecy.SECRET)


def is_unset(value: Any) -> bool:
    return value is None or (isinstance(value, str) and not value.strip())


def _parse(raw: Mapping[str, Any], parsers: Mapping[str, Callable[[Any], Any]]) -> tuple[dict[str, Any], list[str]]:
    found, problems = {}, []
    for name, value in raw.items():
        if name not in parsers and name in PRIVATE_PARSERS:
            problems.append(f"{name} may hold a secret. Give it in the option private_settings.")
        elif name not in parsers:
            near = difflib.get_close_matches(str(name), list(parsers), n=1, cutoff=0.5)
            way_out = f"Did you mean {PREFIX}{near[0]}?" if near else "See docs/variables.md."
            problems.append(f"{PREFIX}{name} is not a variable of kubekeel.cluster. {way_out}")
        # An empty token is more likely a failed look-up than a wish for a generated one.
        elif name == "token" or not is_unset(value):
            try:
                found[name] = parsers[name](value)
            except ValueError as error:
                problems.append(f"{PREFIX}{name} {error}")
    return found, problems


def normalise(raw: Mapping[str, Any], *, private: bool = False) -> dict[str, Any]:
    """Takes names without the prefix, gives each value its one spelling, and leaves unset ones out."""
    found, problems = _parse(raw, {**PARSERS, **(PRIVATE_PARSERS if private else {})})
    refuse_all(problems)
    return found


def checked(raw: Mapping[str, Any]) -> tuple[dict[str, Any], list[str]]:
    return _parse(raw, PARSERS)


def _missing_files(found: Mapping[str, Any]) -> list[str]:
    every = settings.for_node(roles.ALL, found)
    return [
        f"A setting names {layout.current(extra_files.FOLDER)}/{name}, and keel_extra_files has no {name}. Add it."
        for name in every.files_named()
        if name not in every.extra_files
    ]


def unreadable_files(found: Mapping[str, Any]) -> list[str]:
    """The parsers cannot check these files, because they also run on hosts without PyYAML."""
    from .. import documents

    every, problems = settings.for_node(roles.ALL, found), []
    checks: dict[str, Callable[[], object]] = {
        f"extra_files has {name}, which": functools.partial(documents.load_all, every.extra_files[name])
        for name in every.files_named()
        if name in every.extra_files and name.endswith((".yaml", ".yml", ".json"))
    }
    if every.audit_policy:
        checks["audit_policy"] = lambda: audit.check(documents.load(every.audit_policy))
    for subject, check in checks.items():
        try:
            check()
        except ValueError as error:
            problems.append(f"{PREFIX}{subject} {error}")
    return problems


def _meant(name: str) -> str:
    """Returns our variable that `name` spells with capitals or hyphens."""
    plain = name.lower().replace("-", "_")
    ours = plain.removeprefix(PREFIX)
    return ours if ours != plain and not name.startswith(PREFIX) and (ours in PARSERS or ours in SECRET_PARSERS) else ""


def is_read(name: str) -> bool:
    return name.startswith(PREFIX) or name == "ip" or bool(_meant(name))


def foreign_in(variables: Mapping[str, Any]) -> tuple[str, ...]:
    """The values need not have been evaluated: they may rest on another installer's defaults."""
    names = [name for name in variables if name.startswith(PREFIX) or foreign.is_foreign(name)]
    stated = [name for name in names if not is_unset(variables[name])]
    return foreign.unmatched(stated, [name.removeprefix(PREFIX) for name in stated if name.startswith(PREFIX)])


def from_host(variables: Mapping[str, Any]) -> tuple[dict[str, Any], list[str]]:
    """Secrets are checked, and left out of the result."""
    raw = {name[len(PREFIX) :]: value for name, value in variables.items() if name.startswith(PREFIX)}
    if is_unset(raw.get("node_ip")) and not is_unset(variables.get("ip")):
        raw["node_ip"] = variables["ip"]
    lists = dict.fromkeys(filter(charts.is_list, raw), charts.parse)
    found, problems = _parse(raw, {**PARSERS, **SECRET_PARSERS, **lists})
    problems += [
        f"{name} has no effect: names are in lower case, with underscores. Rename it to {PREFIX}{_meant(name)}."
        for name in variables
        if _meant(name) and is_unset(raw.get(_meant(name)))
    ]
    if "extra_files" in found or is_unset(raw.get("extra_files")):
        problems += _missing_files(found)
    problems += unreadable_files(found)
    if "s3_url" in found and not {"s3_access_key", "s3_secret_key"} <= set(found):
        problems.append("keel_s3_url needs credentials. Set keel_s3_access_key and keel_s3_secret_key.")
    return {name: value for name, value in found.items() if name in PARSERS}, problems
