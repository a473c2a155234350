"""The commands in the README of examples/repository give a vault, and an inventory that `site` accepts."""

import json
import os
import re
import shutil
import subprocess
import sys
import textwrap
from dataclasses import replace
from pathlib import Path

import jinja2
from ansible_collections.kubekeel.cluster.plugins.module_utils._core.model import roles
from ansible_collections.kubekeel.cluster.plugins.module_utils._core.rules import planning
from ansible_collections.kubekeel.cluster.plugins.plugin_utils import operations
from builders import REPOSITORY, host


def test_the_vault_is_made_once_and_its_secrets_reach_the_plan(tmp_path):
    clone = shutil.copytree(REPOSITORY / "examples/repository", tmp_path / "clusters")
    environment = {"HOME": str(tmp_path), "LANG": "C.UTF-8", "PATH": f"{Path(sys.executable).parent}:{os.defpath}"}

    def run(commands):
        options = {"cwd": clone, "env": environment, "input": "", "capture_output": True, "text": True}
        return subprocess.run(["sh", "-ec", commands], check=True, **options).stdout

    commands = textwrap.dedent(re.search(r"```sh\n(.*?) *```", (clone / "README.md").read_text(), re.DOTALL)[1])
    files = (tmp_path / ".kubekeel-vault-password", clone / "production/group_vars/all/vault.yml")
    run(commands)
    made = [path.read_text() for path in files]
    run(commands)
    assert [path.read_text() for path in files] == made
    assert files[0].stat().st_mode & 0o777 == 0o600

    listed = json.loads(run("ansible-inventory --list"))
    groups = {name: group["hosts"] for name, group in listed.items() if "hosts" in group}
    given = listed["_meta"]["hostvars"]["s1.example.com"]
    assert given["vault_token"] not in "".join(path.read_text() for path in clone.rglob("*") if path.is_file())

    secrets = {**given, "vault_s3_access_key": "access", "vault_s3_secret_key": "secret"}
    given = json.loads(jinja2.Template(json.dumps(given), undefined=jinja2.StrictUndefined).render(secrets))
    hosts = []
    for number, name in enumerate(listed["_meta"]["hostvars"], 1):
        blank = host(name, number, inventory=given)
        own = [group for group in groups if name in groups[group]]
        hosts.append(replace(blank, roles=roles.from_groups(own, groups, blank.given)))
    plan = operations.named("site").make_plan(hosts)
    assert (plan.given["cluster_name"], plan.founder, plan.warnings) == ("production", "s1.example.com", ())
    assert planning.node_settings(hosts[0], plan)["s3_url"] == "s3://backups/production"
    assert re.fullmatch("[0-9a-f]{48}", given["keel_token"])
