"""The nodes agree on their tunnel, replace their keys, and drop a node that has gone."""

import random

import pytest
from ansible_collections.kubekeel.cluster.plugins.module_utils._core.errors import KeelError
from ansible_collections.kubekeel.cluster.plugins.module_utils._core.network import tunnels
from ansible_collections.kubekeel.cluster.plugins.module_utils._core.network.tunnels import NodeRoute, Notice
from ansible_collections.kubekeel.cluster.plugins.module_utils._host.remote import kube
from fakes import cluster as clusters

THREE, NAMES = "s1=server a1=agent a2=agent", ("s1", "a1", "a2")
KEY, OTHER_KEY = (f"{letter * 42}A=" for letter in "BC")


def uses(cluster):
    return {"vxlan" if cluster[name].host.pod_network.is_plain else "wireguard" for name in NAMES}


def carries(cluster):
    return all(
        cluster[one].host.pod_network.carries_to(cluster[other]) for one in NAMES for other in NAMES if one < other
    )


def keys(cluster):
    return {cluster[name].host.wireguard.key for name in NAMES}


def notices(cluster):
    return " ".join(cluster.run().status()["notices"])


@pytest.fixture
def encrypted():
    return clusters.running(THREE)


@pytest.fixture
def plain():
    return clusters.running(THREE, pod_encryption=False)


def test_a_new_cluster_never_sends_in_the_clear():
    cluster, seen = clusters.Cluster(THREE), set()
    networks = [cluster[name].host.pod_network for name in NAMES]
    cluster.world.after_second = lambda: seen.update(each.is_plain for each in networks if each.routes)
    cluster.run(limit=["s1"]).site()
    cluster.run().site()
    assert (seen, carries(cluster)) == ({False}, True)


@pytest.mark.parametrize("seed", range(6))
def test_it_switches_either_way_without_a_moment_in_which_a_pair_is_cut(plain, seed):
    plain.world.random, whole = random.Random(seed), set()
    plain.world.after_second = lambda: whole.add(carries(plain))
    for encryption, wanted in ((True, "wireguard"), (False, "vxlan"), (True, "wireguard")):
        plain.run(pod_encryption=encryption).site()
        plain.settle()
        assert (uses(plain), "" in keys(plain)) == ({wanted}, not encryption)
        assert {plain[name].host.pod_guard.mtu for name in NAMES} == {1440 if encryption else 1450}
    assert whole == {True}


@pytest.mark.parametrize(("start", "port", "stays"), [(False, 8473, "vxlan"), (True, 8472, "wireguard")])
def test_a_blocked_port_leaves_the_network_as_it_was_and_is_named(start, port, stays):
    cluster = clusters.running(THREE, **({} if start else {"pod_encryption": False}))
    cluster["a2"].blocked_ports.add(port)
    with pytest.raises(KeelError, match=f"{port}/udp carries nothing between a1 and a2; a2 and s1. Open that port"):
        cluster.run(pod_encryption=not start).site()
    assert (uses(cluster), carries(cluster)) == ({stays}, True)
    assert f"{port}/udp carries nothing" in notices(cluster)
    cluster["a2"].blocked_ports.clear()
    cluster.world.changed()
    cluster.run(pod_encryption=not start).site()
    assert stays not in uses(cluster)


def test_a_host_without_wireguard_fails_its_run_by_name(plain):
    plain["a2"].host.wireguard.is_installed = False
    with pytest.raises(KeelError, match=r"NOT encrypted yet.*on a2, the package wireguard-tools is missing"):
        plain.run(pod_encryption=True).site()
    assert (uses(plain), carries(plain)) == ({"vxlan"}, True)


def test_a_node_that_is_down_holds_the_switch_until_it_is_back(plain):
    del plain.inventory["a2"]
    plain["a2"].power_off()
    plain.run(pod_encryption=True).site()
    assert uses(plain) == {"vxlan"}
    assert "NOT encrypted yet, and stays on VXLAN: a2 not Ready" in notices(plain)
    plain["a2"].power_on()
    plain.settle(40)
    assert (uses(plain), carries(plain)) == ({"wireguard"}, True)


def test_a_node_of_an_earlier_release_holds_the_switch_and_its_policies_are_named(plain):
    old = {"metadata": {"name": "old"}, "spec": {"podCIDRs": ["10.42.9.0/24"]}}
    old["status"] = {"addresses": [{"type": "InternalIP", "address": "192.0.2.9"}], "nodeInfo": {}}
    plain.api.send("PATCH", f"{kube.NODES}/old", old, "apply-patch+yaml")
    policy = {"metadata": {"name": "deny", "namespace": "default"}, "spec": {"policyTypes": ["Ingress"]}}
    plain.api.send("POST", "/apis/networking.k8s.io/v1/namespaces/default/networkpolicies", policy)
    warnings = []
    plain.after_task = lambda _module, outcome: warnings.extend(outcome.warnings)
    plain.run(pod_encryption=True, check_mode=True).site()
    assert "These NetworkPolicies begin to hold on old when site has run there: default/deny." in warnings
    plain.run(pod_encryption=True).site()
    assert uses(plain) == {"vxlan"}


@pytest.mark.parametrize("playbook", ["renew_certs", "rotate_ca"])
def test_the_keys_are_replaced(encrypted, playbook):
    before = keys(encrypted)
    encrypted.run().play(playbook)
    encrypted.settle(30)
    assert (keys(encrypted) & before, carries(encrypted)) == (set(), True)
    assert {key for name in NAMES for key in encrypted[name].host.wireguard.peers} == keys(encrypted)


def test_a_node_that_cannot_publish_a_key_keeps_the_one_that_its_peers_know(encrypted):
    before = encrypted["a1"].host.wireguard.key
    encrypted.run(limit=["a1"]).play("renew_certs")
    encrypted["s1"].power_off()
    encrypted.settle(130)
    assert encrypted["a1"].host.wireguard.key == before
    assert encrypted["a1"].host.pod_network.carries_to(encrypted["a2"])


def test_a_revoked_node_loses_its_peers_and_routes_until_it_is_admitted_again(encrypted):
    key = encrypted["a2"].host.wireguard.key
    encrypted.run().revoke("node:a2")
    encrypted.settle()
    assert encrypted.api.node("a2") is not None
    for host in (encrypted["s1"].host, encrypted["a1"].host):
        assert (key in host.wireguard.peers, encrypted["a2"].ip in host.pod_network.routes.values()) == (False, False)
    encrypted.run().site()
    encrypted.settle(30)
    assert (carries(encrypted), key in keys(encrypted)) == (True, False)


def test_a_device_that_was_damaged_is_set_up_again_without_the_api(encrypted):
    encrypted.settle(70)
    encrypted["s1"].power_off()
    for damage in ({"index": 0, "key": "", "peers": {}}, {"peers": {}}):
        vars(encrypted["a1"].host.wireguard).update(damage)
        encrypted.settle(130)
        assert encrypted["a1"].host.pod_network.carries_to(encrypted["a2"])


def test_no_notice_of_another_node_opens_a_sealed_one():
    liar = {"a2": NodeRoute(("10.42.2.0/24",), "192.0.2.2", Notice("vxlan", "vxlan"))}
    assert tunnels.is_sealed(True, "wireguard", "wireguard", liar)
    assert not tunnels.is_sealed(False, "wireguard", "wireguard", liar)


@pytest.mark.parametrize(
    "text", ["", "[]", '{"format": 1, "key": "remove"}', '{"format": 1, "port": 70000}', '{"format": 9}']
)
def test_a_notice_that_is_not_sound_counts_as_none(text):
    assert tunnels.route({"metadata": {"annotations": {tunnels.ANNOTATION: text}}, "spec": {}}).notice == Notice()


def test_a_key_that_another_node_uses_cannot_be_announced_away_from_it():
    def node(number, **fields):
        return NodeRoute((f"10.42.{number}.0/24",), f"192.0.2.{number}", Notice(port=8473, **fields))

    found = tunnels.peers(
        {"a": node(1, key=OTHER_KEY, next_key=KEY), "b": node(2, key=KEY)}, [OTHER_KEY], keep_alive=False
    )
    assert found == {KEY: tunnels.WirePeer("192.0.2.2:8473", frozenset(["10.42.2.0/24"]))}


@pytest.mark.parametrize(
    ("wants", "is_new", "other", "ready", "starts"),
    [
        ("wireguard", True, "", "False", "wireguard"),
        ("wireguard", True, "", "True", "vxlan"),
        ("wireguard", True, "", "Unknown", "vxlan"),
        ("wireguard", True, "vxlan", "False", "vxlan"),
        ("wireguard", False, "", "False", "vxlan"),
        ("vxlan", True, "", "False", "vxlan"),
        ("vxlan", False, "wireguard", "True", "wireguard"),
    ],
)
def test_a_node_starts_with_vxlan_only_where_some_node_may_carry_pods_on_it(wants, is_new, other, ready, starts):
    document = {
        **tunnels.patch(Notice(other, other)),
        "spec": {},
        "status": {"conditions": [{"type": "Ready", "status": ready}]},
    }
    assert tunnels.first_use(wants, {"other": tunnels.route(document)}, is_new=is_new) == starts


def test_one_node_of_each_pair_starts_the_handshakes():
    def keeps_alive(own, other):
        node = NodeRoute(("10.42.1.0/24",), "192.0.2.1", Notice(key=other, port=8473))
        return tunnels.peers({"other": node}, [own], keep_alive=True)[other].keeps_alive

    assert keeps_alive(KEY, OTHER_KEY) != keeps_alive(OTHER_KEY, KEY)
