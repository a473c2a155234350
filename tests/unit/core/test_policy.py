"""The NetworkPolicy engine's nft scripts and explanations are compared with an independent reference."""

import functools
import itertools
import random
import re
import uuid
from dataclasses import replace

import nft_model
import pytest
import random_policies
import reference_policy
from ansible_collections.kubekeel.cluster.plugins.module_utils._core import formats
from ansible_collections.kubekeel.cluster.plugins.module_utils._core.network import tables
from ansible_collections.kubekeel.cluster.plugins.module_utils._core.network.addresses import Holder
from ansible_collections.kubekeel.cluster.plugins.module_utils._core.policy import chains, explaining, objects
from ansible_collections.kubekeel.cluster.plugins.module_utils._core.policy.index import Index
from ansible_collections.kubekeel.cluster.plugins.module_utils._core.policy.rules import Rules
from random_policies import NODES, OUTSIDE

SEEDS = range(60)
SEQUENCES, CHANGES = range(10), 30
# The pods serve on 80 and 81, and the two ports beside them show whether a range ends where it should.
PORTS = list(itertools.product(random_policies.PROTOCOLS, (79, 80, 81, 82)))
TABLES = {4: "ip kubekeel", 6: "ip6 kubekeel"}
MIRROR = "kubernetes.io/config.mirror"
STATIC_UID = "0123456789abcdef" * 2


def family(address):
    return 6 if ":" in address else 4


class Node:
    """A node keeps its rules and its kernel from one answer to the next, so it gets and applies only differences."""

    def __init__(self, name):
        self.name, self.kernel = name, nft_model.Kernel()
        self.rules, self.tables, self.holders, self.script = Rules(), {}, {}, ""

    def follow(self, index, holders):
        whole = index.rules(self.name, {each.uid: each.namespace for each in holders.values()})
        rules = formats.loads(Rules, formats.dumps(whole.less(self.rules.held)), "The answer").completed(self.rules)
        assert rules == whole
        # A server stays silent while the digest is the same, and would wake a node for nothing if only it changed.
        assert (rules.digest == self.rules.digest) == (replace(rules, digest="") == replace(self.rules, digest=""))
        wanted = {name: chains.table(version, rules, holders, ()) for version, name in TABLES.items()}
        self.script = tables.script(self.tables, wanted)
        self.kernel.run(self.script)
        self.rules, self.tables, self.holders = rules, wanted, holders

    def passes(self, packet):
        table = self.kernel.tables[TABLES[family(packet.saddr)]]
        sides = ((chains.FROM_POD, packet.saddr), (chains.TO_POD, packet.daddr))
        return all(table.passes(chain, packet) for chain, address in sides if address in self.holders)


class Cluster:
    """The same documents go to the reference as they are, and to the engine as a watch delivers them."""

    def __init__(self, documents):
        self.documents = {"Namespace": {}, "Pod": {}, "NetworkPolicy": {}}
        self.index, self.nodes = Index(), {name: Node(name) for name in NODES}
        self.touched = []
        for document in documents:
            self.put(document)

    def listed(self, kind):
        return list(self.documents[kind].values())

    def put(self, document, is_gone=False):
        kind, metadata = document["kind"], document["metadata"]
        key = "/".join(filter(None, (metadata.get("namespace"), metadata["name"])))
        read, put = {
            "Namespace": (objects.labels, self.index.put_namespace),
            "Pod": (objects.pod, self.index.put_pod),
            "NetworkPolicy": (lambda each: objects.policy(reference_policy.with_defaults(each)), self.index.put_policy),
        }[kind]
        self.touched.append(put(key, None if is_gone else read(document)))
        self.documents[kind][key] = document
        if is_gone:
            del self.documents[kind][key]

    def sandboxes(self, node):
        return {
            address: Holder(each["metadata"]["uid"], each["metadata"]["namespace"], "sandbox")
            for each in self.listed("Pod")
            if each["spec"].get("nodeName") == node and not each["spec"].get("hostNetwork")
            if each["status"]["phase"] in ("Pending", "Running")
            for address in random_policies.addresses_of([each])
        }

    def settle(self, **sandboxes):
        """A node runs the pods that the API has for it, unless its sandboxes are given under its name."""
        for name, node in self.nodes.items():
            node.follow(self.index, sandboxes.get(name, self.sandboxes(name)))
        return self

    def pairs(self):
        """The addresses of finished pods and of pods on a host's network are tried too, as outside hosts."""
        held = {address for name in NODES for address in self.sandboxes(name)}
        ends = sorted({*random_policies.addresses_of(self.listed("Pod")), *OUTSIDE})
        return [
            (source, target)
            for source, target in itertools.product(ends, ends)
            if family(source) == family(target) and held & {source, target}
        ]

    def expected(self, ports=PORTS):
        lists = [self.listed(kind) for kind in ("Namespace", "Pod", "NetworkPolicy")]
        connections = [(*pair, *port) for pair in self.pairs() for port in ports]
        return {each: reference_policy.allows(*lists, *each) for each in connections}

    def passes(self, source, target, protocol="TCP", port=80):
        packet = nft_model.Packet(source, target, protocol.lower(), port)
        return all(
            node.passes(packet) for node in self.nodes.values() if source in node.holders or target in node.holders
        )

    def disagreements(self, expected):
        return {each: is_allowed for each, is_allowed in expected.items() if self.passes(*each) != is_allowed}


def random_cluster(seed):
    """The documents arrive in any order, as they do from three separate watches."""
    rng = random.Random(seed)
    documents = list(itertools.chain(*random_policies.cluster(rng, policy_count=rng.randint(2, 7))))
    rng.shuffle(documents)
    return Cluster(documents)


@functools.cache
def expected_in(seed):
    return random_cluster(seed).expected()


@pytest.mark.parametrize("seed", SEEDS)
def test_the_nodes_tables_agree_with_the_reference(seed):
    assert random_cluster(seed).settle().disagreements(expected_in(seed)) == {}


@pytest.mark.parametrize("seed", SEEDS[:30])
def test_explanations_agree_with_the_reference(seed):
    index = random_cluster(seed).index
    end = functools.cache(functools.partial(explaining.end, index, {}))
    for (source, target, protocol, port), is_allowed in expected_in(seed).items():
        ends = end(source, sends=True), end(target, sends=False)
        [(verdict, lines)] = explaining.verdicts(index, *ends, (protocol.lower(), port))
        assert (verdict, lines[0].startswith("ALLOWED")) == (is_allowed, is_allowed), lines


def test_the_random_clusters_often_allow_often_deny_and_often_depend_on_the_port():
    by_pair = {}
    for seed in SEEDS:
        for (source, target, *_), is_allowed in expected_in(seed).items():
            if source != target:
                by_pair.setdefault((seed, source, target), set()).add(is_allowed)
    for version, verdicts in itertools.product(TABLES, ({True}, {False}, {True, False})):
        found = [each for (_, source, _), each in by_pair.items() if family(source) == version]
        assert found.count(verdicts) > len(found) / 12, (version, verdicts)


def change_at_random(rng, cluster, families):
    names, pods, policies = list(cluster.documents["Namespace"]), cluster.listed("Pod"), cluster.listed("NetworkPolicy")
    addresses = random_policies.addresses_of(pods) + list(OUTSIDE)
    change = rng.choice(("pod", "pod", "labels", "phase", "no pod", "namespace", "policy", "spec", "spec", "no policy"))
    if change == "namespace":
        cluster.put(random_policies.namespace(rng, rng.choice(names)))
    elif change == "policy" or not policies:
        cluster.put(random_policies.policy(rng, names, addresses))
    elif change == "spec":
        cluster.put({**rng.choice(policies), "spec": random_policies.policy(rng, names, addresses)["spec"]})
    elif change == "no policy":
        cluster.put(rng.choice(policies), is_gone=True)
    elif change == "pod" or not pods:
        # Few numbers are drawn, so that names and addresses pass from one pod to another.
        new = random_policies.pod(rng, names, rng.randint(1, 6), families)
        for old in pods:
            # After a new listing, a pod with another UID takes the place of its namesake without a deletion.
            is_namesake = old["metadata"]["namespace"] == new["metadata"]["namespace"]
            if old["metadata"]["name"] == new["metadata"]["name"] and not is_namesake:
                cluster.put(old, is_gone=True)
        cluster.put(new)
    elif change == "labels":
        old, labels = rng.choice(pods), random_policies.labels(rng, random_policies.POD_LABELS)
        cluster.put({**old, "metadata": {**old["metadata"], "labels": labels}})
    elif change == "phase":
        old = rng.choice(pods)
        cluster.put({**old, "status": {**old["status"], "phase": rng.choice(("Running", "Running", "Succeeded"))}})
    else:
        cluster.put(rng.choice(pods), is_gone=True)


@pytest.mark.parametrize("seed", SEQUENCES)
def test_one_index_and_one_kernel_follow_a_sequence_of_changes(seed):
    rng, families = random.Random(seed), random_policies.FAMILIES[seed % len(random_policies.FAMILIES)]
    cluster = Cluster(itertools.chain(*random_policies.cluster(rng, policy_count=6, families=families))).settle()
    for step in range(CHANGES):
        change_at_random(rng, cluster, families)
        cluster.settle()
        fresh = Cluster(each for kind in cluster.documents for each in cluster.listed(kind)).settle()
        for name, node in cluster.nodes.items():
            assert node.rules == fresh.nodes[name].rules, (step, name)
            assert node.kernel.tables == fresh.nodes[name].kernel.tables, (step, name)
        # The kernels equal those of a fresh start, so the slow reference need not try every port at every step.
        ports = PORTS if step % 10 == 9 else [rng.choice(PORTS)]
        assert cluster.disagreements(cluster.expected(ports)) == {}, step


@pytest.mark.parametrize("seed", range(40))
def test_a_change_touches_every_node_whose_rules_it_alters_and_spares_others(seed):
    rng, families = random.Random(seed), random_policies.FAMILIES[seed % len(random_policies.FAMILIES)]
    cluster, spared = Cluster(itertools.chain(*random_policies.cluster(rng, policy_count=4, families=families))), 0
    for step in range(100):
        asked = {name: {each.uid: each.namespace for each in cluster.sandboxes(name).values()} for name in NODES}
        before = {name: cluster.index.rules(name, pods) for name, pods in asked.items()}
        cluster.touched.clear()
        change_at_random(rng, cluster, families)
        for name, rules in before.items():
            if all(each is not None and not each.has(name, rules) for each in cluster.touched):
                assert cluster.index.rules(name, asked[name]) == rules, (step, name)
                spared += 1
    assert spared > 10


SERVER, CLIENT, OTHER = "10.42.1.1", "10.42.2.2", "10.42.2.3"


def uid_of(name):
    return str(uuid.uuid5(uuid.NAMESPACE_DNS, name))


def pod(name, node, address, namespace="x", **metadata):
    return {
        "kind": "Pod",
        "metadata": {"name": name, "namespace": namespace, "uid": uid_of(name), "labels": {"app": name}, **metadata},
        "spec": {"nodeName": node, "containers": [{"name": "main"}]},
        "status": {"phase": "Running", "podIPs": [{"ip": address}]},
    }


def app(name):
    return {"podSelector": {"matchLabels": {"app": name}}}


def policy(name, **spec):
    return {"kind": "NetworkPolicy", "metadata": {"name": name, "namespace": "x"}, "spec": {**app(name), **spec}}


def server_admitting(*peers):
    namespaces = [{"kind": "Namespace", "metadata": {"name": name}} for name in ("x", "y")]
    pods = [pod("server", "n1", SERVER), pod("client", "n2", CLIENT), pod("other", "n2", OTHER)]
    return Cluster([*namespaces, *pods, policy("server", ingress=[{"from": list(peers)}])])


@pytest.mark.parametrize(
    ("block", "inside", "outside"),
    [
        ({"cidr": "010.020.000.000/16"}, "10.20.0.9", "8.16.0.9"),
        ({"cidr": "192.0.2.77/24"}, "192.0.2.1", "192.0.3.77"),
        ({"cidr": "192.0.2.0/024"}, "192.0.2.255", "192.0.3.0"),
        ({"cidr": "100.100.0.0/16"}, "100.100.0.1", "10.10.0.1"),
        ({"cidr": "::ffff:192.0.2.0/120"}, "192.0.2.1", "192.0.3.1"),
        ({"cidr": "192.0.2.0/24", "except": ["192.000.002.130/25"]}, "192.0.2.127", "192.0.2.128"),
    ],
)
def test_a_sloppy_cidr_means_what_it_means_to_kubernetes(block, inside, outside):
    cluster = server_admitting({"ipBlock": block}).settle()
    assert (cluster.passes(inside, SERVER), cluster.passes(outside, SERVER)) == (True, False)


@pytest.mark.parametrize(
    "block",
    [{}, {"cidr": "everyone"}, {"cidr": "192.0.2.0/33"}, {"cidr": "192.0.2.0/24", "except": ["192.0.2.256/32"]}],
)
def test_an_unreadable_block_matches_nothing_and_leaves_the_other_peers_alone(block):
    cluster = server_admitting({"ipBlock": block}, app("client")).settle()
    assert [cluster.passes(each, SERVER) for each in ("192.0.2.7", OTHER, CLIENT)] == [False, False, True]


@pytest.mark.parametrize(
    "word",
    ["10.42.2.9 }; flush ruleset", "10.42.2.9\nflush ruleset", "10.42.2.9, 10.42.2.3", "0.0.0.0/0", "fd00::9%x }", ""],
)
def test_a_hostile_pod_address_never_reaches_the_script(word):
    plain, hostile = server_admitting(app("client")), server_admitting(app("client"))
    hostile.put(pod("hostile", "n3", word, labels={"app": "client"}))
    assert hostile.settle(n3={}).nodes["n1"].script == plain.settle().nodes["n1"].script


@pytest.mark.parametrize("uid", [uid_of("unheard-of"), uid_of("other")], ids=["not in the API", "on another node"])
@pytest.mark.parametrize(
    ("namespace", "types", "is_reached", "reaches"),
    [
        ("x", ["Ingress"], False, True),
        ("x", ["Egress"], True, False),
        ("x", ["Ingress", "Egress"], False, False),
        ("y", ["Ingress", "Egress"], True, True),
    ],
)
def test_an_unknown_pod_is_closed_where_its_namespace_isolates(uid, namespace, types, is_reached, reaches):
    cluster, address = server_admitting(), "10.42.3.9"
    cluster.put(policy("server", policyTypes=types, ingress=[{}], egress=[{}]))
    cluster.settle(n3={address: Holder(uid, namespace, "sandbox")})
    assert (cluster.passes(CLIENT, address), cluster.passes(address, CLIENT)) == (is_reached, reaches)


def test_a_nodes_rules_name_only_the_addresses_that_its_own_pods_policies_refer_to():
    cluster = server_admitting(app("client"), {"ipBlock": {"cidr": "192.0.2.0/24"}})
    cluster.put(policy("client", egress=[{"to": [app("other"), {"ipBlock": {"cidr": "203.0.113.0/24"}}]}]))
    named = {
        name: set(re.findall(r"\d+(?:\.\d+){3}", formats.dumps(node.rules)))
        for name, node in cluster.settle().nodes.items()
    }
    assert named == {"n1": {CLIENT, "192.0.2.0"}, "n2": {OTHER, "203.0.113.0"}, "n3": set()}


def test_static_pods_are_known_by_their_mirror_uid_which_two_nodes_may_share():
    cluster, elsewhere = server_admitting(app("client")), "10.42.3.9"
    cluster.put(pod("server", "n1", SERVER, annotations={MIRROR: STATIC_UID}))
    cluster.put(pod("unselected", "n3", elsewhere, annotations={MIRROR: STATIC_UID}))
    sandbox = Holder(STATIC_UID, "x", "sandbox")
    cluster.settle(n1={SERVER: sandbox}, n3={elsewhere: sandbox})
    connections = ((CLIENT, SERVER), (OTHER, SERVER), (OTHER, elsewhere))
    assert [cluster.passes(*each) for each in connections] == [True, False, True]


@pytest.mark.parametrize("is_deleted", [False, True], ids=["while it exists", "after its deletion"])
@pytest.mark.parametrize("namespace", ["x", "y"])
def test_a_mirror_annotation_with_another_pods_uid_does_not_change_that_pods_rules(namespace, is_deleted):
    """Whoever may create a pod in any namespace may give it this annotation."""
    cluster = server_admitting(app("client"))
    claimant = pod("claimant", "n1", "", namespace, annotations={MIRROR: uid_of("server")}) | {
        "status": {"phase": "Pending"}
    }
    cluster.put(claimant)
    cluster.put(claimant, is_gone=is_deleted)
    cluster.settle()
    assert (cluster.passes(CLIENT, SERVER), cluster.passes(OTHER, SERVER)) == (True, False)


@pytest.mark.parametrize(
    "line",
    [
        "delete element ip t peers { 192.0.2.2 }",
        "add element ip t peers { 192.0.2.0/24 }",
        "add element ip t peers { 2001:db8::1 }",
        "add rule ip t inner ip saddr @missing return",
        "add rule ip t outer ip saddr vmap { 192.0.2.1 : goto missing }",
        'add rule ip t inner counter name "missing" drop',
        "add rule ip t inner tcp dport { 80-81, 81 } return",
        "add rule ip t inner ct state established return",
        "delete set ip t peers",
        "delete chain ip t inner",
        "flush chain ip t missing",
        "delete table ip missing",
        "flush ruleset",
    ],
)
def test_the_model_of_nft_refuses_a_wrong_or_unknown_line(line):
    kernel = nft_model.Kernel()
    kernel.run(
        "add table ip t\nadd set ip t peers { type ipv4_addr; }\nadd element ip t peers { 192.0.2.1 }\n"
        "add chain ip t inner\nadd rule ip t inner ip saddr @peers return\n"
        "add chain ip t outer\nadd rule ip t outer ip daddr vmap { 192.0.2.9 : goto inner }\n"
    )
    with pytest.raises(nft_model.NftError):
        kernel.run(line)


def test_a_pod_of_the_dns_concerns_every_node():
    cluster = Cluster([pod("dns", NODES[0], SERVER, "kube-system", labels={"k8s-app": "kube-dns"})])
    assert cluster.touched == [None]
