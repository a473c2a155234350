"""Nothing changes unless it must, and then only what the setting touches."""

import json
import re

import pytest

from harness import counting, lab, probe
from harness.cluster import changed, each, pids, restarted

SERVERS = ("s1", "s2", "s3")
HOSTS = (*SERVERS, "a1", "a2")


def test_a_second_run_changes_nothing(cluster):
    before = pids(*HOSTS)
    assert len(before) == 3 * 12 + 2 * 7
    with counting.modules(*HOSTS) as counted:
        output = cluster.play("site", **counted.variables)
    assert changed(output) == set()
    assert "WARNING" not in output
    assert min(counted.by_host.values()) >= 1
    assert max(counted.by_host.values()) <= 3
    assert pids(*HOSTS) == before


def test_nor_does_a_run_from_an_empty_controller_in_another_order(cluster):
    before = pids(*HOSTS)
    inventory = cluster.file("[agent]\r\na2\r\na1\r\n[server]\r\ns3\r\ns1\r\ns2\r\n", ".ini")
    with counting.modules(*HOSTS) as counted:
        output = cluster.play("site", inventory=inventory, keel_kubeconfig="", **counted.variables)
    assert re.findall(r"^TASK \[(.*)\].*\nchanged", output, re.MULTILINE) == [
        "kubekeel.cluster.cluster : Write the kubeconfig on the controller"
    ]
    assert max(counted.by_host.values()) <= 4
    assert pids(*HOSTS) == before
    written = re.search(r"--kubeconfig (\S+)", output)[1]
    assert "s1" in cluster.kubectl("get", "nodes", kubeconfig=written)


def test_a_setting_restarts_only_its_unit_as_the_dry_run_said(cluster):
    odd = 'a b "c" %h $HOME \\n ;'
    cluster.variables["keel_scheduler_args"] = {"leader-elect-resource-name": "kube-scheduler", "vmodule": f"{odd}=1"}
    before = pids(*HOSTS)
    told = cluster.play("site", "--check", "--diff")
    assert pids(*HOSTS) == before
    assert re.findall(r"^restart (\S+)", told, re.MULTILINE) == ["kubekeel-scheduler.service"] * 3
    done = cluster.play("site", "--diff")
    assert re.findall(r"^(?:restart|write) \S+", done, re.MULTILINE) == re.findall(
        r"^(?:restart|write) \S+", told, re.MULTILINE
    )
    after = pids(*HOSTS)
    assert restarted(before, after) == {(host, "scheduler") for host in SERVERS}
    assert f"--vmodule={odd}=1" in lab.ssh("s2", f"cat /proc/{after['s2', 'scheduler']}/cmdline").stdout.split("\0")


def test_a_bad_flag_stops_at_the_first_server_and_is_undone(cluster):
    unit = "cat /etc/systemd/system/kubekeel-apiserver.service"
    before, units = pids(*HOSTS), each(SERVERS, unit)
    with probe.writing(cluster, "a1") as writes:
        output = cluster.refused("site", keel_apiserver_args={"no-such-flag": "1"})
    assert "s1: kubekeel-apiserver.service does not stay up" in output
    assert "unknown flag: --no-such-flag" in output
    assert "previous configuration was put back" in output
    assert writes.failed == []
    assert restarted(before, pids(*HOSTS)) == {("s1", "apiserver")}
    assert each(SERVERS, unit) == units
    assert cluster.kubectl("get", "--raw", "/readyz", on="s1") == "ok"
    assert changed(cluster.play("site")) == set()


@pytest.mark.slow
def test_labels_and_taints_follow_the_inventory(cluster):
    marks = {
        "keel_node_labels": "disk=ssd,node-role.kubernetes.io/edge=",
        "keel_node_taints": ["own=yes:PreferNoSchedule"],
    }
    before = pids(*HOSTS)
    cluster.play("site", "--limit", "a2", **marks)
    node = cluster.get("node", "a2")
    assert node["metadata"]["labels"].items() >= {"disk": "ssd", "node-role.kubernetes.io/edge": ""}.items()
    assert node["spec"]["taints"] == [{"key": "own", "value": "yes", "effect": "PreferNoSchedule"}]
    assert restarted(before, pids(*HOSTS)) == {("a2", "kubelet")}
    cluster.play("site", "--limit", "a2", **dict.fromkeys(marks, ""))
    node = cluster.get("node", "a2")
    assert "disk" not in node["metadata"]["labels"]
    assert "taints" not in node["spec"]


def test_site_applies_any_text(cluster):
    title = "🔥 é \x85"
    text = {"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "nobody"}, "data": {"title": title}}
    manifests = [str(cluster.file(json.dumps(text), ".json"))]
    output = " ".join(cluster.play("site", "--limit", "s1", keel_manifests=manifests, dns_min_replicas=3).split())
    assert cluster.get("configmap", "nobody")["data"] == {"title": title}
    cluster.kubectl("delete", "configmap", "nobody")
    assert "dns_min_replicas belongs to another installer" in output
