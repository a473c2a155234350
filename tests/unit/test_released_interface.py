"""Whatever was written against a release keeps working: its interface may grow, and never shrink."""

import copy

import public_interface as today
import pytest
import yaml
from builders import REPOSITORY

RELEASES = {
    path.stem: yaml.safe_load(path.read_text()) for path in (REPOSITORY / "tests/fixtures/released").glob("*.yml")
}


def gone(released, current, place=""):
    return [f"{place}{name} is gone" for name in released if name not in current]


def field_breaks(released, current, place):
    found = gone(released, current, place)
    for name, new in current.items():
        old = released.get(name)
        if new.get("required") and not (old or {}).get("required"):
            found.append(f"{place}{name} is newly required")
        if old is None:
            continue
        # Every caller gives a required option, so it may gain a default.
        for key in ("type", "elements") if old.get("required") else ("type", "elements", "default"):
            if old.get(key) != new.get(key):
                found.append(f"{place}{name} changed its {key} from {old.get(key)!r} to {new.get(key)!r}")
        if "choices" in new and "choices" not in old:
            found.append(f"{place}{name} is newly limited to choices")
        elif "choices" in new:
            found += gone(old["choices"], new["choices"], f"{place}{name}: the choice ")
        found += field_breaks(old.get("fields", {}), new.get("fields", {}), f"{place}{name}.")
    return found


def group_breaks(released, current):
    """For modules, with their options and return values, and for roles, with their entry points."""
    found = gone(released, current)
    for name in filter(current.__contains__, released):
        found += gone(released[name], current[name], f"{name}.")
        for part in filter(current[name].__contains__, released[name]):
            found += field_breaks(released[name][part], current[name][part], f"{name}.{part}.")
    return found


def variable_breaks(released):
    found, defaults = [], today.variable_defaults()
    for name, facts in released.items():
        found += [problem for value in facts["accepts"] for problem in today.variable_problems(name, value)]
        if "default" in facts and facts["default"] != defaults.get(name):
            found.append(f"{name} changed its default from {facts['default']!r} to {defaults.get(name)!r}")
    return found


def credential_breaks(released):
    current = today.credential_inputs()
    return [
        f"The inputs of {name} differ, and AWX refuses that for a type in use"
        for name, inputs in released.items()
        if inputs != current.get(name)
    ]


CHECKS = {
    "playbooks": lambda released: gone(released, today.playbooks("playbooks")),
    "modules": lambda released: group_breaks(released, today.modules()),
    "roles": lambda released: group_breaks(released, today.roles()),
    "variables": variable_breaks,
    "routes": lambda released: [
        f"{route} answers {status}" for route, status in today.route_statuses(released).items() if status != 200
    ],
    "commands": lambda released: gone(released, list(filter(today.is_command, released))),
    "awx_playbooks": lambda released: gone(released, today.playbooks("awx/playbooks")),
    "awx_credential_inputs": credential_breaks,
}


def test_each_release_records_every_part():
    assert RELEASES
    assert all(set(release) == set(CHECKS) and all(release.values()) for release in RELEASES.values())


@pytest.mark.parametrize("part", CHECKS)
@pytest.mark.parametrize("version", sorted(RELEASES))
def test_nothing_that_was_released_is_removed_or_narrowed(version, part):
    assert CHECKS[part](RELEASES[version][part]) == []


@pytest.mark.parametrize(
    ("part", "released", "message"),
    [
        ("playbooks", ["lost"], "lost is gone"),
        ("modules", {"lost": {}}, "lost is gone"),
        ("modules", {"join": {"options": {"lost": {}}}}, "join.options.lost is gone"),
        ("modules", {"join": {"returns": {"changes": {"type": "dict"}}}}, "changes changed its type"),
        ("roles", {"lost": {}}, "lost is gone"),
        ("roles", {"node": {"lost": {}}}, "node.lost is gone"),
        ("roles", {"survey": {"main": {}}}, "survey_operation is newly required"),
        ("variables", {"keel_lost": {"accepts": ["x"]}}, "keel_lost is not a variable"),
        ("variables", {"keel_cni": {"accepts": ["lost"]}}, "keel_cni is 'lost'"),
        ("variables", {"keel_cni": {"accepts": [], "default": "none"}}, "changed its default"),
        ("routes", ["GET /v1/lost"], "answers 404"),
        ("routes", ["GET /v1/bootstrap"], "answers 405"),
        ("commands", ["lost"], "lost is gone"),
        ("awx_playbooks", ["lost"], "lost is gone"),
        ("awx_credential_inputs", {"kubekeel token": {"fields": []}}, "AWX refuses"),
    ],
)
def test_each_check_notices_a_release_that_had_more(part, released, message):
    assert message in "\n".join(CHECKS[part](released))


OPTIONS = {
    "parts": {"type": "list", "elements": "str", "default": ["a"], "choices": ["a", "b"]},
    "name": {"type": "str", "required": True},
    "node": {"type": "dict", "fields": {"ip": {"type": "str"}}},
}


@pytest.mark.parametrize(
    ("name", "change", "message"),
    [
        ("parts", {"type": "str"}, "changed its type"),
        ("parts", {"elements": "int"}, "changed its elements"),
        ("parts", {"default": []}, "changed its default"),
        ("node", {"default": {}}, "changed its default"),
        ("parts", {"choices": ["a"]}, "the choice b is gone"),
        ("name", {"choices": ["a"]}, "newly limited"),
        ("parts", {"required": True}, "newly required"),
        ("added", {"required": True}, "newly required"),
        ("node", {"fields": {}}, "node.ip is gone"),
        ("added", {"type": "str"}, None),
        ("parts", {"choices": ["c", "b", "a"]}, None),
        ("name", {"required": False, "default": "a"}, None),
    ],
)
def test_an_option_may_widen_and_not_narrow(name, change, message):
    current = copy.deepcopy(OPTIONS)
    current.setdefault(name, {}).update(change)
    assert [message in each for each in field_breaks(OPTIONS, current, "")] == ([True] if message else [])
