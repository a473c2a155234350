"""The roles in an operator's own play build, grow and reconfigure a cluster as safely as `site` does."""

import re

import pytest

from harness import lab, wait_for
from harness.cluster import changed, each, is_blank, pids, restarted

SERVERS = ("s1", "s2", "s3")
HOSTS = (*SERVERS, "a1")
PLAY = {"hosts": "all", "become": True, "roles": ["kubekeel.cluster.node", "kubekeel.cluster.cluster"]}


@pytest.fixture
def roles(cluster):
    return cluster.file([PLAY])


def test_a_free_strategy_is_refused_and_check_mode_changes_nothing(cluster, roles):
    assert "This play has the strategy free" in cluster.refused(cluster.file([{**PLAY, "strategy": "free"}]))
    assert f"s1 ({lab.addr('s1')}) would found the cluster" in cluster.play(roles, "--check")
    assert set(each(HOSTS, "ls -d /opt/kubekeel /var/lib/kubekeel 2>/dev/null || true").values()) == {""}


def test_the_roles_build_a_cluster_and_grow_it(cluster, roles):
    cluster.play(roles, "--limit", "server")
    assert cluster.ready_nodes() == set(SERVERS)
    assert is_blank("a1")
    before = pids(*SERVERS)
    assert "Use it: kubectl" in cluster.play(roles)
    assert cluster.ready_nodes() == set(HOSTS)
    assert pids(*SERVERS) == before
    cluster.kubectl("--namespace=kube-system", "rollout", "status", "deployment/coredns", "--timeout=90s")


def test_neither_a_second_run_nor_site_changes_anything(cluster, roles):
    before = pids(*HOSTS)
    assert changed(cluster.play(roles)) == set()
    assert changed(lab.run("env", "ANSIBLE_STRATEGY=free", *cluster.command("site")).stdout) == set()
    assert pids(*HOSTS) == before


def test_servers_restart_one_at_a_time(cluster, roles):
    cluster.variables["keel_scheduler_args"] = {"v": "1"}
    before = pids(*HOSTS)
    output = cluster.play(roles)
    assert restarted(before, pids(*HOSTS)) == {(host, "scheduler") for host in SERVERS}
    turns = [task for task in output.split("\nTASK ") if "restart and check health" in task]
    assert [re.findall(r"^changed: \[(\w+)\]", task, re.MULTILINE) for task in turns] == [[host] for host in SERVERS]


def test_a_kubelet_flag_restarts_only_the_kubelets(cluster):
    cluster.variables["keel_kubelet_args"] = {"v": "1"}
    before = pids(*HOSTS)
    cluster.play("site")
    assert restarted(before, pids(*HOSTS)) == {(host, "kubelet") for host in HOSTS}


def test_a_server_that_fails_stops_the_rest(cluster, roles):
    before = pids(*HOSTS)
    output = cluster.refused(roles, keel_scheduler_args={"no-such-flag": "1"})
    assert "previous configuration was put back" in output
    assert restarted(before, pids(*HOSTS)) == {("s1", "scheduler")}


def test_the_others_go_on_without_a_server_that_is_unreachable(cluster):
    servers = {"s1": {"ansible_port": 1}, "s2": None, "s3": None}
    inventory = cluster.file({"server": {"hosts": servers}, "agent": {"hosts": {"a1": None}}})
    output = cluster.refused(cluster.file([PLAY]), inventory=inventory)
    assert "3 host(s) are up to date" in output
    assert "SKIPPED: s1" in output
    assert changed(output) == set()


def test_entry_points_need_no_survey_before_them(cluster):
    def entry(role, name, **variables):
        return {"include_role": {"name": f"kubekeel.cluster.{role}", "tasks_from": name}, "vars": variables}

    snapshot = cluster.directory / "snapshot.db"
    saving = cluster.file([{"hosts": "a1", "become": True, "tasks": [entry("cluster", "snapshot")]}])
    cluster.play(saving, keel_snapshot_dest=str(snapshot), keel_token_dest=str(cluster.directory / "token"))
    assert snapshot.stat().st_size > 0
    tasks = [entry("cluster", "status"), entry("report", "main", report_playbook="status")]
    looking = cluster.file([{"hosts": "all", "become": True, "tasks": tasks}])
    wait_for("a healthy cluster", lambda: "The cluster is healthy." in cluster.play(looking), 60)
