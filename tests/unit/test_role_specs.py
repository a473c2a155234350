"""Each role's argument specs agree with its task files, its defaults and what the playbooks give it."""

import re

import pytest
import yaml
from ansible_collections.kubekeel.cluster.plugins.plugin_utils import operations
from ansible_collections.kubekeel.cluster.plugins.plugin_utils._call import CALLS
from builders import REPOSITORY

ROLES = sorted(path.name for path in (REPOSITORY / "roles").iterdir())
# Any other internal task file has the name of the entry point that runs it.
ENTRY_POINTS = {
    "_try": "upgrade",
    "_survey": "main",
    "_summary": "main",
    "_finish": "main",
    "_compare": "configure",
    "_end_restore": "main",
    "_stage_again": "stage",
    "_verify_revocations": "revoke",
    "_enforce": "update",
}


def specs(role):
    """Each entry point's own options. The keel_* variables have their defaults in the table of variables."""
    entries = yaml.safe_load((REPOSITORY / "roles" / role / "meta/argument_specs.yml").read_text())["argument_specs"]
    return {
        entry: {name: option for name, option in spec.get("options", {}).items() if not name.startswith("keel_")}
        for entry, spec in entries.items()
    }


def plays():
    found = [play for path in REPOSITORY.glob("playbooks/**/*.yml") for play in yaml.safe_load(path.read_text())]
    return [play for play in found if "hosts" in play]


@pytest.mark.parametrize("role", ROLES)
def test_the_defaults_are_the_documented_ones(role):
    path = REPOSITORY / "roles" / role / "defaults/main.yml"
    held = yaml.safe_load(path.read_text()) if path.exists() else {}
    held = {name: value for name, value in held.items() if not name.startswith("ansible_")}
    options = {name: option for entry in specs(role).values() for name, option in entry.items()}
    assert set(held) == {name for name, option in options.items() if not option.get("required")}
    for name, value in held.items():
        assert options[name].get("default") == (None if "{{" in str(value) else value), name


@pytest.mark.parametrize("role", ROLES)
def test_every_task_file_is_a_described_entry_point_or_internal(role):
    assert {path.stem for path in (REPOSITORY / "roles" / role / "tasks").glob("[!_]*.yml")} == set(specs(role))


@pytest.mark.parametrize("role", ["node", "cluster"])
def test_every_entry_point_gathers_first_and_names_real_operations(role):
    for entry in specs(role):
        first = yaml.safe_load((REPOSITORY / "roles" / role / f"tasks/{entry}.yml").read_text())[0]
        assert first["ansible.builtin.import_tasks"] == "_gather.yml", entry
        named = {first["vars"][f"_{role}_operation"], *first["vars"].get(f"_{role}_accepts", ())}
        assert {name for name in named if "{{" not in name} <= set(operations.ALL), entry


def test_the_playbooks_keep_their_strategy_whatever_is_configured():
    assert {play.get("strategy") for play in plays()} == {"linear"}


def test_the_playbooks_call_roles_as_their_specs_say():
    """Ansible's own check would cost a task for each call, so the playbooks turn it off."""
    calls = [task for play in plays() for task in play.get("tasks", ())]
    assert calls
    for task in calls:
        call = task["ansible.builtin.import_role"]
        given = {name: value for name, value in task.get("vars", {}).items() if not name.startswith("_")}
        role = call["name"].rpartition(".")[2]
        assert call["tasks_from"].startswith("_"), "An entry point would survey again."
        options = specs(role)[ENTRY_POINTS.get(call["tasks_from"], call["tasks_from"].removeprefix("_"))]
        named = {given[name] for name in ("survey_operation", "report_playbook") if name in given}
        assert {name for name in named if "operation_of_site" not in name} <= set(operations.ALL)
        assert {name for name, option in options.items() if option.get("required")} <= set(given) <= set(options), task
        assert all(value in options[name].get("choices", [value]) for name, value in given.items()), task


def test_the_role_node_can_follow_every_play_of_site_between_the_first_and_the_last():
    for play in yaml.safe_load((REPOSITORY / "playbooks/site.yml").read_text())[1:-1]:
        (task,) = play["tasks"]
        assert (task["ansible.builtin.import_role"]["name"], task.get("vars")) == ("kubekeel.cluster.node", None)
        assert play.get("serial", 1) == 1


def test_the_roles_name_every_call_and_no_other():
    text = "".join(path.read_text() for path in REPOSITORY.glob("roles/*/tasks/*.yml"))
    assert set(re.findall(r"from_run: (\w+)", text)) == set(CALLS)
