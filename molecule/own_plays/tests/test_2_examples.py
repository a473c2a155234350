"""Every module's EXAMPLES, run as they stand, take a cluster from blank hosts to blank hosts."""

import ast
import json

import pytest
import yaml

from harness import lab, wait_for
from harness.cluster import is_blank

MODULES = {path.stem: path for path in (lab.CHECKOUT / "plugins/modules").glob("*.py")}
# Hosts that cannot download need these beside an example's own settings.
LAB_SETTINGS = (
    "artifacts_dir",
    "kubernetes_version",
    "etcd_version",
    "containerd_version",
    "pause_image",
    "coredns_image",
    "kubelet_config",
)


def tasks_of(module):
    (text,) = (
        statement.value.value
        for statement in ast.parse(MODULES[module].read_text()).body
        if isinstance(statement, ast.Assign) and statement.targets[0].id == "EXAMPLES"
    )
    tasks, variables = yaml.safe_load(text), json.loads(lab.vars_file().read_text())
    if module in ("prepare", "bootstrap", "join"):
        arguments = tasks[0][f"kubekeel.cluster.{module}"]
        arguments["settings"] = {name: variables[f"keel_{name}"] for name in LAB_SETTINGS} | arguments.get(
            "settings", {}
        )
    return tasks


@pytest.fixture(scope="module")
def ran():
    return set()


@pytest.fixture
def example(cluster, ran):
    def run(module, hosts, **variables):
        playbook = cluster.file([{"hosts": hosts, "become": True, "gather_facts": False, "tasks": tasks_of(module)}])
        output = lab.run(*cluster.command(playbook, **variables), cwd=cluster.directory).stdout
        ran.add(module)
        return output

    return run


def test_surveying_and_planning(cluster, example):
    cluster.play("reset", keel_confirm=cluster.name)
    cluster.variables.clear()
    assert '"etcd"' in example("survey", "s1")
    assert "failed=0" in example("plan", "all")


def test_a_claim_stops_another_founder(cluster, example):
    example("claim", "s3")
    assert "s1 (192.0.2.11)" in cluster.module("s3", "claim", founder="s2 (192.0.2.12)")["msg"]


def test_prepare_bootstrap_and_credentials_give_an_administrator(cluster, example):
    example("prepare", "s1,a1")
    example("bootstrap", "s1")
    example("credentials", "s1")
    cluster.kubeconfig = cluster.directory / "admin.kubeconfig"
    assert cluster.kubectl("auth", "can-i", "*", "*").strip() == "yes"
    assert '"production"' in example("node_info", "s1")


def test_an_agent_joins_and_is_labelled(cluster, example):
    token = cluster.directory / "join.token"
    cluster.module("s1", "credentials", join_token=True, join_token_dest=str(token))
    example("join", "a1", join_token=token.read_text().strip())
    example("join_token", "s1")
    assert "changed=1" in example("revocation", "s1")
    example("cluster_config", "s1")
    assert cluster.get("node", "a1")["metadata"]["labels"]["disk"] == "ssd"
    wait_for("both nodes", lambda: cluster.ready_nodes() == {"s1", "a1"})
    example("node_check", "s1,a1")
    example("cluster_info", "s1")
    assert "changed=1" in example("defragment", "s1")
    example("diagnose", "a1")
    assert "changed=0" in example("adoption", "a1")


def test_a_snapshot_is_fetched_and_staged(cluster, example):
    token = cluster.directory / "server.token"
    cluster.module("s1", "credentials", server_token=True, server_token_dest=str(token))
    example("snapshot", "s1")
    assert (cluster.directory / "backups/monday.db").stat().st_size > 0
    assert "changed=0" in example("verify_backup", "s1")
    example("recover", "s1")
    assert "changed=0" in example("snapshot_move", "s1")
    assert "changed=1" in example("restore", "s1", server_token=token.read_text().strip())
    assert cluster.module("s1", "restore", state="finished")["changed"]


def test_an_upgrade_is_checked_and_begins(example):
    assert "ok=1 " in example("upgrade_check", "s1")
    assert "ok=2 " in example("rollout", "s1")
    assert "changed=1" in example("upgrade", "s1")


def test_a_node_is_drained_and_removed(cluster, example):
    example("maintenance_progress", "s1")
    example("drain_check", "s1")
    example("maintenance", "s1")
    assert cluster.get("node", "a1")["spec"]["unschedulable"]
    lab.off("a1")
    example("removal", "s1")
    assert [node["metadata"]["name"] for node in cluster.get("nodes")["items"]] == ["s1"]


def test_a_rotation_is_staged(cluster, example):
    example("ca_rotation", "s1")
    assert cluster.module("s1", "cluster_info")["cluster"]["rotation_phase"] == "stage"


def test_reset_is_the_last_example(example, ran):
    example("reset", "s1")
    assert is_blank("s1")
    assert ran == set(MODULES)
