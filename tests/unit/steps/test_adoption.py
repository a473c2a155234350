import collections
import json
import re

import pytest
from ansible_collections.kubekeel.cluster.plugins.module_utils._core import layout
from ansible_collections.kubekeel.cluster.plugins.module_utils._core.adoption import report
from ansible_collections.kubekeel.cluster.plugins.module_utils._core.components import units
from ansible_collections.kubekeel.cluster.plugins.module_utils._core.errors import KeelError
from ansible_collections.kubekeel.cluster.plugins.module_utils._core.model.key import Key
from ansible_collections.kubekeel.cluster.plugins.module_utils._core.pki import pki
from ansible_collections.kubekeel.cluster.plugins.module_utils._core.pki.leaf import Leaf
from fakes import kubeadm_cluster, playbooks, systemd
from fakes.cluster import SINGLE, SPLIT, STACKED
from fakes.kube import key_of
from fakes.kubeadm import MANIFESTS
from fakes.kubeadm_cluster import PKI, PROXY_SET

API = f"{MANIFESTS}/kube-apiserver.yaml"


@pytest.fixture
def cluster():
    return kubeadm_cluster.running(STACKED)


def edit(machine, path, old, new):
    assert old in machine.disk.read(path)
    machine.disk.put(path, machine.disk.read(path).replace(old, new))


def unit(machine, name):
    return machine.file(f"units/{units.service(name)}")


def theirs(cluster):
    trees = ("/etc/kubernetes", layout.UNITS, layout.CONFIG)
    return {(name, root): cluster[name].disk.read_tree(root) for name in cluster.inventory for root in trees}


def check_adopted(cluster):
    record = cluster.record
    assert (record.adoption.phase, record.adoption.providers) == ("", ())
    secrets = cluster.etcd.read("/registry/secrets/")
    assert {key: key_of(each.value) for key, each in secrets.items()} == {
        "/registry/secrets/default/old": record.keys["encryption"][0].id
    }
    assert cluster.api.get(PROXY_SET) is None
    for name in cluster.inventory:
        machine = cluster[name]
        assert cluster.state(name).identity.complete and machine.host.containers.orphans_ended == 0
        assert not machine.disk.glob("/etc/kubernetes", "**/*.key") and not machine.disk.exists(layout.ADOPTION)
    cluster.settle()
    assert not any(cluster.run().site().changes.values())


def check_given_back(cluster, before):
    assert theirs(cluster) == before
    assert cluster.etcd.read("/kubekeel/") == {}
    assert cluster.api.get(PROXY_SET)["spec"] == {"updateStrategy": {"type": "RollingUpdate"}, "template": {"spec": {}}}
    assert cluster.api.get("/api/v1/namespaces/default/secrets/old")["data"]
    assert len(cluster.serving(units.DATASTORE)) == len(cluster.members)
    assert all(cluster.state(name) is None for name in cluster.inventory)


def killed_at(cluster, number, **variables):
    return playbooks.killed_at(cluster.run(**variables), playbooks.Run.adopt, number)


def count_starts(monkeypatch):
    starts, start = collections.Counter(), systemd.Service.__init__

    def counted(service, machine, name, text):
        starts[machine.name, name] += 1
        start(service, machine, name, text)

    monkeypatch.setattr(systemd.Service, "__init__", counted)
    return starts


def check_foretold(inspected, starts):
    words = {1: "once", 2: "twice", 3: "three times", 4: "four times"}
    for host in inspected:
        told = " ".join(report._restarts(host))
        for name, label in ((units.DATASTORE, "etcd"), (units.APISERVER, "the API server")):
            count = starts[host.name, name]
            assert f"{label}, {words[count]}" in told if count else f"{label}," not in told


@pytest.mark.parametrize("hosts", [STACKED, SINGLE, SPLIT])
def test_it_is_adopted_and_then_an_ordinary_cluster(hosts, monkeypatch):
    cluster = kubeadm_cluster.running(hosts)
    members = {each.id for each in cluster.members.values()}
    inspected, starts = cluster.run(adopt_until="inspect").adopt().hosts, count_starts(monkeypatch)
    cluster.run().adopt()
    check_foretold(inspected, starts)
    check_adopted(cluster)
    assert {each.id for each in cluster.members.values()} == members
    assert not any(cluster.run().adopt().changes.values())


@pytest.mark.parametrize("number", range(5, 1500, 53))
def test_a_killed_run_is_finished_by_the_next_or_rolled_back(number):
    cluster = kubeadm_cluster.running(SINGLE if number % 2 else STACKED)
    before = theirs(cluster)
    killed_at(cluster, number)
    phases = {state.trust.adoption.phase for name in cluster.inventory if (state := cluster.state(name))}
    if all(map(cluster.state, cluster.inventory)) and cluster.serving(units.DATASTORE):
        # The datastore may be a phase ahead of every node's cache.
        phases.add(cluster.record.adoption.phase)
    if number % 3 == 0 and phases <= {"begun"}:
        cluster.run(adopt_rollback=True).adopt()
        check_given_back(cluster, before)
    cluster.run().adopt()
    check_adopted(cluster)


@pytest.mark.parametrize("number", range(3, 200, 17))
def test_a_killed_rollback_is_finished_by_the_next(cluster, number):
    before = theirs(cluster)
    cluster.run(adopt_until="nodes").adopt()
    killed_at(cluster, number, adopt_rollback=True)
    cluster.run(adopt_rollback=True).adopt()
    check_given_back(cluster, before)


@pytest.mark.parametrize("hosts", [STACKED, SPLIT])
@pytest.mark.parametrize("until", ["record", "servers", "nodes"])
def test_it_holds_and_rolls_back(hosts, until):
    cluster = kubeadm_cluster.running(hosts)
    before = theirs(cluster)
    cluster.run(adopt_until=until).adopt()
    with pytest.raises(KeelError, match="An adoption is not finished"):
        cluster.run().site()
    cluster.run(adopt_rollback=True).adopt()
    check_given_back(cluster, before)


def test_there_is_no_way_back_from_finish(cluster):
    cluster.run().adopt()
    with pytest.raises(KeelError, match="no way back"):
        cluster.run(adopt_rollback=True).adopt()
    with pytest.raises(KeelError, match="cannot be rolled back"):
        cluster["s1"].module("adoption", state="server_undone")


@pytest.mark.parametrize(
    ("variable", "words"), [("apiserver_args", "components run"), ("kubelet_args", "kubelet runs")]
)
def test_a_turn_that_fails_gives_the_host_back(cluster, variable, words):
    with pytest.raises(KeelError, match=f"(?s)no-such-flag.*kubeadm's {words}"):
        cluster.run(**{variable: {"no-such-flag": 1}}).adopt()
    assert len(cluster.serving(units.APISERVER)) == 3
    assert cluster.ready_nodes() == set(cluster.inventory)
    cluster.settings[variable] = {"v": 1}
    cluster.run().adopt()
    check_adopted(cluster)


def test_no_member_stops_while_another_is_down(cluster):
    cluster.run(adopt_until="record").adopt()
    cluster["s3"].cut()
    with pytest.raises(KeelError, match="would lose quorum"):
        cluster.run().adopt()
    assert cluster["s1"].disk.exists(API)


def test_finish_waits_for_a_node_that_kubeadm_still_runs(cluster):
    cluster.run(adopt_until="nodes").adopt()
    cluster.etcd.write({"/registry/minions/late": json.dumps({"metadata": {"name": "late"}, "spec": {}, "status": {}})})
    with pytest.raises(KeelError, match="kubeadm still runs late"):
        cluster.run().adopt()


def test_settings_hold_beneath_the_inventorys_and_reach_new_nodes(cluster):
    cluster.run().adopt()
    cluster.add("s4", "server"), cluster.add("a2", "agent")
    cluster.run(apiserver_args={"v": 3}, tls_sans="more.example").site()
    for name in ("s2", "s4"):
        assert all(flag in unit(cluster[name], units.APISERVER) for flag in ("--oidc-client-id=shop", "--v=3"))
        assert cluster[name].file("files/tokens.csv") == "a-static-token,ci,1\n"
    assert json.loads(cluster["a2"].file("kubelet.json"))["maxPods"] == 90
    assert "a-static-token" not in "".join(cluster.state("a2").files.values())
    assert cluster.record.settings.api_endpoint == "https://api.example:6443"
    cluster.run(keep_adopted=False).site()
    assert "oidc" not in unit(cluster["s2"], units.APISERVER)
    assert cluster.record.settings.api_endpoint == ""


def test_the_report_shows_no_secret(cluster):
    run = cluster.run(adopt_until="inspect").adopt()
    assert not any(run.changes.values())
    text = "\n".join(report.lines(run.hosts, "prod", cluster["s1"].host.clock.now()))
    assert "oidc-client-id: shop" in text and "keel_apiserver_args: token-auth-file" in text
    assert re.search(r"the cluster's CA, expires on \d{4}-", text)
    assert "a-static-token" not in text + repr([host.survey.kubeadm.variables for host in run.hosts])


def test_site_points_to_adopt(cluster):
    with pytest.raises(KeelError, match="a1, s1, s2, s3: It is a node of a kubeadm cluster"):
        cluster.run().site()


def test_an_expired_certificate_is_renewed_first(cluster):
    disk, now = cluster["s2"].disk, cluster["s2"].host.clock.now()
    signer = Key("", disk.read(f"{PKI}/etcd/ca.key"), disk.read(f"{PKI}/etcd/ca.crt"))
    key = pki.load_key(disk.read(f"{PKI}/etcd/server.key")).public_key()
    disk.put(f"{PKI}/etcd/server.crt", pki.issue(Leaf("", "", "s2", hosts=("s2",)), key, signer, now - 900, 300))
    cluster.run(adopt_until="record").adopt()
    assert pki.expiry(disk.read(f"{PKI}/etcd/server.crt")) > now + 300 * 86400
    assert pki.is_pair(disk.read(f"{PKI}/etcd/server.crt"), disk.read(f"{PKI}/etcd/server.key"))


def test_a_static_pods_kubeconfig_follows_the_nodes_certificate(cluster):
    server, path = cluster["s1"], "/etc/kubernetes/admin.conf"
    server.disk.put(f"{MANIFESTS}/vip.yaml", kubeadm_cluster.pod("kube-vip", "1", mounts=[path]))
    cluster.run().adopt()
    first = server.disk.read(path)
    server.module("join", renew=True)
    assert server.disk.read(path) not in ("", first)
    assert server.host.containers.signalled == ["kube-vip-s1"] * 2
    assert not cluster["s2"].disk.exists(path)


KUBELET = f"{layout.KUBELET_DATA}/config.yaml"
REFUSED = {
    "has a KMS provider": (f"{PKI}/encryption.json", "secretbox", "kms"),
    "encrypts configmaps": (f"{PKI}/encryption.json", '"secrets"', '"secrets", "configmaps"'),
    "differ in encryption": (f"{PKI}/encryption.json", "secretbox", "aescbc"),
    "cgroup driver cgroupfs": (KUBELET, "systemd", "cgroupfs"),
    "container runtime at unix:///run/crio.sock": (
        KUBELET,
        "maxPods: 90",
        "containerRuntimeEndpoint: unix:///run/crio.sock",
    ),
    "is not a YAML mapping": (KUBELET, "maxPods: 90", "{"),
    "sets --secure-port": (API, '"--oidc-client-id=shop"', '"--secure-port=443"'),
    "a second etcd": (API, "--oidc-client-id", "--etcd-servers-overrides"),
    "The API server is at 192.0.2.99": (API, "advertise-address=192.0.2.2", "advertise-address=192.0.2.99"),
    "differ in their versions": (API, "v1.33.4", "v1.32.1"),
    "differ in the version of etcd": (f"{MANIFESTS}/etcd.yaml", "3.5.26", "3.4.3"),
    "has the peer URL https://s2:2380": (f"{MANIFESTS}/etcd.yaml", "192.0.2.2:2380", "s2:2380"),
    "no static pod of the scheduler": (f"{MANIFESTS}/kube-scheduler.yaml", '"metadata"', '"other"'),
    "several service-account keys": (f"{PKI}/sa.pub", "-----END", "more -----END"),
}


@pytest.mark.parametrize("cause", REFUSED)
def test_what_cannot_be_carried_over_is_refused_before_any_change(cluster, cause):
    edit(cluster["s2"], *REFUSED[cause])
    run = cluster.run()
    with pytest.raises(KeelError, match=cause):
        run.adopt()
    assert not any(run.changes.values())


def test_a_ca_without_its_key_and_an_old_version_are_refused_together():
    cluster = kubeadm_cluster.running(SINGLE)
    cluster["s1"].disk.drop(f"{PKI}/ca.key")
    edit(cluster["s1"], f"{MANIFESTS}/etcd.yaml", "3.5.26", "3.4.3")
    with pytest.raises(
        KeelError, match=r"(?s)ca\.crt, the cluster's CA, cannot be carried over.*3\.4\.3, which is too old"
    ):
        cluster.run().adopt()
