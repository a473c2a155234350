"""Today's collection takes over a cluster that the last release has built."""

from harness import lab, packages, probe, traffic, trust, wait_for
from harness.cluster import PKI, changed, etcdctl, stored, words
from harness.standby import write_join_file

LISTED = ("s1", "s2", "s3", "a1")


def vxlan_ports(*hosts):
    return {stored(host, "trust.json")["settings"].get("vxlan_port") for host in hosts}


def test_an_agent_that_is_ahead_of_its_servers_loses_no_setting(cluster, old):
    assert packages.running(*LISTED, "x1") == {old.package}
    cluster.play("site", "--limit", "a1")
    assert packages.running("a1") != packages.running("s1")
    assert vxlan_ports("a1") == {4789}


def test_a_rotation_that_the_release_has_held_ends(cluster, old, backup):
    cluster.collections = old.collections
    cluster.play("rotate_ca", keel_rotation_id="released", keel_rotation_until="trust")
    cluster.collections = None
    assert packages.running(*LISTED, "x1") == {old.package}
    with probe.writing(cluster, "x1") as writes:
        assert "The rotation released is finished" in cluster.play("rotate_ca")
    assert writes.failed == []
    trust.assert_all_replaced(backup.fingerprints, trust.fingerprints(*LISTED, "x1"))
    (package,) = packages.running(*LISTED)
    assert package != old.package


def test_site_converges_while_the_cluster_serves(cluster, old):
    db, friend, stranger = old.pods
    rule = {"from": [{"podSelector": {"matchLabels": {"is": "friend"}}}]}
    cluster.apply(traffic.policy("guard", pods={"matchLabels": {"is": "db"}}, ingress=[rule]))
    assert "when site has run there: default/guard." in words(cluster.play("site", "--check"))
    with probe.writing(cluster, "x1") as writes, traffic.steady(friend, db) as flow:
        # With no variable for it, the nodes keep the distribution's containerd. The lab has no other.
        output = words(cluster.play("site", keel_containerd_version=""))
    assert writes.failed == []
    assert (flow.gap < 2, flow.connection_lasts, traffic.reaches(stranger, db)) == (True, True, {False}), flow
    assert "NOT encrypted yet, and stays on VXLAN: site has not updated x1" in output
    (package,) = packages.running(*LISTED)
    assert package != old.package
    assert vxlan_ports(*LISTED, "x1") == {4789}
    assert changed(cluster.play("site")) == set()


def test_the_untouched_agent_renews_its_certificates(cluster, old):
    def serial():
        return lab.ssh("x1", f"openssl x509 -in {PKI}/kubelet.crt -noout -serial").stdout

    before = serial()
    # Its release does not know the second of these.
    cluster.variables.update(keel_cert_lifetime="30d", keel_pod_access_from=["198.51.100.0/24"])
    cluster.play("site")
    assert stored("s1", "trust.json")["format"] == 3
    wait_for("its new certificate", lambda: serial() != before)
    assert stored("x1", "trust.json")["settings"]["cert_lifetime"] == 30 * 86400
    assert packages.running("x1") == {old.package}


def test_the_old_join_token_admits_a_host_from_an_old_image(cluster, old):
    lab.up("x2")
    # The release that builds the image would refuse this variable.
    newer = cluster.variables.pop("keel_pod_access_from")
    cluster.collections = old.collections
    cluster.play("prepare", inventory=cluster.inventory_of(agent="x2"))
    cluster.collections = None
    cluster.variables["keel_pod_access_from"] = newer
    write_join_file("x2", urls="s3", token=old.join_token)
    wait_for("x2 to be Ready", lambda: "x2" in cluster.ready_nodes(), 120)
    cluster.check_network("releases", ["x1", "s1"], client="x2")
    lab.off("x2")
    cluster.kubectl("delete", "node", "x2")
    wait_for("its name to be free", lambda: "x2" not in etcdctl("s1", "get --prefix --keys-only /kubekeel/members/"))
