"""IPv6 and dual stack: spellings, the choice of addresses, and refusals."""

from dataclasses import replace

import pytest
from ansible_collections.kubekeel.cluster.plugins.module_utils._core.components.proxy import Proxy
from ansible_collections.kubekeel.cluster.plugins.module_utils._core.errors import KeelError, RefusedError
from ansible_collections.kubekeel.cluster.plugins.module_utils._core.inputs import variables
from ansible_collections.kubekeel.cluster.plugins.module_utils._core.model.settings import ClusterSettings
from ansible_collections.kubekeel.cluster.plugins.module_utils._core.model.state import ServerList
from ansible_collections.kubekeel.cluster.plugins.module_utils._core.model.survey import Address, Obstacle, Route
from ansible_collections.kubekeel.cluster.plugins.module_utils._core.rules import (
    admission,
    obstacles,
    openings,
    planning,
)
from ansible_collections.kubekeel.cluster.plugins.plugin_utils import operations
from builders import A1, AGENT, S1, SERVER, host, joined, paper_record

PODS, SERVICES = {4: "10.42.0.0/16", 6: "fd00:42::/56"}, {4: "10.43.0.0/16", 6: "fd00:43::/112"}


def ranges(*families):
    return {
        "keel_pod_cidr": [PODS[each] for each in families],
        "keel_service_cidr": [SERVICES[each] for each in families],
    }


def settings(*families, **more):
    return ClusterSettings(*(tuple(each) for each in ranges(*families).values()), **more)


def with_addresses(name, *addresses, roles=SERVER, routes=(), obstacles=(), **inventory):
    found = tuple(
        each if isinstance(each, Address) else Address(each, 64 if ":" in each else 24, "eth0") for each in addresses
    )
    survey = {"addresses": found, "routes": routes, "obstacles": obstacles}
    return host(name, 1, roles, inventory=inventory, survey=survey)


def dual(number, *more, **inventory):
    return with_addresses(f"s{number}", *more, f"192.0.2.{number}", f"2001:db8::{number}", **inventory)


def chosen(*hosts):
    plan = operations.named("site").make_plan(hosts)
    return [planning.node_settings(each, plan)["node_ip"] for each in hosts]


@pytest.mark.parametrize(
    ("name", "spellings", "expected"),
    [
        ("node_ip", ["2001:DB8::1", "[2001:db8::1]", " 2001:0db8:0:0:0:0:0:0001", ["2001:db8::1"]], "2001:db8::1"),
        ("node_ip", ["::ffff:192.0.2.1", "::FFFF:c000:201"], "192.0.2.1"),
        ("node_ip", [["2001:DB8::1", "192.0.2.1"], "[2001:db8::1], 192.0.2.1"], "2001:db8::1,192.0.2.1"),
        ("api_vip", ["[2001:db8:0::9]", ["2001:db8::9"]], "2001:db8::9"),
        (
            "join_url",
            ["2001:DB8::1", "[2001:db8:0::1]", "https://[2001:db8::01]:9345/"],
            ["https://[2001:db8::1]:9345"],
        ),
        ("api_endpoint", ["2001:DB8::1", ["2001:db8::1"], "[2001:db8:0::1]:6443"], "https://[2001:db8::1]:6443"),
        ("tls_sans", ["2001:DB8::1, [2001:db8:0::1]"], ["2001:db8::1"]),
        ("no_proxy", ["[2001:DB8::1], [FD00:0::]/8"], ["2001:db8::1", "fd00::/8"]),
        ("dns_servers", ["2001:DB8::53"], ["2001:db8::53"]),
        ("pod_cidr", ["10.42.0.0/16, FD00:0042::/56", "[10.42.0.0/16, fd00:42::/56]"], list(PODS.values())),
    ],
)
def test_any_spelling_of_an_address_is_that_address(name, spellings, expected):
    for spelling in (*spellings, expected):
        assert variables.normalise({name: spelling}) == {name: expected}


@pytest.mark.parametrize(
    ("name", "value", "cause"),
    [
        ("pod_cidr", "fd00::/47", "too large for Kubernetes. Use a prefix from /48 to /63"),
        ("pod_cidr", "fd00::/64", "too small"),
        ("service_cidr", "fd00::/64", "too large"),
        ("service_cidr", "fd00::/124", "too small"),
        ("service_cidr", "::ffff:10.43.0.0/112", "not routed"),
        ("pod_cidr", "fe80::/56", "not routed"),
        ("pod_cidr", "fd00::/56,fd01::/56", "one of IPv4 and one of IPv6"),
        ("node_ip", "192.0.2.1,::ffff:192.0.2.2", "one of IPv4 and one of IPv6"),
        ("node_ip", "2001:db8::1%eth0", "one link only"),
        ("node_ip", 5601519360000001, "in quotes"),
    ],
)
def test_a_wrong_value_is_refused_with_its_cause(name, value, cause):
    with pytest.raises(KeelError, match=cause):
        variables.normalise({name: value})


def test_the_proxy_knows_an_exception_in_any_spelling():
    proxy = Proxy("http://proxy:3128", ("2001:db8::1", "fd00::/8"))
    assert [proxy.carries(each) for each in ("2001:db8:0::1", "fd00::5", "2001:db8::2", "10.0.0.1")] == [0, 0, 1, 1]


@pytest.mark.parametrize(
    ("families", "expected"),
    [((4,), "192.0.2.1"), ((6,), "2001:db8::1"), ((4, 6), "192.0.2.1,2001:db8::1"), ((6, 4), "2001:db8::1,192.0.2.1")],
)
def test_the_ranges_choose_the_families(families, expected):
    assert chosen(dual(1, **ranges(*families)), dual(2))[0] == expected


def test_passing_addresses_are_passed_over():
    passing = (
        Address("2001:db8::abcd", 64, "eth0", "temporary"),
        Address("2001:db8::dead", 64, "eth0", "deprecated"),
        Address("169.254.3.4", 16, "eth0", "link-local"),
    )
    assert chosen(dual(1, *passing, **ranges(6, 4))) == ["2001:db8::1,192.0.2.1"]


def test_a_bridge_that_leads_nowhere_gives_no_second_address():
    bridge = Address("192.168.122.1", 24, "virbr0")
    hosts = [with_addresses(f"s{n}", bridge, f"2001:db8::{n}", **ranges(6, 4)) for n in (1, 2)]
    assert chosen(*hosts) == ["2001:db8::1", "2001:db8::2"]


def test_one_stated_address_decides_by_which_family_all_nodes_speak():
    hosts = dual(1, **ranges(6, 4)), dual(2, keel_node_ip="192.0.2.2")
    assert chosen(*hosts) == ["192.0.2.1,2001:db8::1", "192.0.2.2,2001:db8::2"]


def test_a_node_keeps_its_addresses_and_follows_a_lost_one():
    def node(second, **inventory):
        blank = dual(1, Address("2001:db8::77", 64, "eth0"), **inventory)
        return joined(blank, node=replace(S1, second_ip=second), settings=settings(4, 6))

    assert chosen(node("2001:db8::1")) == ["192.0.2.1,2001:db8::1"]
    assert chosen(node("2001:db8::5")) == ["192.0.2.1,2001:db8::77"]
    assert chosen(node("")) == ["192.0.2.1"]
    assert chosen(node("", keel_node_ip="192.0.2.1,2001:db8::1")) == ["192.0.2.1,2001:db8::1"]


OFF = (Obstacle(obstacles.IPV6_OFF, "a switch"),)
REFUSED = {
    "differ in their address families": [dual(1, keel_pod_cidr=list(PODS.values()))],
    "in the same order": [dual(1, **{**ranges(4, 6), "keel_pod_cidr": [PODS[6], PODS[4]]})],
    "s2: The host has no IPv6 address": [dual(1, **ranges(6, 4)), with_addresses("s2", "192.0.2.2", roles=AGENT)],
    "IPv6 is turned off on it, by a switch": [dual(1, obstacles=OFF, **ranges(4, 6))],
    "have no such range": [dual(1, keel_node_ip="192.0.2.1,2001:db8::1")],
    "keel_api_vip 2001:db8::9 is IPv6": [dual(1, keel_api_vip="2001:db8::9")],
    "is the address of s1": [dual(1, keel_api_vip="2001:DB8::1", keel_node_ip="192.0.2.1,2001:db8::1", **ranges(4, 6))],
    "speak to each other by IPv4": [
        dual(1, keel_node_ip="192.0.2.1", **ranges(4, 6)),
        dual(2, keel_node_ip="2001:db8::2"),
    ],
    "is a temporary address": [
        dual(1, Address("2001:db8::a", 64, "eth0", "temporary"), keel_node_ip="2001:db8::a", **ranges(6))
    ],
    "IPv6 between pods needs 1340": [with_addresses("s1", Address("192.0.2.1", 24, "wg0", mtu=1280), **ranges(4, 6))],
    "overlaps its route to fd00:42::/64": [dual(1, routes=(Route("fd00:42::/64", "eth0"),), **ranges(4, 6))],
}


@pytest.mark.parametrize("cause", REFUSED)
def test_what_cannot_work_is_refused(cause):
    with pytest.raises(KeelError, match=cause):
        chosen(*REFUSED[cause])


def test_an_ipv4_cluster_does_not_mind_ipv6():
    assert chosen(dual(1, obstacles=OFF, routes=(Route("::/0", "eth0", "fe80::1"),))) == ["192.0.2.1"]


def test_a_join_server_refuses_a_node_that_would_not_work():
    record, servers = replace(paper_record(), settings=settings(4, 6)), ServerList((S1,))
    with pytest.raises(RefusedError, match="IPv4 and IPv6, in that order"):
        admission.check_families(replace(A1, ip="2001:db8::21"), record, servers)
    admission.check_families(A1, paper_record(), servers)


@pytest.mark.parametrize("second", ["2001:db8::1", "fd00:43::1"])
def test_a_second_address_cannot_pass_for_a_servers_or_a_services(second):
    record, servers = (
        replace(paper_record(), settings=settings(4, 6)),
        ServerList((replace(S1, second_ip="2001:db8::1"),)),
    )
    with pytest.raises(RefusedError, match=second):
        admission.check_names(replace(A1, second_ip=second), record, servers)


def test_firewall_rules_name_each_sources_family():
    shared = settings(6, 4, api_vip="2001:db8::9")
    needs = openings.Needs(SERVER, shared, ["2001:db8::2", "192.0.2.2"], ["2001:db8::20", "2001:db8::21"])
    for_ufw = {" ".join(rule) for rule in openings.rules("ufw", needs)}
    assert {
        "allow from 2001:db8::2 to any port 2379:2380 proto tcp",
        "allow from 2001:db8::20/127 to any port 8472 proto udp",
        "allow from fe80::/10 to ff02::12",
        "route allow in on keel0 from fd00:42::/56",
    } <= for_ufw
    for _, _, rule in openings.rules("firewalld", needs):
        assert ('family="ipv6"' in rule) == ("::" in rule)
