"""Hosts with no IPv4 address, and with temporary ones, through a cluster's whole life."""

import yaml

from harness import families, lab, probe, trust, wait_for
from harness.cluster import changed, each, etcd_members, etcdctl, is_blank, pids, stored
from harness.standby import new_token, write_join_file

SERVERS = ("s1", "s2", "s3")
NODES = {*SERVERS, "a1"}
VIP = "fd00:77::200"
TOKEN = "a-token-for-ipv6-hosts"


def vip_holders(*hosts):
    return [host for host, text in each(hosts, "ip -6 address").items() if f"{VIP}/" in text]


def test_ipv4_ranges_are_refused_with_the_way_out(cluster):
    output = cluster.refused("site", inventory=cluster.inventory_of(server="s1 s2 s3"))
    assert "s1, s2, s3: The host has no IPv4 address" in output
    assert "put IPv6 ranges first in keel_pod_cidr and keel_service_cidr" in output
    assert all(map(is_blank, SERVERS))


def test_three_servers_come_up_at_their_lasting_addresses(cluster):
    # Each lets only the servers' lasting addresses reach etcd, so it does not matter which joins last.
    rule = f"tcp dport 2379-2380 iif eth0 ip6 saddr != {{ {', '.join(map(lab.addr, SERVERS))} }} drop"
    chain = f"add chain inet own in {{ type filter hook input priority 0; {rule}; }}"
    for host in SERVERS:
        families.take_temporary_addresses(host)
        assert not lab.ssh(host, "ip -4 address show scope global").stdout
        lab.ssh(host, f"nft 'add table inet own; {chain}'")
    cluster.play("site", keel_token=TOKEN)
    assert cluster.ready_nodes() == set(SERVERS)
    assert set(etcd_members("s1")) == set(SERVERS)
    for host in SERVERS:
        assert families.internal_ips(cluster, host) == [lab.addr(host)]
        assert f"https://[{lab.addr(host)}]:2380" in etcdctl("s1", "member list")
    assert yaml.safe_load(cluster.kubeconfig.read_text())["clusters"][0]["cluster"]["server"] == f"https://[{VIP}]:6443"
    assert len(vip_holders(*SERVERS)) == 1


def test_an_agent_joins_without_ssh(cluster):
    lab.up("a1", family="ipv6")
    families.take_temporary_addresses("a1")
    cluster.play("prepare", inventory=cluster.inventory_of(agent="a1"))
    write_join_file("a1", urls=["FD00:0077:0:0:0:0:0:0012"], token=new_token(cluster))
    wait_for("a1 to be Ready", lambda: cluster.ready_nodes() == NODES, 120)
    assert families.internal_ips(cluster, "a1") == [lab.addr("a1")]
    assert stored("a1", "node-config.json")["join_urls"] == ["https://[fd00:77::12]:9345"]


def test_pods_services_and_node_ports_work(cluster):
    port = families.serve(cluster, "web", ["s2", "a1"], [6])["ports"][0]["nodePort"]
    cluster.pod("client", "s3")
    families.check_reaches(cluster, "client", "web", ["s2", "a1"], 6)
    families.check_node_port(lab.addr("s1"), port, ["s2", "a1"])
    assert cluster.kubectl("exec", "client", "--", "cat", "/sys/class/net/eth0/mtu").strip() == "1420"
    largest = f"ping -c 1 -s 1372 {cluster.get('pod', 'web-a1')['status']['podIP']}"
    assert "1 packets received" in cluster.kubectl("exec", "client", "--", *largest.split())
    outside = cluster.kubectl("exec", "client", "--", "curl", "-sS", "-m", "5", "-I", "http://[fd00:77::1]:8080/")
    assert "200 OK" in outside


def test_other_spellings_change_nothing(cluster):
    before = pids(*NODES)
    spelt = {"keel_pod_cidr": "FD00:0042:0::/56", "keel_api_vip": "[fd00:77:0:0::0200]", "keel_node_ip": "{{ own }}"}
    own = {name: {"own": f"fd00:0077::00{number}"} for number, name in enumerate(SERVERS, 11)}
    inventory = cluster.file({"server": {"hosts": own}})
    assert changed(cluster.play("site", inventory=inventory, keel_token=TOKEN, **spelt)) == set()
    assert pids(*NODES) == before


def test_the_cluster_comes_back_from_a_power_cut_without_its_founder(cluster):
    lab.off(*NODES)
    lab.on("s2", "s3", "a1")
    wait_for("the API at its virtual address", lambda: cluster.kubectl("create", "configmap", "after-the-cut"), 120)
    assert len(vip_holders("s2", "s3")) == 1
    families.check_reaches(cluster, "client", "web", ["s2", "a1"], 6)
    lab.on("s1")
    wait_for("s1 to work", lambda: lab.ssh("s1", "kubekeel status"), 180)


def test_every_ca_is_replaced_while_it_serves(cluster):
    before = trust.fingerprints(*NODES)
    with probe.writing(cluster, "a1") as writes:
        cluster.play("rotate_ca")
    assert writes.failed == []
    trust.assert_all_replaced(before, trust.fingerprints(*NODES))


def test_a_restore_brings_back_what_the_snapshot_holds(cluster):
    cluster.kubectl("create", "configmap", "before")
    cluster.play("snapshot")
    cluster.kubectl("create", "configmap", "after")
    cluster.play("restore", keel_snapshot="latest", keel_confirm=cluster.name)
    names = {each["metadata"]["name"] for each in cluster.get("configmaps")["items"]}
    assert "before" in names and "after" not in names
    assert set(etcd_members("s2")) == set(SERVERS)
    wait_for("a1 to follow", lambda: stored("a1", "trust.json")["epoch"] == stored("s1", "trust.json")["epoch"])
    families.check_reaches(cluster, "client", "web", ["s2", "a1"], 6)


def test_a_second_site_changes_nothing(cluster):
    before = pids(*SERVERS)
    assert changed(cluster.play("site")) == set()
    assert pids(*SERVERS) == before
    cluster.play("status")
