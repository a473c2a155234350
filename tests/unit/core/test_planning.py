import pytest
from ansible_collections.kubekeel.cluster.plugins.module_utils._core.errors import KeelError
from ansible_collections.kubekeel.cluster.plugins.module_utils._core.model.settings import Versions
from ansible_collections.kubekeel.cluster.plugins.module_utils._core.model.survey import (
    Address,
    Listener,
    Process,
    Route,
)
from ansible_collections.kubekeel.cluster.plugins.module_utils._core.rules import planning
from ansible_collections.kubekeel.cluster.plugins.plugin_utils import operations
from builders import AGENT, CONTROL_PLANE_ONLY, ETCD_ONLY, host, joined, silent

S1, S2, S3, A1 = host("s1", 1), host("s2", 2), host("s3", 3), host("a1", 21, AGENT)


def site(*hosts):
    return operations.named("site").make_plan(hosts)


def s1(**inventory):
    return host("s1", 1, inventory=inventory)


def two_interfaces(name, number, first_address, roles=S1.roles):
    addresses = (Address(first_address, 24, "eth0"), Address(f"192.0.2.{number}", 24, "eth1"))
    return host(name, number, roles, survey={"addresses": addresses, "routes": (Route("0.0.0.0/0", "eth0"),)})


def test_the_etcd_host_with_the_lowest_node_name_founds():
    plan = site(
        host("a", 1, CONTROL_PLANE_ONLY), host("b", 2, ETCD_ONLY, survey={"hostname": "z"}), host("c", 3, ETCD_ONLY), A1
    )
    assert (plan.action, plan.founder, plan.claims) == ("found", "c", ("a", "c", "b"))
    assert plan.join_urls == ("https://192.0.2.3:9345",)


def test_blank_hosts_join_the_one_cluster_wherever_it_is():
    plan = site(S1, silent(S2), joined(host("s3", 3, in_run=False)))
    assert (plan.action, plan.founder, plan.claims, plan.coordinator) == ("join", "", (), "s3")


def test_an_interrupted_founding_is_finished_by_its_own_founder():
    assert site(S1, joined(S2, origin="founded", complete=False)).founder == "s2"


def test_the_latest_epoch_speaks_for_the_cluster():
    plan = site(joined(S1, generation=90), joined(S2, epoch=2, serving=False))
    assert (plan.coordinator, plan.epoch) == ("s2", 2)


def test_a_url_outside_the_inventory_only_joins():
    plan = site(host("s1", 1, inventory={"keel_join_url": "other.example"}, token_kind="pinned"))
    assert (plan.action, plan.founder, plan.whole) == ("join_elsewhere", "", False)


@pytest.mark.parametrize("url", ["s2", "192.0.2.2", "192.0.2.100", "api.example"])
def test_a_url_inside_the_inventory_does_not_prevent_founding(url):
    assert site(s1(keel_join_url=url, keel_api_vip="192.0.2.100", keel_api_endpoint="api.example"), S2).founder == "s1"


def test_versions_default_to_the_running_clusters():
    plan = site(joined(S1, versions=Versions("1.33.1", "3.5.21")), A1)
    assert planning.node_settings(A1, plan) == {
        "node_name": "a1",
        "node_ip": "192.0.2.21",
        "kubernetes_version": "1.33.1",
        "etcd_version": "3.5.21",
    }


def test_the_inventory_name_is_neither_node_name_nor_node_address():
    behind_nat = host("203.0.113.7", 1, survey={"hostname": "Web-01.Example.COM"})
    assert site(behind_nat).founder_label == "web-01.example.com (192.0.2.1)"


def test_the_address_that_reaches_the_other_servers_is_chosen():
    hosts = [two_interfaces(f"s{n}", n, "10.0.2.15") for n in (1, 2, 3)]
    plan = site(*hosts)
    assert [planning.node_ip(each, plan) for each in hosts] == ["192.0.2.1", "192.0.2.2", "192.0.2.3"]


def test_clocks_may_be_minutes_apart():
    assert site(S1, host("s2", 2, clock_offset=600), S3).action == "found"


@pytest.mark.parametrize(
    ("size", "told"), [(1, []), (2, ["2 etcd hosts survive 0"]), (3, []), (4, ["4 etcd hosts survive 1"])]
)
def test_an_even_number_of_etcd_hosts_is_warned_of(size, told):
    plan = site(*(host(f"s{n}", n) for n in range(1, size + 1)))
    assert [warning.partition(" failure")[0] for warning in plan.warnings] == told


REFUSED = {
    "silent server": ([S1, silent(S2)], "s2 did not answer and may hold one"),
    "founder outside the limit": ([host("s1", 1, in_run=False), S2], "s1, which would found it, is outside --limit"),
    "only an agent remembers": ([S1, joined(A1)], "a1 remembers prod"),
    "two clusters": (
        [joined(S1), joined(S2, cluster_id="c2", cluster_name="test")],
        "s1 in prod (c1); s2 in test (c2)",
    ),
    "no control plane": ([host("e1", 1, ETCD_ONLY)], "both etcd and kube_control_plane"),
    "outside URL without a pin": ([s1(keel_join_url="other.example")], "must carry that cluster's CA pin"),
    "clones": (
        [S1, host("s2", 2, survey={"hostname": "S1"})],
        "s1, s2 have the same node name, s1. Give each its own with keel_node_name",
    ),
    "ambiguous address": (
        [two_interfaces(f"s{n}", n, f"198.51.100.{n}") for n in (1, 2)],
        "Choose one with keel_node_ip",
    ),
    "foreign address": ([s1(keel_node_ip="192.0.2.9")], "is not on this host, which has 192.0.2.1"),
    "no IPv4": ([host("s1", 1, survey={"addresses": ()})], "The host has no IPv4 address"),
    "VIP of a host": ([s1(keel_api_vip="192.0.2.1", keel_node_ip="192.0.2.1")], "is the address of s1"),
    "other token": ([joined(S1, wrong_token=True)], "rotate_token"),
    "ranges overlap": ([s1(keel_pod_cidr="10.0.0.0/8")], "10.0.0.0/8 overlaps keel_service_cidr 10.43.0.0/16"),
    "range overlaps a route": ([s1(keel_pod_cidr="192.0.0.0/16")], "192.0.0.0/16 overlaps its route to 192.0.2.0/24"),
    "pod CIDR changed": (
        [joined(s1(keel_pod_cidr="10.50.0.0/16"))],
        "10.50.0.0/16 differs from the cluster's 10.42.0.0/16",
    ),
    "version changed": ([joined(s1(keel_kubernetes_version="1.99.0"))], "site never changes versions"),
    "hosts disagree": (
        [s1(keel_cni="none"), host("s2", 2, inventory={"keel_cni": "builtin"})],
        "none for s1 and builtin for s2",
    ),
    "clock": ([S1, host("s2", 2, clock_offset=3600)], "The clock of s2 is 60 minutes ahead of that of s1"),
    "port": ([host("s1", 1, survey={"listeners": (Listener(6443, "nginx"),)})], "Port 6443 is taken by nginx"),
    "containerd": (
        [host("s1", 1, survey={"rivals": (Process("containerd", 7),)})],
        "Run `systemctl disable --now containerd` first",
    ),
    "rival": ([host("s1", 1, survey={"rivals": (Process("k3s", 7),)})], "s1: It already runs k3s"),
    "system": ([host("s1", 1, survey={"system": "fedora 42"})], "fedora 42, which is not supported"),
}


@pytest.mark.parametrize("case", REFUSED)
def test_refusals(case):
    hosts, cause = REFUSED[case]
    with pytest.raises(KeelError, match="Nothing was changed") as caught:
        site(*hosts)
    assert cause in str(caught.value)


def test_all_problems_are_told_together_and_each_once():
    typo = {"keel_pod_cdir": "x"}
    with pytest.raises(KeelError, match="Found 3 problems") as caught:
        site(
            host("s1", 1, inventory=typo, survey={"rivals": (Process("k3s", 7),)}),
            host("s2", 2, inventory=typo, clock_offset=9000),
        )
    assert "- s1, s2: keel_pod_cdir" in str(caught.value)


@pytest.mark.parametrize("operation", ["reset", "remove_node"])
def test_deleting_needs_the_clusters_name(operation):
    with pytest.raises(KeelError, match="keel_confirm=prod"):
        operations.named(operation).make_plan([joined(s1(keel_nodes="a1", keel_confirm="yes"))])
    operations.named(operation).make_plan([joined(s1(keel_nodes="a1", keel_confirm="prod"))])


def test_a_leaving_server_does_not_coordinate_its_removal():
    leaving = joined(s1(keel_nodes="s1", keel_confirm="prod"), generation=9)
    assert operations.named("remove_node").make_plan([leaving, joined(S2)]).coordinator == "s2"


def test_a_single_server_takes_the_address_that_its_agents_reach():
    plan = operations.named("site").make_plan(
        [two_interfaces("s1", 1, "10.0.2.15"), two_interfaces("a1", 21, "10.0.2.15", AGENT)]
    )
    assert plan.founder_label == "s1 (192.0.2.1)"


def test_a_url_that_names_a_silent_server_is_not_outside():
    given = {"keel_join_url": "192.0.2.1"}
    hosts = [silent(host("s1", 1, inventory={**given, "keel_node_ip": "192.0.2.1"})), host("s2", 2, inventory=given)]
    with pytest.raises(KeelError, match="s1 did not answer"):
        operations.named("site").make_plan(hosts)


def test_a_topology_problem_is_told_with_the_others():
    with pytest.raises(KeelError, match="s2 did not answer"):
        operations.named("site").make_plan([host("s1", 1, inventory={"keel_tokn": "x"}), silent(host("s2", 2))])
