"""A cluster with no variable but S3's has a backup that a stock tool opens, and that can be proved."""

import base64

import pytest

from harness import lab, leaks, probe, wait_for
from harness.cluster import changed, pids, words
from harness.s3 import unseal

DRILL = "ls -d /var/lib/kubekeel/drill/* 2>/dev/null; systemctl list-units --plain --no-legend 'kubekeel-drill*'"


def test_a_job_that_keeps_no_file_founds_nothing(cluster):
    assert "This job's files end with it" in words(cluster.refused("site", awx_job_id=1))


def test_site_writes_the_token_and_fails_until_the_store_has_a_copy(cluster, s3):
    cluster.variables.update(s3.variables, keel_s3_url="S3://backups//etcd/")
    output = cluster.refused("site", "-vvv", "--diff", keel_s3_endpoint=s3.over_tls["keel_s3_endpoint"])
    assert "NO BACKUP" in output
    assert "Set keel_s3_ca" in words(output)
    assert cluster.token.stat().st_mode & 0o777 == 0o600
    assert cluster.token.read_text() == lab.ssh("s1", "cat /etc/kubekeel/current/token").stdout
    leaks.check(output, {s3.variables["keel_s3_secret_key"], cluster.token.read_text().strip()})
    assert "NO BACKUP" in cluster.refused("site", keel_s3_endpoint=f"{s3.variables['keel_s3_endpoint']}/backups")
    cluster.variables.update(s3.over_tls)
    assert "A verified backup is in S3: s3://backups/etcd/" in words(cluster.play("site"))
    assert changed(cluster.play("site")) == set()


def test_what_leaves_the_host_is_sealed_and_age_opens_it(cluster, s3):
    cluster.kubectl("create", "configmap", "before", "--from-literal=word=a-word-in-plain-sight")
    cluster.kubectl("create", "secret", "generic", "before", "--from-literal=word=hidden")
    # The copy is then large enough to go in parts.
    lab.ssh("s1", "for n in $(seq 10); do head -c 1000000 /dev/urandom | kubekeel etcdctl put /filler/$n; done")
    cluster.play("snapshot", keel_snapshot_dest=str(cluster.directory / "monday.db"))
    (key,) = (key for key in s3.objects() if "_manual_" in key)
    original = lab.ssh("s1", "cat /var/lib/kubekeel/snapshots/*_manual_* | sha256sum").stdout.split()[0]
    for sealed in (cluster.directory / "monday.db", s3.fetch(key, cluster.directory / "fetched.age")):
        assert b"a-word-in-plain-sight" not in sealed.read_bytes()
        plain = unseal(sealed, cluster.token.read_text(), sealed.with_suffix(".plain"))
        assert b"a-word-in-plain-sight" in plain.read_bytes()
        assert lab.run("sha256sum", plain).stdout.split()[0] == original


def test_a_backup_is_proved_beside_the_cluster(cluster, s3):
    before, objects = pids("s1", "a1"), s3.objects()
    with probe.writing(cluster, "a1") as writes:
        output = words(cluster.play("verify_backup"))
    print(output[output.index("TASK [kubekeel.cluster.report : Summary]") :])
    assert f"s3://backups/{next(key for key in objects if '_manual_' in key)} restores. It was taken" in output
    assert "All 1 Secrets decrypt" in output
    assert (writes.failed, pids("s1", "a1"), s3.objects()) == ([], before, objects)
    assert lab.ssh("s1", DRILL).stdout == ""
    assert "A backup was last proved 0h 0m ago" in cluster.play("status")


@pytest.mark.parametrize("fault", ["a changed byte", "a wrong token"])
def test_a_proof_fails(cluster, fault):
    data, path = bytearray((cluster.directory / "monday.db").read_bytes()), cluster.directory / "tried.db"
    data[len(data) // 2] ^= fault == "a changed byte"
    path.write_bytes(data)
    token = {"keel_token": "not-the-token-of-this-cluster"} if fault == "a wrong token" else {}
    output = cluster.refused("verify_backup", keel_snapshot=str(path), **token)
    assert ("The token does not open" if token else "is truncated or damaged") in words(output)


def test_a_killed_proof_cleans_up(cluster):
    with cluster.started("verify_backup"):
        wait_for("its API server", lambda: lab.ssh("s1", "systemctl is-active kubekeel-drill-api"), 90, interval=0.1)
        lab.ssh("s1", "kill -KILL $(cat /run/kubekeel-drill.lock)")

    def is_gone():
        assert lab.ssh("s1", DRILL).stdout == ""
        return True

    wait_for("its units and files to go", is_gone, 30)


def test_a_blank_host_proves_it_with_what_the_controller_holds(cluster):
    lab.up("n1")
    output = words(cluster.play("verify_backup", inventory=cluster.inventory_of(server="n1")))
    assert "All 1 Secrets decrypt" in output
    assert lab.ssh("n1", f"{DRILL}; test ! -e /var/lib/kubekeel").stdout == ""
    assert base64.b64decode(cluster.get("secret", "before")["data"]["word"]) == b"hidden"


def test_the_server_proves_it_by_itself(cluster):
    """A server waits for an hour after it has joined, and for a day after a proof."""
    note, older = "/var/lib/kubekeel/snapshot-proof.json", "touch -d '2 hours ago' /var/lib/kubekeel/node.json"
    lab.ssh("s1", f"rm {note}; {older}; systemctl restart kubekeel-sync")
    assert '"error": ""' in wait_for("the proof", lambda: lab.ssh("s1", f"cat {note}").stdout, 90)
    assert lab.ssh("s1", DRILL).stdout == ""
