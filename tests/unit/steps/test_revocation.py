"""Revoking people and nodes on the fake hosts. The scenario `revocation` tries a real API server and etcd."""

import base64
import json
from dataclasses import replace

import pytest
import yaml
from ansible_collections.kubekeel.cluster.plugins.module_utils._core import formats, layout
from ansible_collections.kubekeel.cluster.plugins.module_utils._core.components import units
from ansible_collections.kubekeel.cluster.plugins.module_utils._core.errors import KeelError, RefusedError
from ansible_collections.kubekeel.cluster.plugins.module_utils._core.model.protocol import Request
from ansible_collections.kubekeel.cluster.plugins.module_utils._core.model.settings import YEAR
from ansible_collections.kubekeel.cluster.plugins.module_utils._core.model.state import Confirmation, Peer
from ansible_collections.kubekeel.cluster.plugins.module_utils._core.pki import pki
from ansible_collections.kubekeel.cluster.plugins.module_utils._core.pki.leaf import Leaf
from ansible_collections.kubekeel.cluster.plugins.module_utils._core.revocation import rules
from ansible_collections.kubekeel.cluster.plugins.module_utils._host.etcd import datastore
from ansible_collections.kubekeel.cluster.plugins.module_utils._host.store import node_files
from ansible_collections.kubekeel.cluster.plugins.module_utils._steps import fetching
from ansible_collections.kubekeel.cluster.plugins.module_utils._steps.cluster import janitor
from ansible_collections.kubekeel.cluster.plugins.module_utils._steps.revocation import own_access
from cryptography import x509
from fakes import cluster as clusters
from fakes import kube, kubeadm_cluster
from fakes.cluster import TOKEN
from fakes.machine import Machine
from fakes.playbooks import killed_at

SERVERS = ("s1", "s2", "s3")
LAPTOP = "198.51.100.7"


def admit(cluster, user="", on="s1", **options):
    """Returns a new certificate and its id."""
    values = cluster[on].module("credentials", kubeconfig=True, user=user, **options).values
    encoded = values["kubeconfig"]["users"][0]["user"]["client-certificate-data"]
    return base64.b64decode(encoded).decode(), values["credential_id"]


def from_before(cluster, user, *groups):
    """An earlier release has issued this certificate, which has no marks."""
    key = pki.load_key(pki.new_key()).public_key()
    return pki.issue(Leaf("", "client", user, groups), key, cluster.record.signer("client"), cluster.world.now, YEAR)


def kubeconfig(path, *certificates):
    users = [
        {"name": str(number), "user": {"client-certificate-data": base64.b64encode(each.encode()).decode()}}
        for number, each in enumerate(certificates)
    ]
    path.write_text(yaml.safe_dump({"users": users}))
    return str(path)


def verdicts(cluster, certificate):
    return {kube.denies(server, certificate) for server in cluster.serving(units.APISERVER)}


def listed(cluster):
    rows = cluster.run().play("kubeconfig", kubeconfig_action="list").summary["credentials"]
    return {row["id"]: row for row in rows}


def watch(cluster, certificate, ip=LAPTOP, earlier=0.0, **options):
    holder = pki.holder(pki.certificates(certificate)[0])
    return cluster["s1"].host.connections.watch(ip, *holder, began=cluster.world.now - earlier, **options)


def as_earlier_release(cluster, name):
    cluster[name].systemd.act("stop", [units.service(units.SYNC)])
    cluster.etcd.write({datastore.CONFIRMED + name: formats.dumps(Confirmation(1, 1))})


def test_an_id_ends_one_certificate_and_restarts_nothing(cluster):
    (first, name), (second, other) = admit(cluster, "alice", groups=["dev"]), admit(cluster, "alice", on="s2")
    assert [(row["user"], row["groups"], row["server"]) for row in (listed(cluster)[name], listed(cluster)[other])] == [
        ("alice", ["dev"], "s1"),
        ("alice", [], "s2"),
    ]
    running, agents = [dict(cluster[each].systemd.running) for each in SERVERS], cluster.state("a1").files
    assert cluster.run(check_mode=True).revoke(name).changes["s1"] == [f"revoke id:{name}"]
    assert verdicts(cluster, first) == {False}
    cluster.run().revoke(name)
    assert (verdicts(cluster, first), verdicts(cluster, second)) == ({True}, {False})
    assert list(listed(cluster)) == [other]
    assert not any(cluster.run().revoke(name).changes.values())
    assert not any(cluster.run().site().changes.values())
    assert [cluster[each].systemd.running for each in SERVERS] == running
    assert cluster.state("a1").files == agents


def test_a_name_ends_all_so_far_however_the_clocks_stand(cluster):
    certificates = [from_before(cluster, "alice")]
    for _ in range(2):
        certificates.append(admit(cluster, "alice")[0])
        assert verdicts(cluster, certificates[-1]) == {False}
        cluster.run().revoke({"User": "alice"})
        assert {each for certificate in certificates for each in verdicts(cluster, certificate)} == {True}
        cluster.world.now -= 1
    assert "NONE WAS LISTED" in cluster.run().revoke("user:alcie").said


def test_a_file_may_hold_other_clusters_too(cluster, tmp_path):
    ours, foreign = admit(cluster, "alice")[0], admit(clusters.running(clusters.SINGLE), "alice")[0]
    cluster.run().revoke(kubeconfig(tmp_path / "config", foreign, ours))
    assert verdicts(cluster, ours) == {True}


def test_a_file_from_an_earlier_release_ends_all_of_that_users_without_an_id(cluster, tmp_path):
    old, twin, new = from_before(cluster, "alice"), from_before(cluster, "alice"), admit(cluster, "alice")[0]
    assert "carries no id" in cluster.run().revoke(kubeconfig(tmp_path / "old", old)).said
    assert [verdicts(cluster, each) for each in (old, twin, new)] == [{True}, {True}, {False}]


def test_bad_entries_are_all_named_and_nothing_is_revoked(cluster, tmp_path):
    record, good = cluster.record, admit(cluster, "alice")[1]
    causes = {
        "c0123456789abcde": "No credential of this cluster has the id",
        kubeconfig(tmp_path / "a", admit(clusters.running(clusters.SINGLE))[0]): "it is of another cluster",
        kubeconfig(tmp_path / "b", cluster["s2"].file("pki/scheduler.crt")): "s2 is a server",
        kubeconfig(tmp_path / "c", from_before(cluster, "root", "system:masters")): "Only rotate_ca ends it",
        "user:system:node:s3": "s3 is a server",
        "user:kubekeel:s1": "a server's own identity",
        "user:system:kube-proxy": "Give node:NAME",
    }
    with pytest.raises(KeelError) as caught:
        cluster.run().revoke(good, *causes)
    assert [cause for cause in causes.values() if cause not in str(caught.value)] == []
    assert cluster.record == record


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (None, "there is no file"),
        (b"\x89PNG\r\n\x00", "is no kubeconfig"),
        (b"hosts: [a]", "is no kubeconfig"),
        (b"users: [{name: a, user: {token: abc}}]", "has no client certificate"),
        (b"users: [{name: a, user: {client-certificate-data: '?'}}]", "has no client certificate"),
        (b"users: [{name: a, user: {client-certificate: /dev/zero}}]", "there is no file /dev/zero"),
    ],
)
def test_a_file_that_names_no_certificate_is_refused(single, tmp_path, content, cause):
    if content is not None:
        (tmp_path / "file").write_bytes(content)
    with pytest.raises(KeelError, match=cause):
        single.run().revoke(str(tmp_path / "file"))


def test_a_certificate_beside_its_kubeconfig_is_found(single, tmp_path):
    certificate = admit(single, "alice")[0]
    (tmp_path / "alice.crt").write_text(certificate.replace("\n", "\r\n"))
    (tmp_path / "config").write_text("users:\r\n- name: a\r\n  user: {client-certificate: alice.crt}\r\n", "utf-16")
    single.run().revoke(str(tmp_path / "config"))
    assert verdicts(single, certificate) == {True}


def test_only_her_connections_end_although_others_share_her_address(cluster):
    (alice, name), bob = admit(cluster, "alice"), admit(cluster, "bob")[0]
    cluster.settle(20)
    his = {watch(cluster, bob, earlier=seconds) for seconds in (9, 5.2, 4.9, 1)}
    for seconds in (5, 3):
        watch(cluster, alice, earlier=seconds)
    watch(cluster, alice, "198.51.100.8", earlier=4)
    cluster.run().revoke(name)
    assert set(cluster["s1"].host.connections.listed()) == his


def test_a_client_that_hides_behind_others_is_found_all_the_same(cluster):
    (alice, name), bob = admit(cluster, "alice"), admit(cluster, "bob")[0]
    cluster.settle(30)
    watch(cluster, alice, earlier=20, silence=15)
    for seconds in range(6, 16):
        watch(cluster, bob, earlier=seconds)
    spared = {watch(cluster, bob, earlier=2), watch(cluster, bob, "198.51.100.8", earlier=9)}
    began = cluster.world.now
    cluster.run().revoke(name)
    assert set(cluster["s1"].host.connections.listed()) == spared
    assert cluster.world.now - began < 10


def test_with_the_operators_audit_policy_all_connections_from_outside_end():
    cluster = clusters.running(clusters.SINGLE, audit_policy="rules: []")
    alice, name = admit(cluster, "alice")
    inside = {watch(cluster, alice, ip) for ip in (cluster["a1"].ip, "10.42.1.5")}
    watch(cluster, alice)
    assert "ends every lasting connection from outside" in cluster.run().revoke(name).said
    assert set(cluster["s1"].host.connections.listed()) == inside


def test_a_server_that_was_down_serves_only_once_it_knows(cluster):
    certificate, name = admit(cluster, "alice")
    cluster["s3"].power_off()
    assert "The API server is down on s3" in cluster.run().revoke(name).said
    cluster["s3"].cut()
    cluster["s3"].power_on()
    cluster["s3"].systemd.act("stop", [units.service(units.SYNC)])
    cluster.settle()
    assert not cluster["s3"].service(units.APISERVER)
    cluster["s3"].cut(False)
    cluster.settle(3)
    assert kube.denies(cluster["s3"].service(units.APISERVER), certificate)


def test_a_server_outside_the_run_is_asked(cluster):
    certificate, name = admit(cluster, "alice")
    cluster.run(limit=["s1"]).revoke(name)
    assert verdicts(cluster, certificate) == {True}
    cluster["s3"].systemd.act("stop", [units.service(units.SYNC)])
    with pytest.raises(KeelError, match="The API server of s3 may still accept"):
        cluster.run(limit=["s1"]).revoke("user:bob")


def test_an_operators_broken_file_holds_up_no_revocation():
    flags = json.dumps({"authorization_config": "/etc/own.yaml"})
    cluster = clusters.Cluster(clusters.SINGLE, apiserver_args=flags)
    cluster["s1"].disk.put("/etc/own.yaml", "authorizers: [{type: RBAC, name: own}]")
    cluster.run().site()
    cluster["s1"].disk.put("/etc/own.yaml", "authorizers: [")
    cluster.run().revoke("user:alice")
    names = [each["name"] for each in json.loads(cluster["s1"].disk.read(layout.AUTHORIZERS))["authorizers"]]
    assert names == ["kubekeel-revoked-0", "own"]


def test_the_administrators_is_kept_while_it_is_good_and_listed_however_old(cluster):
    old = from_before(cluster, "kubekeel-admin", layout.ADMIN_GROUP)
    kept, name = admit(cluster, certificate=old)
    assert (kept, list(listed(cluster))) == (old, [name])
    cluster.run().revoke(name)
    new, name = admit(cluster, certificate=old)
    assert (verdicts(cluster, old), verdicts(cluster, new)) == ({True}, {False})
    assert admit(cluster, certificate=new) == (new, name)


def test_one_that_is_issued_without_etcd_is_listed_later(cluster):
    for name in ("s2", "s3"):
        cluster[name].cut()
    issued = admit(cluster, "alice", on="s2")[1]
    for name in ("s2", "s3"):
        cluster[name].cut(False)
    cluster.settle(70)
    assert list(listed(cluster)) == [issued]


@pytest.mark.parametrize("way", ["remove_node", "revoke", "deleted Node"])
def test_a_node_stays_out_until_site_admits_it(cluster, way):
    held = [cluster["a1"].file(f"pki/{leaf}.crt") for leaf in ("kubelet", "kube-proxy")]
    held.append(from_before(cluster, "system:kube-proxy"))
    cluster["a1"].power_off()
    if way == "deleted Node":
        cluster.api.send("DELETE", "/api/v1/nodes/a1")
        cluster.settle()
    else:
        cluster.run().remove_node("a1") if way == "remove_node" else cluster.run().revoke("node:a1")
    cluster["a1"].power_on()
    cluster.settle(30)
    assert cluster.ready_nodes() == set(SERVERS)
    cluster.run().site()
    assert "a1" in cluster.ready_nodes()
    assert [verdicts(cluster, each) for each in held] == [{True}] * 3
    assert not any(cluster.run().site().changes.values())


@pytest.mark.parametrize("name", ["a1", "s2"])
def test_a_name_that_passes_to_another_machine_ends_the_first_ones_certificates(cluster, name):
    held, ip = cluster[name].file("pki/kubelet.crt"), cluster[name].ip
    cluster[name].power_off()
    Machine(cluster.world, name).move_to(ip)
    cluster.run().site()
    cluster.settle()
    assert (verdicts(cluster, held), verdicts(cluster, cluster[name].file("pki/kubelet.crt"))) == ({True}, {False})
    assert cluster.run().status()["healthy"]


def test_an_agent_cannot_claim_a_live_nodes_address(cluster):
    csrs = {"kubelet": pki.signing_request(pki.new_key())}
    node = Peer("a2", cluster["a1"].ip, ("worker",))
    request = Request(node, "p" * 32, TOKEN, signing_requests=csrs, takes_marks=True)
    with pytest.raises(RefusedError, match="is the address of the node a1, which is up"):
        cluster["s1"].service(units.JOIN).requests.certificates(request)
    cluster["a1"].power_off()
    assert cluster["s1"].service(units.JOIN).requests.certificates(request).certificates


def test_an_agent_of_an_earlier_release_keeps_its_kube_proxy(cluster):
    cluster.add("a2", "agent")
    cluster.run().site()
    as_earlier_release(cluster, "a2")
    csrs = {"kube-proxy": pki.signing_request(pki.new_key())}
    request = Request(cluster.state("a2").node, node_files.password(cluster["a2"].host), signing_requests=csrs)
    old = cluster["s1"].service(units.JOIN).requests.certificates(request).certificates["kube-proxy"]
    assert pki.holder(pki.certificates(old)[0]) == ("system:kube-proxy", ())
    assert any("because a2 uses one" in each for each in cluster.run().remove_node("a1").warnings)
    assert verdicts(cluster, old) == {False}


def test_an_old_image_is_refused_once_its_certificates_would_be_revoked(cluster):
    cluster.run().remove_node("a1")
    csrs = {"kube-proxy": pki.signing_request(pki.new_key())}
    request = Request(Peer("a2", "192.0.2.99", ("worker",)), "p" * 32, TOKEN, signing_requests=csrs)
    with pytest.raises(RefusedError, match="prepare its image anew"):
        cluster["s1"].service(units.JOIN).requests.certificates(request)
    assert cluster["s1"].service(units.JOIN).requests.certificates(replace(request, takes_marks=True)).certificates


def test_an_old_image_joins_only_while_a_node_as_old_keeps_the_pod_network_open(cluster):
    cluster.run(pod_encryption=False).site()
    csrs = {"kube-proxy": pki.signing_request(pki.new_key())}
    request = Request(Peer("a2", "192.0.2.99", ("worker",)), "p" * 32, TOKEN, signing_requests=csrs)
    with pytest.raises(RefusedError, match=r"enforces NetworkPolicies on every node.*prepare its image anew"):
        cluster["s1"].service(units.JOIN).requests.certificates(request)
    as_earlier_release(cluster, "a1")
    assert cluster["s1"].service(units.JOIN).requests.certificates(request).certificates


def test_a_server_of_an_earlier_release_gets_no_record_that_it_cannot_read(cluster):
    as_earlier_release(cluster, "s3")
    with pytest.raises(KeelError, match="An earlier release runs on s3"):
        cluster.run().revoke("user:alice")
    assert any("No certificate is revoked" in each for each in cluster.run().remove_node("a1").warnings)
    assert json.loads(formats.dumps(cluster.record))["format"] == 1


def test_a_server_that_was_reset_leaves_nothing_to_rotate(cluster):
    cluster.run().remove_node("s3")
    del cluster.inventory["s3"]
    assert cluster.run().status()["healthy"]


def test_a_lost_server_is_out_of_etcd_and_fails_status_until_rotate_all(cluster):
    serial = pki.certificates(cluster["s3"].file("pki/etcd-client.crt"))[0].serial_number
    before = cluster.record
    cluster["s3"].power_off()
    assert "s3 was not cleaned" in cluster.run().remove_node("s3").said
    # Its host has been out of sight, so a later reset does not count.
    cluster["s3"].power_on()
    cluster.run().remove_node("s3")
    del cluster.inventory["s3"]
    crl = x509.load_der_x509_crl(bytes(cluster["s1"].disk.node(layout.ETCD_CRL).data))
    assert serial in [each.serial_number for each in crl]
    assert cluster.run().status()["next_step"].endswith("rotate_all")
    assert killed_at(cluster.run(), lambda run: run.play("rotate_all"), 150)
    with pytest.raises(KeelError, match="Finish it with rotate_all"):
        cluster.run().rotate()
    cluster.run().play("rotate_all")
    assert all(cluster.record.keys[part] != keys for part, keys in before.keys.items())
    assert (cluster.record.revocations, cluster.record.exposures) == ((), ())
    assert cluster.run(token=None).status()["healthy"]


def test_rotate_all_restarts_no_more_than_rotate_ca():
    def restarts(playbook):
        found, cluster = [], clusters.running()
        cluster.after_task = lambda _module, outcome: found.extend(
            c.target for c in outcome.changes if c.action == "restart"
        )
        cluster.run().play(playbook)
        return sorted(found)

    assert restarts("rotate_all") == restarts("rotate_ca") != []


def test_a_revocation_lasts_through_a_rotation_that_is_rolled_back(cluster):
    certificate, name = admit(cluster, "alice")
    cluster.run().revoke(name)
    cluster.run().rotate(parts=["client"], until="sign")
    cluster.run().rotate(parts=["client"], rollback=True)
    assert verdicts(cluster, certificate) == {True}


@pytest.mark.parametrize("has_data", [True, False])
def test_a_restore_takes_no_revocation_back(cluster, has_data):
    snapshot, kubelet = cluster.run().snapshot(), cluster["a1"].file("pki/kubelet.crt")
    (alice, name), (_, other) = admit(cluster, "alice"), admit(cluster, "bob")
    cluster["a1"].power_off()
    cluster.run().revoke(name, "node:a1")
    del cluster.inventory["a1"]
    for server in () if has_data else SERVERS:
        cluster[server].systemd.act("stop", [units.service(units.DATASTORE)])
        cluster[server].disk.remove_tree(f"{layout.ETCD_DATA}/member")
    cluster.run().restore(snapshot)
    assert verdicts(cluster, alice) == verdicts(cluster, kubelet) == {True}
    assert not cluster.etcd.read(f"{datastore.MEMBERS}a1")
    assert (other in listed(cluster)) == has_data


def test_what_has_expired_leaves_the_record_and_the_list(single):
    name = admit(single, "alice", kubeconfig_ttl="1h")[1]
    single.run().revoke(name, "user:bob")
    for hours, left in ((1, ["id", "user"]), (2, ["user"]), (366 * 24, [])):
        single.world.now += hours * 3600
        with fetching.cluster(single["s1"].host) as (_, store, view):
            janitor.drop_expired_certificates(single["s1"].host, store, view)
        assert [each.kind for each in single.record.revocations] == left
    assert not single.etcd.read("/kubekeel/issued/")


def test_the_list_has_a_limit(single, monkeypatch):
    monkeypatch.setattr(rules, "MOST", 2)
    with pytest.raises(KeelError, match=r"can hold 2 revocations.*rotate_ca"):
        single.run().revoke("user:a", "user:b", "node:c")
    assert single.record == replace(single.record, revocations=())


def test_the_servers_role_binding_comes_back(single):
    binding = single.etcd.read(own_access.KEY)[own_access.KEY].value
    single.etcd.write({own_access.KEY: "{}"})
    single.settle(20)
    assert single.etcd.read(own_access.KEY)[own_access.KEY].value == binding


def test_an_agent_keeps_certificates_without_marks_while_no_server_can_sign(single):
    key = single["a1"].file("pki/kube-proxy.key")
    leaf, signer = Leaf("", "client", "system:kube-proxy"), single.record.signer("client")
    old = pki.issue(leaf, pki.load_key(key).public_key(), signer, single.world.now, YEAR)
    single["s1"].systemd.act("stop", [units.service(units.JOIN)])
    single["a1"].disk.put(layout.current("pki/kube-proxy.crt"), old)
    single["a1"].module("join")
    assert single["a1"].file("pki/kube-proxy.crt") == old
    single.run().site()
    single.settle(70)
    assert pki.holder(pki.certificates(single["a1"].file("pki/kube-proxy.crt"))[0])[1] == ("kubekeel:node:a1",)


def test_an_adopted_cluster_keeps_a_name_revoked_for_as_long_as_its_ca():
    """Nobody knows for how long its earlier owners have signed."""
    cluster = kubeadm_cluster.running(clusters.SINGLE)
    cluster.run().adopt()
    theirs = from_before(cluster, "kubernetes-admin", "kubeadm:cluster-admins")
    cluster.run().revoke("user:kubernetes-admin")
    assert verdicts(cluster, theirs) == {True}
    assert [each.expires for each in cluster.record.revocations] == [0]
