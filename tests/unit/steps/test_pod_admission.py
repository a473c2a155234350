"""A node gets its pods' rules from the servers, and lets no pod start without its own."""

import pytest
from ansible_collections.kubekeel.cluster.plugins.module_utils._core import layout
from ansible_collections.kubekeel.cluster.plugins.module_utils._core.components import units
from ansible_collections.kubekeel.cluster.plugins.module_utils._core.errors import KeelError, RefusedError
from ansible_collections.kubekeel.cluster.plugins.module_utils._core.network.addresses import REST_SECONDS, Book, Holder
from ansible_collections.kubekeel.cluster.plugins.module_utils._core.policy.rules import Question
from ansible_collections.kubekeel.cluster.plugins.module_utils._host.store import node_files
from ansible_collections.kubekeel.cluster.plugins.module_utils._node.jobs import network
from ansible_collections.kubekeel.cluster.plugins.module_utils._steps.network import explain
from fakes import cluster as clusters

POLICIES = "/apis/networking.k8s.io/v1/namespaces/default/networkpolicies"
FRIENDS = {"policyTypes": ["Ingress"], "ingress": [{"from": [{"podSelector": {"matchLabels": {"is": "friend"}}}]}]}


class Node:
    """This stands in for the CNI plugin on a1."""

    def __init__(self, cluster):
        self.cluster, self.machine, self.guard = cluster, cluster["a1"], cluster["a1"].host.pod_guard
        cluster.settle(70)

    @property
    def jobs(self):
        return self.machine.service(units.SYNC).jobs

    def turn(self):
        for kind in (network.Policies, *[network.Guard] * 5):
            self.jobs[kind].attempt()

    def create(self, name, node="a1", ip=""):
        status = {"podIPs": [{"ip": ip}] * bool(ip)}
        self.cluster.pod(name, node, metadata={"uid": f"uid-{name}", "labels": {"is": name}}, status=status)

    def start(self, name):
        arguments = {"K8S_POD_NAMESPACE": "default", "K8S_POD_NAME": name, "K8S_POD_UID": f"uid-{name}"}
        pod = {"sandbox": f"box-{self.cluster.world.new_id()}", "arguments": arguments}
        answer = self.jobs[network.Policies]._shared.admission.answer
        (address,) = answer({"ask": "addresses", **pod})["addresses"]
        self.guard.leased[address] = pod["sandbox"]
        devices = [
            {"name": "keel0"},
            {"name": f"veth{name}"},
            {"name": "eth0", "mac": "02:00:00:00:00:01", "sandbox": name},
        ]
        answer({"ask": "rules", **pod, "result": {"ips": [{"address": f"{address}/24"}], "interfaces": devices}})
        return address

    def may_reach(self, address):
        """Returns who may reach that pod: "anyone", or the addresses."""
        table = self.guard.tables["ip kubekeel"]
        verdicts = next((rule for rule in table.chains["to_pod"].rules if "vmap" in rule), "").replace(",", " ")
        verdict = verdicts.partition(f"{address} : ")[2].split()[:2]
        if verdict[:1] != ["goto"]:
            return "anyone" if verdict else set()
        sets = [word[1:] for rule in table.chains[verdict[1]].rules for word in rule.split() if word.startswith("@")]
        return {ip for name in sets for ip in table.sets[name].elements.split()}


@pytest.fixture
def node():
    return Node(clusters.running(clusters.SINGLE))


@pytest.fixture
def db(node):
    node.create("friend", "s1", "10.42.1.7")
    node.cluster.api.send("POST", POLICIES, {"metadata": {"name": "db", "namespace": "default"}, "spec": FRIENDS})
    node.create("db")
    return node.start("db")


def test_a_pod_starts_under_its_rules_which_then_follow_the_cluster(node, db):
    assert (node.may_reach(db), node.machine.host.pod_network.flows_ended) == ({"10.42.1.7"}, [db])
    node.cluster.api.send("DELETE", "/api/v1/namespaces/default/pods/friend")
    node.turn()
    assert node.may_reach(db) == set()
    node.cluster.api.send("DELETE", f"{POLICIES}/db")
    node.turn()
    assert node.may_reach(db) == "anyone"


def test_a_server_whose_watch_is_behind_admits_no_pod(node, db):
    feed = node.cluster["s1"].service(units.JOIN).requests.feed
    feed.mirrors[0].turn = lambda: None
    node.cluster.api.send("POST", POLICIES, {"metadata": {"name": "late", "namespace": "default"}, "spec": FRIENDS})
    node.create("new")
    with pytest.raises(KeelError, match="its copy of the policies is behind"):
        node.start("new")


def test_without_a_server_only_a_pod_that_had_rules_starts_and_at_its_old_address(node, db):
    node.create("new")
    node.cluster["s1"].power_off()
    node.guard.leased.clear()
    assert node.start("db") == db
    assert node.may_reach(db) == {"10.42.1.7"}
    with pytest.raises(KeelError, match="no server has given them"):
        node.start("new")


def test_the_last_rules_come_back_from_the_disk_and_damaged_ones_close_every_pod(node, db):
    node.cluster["s1"].power_off()
    for wanted in ({"10.42.1.7"}, set()):
        node.machine.systemd.act("restart", [units.service(units.SYNC)])
        node.guard.tables = {}
        node.turn()
        assert node.may_reach(db) == wanted
        node.machine.disk.put(layout.POD_RULES, "")


def test_a_host_is_closed_from_its_boot_on(node, db):
    node.cluster["s1"].power_off()
    node.machine.power_off()
    node.machine.power_on()
    assert any("drop" in rule for rule in node.guard.tables["ip kubekeel"].chains["arriving"].rules)
    assert node.may_reach(db) == set()


def test_a_pod_that_started_without_the_plugin_is_taken_in(node, db):
    node.create("earlier")
    node.guard.leased["10.42.2.9"] = "old-box"
    node.guard.results["old-box"] = Holder("uid-earlier", "default", "old-box", "vethold", "02:00:00:00:00:02", "net")
    node.turn()
    assert node.may_reach("10.42.2.9") == {"10.42.1.7"}


def test_an_address_that_the_api_has_for_another_pod_is_not_given_out(node):
    node.create("stale", "gone", "10.42.2.2")
    node.create("new")
    assert node.start("new") == "10.42.2.3"


def test_a_pod_whose_start_keeps_failing_holds_one_address(node):
    node.create("new")
    answer, pod = (
        node.jobs[network.Policies]._shared.admission.answer,
        {"K8S_POD_NAMESPACE": "default", "K8S_POD_UID": "uid-new"},
    )
    given = [answer({"ask": "addresses", "sandbox": f"try-{number}", "arguments": pod}) for number in range(3)]
    assert given == [{"addresses": ["10.42.2.2"]}] * 3


def test_an_address_is_used_again_last_and_only_after_a_rest():
    book, leases, given = Book(), {}, []
    for now, uid in enumerate("abcde", 1):
        address = book.choose("10.0.0.0/29", uid, leases, {}, now)
        book, given = book.given([address], Holder(uid, "", uid)).settled({}, (), now), [*given, address]
    assert given == [f"10.0.0.{number}" for number in range(2, 7)]
    assert book.choose("10.0.0.0/29", "c", leases, {}, 6) == "10.0.0.4"
    with pytest.raises(KeelError, match=r"every address of 10\.0\.0\.0/29 is in use"):
        book.choose("10.0.0.0/29", "f", leases, {}, REST_SECONDS)
    assert book.choose("10.0.0.0/29", "f", leases, {}, 100) == "10.0.0.2"
    assert book.choose("10.0.0.0/29", "f", leases, {"10.0.0.2": "a"}, 100) == "10.0.0.3"


@pytest.mark.parametrize(("name", "code"), [("s1", "unknown_node"), ("none", "unknown_node"), ("", "malformed")])
def test_a_server_gives_rules_only_to_the_node_that_they_are_for(node, name, code):
    with pytest.raises(RefusedError) as refusal:
        node.cluster["s1"].service(units.JOIN).requests.check_asker(
            Question(name, node_files.password(node.machine.host))
        )
    assert refusal.value.code == code


def test_status_fails_for_a_leak_and_for_rules_that_no_server_renews(node):
    node.machine.host.containers.leak = "reaches its node"
    assert "a1: it does not enforce network policies" in node.cluster.run().status()["problems"][0]
    node.cluster["s1"].blocked_ports.add(layout.JOIN_PORT)
    assert "a1: it gets no network rules from a server" in node.cluster.run().status()["problems"][0]


def test_explain_reads_the_api(node, db):
    node.create("db", ip=db)
    host = node.cluster["s1"].host
    assert explain.run(host, "friend", "default/db", "80")[0]
    is_allowed, lines = explain.run(host, "node:s1", db, "53/UDP")
    assert (is_allowed, lines[0]) == (False, f"DENIED: 10.42.1.0 to {db}, port 53/udp")
