"""Both families, with IPv6 first. The host a3 has IPv6 alone."""

from harness import families, lab, wait_for
from harness.cluster import changed, is_blank
from harness.standby import new_token, write_join_file

RANGES = {"keel_pod_cidr": ["fd00:42::/56", "10.42.0.0/16"], "keel_service_cidr": ["fd00:43::/112", "10.43.0.0/16"]}


def test_a_host_without_the_first_family_is_refused(cluster):
    lab.wipe("s1", "s2", "a1")
    lab.up("a3", family="ipv6")
    cluster.variables = RANGES
    output = cluster.refused("site", inventory=cluster.inventory_of(server="s1", agent="a2"))
    assert "a2: The host has no IPv6 address" in output
    assert is_blank("s1")


def test_hosts_join_in_every_way(cluster):
    cluster.use(server="s1", agent="a3")
    cluster.play("site")
    # Neither of these is told the ranges, and both reach the server by its IPv4 address.
    cluster.variables, token = {}, new_token(cluster, **RANGES)
    cluster.play("prepare", inventory=cluster.inventory_of(agent="a1"))
    write_join_file("a1", urls="s1", token=token)
    cluster.play("site", inventory=cluster.inventory_of(agent="s2"), keel_join_url=lab.addr("s1"), keel_token=token)
    wait_for("all to be Ready", lambda: cluster.ready_nodes() == {"s1", "s2", "a1", "a3"}, 120)
    for host in ("s1", "s2", "a1"):
        assert families.internal_ips(cluster, host) == [lab.addr(host, ipv6=True), lab.addr(host)]
    assert families.internal_ips(cluster, "a3") == [lab.addr("a3")]


def test_both_families_pass_between_hosts_that_share_only_ipv6(cluster):
    port = families.serve(cluster, "web", ["a1", "a3"], [6, 4])["ports"][0]["nodePort"]
    cluster.pod("client", "a3")
    for family in (4, 6):
        families.check_reaches(cluster, "client", "web", ["a1", "a3"], family)
    for address in (lab.addr("s1"), lab.addr("s1", ipv6=True)):
        families.check_node_port(address, port, ["a1", "a3"])
    cluster.play("status")
    assert changed(cluster.play("site")) == set()
