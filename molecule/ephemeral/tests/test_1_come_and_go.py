"""a2 is a real host that an autoscaler owns. The others join by the real protocol, and have objects but no host."""

import base64
import datetime
import json
import os
import re
import sys

import pytest

from harness import lab, people, wait_for
from harness.cluster import BUSYBOX, PKI, etcdctl, journal, words
from harness.standby import new_token, write_join_file

LOST = [f"lost-{number}" for number in range(20)]
NEXT = [f"next-{number}" for number in range(20)]
# Nothing answers at these addresses of the lab's own network.
ADDRESSES = {name: f"192.168.77.{150 + number}" for number, name in enumerate((*LOST, *NEXT))}
KEYS = {name: base64.b64encode(os.urandom(32)).decode() for name in ADDRESSES}
KINDS = "nodes,leases,pods,csinodes,volumeattachments,csr"
ROUTES = "ip route show table all; ip neighbour show nud permanent; bridge fdb show"
REAL = {"s1", "a1", "a2"}


@pytest.fixture(scope="module")
def token(cluster):
    return new_token(cluster)


@pytest.fixture(scope="module")
def held():
    """The kubeconfigs of a2's first stay."""
    return []


def create(cluster, documents, *options):
    listed = {"apiVersion": "v1", "kind": "List", "items": list(documents)}
    cluster.kubectl("create", "--validate=false", "-f", "-", *options, stdin=json.dumps(listed))


def lease(name):
    renewed = datetime.datetime.now(datetime.UTC).strftime("%Y-%m-%dT%H:%M:%S.%fZ")
    metadata = {"name": name, "namespace": "kube-node-lease"}
    return {
        "apiVersion": "coordination.k8s.io/v1",
        "kind": "Lease",
        "metadata": metadata,
        "spec": {"renewTime": renewed},
    }


def objects(name, annotations):
    status = {
        "addresses": [{"type": "InternalIP", "address": ADDRESSES[name]}],
        "conditions": [{"type": "Ready", "status": "True"}],
    }
    metadata, spec = {"name": name}, {"taints": [{"key": "simulated", "effect": "NoSchedule"}]}
    yield {
        "apiVersion": "v1",
        "kind": "Node",
        "metadata": {**metadata, "annotations": annotations},
        "spec": spec,
        "status": status,
    }
    yield lease(name)
    pod = {"nodeName": name, "containers": [{"name": "main", "image": BUSYBOX}]}
    yield {"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": pod}
    storage = {"apiVersion": "storage.k8s.io/v1", "metadata": metadata}
    yield {**storage, "kind": "CSINode", "spec": {"drivers": []}}
    attached = {"attacher": "example.com", "nodeName": name, "source": {"persistentVolumeName": name}}
    yield {**storage, "kind": "VolumeAttachment", "spec": attached}


def simulate(cluster, token, names):
    job = {
        "address": lab.addr("s1"),
        "authorities": {name: lab.ssh("s1", f"cat {PKI}/{name}-ca.crt").stdout for name in ("server", "client")},
        "token": token.rpartition(":")[2],
        "names": names,
        "addresses": [ADDRESSES[name] for name in names],
        "ephemeral": True,
        "at_once": 10,
    }
    program = lab.CHECKOUT / "molecule/bench/agents_program.py"
    assert json.loads(lab.run(sys.executable, "-I", program, stdin=json.dumps(job)).stdout)["errors"] == []
    notice = json.dumps(cluster.get("node", "a1")["metadata"]["annotations"])
    key = lab.ssh("a1", "wg show keel.wg public-key").stdout.strip()
    assert key in notice
    create(cluster, (each for name in names for each in objects(name, json.loads(notice.replace(key, KEYS[name])))))


def signs(cluster, names):
    """Returns each node's name, and the address, key and pod range by which the pod network knows it."""
    nodes = [node for node in cluster.get("nodes")["items"] if node["metadata"]["name"] in names]
    assert len(nodes) == len(names)
    real = [lab.ssh("a2", "wg show keel.wg public-key").stdout.strip()] if "a2" in names else []
    addresses = [node["status"]["addresses"][0]["address"] for node in nodes]
    return [
        *names,
        *addresses,
        *(node["spec"]["podCIDR"].partition("/")[0] for node in nodes),
        *real,
        *filter(None, map(KEYS.get, names)),
    ]


def places_with(cluster, wanted):
    keys = etcdctl("s1", "get / --prefix --keys-only").split()
    places = {
        "the API": cluster.kubectl("get", KINDS, "--all-namespaces", "-o", "wide"),
        # The API server keeps Events for an hour.
        "etcd": " ".join(key for key in keys if not key.startswith("/registry/events/")),
        "the routes": " ".join(lab.ssh(host, ROUTES).stdout for host in ("s1", "a1")),
        "the peers": " ".join(lab.ssh(host, "wg show keel.wg allowed-ips").stdout for host in ("s1", "a1")),
        "the rules": " ".join(lab.ssh(host, "nft list ruleset").stdout for host in ("s1", "a1")),
    }
    pattern = re.compile("|".join(rf"(?<![\w.:-]){re.escape(word)}(?![\w.:])" for word in wanted))
    return {place for place, text in places.items() if pattern.search(text)}


def await_gone(cluster, wanted, seconds, meanwhile=lambda: None):
    def is_gone():
        meanwhile()
        assert places_with(cluster, wanted) == set()
        return True

    wait_for("nothing to be left", is_gone, seconds, interval=4)


def uid(cluster):
    return cluster.get("node", "a2")["metadata"]["uid"]


def test_a_host_and_twenty_simulated_agents_join(cluster, token):
    lab.up("a2")
    cluster.play("prepare", inventory=cluster.inventory_of(agent="a2"))
    write_join_file("a2", urls="s1", token=token, ephemeral=True)
    wait_for("a2 to be Ready", lambda: cluster.ready_nodes() == REAL, 120)
    simulate(cluster, token, LOST)
    ask = "openssl req -new -newkey ec -pkeyopt ec_paramgen_curve:P-256 -noenc -keyout /dev/null -subj /CN=x"
    request = base64.b64encode(lab.ssh("s1", ask).stdout.encode()).decode()
    spec = {"request": request, "signerName": "example.com/none", "usages": ["client auth"]}
    document = {"apiVersion": "certificates.k8s.io/v1", "kind": "CertificateSigningRequest", "spec": spec}
    create(
        cluster, [{**document, "metadata": {"name": "asked"}}], f"--as=system:node:{LOST[0]}", "--as-group=system:nodes"
    )
    wanted = signs(cluster, LOST)

    def are_known():
        # With encryption, a peer's allowed addresses are the route to its pods.
        assert places_with(cluster, wanted) >= {"the API", "etcd", "the peers", "the rules"}
        return True

    wait_for("them to be known everywhere", are_known, 20)


def test_a_restart_and_a_reboot_keep_the_node(cluster):
    before = uid(cluster)
    started = lab.ssh(
        "a2", "systemctl restart kubekeel-sync kubekeel-kubelet; systemctl show -P UserspaceTimestampMonotonic"
    )
    lab.ssh("a2", "systemctl reboot", check=False)

    def is_back():
        return lab.ssh("a2", "systemctl show -P UserspaceTimestampMonotonic").stdout != started.stdout

    wait_for("a2 to boot again", is_back, 90, interval=2)
    wait_for("a2 to be Ready", lambda: "a2" in cluster.ready_nodes())
    cluster.pod("after-the-boot", "a2", script="trap exit TERM; sleep 86400 & wait")
    assert uid(cluster) == before


def test_a_host_that_powers_off_leaves_at_once(cluster, held):
    held += [people.copied_from(cluster, "a2", leaf) for leaf in ("kubelet", "kube-proxy")]
    assert {people.answer(cluster, each, "s1") for each in held} == {"ok"}
    wanted = signs(cluster, ["a2"])
    lab.ssh("a2", "systemctl poweroff", check=False)
    await_gone(cluster, wanted, 80)
    assert {people.answer(cluster, each, "s1") for each in held} == {"revoked"}


def test_it_joins_again_when_it_is_started(cluster, held):
    lab.off("a2")
    lab.on("a2")
    wait_for("a2 to be Ready", lambda: "a2" in cluster.ready_nodes(), 90)
    said = journal("a2", "sync")
    assert said.count("Left the cluster") == 1 and "without a whole drain" not in said
    cluster.check_network("back", ["a1"], client="a2", by_name=False)
    assert {people.answer(cluster, each, "s1") for each in held} == {"revoked"}


def test_none_is_removed_while_most_are_silent(cluster):
    wait_for("the servers to hold", lambda: "Most nodes are silent" in journal("s1", "sync"), 90)
    said = words(cluster.refused("status"))
    assert "the removal of ephemeral nodes is held" in said and "kubectl delete node" in said
    assert set(LOST) < {node["metadata"]["name"] for node in cluster.get("nodes")["items"]}


def test_nothing_is_left_of_twenty_that_vanished_once_others_have_come(cluster, token):
    wanted = signs(cluster, LOST)
    simulate(cluster, token, NEXT)

    def renew():
        leases = {"apiVersion": "v1", "kind": "List", "items": list(map(lease, NEXT))}
        cluster.kubectl("apply", "--server-side", "--force-conflicts", "-f", "-", stdin=json.dumps(leases))

    await_gone(cluster, wanted, 200, renew)
    assert {node["metadata"]["name"] for node in cluster.get("nodes")["items"]} == {*REAL, *NEXT}
    assert cluster.get("csr")["items"] == []


def test_nothing_is_left_of_twenty_whose_nodes_were_deleted(cluster):
    wanted = signs(cluster, NEXT)
    cluster.kubectl("delete", "node", "--wait=false", *NEXT)
    await_gone(cluster, wanted, 60)


def test_one_entry_revokes_them_all_and_spares_the_living(cluster, held):
    def authorizers():
        return lab.ssh("s1", "cat /run/kubekeel-revoked/authoriz*").stdout

    wait_for("the names to be folded", lambda: not re.search(r"lost-|next-|na2", authorizers()), 60, interval=2)
    cluster.play("status")
    assert {people.answer(cluster, each, "s1") for each in held} == {"revoked"}
    assert people.answer(cluster, people.copied_from(cluster, "a2", "kubelet"), "s1") == "ok"
    assert cluster.ready_nodes() == REAL
