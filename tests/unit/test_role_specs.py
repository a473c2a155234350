"""Each role's argument specs agree with its task files, its defaults and what the playbooks give it."""

import pytest
import yaml
from builders import REPOSITORY

ROLES = sorted(path.name for path in (REPOSITORY / "roles").iterdir())


def specs(role):
    return yaml.safe_load((REPOSITORY / "roles" / role / "meta/argument_specs.yml").read_text())["argument_specs"]


@pytest.mark.parametrize("role", ROLES)
def test_the_defaults_are_the_documented_ones(role):
    path = REPOSITORY / "roles" / role / "defaults/main.yml"
    held = yaml.safe_load(path.read_text()) if path.exists() else {}
    held = {name: value for name, value in held.items() if not name.startswith("ansible_")}
    options = {name: option for entry in specs(role).values() for name, option in entry.get("options", {}).items()}
    assert set(held) == {name for name, option in options.items() if not option.get("required")}
    for name, value in held.items():
        assert options[name].get("default") == (None if "{{" in str(value) else value), name
    assert all((REPOSITORY / "roles" / role / f"tasks/{entry}.yml").exists() for entry in specs(role))


def test_the_playbooks_call_roles_as_their_specs_say():
    """Ansible's own check would cost a task for each call, so the playbooks turn it off."""
    plays = [play for path in REPOSITORY.glob("playbooks/**/*.yml") for play in yaml.safe_load(path.read_text())]
    calls = [task for play in plays for task in play.get("tasks", ())]
    assert calls
    for task in calls:
        call, given = task["ansible.builtin.import_role"], task.get("vars", {})
        options = specs(call["name"].rpartition(".")[2])[call.get("tasks_from", "main")].get("options", {})
        assert {name for name, option in options.items() if option.get("required")} <= set(given) <= set(options), task
        assert all(value in options[name].get("choices", [value]) for name, value in given.items()), task
