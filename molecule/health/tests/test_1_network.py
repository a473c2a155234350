"""The network's faults are repaired unasked, or named."""

import ipaddress

import pytest

from harness import lab, probe, wait_for
from harness.cluster import block, changed, each, journal, unblock

HOSTS = ("s1", "s2", "s3", "a1")
DROPPING = "add table inet own; add chain inet own through { type filter hook forward priority 0; policy drop; }"
FAULTS = {
    "flush": "nft flush ruleset",
    "forwarding": "sysctl -w net.ipv4.ip_forward=0",
    "device down": "ip link set keel.vx down",
    "bridge down": "ip link set keel0 down",
    "device gone": "ip link del keel.vx",
    "WireGuard down": "ip link set keel.wg down",
    "WireGuard gone": "ip link del keel.wg",
    "iptables": "iptables -P FORWARD DROP",
    "nftables": f"nft '{DROPPING}'",
}


def pod_reaches_service(cluster):
    ask = "curl -sS -m 1 http://web.default.svc.cluster.local/"
    return cluster.kubectl("exec", "web-client", "--", "timeout", "2", *ask.split(), check=False).returncode == 0


def test_a_new_cluster_passes_its_checks(cluster):
    output = cluster.play("status")
    assert "The cluster is healthy." in output
    assert "of 8192 MiB" in output
    assert "not tried" not in lab.ssh("a1", "kubekeel status").stdout
    assert "ip_forward = 1" in lab.ssh("a1", "cat /etc/sysctl.d/*kubekeel.conf").stdout
    assert lab.ssh("s1", "systemctl show -P OOMScoreAdjust kubekeel-etcd").stdout.strip() == "-998"
    status = cluster.get("node", "s1")["status"]
    assert int(status["allocatable"]["cpu"].removesuffix("m")) == 1000 * int(status["capacity"]["cpu"]) - 250
    assert "kubelet" in lab.ssh("a1", "systemd-inhibit --list").stdout
    cluster.check_network("web", ["s1"], client="a1")


@pytest.mark.parametrize("fault", FAULTS)
def test_the_sync_service_repairs(cluster, fault):
    before = journal("a1", "sync")
    lab.ssh("a1", FAULTS[fault])
    wait_for("the pod's network", lambda: pod_reaches_service(cluster), 15)
    # An encrypted cluster's traffic does not wait for the repair of VXLAN's device.
    wait_for("the repair's line in the log", lambda: journal("a1", "sync") != before, 10)


def test_a_pod_that_started_in_an_earlier_range_gets_a_new_address(cluster):
    config, own = "/etc/cni/net.d/10-kubekeel.conflist", cluster.get("node", "a1")["spec"]["podCIDR"]

    def address(pod):
        return ipaddress.ip_address(cluster.get("pod", pod)["status"]["podIP"])

    bystander = address("web-client")
    # Our own plugin would wait for the sync service.
    edit = f"""s,{own},10.42.200.0/24,; s,"type": "kubekeel","type": "bridge","""
    lab.ssh("a1", f"systemctl stop kubekeel-sync; sed -i '{edit}' {config}")
    cluster.pod("late", "a1")
    assert address("late") in ipaddress.ip_network("10.42.200.0/24")
    lab.ssh("a1", f"sed -i 's,10.42.200.0/24,{own},' {config}; systemctl start kubekeel-sync")
    wait_for("its new address", lambda: address("late") in ipaddress.ip_network(own))
    wait_for("the pod's network", lambda: pod_reaches_service(cluster), 15)
    assert address("web-client") == bystander
    assert lab.ssh("a1", "ls /run/kubekeel-ipam/*/10.42.200.*", check=False).stdout == ""
    cluster.kubectl("delete", "pod", "late")


def test_nothing_but_pods_is_let_through(cluster):
    rules = lab.ssh("a1", "iptables -S FORWARD; nft list chain inet own through").stdout.splitlines()
    accepting = [rule for rule in rules if "accept" in rule.lower()]
    assert len(accepting) == 9
    assert all("10.42.0.0/16" in rule for rule in accepting)
    assert "-P FORWARD DROP" in rules
    assert changed(cluster.play("site")) == set()


def test_a_frozen_sync_service_is_restarted(cluster):
    lab.ssh("a1", "systemctl kill --kill-whom=main --signal=STOP kubekeel-sync; ip link set keel.wg down")
    assert not pod_reaches_service(cluster)
    wait_for("the pod's network", lambda: pod_reaches_service(cluster), 50)


def test_a_blocked_tunnel_port_is_named(cluster):
    block("a1", "udp dport 8473 drop")
    assert "8473/udp" in cluster.refused("site", "--limit", "a1", keel_health_timeout="5s")
    assert "carries no traffic" in cluster.refused("status")
    assert lab.ssh("a1", "kubekeel status", check=False).returncode == 1
    unblock("a1")


def test_a_rule_that_drops_only_the_traffic_of_pods_is_named(cluster):
    lab.ssh("a1", "iptables -I FORWARD -j DROP")
    assert "a1: its pods do not reach" in " ".join(cluster.refused("status").split())
    lab.ssh("a1", "iptables -D FORWARD -j DROP")


def connections_to(server):
    """The API's, by the host and port that they come from."""
    ask = f"ss -Htn state established dst {lab.addr(server)}:6443"
    return {(host, line.split()[2]) for host, text in each(HOSTS, ask).items() for line in text.splitlines()}


def test_connections_leave_a_server_whose_etcd_has_stopped(cluster):
    lasting = {server: connections_to(server) & connections_to(server) for server in HOSTS[:3]}
    sick = max(lasting, key=lambda server: sum(host == "a1" for host, _ in lasting[server]))
    assert "a1" in dict(lasting[sick])
    other = next(server for server in lasting if server != sick)

    def renewals():
        leases = cluster.get("--namespace=kube-node-lease", "leases", on=other)["items"]
        return {(lease["metadata"]["name"], lease["spec"]["renewTime"]) for lease in leases}

    lab.ssh(sick, "systemctl stop kubekeel-etcd")
    wait_for("its connections to end", lambda: not connections_to(sick) & lasting[sick], 10, interval=0.2)
    before = renewals()
    wait_for("a heartbeat of every node", lambda: not renewals() & before, 30)
    assert cluster.ready_nodes(on=other) == set(HOSTS)
    assert "kubekeel-etcd.service is stopped" in cluster.refused("status")
    cluster.play("site")


def test_graceful_restarts_fail_no_write(cluster):
    with probe.writing(cluster, "a1") as fresh, probe.writing(cluster, "s3", one_connection=True) as lasting:
        cluster.play("site", keel_apiserver_args={"v": 1})
    cluster.variables["keel_apiserver_args"] = {"v": 1}
    assert (fresh.failed, lasting.failed) == ([], [])
