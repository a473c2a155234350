"""Snapshots: by hand and on a schedule, on the servers, the controller and S3."""

import shutil

from harness import lab, leaks, remains, wait_for
from harness.cluster import etcdctl, journal, pids
from harness.s3 import unseal

HOSTS = ("s1", "s2", "s3", "a1")


def scheduled(host):
    return lab.ssh(host, "cd /var/lib/kubekeel/snapshots && ls *_scheduled_*").stdout.split()


def test_nothing_leaves_the_servers_until_the_token_is_exported(cluster, s3, kept):
    """An earlier release has written the token nowhere, and a job of AWX cannot."""
    etcdctl("s1", "del --prefix /kubekeel/exported-tokens/")
    cluster.variables.update(s3.variables, awx_job_id=1)
    output = cluster.refused("site", "-vvv", "--diff", keel_snapshot_interval="5s", keel_snapshot_retention=2)
    leaks.check(output, {s3.variables["keel_s3_secret_key"]})
    assert "The token has never been exported" in output
    assert "has never been exported" in cluster.refused("snapshot", keel_snapshot_dest=str(kept.snapshot))
    wait_for("the schedule's refusal", lambda: "has never been exported" in journal("s2", "sync"))
    wait_for("the check to fail", lambda: lab.ssh("s2", "kubekeel status", check=False).returncode)
    output = cluster.refused("status")
    assert "The token has never been exported" in output
    assert "Newest snapshot: 0h 0m old" in output
    assert not kept.snapshot.exists()
    assert s3.objects() == []
    del cluster.variables["awx_job_id"]


def test_the_schedule_keeps_the_newest_here_and_in_s3(cluster, s3, kept):
    assert "never been exported" not in cluster.play("kubeconfig", keel_token_dest=str(kept.token))

    def copies():
        return [key.removeprefix("etcd/").removesuffix(".age") for key in s3.objects() if "_s2_" in key]

    first = wait_for("a copy in S3", copies, 90)[0]
    wait_for("the retention", lambda: first not in copies() and copies() == scheduled("s2") and len(copies()) == 2, 90)
    cluster.play("site", keel_snapshot_interval="", keel_snapshot_retention="")


def test_a_snapshot_is_fetched(cluster, s3, kept):
    cluster.kubectl("create", "configmap", "before", "--from-literal=word=plain")
    cluster.kubectl("create", "secret", "generic", "before", "--from-literal=word=hidden")
    shutil.copy(cluster.kubeconfig, kept.kubeconfig)
    cluster.play("snapshot", keel_snapshot_dest=str(kept.snapshot))
    kept.record = remains.sealed_record("s1")
    assert kept.snapshot.stat().st_mode & 0o777 == 0o600
    plain = unseal(kept.snapshot, kept.token.read_text(), cluster.directory / "plain.db")
    assert "totalKey" in lab.run("etcdctl", "snapshot", "status", plain, "-w", "json").stdout
    assert sum("_manual_" in key for key in s3.objects()) == 1


def test_bad_input_is_refused_while_the_cluster_runs_on(cluster, kept):
    before = pids(*HOSTS)
    truncated = cluster.directory / "truncated.db"
    truncated.write_bytes(kept.snapshot.read_bytes()[:-5000])

    def refused(snapshot, **variables):
        return cluster.refused("restore", **{"keel_snapshot": str(snapshot), "keel_confirm": cluster.name, **variables})

    assert "The token does not open" in refused(kept.snapshot, keel_token="not-the-right-token-at-all")
    assert "is truncated or damaged" in refused(truncated)
    assert "is not an etcd snapshot" in refused(kept.kubeconfig)
    assert f"set keel_confirm={cluster.name}" in refused("latest", keel_confirm="yes")
    assert "etcd still has quorum" in refused("survivor")
    assert "set keel_confirm=" in cluster.refused("restore", "--check", keel_snapshot="latest")
    told = cluster.play("restore", "--check", "--diff", keel_snapshot="latest", keel_confirm=cluster.name)
    assert "stop kubekeel-etcd.service" in told
    assert pids(*HOSTS) == before
