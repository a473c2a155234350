"""The store is full, down and slow."""

import pytest

from harness import lab, wait_for
from harness.cluster import block, journal, unblock, words
from harness.s3 import ADDRESS, TLS

TO_STORE = f"ip daddr {ADDRESS} tcp dport {TLS}"


def backups():
    """Returns the line of `kubekeel status`."""
    lines = lab.ssh("s1", "kubekeel status", check=False).stdout.splitlines()
    return next(line for line in lines if " backups" in line)


def scheduled(keys):
    return {key.removeprefix("etcd/").removesuffix(".age") for key in keys if "_scheduled_" in key}


def on_host():
    return scheduled(lab.ssh("s1", "ls /var/lib/kubekeel/snapshots").stdout.split())


@pytest.fixture(scope="module", autouse=True)
def short_interval(cluster):
    cluster.play("site", keel_snapshot_interval="15s", keel_snapshot_retention=4)
    yield
    cluster.play("site", keel_snapshot_interval="", keel_snapshot_retention="")


def test_status_fails_while_the_store_is_full_and_the_copies_are_made_up_for(cluster, s3):
    s3.set_full(True)
    wait_for("the check to fail", lambda: "has a verified copy in s3://backups/etcd" in backups(), 90, interval=2)
    assert "Copying the snapshot to s3://backups/etcd/" in words(cluster.refused("status"))
    missed = on_host() - scheduled(s3.objects())
    assert missed
    s3.set_full(False)
    wait_for("the copies", lambda: missed & on_host() <= scheduled(s3.objects()), 90)
    wait_for("the check to pass", lambda: backups().startswith("ok"), 30)


def test_a_snapshot_outlasts_a_store_that_is_down(cluster, s3):
    block("s1", f"{TO_STORE} reject with tcp reset")
    before = set(s3.objects())
    assert "is copied once it can be" in words(cluster.refused("snapshot"))
    output = words(cluster.refused("restore", "--check", keel_snapshot="latest", keel_confirm=cluster.name))
    assert "It cannot be told which snapshot is the latest" in output
    unblock("s1")
    wait_for("the copy", lambda: any("_manual_" in key for key in set(s3.objects()) - before), 90)
    assert "Could not connect" in journal("s1", "sync")


def test_a_slow_store_holds_up_no_snapshot(cluster, s3):
    block("s1", f"{TO_STORE} limit rate over 100 kbytes/second drop")
    earlier = on_host()
    wait_for("the check to fail", lambda: "has a verified copy" in backups(), 90, interval=2)
    assert len(on_host() - earlier) >= 1
    assert "it has taken no snapshot" not in lab.ssh("s1", "kubekeel status", check=False).stdout
    unblock("s1")
    wait_for("the check to pass", lambda: backups().startswith("ok"), 120, interval=2)
    wait_for("the retention", lambda: scheduled(s3.objects()) == on_host(), 90)
