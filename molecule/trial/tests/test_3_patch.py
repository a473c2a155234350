"""A patch upgrade stops at an agent that fails, is finished, and is then taken back whole."""

import re

from harness import lab, probe
from harness.cluster import changed, words
from harness.newer import offer_kubernetes
from harness.upgrades import SERVERS, api_servers, join_without_ssh, kubelets, prepare

HOSTS = (*SERVERS, "x1", "x2")
OLD, NEW = "1.34.0", "1.34.3"


def test_the_first_agent_that_fails_goes_back_and_stops_the_rest(cluster):
    lab.down()
    lab.up(*SERVERS)
    cluster.use(server=" ".join(SERVERS))
    offer_kubernetes(cluster, OLD)
    cluster.variables["keel_kubernetes_version"] = OLD
    cluster.play("site")
    prepare(cluster, "x1 x2", OLD)
    join_without_ssh(cluster, "x1", "x2")
    cluster.variables["keel_kubernetes_version"] = NEW
    refusing = (
        f"[Service]\nExecCondition=/bin/sh -c '! systemctl cat kubekeel-proxy | grep -q /v{NEW.replace('.', '[.]')}/'"
    )
    for host in ("x1", "x2"):
        folder = "/run/systemd/system/kubekeel-proxy.service.d"
        lab.ssh(host, f"mkdir -p {folder}; cat >{folder}/test.conf; systemctl daemon-reload", stdin=refusing)
    shown = cluster.refused("upgrade", keel_health_timeout="45s")
    assert re.search(r"WAITING \[.+\] \S+ \(.*\d+ s\): .*agents to upgrade themselves \([12] left: x[12]", shown), shown
    output = words(re.sub("WAITING .*", "", shown))
    assert "kubekeel-proxy" in output
    assert kubelets(cluster) == {**dict.fromkeys(SERVERS, NEW), "x1": OLD, "x2": OLD}
    tried = [host for host in ("x1", "x2") if "Skipped" in lab.ssh(host, "journalctl -u kubekeel-proxy").stdout]
    assert len(tried) == 1
    assert tried[0] in output
    assert "SchedulingDisabled" not in cluster.kubectl("get", "nodes")


def test_a_rerun_goes_on(cluster):
    for host in ("x1", "x2"):
        lab.ssh(host, "rm -r /run/systemd/system/kubekeel-proxy.service.d; systemctl daemon-reload")
    cluster.play("upgrade", keel_upgrade_batch=2)
    assert kubelets(cluster) == dict.fromkeys(HOSTS, NEW)


def test_it_is_taken_back_with_every_kubelet(cluster):
    with probe.writing(cluster, "x1") as writes:
        cluster.play("upgrade", keel_upgrade_rollback=True, keel_upgrade_batch=2)
    assert writes.failed == []
    assert api_servers(cluster) == [OLD] * 3
    assert kubelets(cluster) == dict.fromkeys(HOSTS, OLD)
    assert changed(cluster.play("site", keel_kubernetes_version=OLD)) == set()
