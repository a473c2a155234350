"""The example inventories, as Ansible reads them, give plans."""

import json
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import pytest
import yaml
from ansible_collections.kubekeel.cluster.plugins.module_utils._core.model import roles
from ansible_collections.kubekeel.cluster.plugins.module_utils._core.rules import planning
from ansible_collections.kubekeel.cluster.plugins.plugin_utils import operations
from builders import REPOSITORY, host

EXAMPLES = REPOSITORY / "examples"


def planned(path):
    """The plan, and each host's roles and settings, for blank hosts."""
    command = [Path(sys.executable).with_name("ansible-inventory"), "-i", path, "--list"]
    done = subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, text=True, check=True)
    assert done.stderr == ""
    listed = json.loads(done.stdout)
    groups = {name: group["hosts"] for name, group in listed.items() if "hosts" in group}
    hosts = []
    for number, name in enumerate(sorted({name for names in groups.values() for name in names}), 1):
        blank = host(name, number, inventory=listed["_meta"]["hostvars"].get(name))
        own = [group for group in groups if name in groups[group]]
        hosts.append(replace(blank, roles=roles.from_groups(own, groups, blank.given)))
    plan = operations.named("site").make_plan(hosts)
    return plan, {each.name: (each.roles, planning.node_settings(each, plan)) for each in hosts}


@pytest.mark.parametrize(("name", "founder"), [("single.ini", "s1"), ("stacked.yml", "s1"), ("split.yml", "e1")])
def test_each_topology_has_an_example(name, founder):
    plan, _ = planned(EXAMPLES / name)
    assert (plan.founder, plan.warnings) == (founder, ())


def test_ini_and_yaml_give_the_same_plan_also_with_crlf(tmp_path):
    plan, nodes = planned(EXAMPLES / "production.yml")
    assert nodes["a2"][1]["node_labels"] == {"gpu": "true"}
    assert plan.shared["tls_sans"] == ["api.example.com", "k8s.example.com"]
    for name in ("production.ini", "production.yml"):
        (tmp_path / name).write_bytes((EXAMPLES / name).read_bytes().replace(b"\n", b"\r\n"))
    for path in (EXAMPLES / "production.ini", *tmp_path.iterdir()):
        assert planned(path) == (plan, nodes), path.name


def test_the_split_scenario_runs_its_example():
    paths = (EXAMPLES / "split.yml", REPOSITORY / "molecule/split/inventory.yml")
    assert yaml.safe_load(paths[0].read_text()) == yaml.safe_load(paths[1].read_text())
