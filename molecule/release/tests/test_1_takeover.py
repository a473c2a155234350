"""Today's collection takes over a cluster that the released one has built."""

from harness import lab, probe, trust, wait_for
from harness.cluster import PKI, changed, each, stored
from harness.standby import write_join_file

LISTED = ("s1", "s2", "s3", "a1")


def packages(*hosts):
    """What the sync services run."""
    ask = "tr '\\0' '\\n' </proc/$(systemctl show -P MainPID kubekeel-sync)/cmdline | grep pyz"
    return {text.strip() for text in each(hosts, ask).values()}


def test_the_held_rotation_ends(cluster, old):
    assert packages(*LISTED, "x1") == {old.package}
    with probe.writing(cluster, "x1") as writes:
        assert "The rotation released is finished" in cluster.play("rotate_ca")
    assert writes.share <= 0.005
    trust.assert_all_replaced(old.fingerprints, trust.fingerprints(*LISTED, "x1"))
    (package,) = packages(*LISTED)
    assert package != old.package


def test_site_converges_while_the_cluster_serves(cluster, old):
    with probe.writing(cluster, "x1") as writes:
        cluster.play("site")
    assert writes.failed == []
    assert changed(cluster.play("site")) == set()


def test_the_untouched_agent_renews_its_certificates(cluster, old):
    def serial():
        return lab.ssh("x1", f"openssl x509 -in {PKI}/kubelet.crt -noout -serial").stdout

    before = serial()
    cluster.play("site", keel_cert_lifetime="30d")
    wait_for("its new certificate", lambda: serial() != before)
    assert stored("x1", "trust.json")["settings"]["cert_lifetime"] == 30 * 86400
    assert packages("x1") == {old.package}
    cluster.variables["keel_cert_lifetime"] = "30d"


def test_the_old_join_token_admits_a_host_from_an_old_image(cluster, old):
    write_join_file("x2", urls="s3", token=old.join_token)
    wait_for("x2 to be Ready", lambda: "x2" in cluster.ready_nodes(), 120)
    cluster.check_network("releases", ["x1", "s1"], client="x2")
    cluster.remove_pods()
    lab.off("x2")
