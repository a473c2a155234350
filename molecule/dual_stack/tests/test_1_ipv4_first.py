"""Both families, with IPv4 first. The host a2 has IPv4 alone."""

from harness import families, lab, wait_for
from harness.cluster import changed, each, is_blank, pids

HOSTS = ("s1", "s2", "a1", "a2")
RANGES = {"keel_pod_cidr": "10.42.0.0/16,fd00:42::/56", "keel_service_cidr": "10.43.0.0/16,fd00:43::/112"}
SERVING = ["s2", "a1", "a2"]


def check_both_families(cluster):
    for family in (4, 6):
        for client in ("client-s1", "client-a2"):
            families.check_reaches(cluster, client, f"web{family}", SERVING, family)


def test_what_cannot_work_is_refused_before_any_change(cluster):
    lab.ssh("a2", "sysctl net.ipv6.conf.all.disable_ipv6=1")
    output = cluster.refused("site", **RANGES)
    assert "a2: IPv6 is turned off on it, by net.ipv6.conf.all.disable_ipv6" in output
    lab.ssh("a2", "sysctl net.ipv6.conf.all.disable_ipv6=0")
    assert "differ in their address families" in cluster.refused("site", keel_pod_cidr=RANGES["keel_pod_cidr"])
    assert all(map(is_blank, HOSTS))


def test_forwarding_costs_no_advertised_default_route(cluster):
    lab.ssh("a1", "ip -6 route del default")
    families.advertise("a1", 1800)
    assert "proto ra" in families.default_route("a1")
    cluster.variables = {**RANGES, "keel_api_vip": "fd00:77::200"}
    cluster.use(server="s1 s2", agent="a1 a2")
    cluster.play("site")
    assert lab.ssh("a1", "sysctl -n net.ipv6.conf.all.forwarding").stdout == "1\n"
    assert "proto ra" in families.default_route("a1")
    families.advertise("a1", 0)
    assert not families.default_route("a1")
    families.advertise("a1", 1800)
    assert "proto ra" in families.default_route("a1")


def test_a_node_has_one_address_of_each_family_that_its_host_has(cluster):
    for host in ("s1", "a1"):
        assert families.internal_ips(cluster, host) == [lab.addr(host), lab.addr(host, ipv6=True)]
    assert families.internal_ips(cluster, "a2") == [lab.addr("a2")]
    assert cluster.kubectl("get", "--raw=/readyz", f"--server={lab.url(lab.addr('s2', ipv6=True), 6443)}") == "ok"


def test_pods_reach_each_other_through_services_of_each_family(cluster):
    port = families.serve(cluster, "web", SERVING, [4, 6])["ports"][0]["nodePort"]
    for family in (4, 6):
        families.service(cluster, f"web{family}", "web", [family])
    for node in ("s1", "a2"):
        cluster.pod(f"client-{node}", node)
    check_both_families(cluster)
    for address in (lab.addr("s1"), lab.addr("s1", ipv6=True)):
        families.check_node_port(address, port, SERVING)


def test_a_second_site_changes_nothing(cluster):
    before = pids(*HOSTS)
    assert changed(cluster.play("site")) == set()
    assert pids(*HOSTS) == before


def test_the_sync_service_repairs_what_ipv6_has_lost(cluster):
    drop = "add table inet own; add chain inet own through { type filter hook forward priority 0; policy drop; }"
    lab.ssh("s1", f"nft flush ruleset; nft '{drop}'")
    lab.ssh("s2", "ip6tables -P FORWARD DROP; sysctl net.ipv6.conf.all.forwarding=0; ip -6 neigh flush nud all")
    lab.ssh(
        "a1",
        "ip link set keel0 down; ip link set keel.vx down; ip link set keel.wg down; nft delete table ip6 kube-proxy",
    )
    lab.ssh("a2", "ip link del keel.vx")
    check_both_families(cluster)
    assert "proto ra" in families.default_route("a1")
    for host in HOSTS:
        wait_for(f"{host} to work", lambda host=host: lab.ssh(host, "kubekeel status"))


def test_status_fails_if_only_ipv6_is_broken(cluster):
    drop = 'add chain ip6 own in { type filter hook input priority 0; iifname "keel.wg" drop; }'
    lab.ssh("a1", f"nft 'add table ip6 own; {drop}'")
    assert "carries no IPv6 between it and" in cluster.refused("status")
    lab.ssh("a1", "nft delete table ip6 own")


def test_site_follows_a_second_address(cluster):
    for host, new in (("s2", "fd00:77::212"), ("a1", "fd00:77::213")):
        old = lab.addr(host, ipv6=True)
        lab.ssh(host, f"ip address add {new}/64 dev eth0 nodad; ip address del {old}/64 dev eth0")
    assert "no longer has its address fd00:77::" in cluster.refused("status")
    cluster.play("site")
    wait_for("s2's Node", lambda: families.internal_ips(cluster, "s2") == [lab.addr("s2"), "fd00:77::212"])
    wait_for("a1's Node", lambda: families.internal_ips(cluster, "a1") == [lab.addr("a1"), "fd00:77::213"])
    assert changed(cluster.play("site")) == set()


def test_reset_leaves_nothing_of_either_family(cluster):
    cluster.play("reset", keel_confirm=cluster.name)
    left = each(HOSTS, "nft list ruleset; ip -6 route; ip6tables -S; ip addrlabel")
    assert [word for word in ("kubekeel", "kube-proxy", "fd00:42", "fd00:43", "9345") if word in str(left)] == []
