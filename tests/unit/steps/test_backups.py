"""Backups exist by default, are sealed, reach S3 in the end, and can be proved."""

import contextlib

import pytest
from ansible_collections.kubekeel.cluster.plugins.module_utils._core import layout
from ansible_collections.kubekeel.cluster.plugins.module_utils._core.backups import names
from ansible_collections.kubekeel.cluster.plugins.module_utils._core.errors import KeelError, UnreachableError
from ansible_collections.kubekeel.cluster.plugins.module_utils._steps.backups import copies, proof
from ansible_collections.kubekeel.cluster.plugins.module_utils._steps.node import node_status
from ansible_collections.kubekeel.cluster.plugins.module_utils._steps.restore import snapshot
from fakes import etcd
from fakes.cluster import SINGLE, TOKEN, Cluster, running
from fakes.playbooks import killed_at

S3 = {"s3_url": "s3://bucket/prod", "snapshot_interval": "1h", "snapshot_retention": 2}
HOUR = 3600


@pytest.fixture
def stored():
    return running(SINGLE, **S3)


def turn(cluster, job, host="s1"):
    with cluster.world.running(cluster[host]):
        job(cluster[host].host, cluster.state(host))


def an_hour_passes(cluster, host="s1"):
    cluster.world.now += HOUR
    turn(cluster, snapshot.run_scheduled, host)
    with contextlib.suppress(KeelError):
        turn(cluster, copies.copy_next, host)


def secrets(cluster):
    return {each["metadata"]["name"] for each in cluster.api.items("/api/v1/secrets")}


def blank_beside(cluster, hosts="n1=server", **settings):
    """Other hosts, with the same bucket and the same controller."""
    other = Cluster(hosts, **{**cluster.settings, **settings})
    other.world.now, other.world.bucket = cluster.world.now + 10, cluster.world.bucket
    other.world.token_files = cluster.world.token_files
    return other


def test_a_cluster_with_no_variable_but_s3s_is_restored_from_what_the_controller_and_the_bucket_hold():
    lost = Cluster(SINGLE, token=None, s3_url=S3["s3_url"])
    said = lost.run().site().said
    ((url, content),) = lost.world.bucket.items()
    assert f"A verified backup is in S3: {url}" in said
    assert content.startswith(names.AGE)
    assert b"/registry/" not in content
    again = blank_beside(lost)
    assert f"The data is from {url}, taken 2027-01-15" in again.run().restore("latest").said
    assert again.record.cluster_id == lost.record.cluster_id


def test_a_second_site_copies_nothing_unless_the_copy_is_gone(stored):
    assert not any(stored.run().site().changes.values())
    stored.world.bucket.clear()
    assert stored.run().site().changes["s1"] == ["copy a new snapshot to S3"]
    assert len(stored.world.bucket) == 1


@pytest.mark.parametrize(
    ("fault", "cause"), [("down", "does not answer"), ("full", "is full"), ("renaming", "no restore would find it")]
)
def test_site_fails_without_a_verified_copy(single, fault, cause):
    single.world.s3_fault = fault
    with pytest.raises(KeelError, match=f"NO BACKUP, although the cluster runs.*{cause}"):
        single.run(**S3).site()


@pytest.mark.parametrize("variables", [{"awx_job_id": 7}, {"_cluster_export_is_temporary": True}])
def test_a_job_that_keeps_no_file_generates_no_token(variables, single):
    blank = Cluster(SINGLE, token=None)
    with pytest.raises(KeelError, match=r"files end with it.*Set keel_token"):
        blank.run(token_dest="/tmp/token").play("site", variables)
    assert blank.state("s1") is None
    with pytest.raises(KeelError, match="Set keel_new_token"):
        single.run().play("rotate_token", variables)
    assert blank.run(token=TOKEN).play("site", variables)


def test_a_failed_copy_is_repeated_and_status_fails_after_two_intervals(stored):
    stored.world.s3_fault = "full"
    an_hour_passes(stored)
    assert stored.run().status()["healthy"]
    an_hour_passes(stored)
    an_hour_passes(stored)
    (problem,) = stored.run().status()["problems"]
    assert problem == "s1: no snapshot from the last 3h 0m has a verified copy in s3://bucket/prod: The store is full"
    assert not node_status.report(stored["s1"].host)[1]
    stored["s1"].module("node_check")
    stored.world.s3_fault = ""
    for _ in range(3):
        turn(stored, copies.copy_next)
    assert stored.run().status()["healthy"]
    local = {path.name for path in stored["s1"].disk.glob(layout.SNAPSHOTS, "*")}
    assert {names.read(url).name for url in stored.world.bucket} == local


def test_a_snapshot_reaches_the_controller_while_the_store_is_down(stored):
    stored.world.s3_fault, run = "down", stored.run()
    assert run.snapshot().startswith(names.AGE)
    assert "is copied once it can be" in run.warnings[0]
    with pytest.raises(KeelError, match="is copied once it can be"):
        stored.run().play("snapshot")


def test_status_fails_without_a_recent_snapshot_on_the_host(single):
    single.world.now += 13 * HOUR
    assert single.run().status()["problems"] == ["s1: it has taken no snapshot for 13h 0m"]
    turn(single, snapshot.run_scheduled)
    assert single.run().status()["healthy"]


def test_a_bucket_that_refuses_deletes_is_no_fault(stored):
    stored.world.s3_fault = "locked"
    for _ in range(3):
        an_hour_passes(stored)
    assert (len(stored.world.bucket), stored.run().status()["healthy"]) == (4, True)


def test_latest_is_in_s3_if_that_is_newer_than_the_hosts(stored):
    stored.create("Secret", "newer")
    an_hour_passes(stored)
    newest = stored["s1"].disk.glob(layout.SNAPSHOTS, "*")[-1]
    stored["s1"].disk.remove_file(newest)
    assert f"from s3://bucket/prod/{newest.name}.age" in stored.run().restore("latest").said
    assert "newer" in secrets(stored)


def test_latest_is_not_guessed_while_s3_is_down(stored):
    stored.world.s3_fault = "down"
    with pytest.raises(KeelError, match=r"which snapshot is the latest.*newest on the hosts, /var/lib/kubekeel/snap"):
        stored.run().restore("latest")


def test_a_drill_is_a_line_of_its_own(stored):
    (production,) = stored.world.bucket
    drill = blank_beside(stored, "s1=server")
    drill.run().restore("latest")
    drill.create("Secret", "of-the-drill")
    for _ in range(3):
        an_hour_passes(drill)
    assert (production in stored.world.bucket, len(stored.world.bucket)) == (True, 3)
    with pytest.raises(
        KeelError, match=rf"(?s)of 2 lines.*{production}.*as it was founded.*as restored on blank hosts"
    ):
        blank_beside(drill).run().restore("latest")
    stored.run().restore("latest")
    assert "of-the-drill" not in secrets(stored)
    # A restore in place stays on its line.
    assert stored.record.line == 0 != drill.record.line


@pytest.mark.parametrize("form", ["{path}", "s2: {path}", "s2:{path}", "{name}"])
def test_a_snapshot_is_restored_as_it_was_listed(cluster, form):
    cluster.create("Secret", "before")
    path = cluster["s2"].module("snapshot").values["path"]
    cluster.create("Secret", "after")
    cluster.run().restore(form.format(path=path, name=path.rpartition("/")[2]))
    assert secrets(cluster) == {"before"}


@pytest.mark.parametrize("place", ["file", "latest", "s3"])
def test_a_dry_run_finds_a_version_mismatch(stored, place):
    source = {"file": stored.run().snapshot(), "latest": "latest", "s3": next(iter(stored.world.bucket))}[place]
    assert "of Kubernetes 1.33.4" in stored.run(check_mode=True).restore(source).said
    with pytest.raises(KeelError, match=r"The snapshot is of Kubernetes 1\.33\.4"):
        stored.run(check_mode=True, kubernetes_version="1.34.3").restore(source)


def test_the_snapshots_of_an_upgrade_and_a_rotation_are_named_and_copied(stored):
    said = stored.run(kubernetes_version="1.34.3").upgrade().said
    said += stored.run(kubernetes_version=None).rotate(["encryption"]).said
    taken = [url for url in stored.world.bucket if "_scheduled_" not in url]
    assert [names.read(url).kind for url in taken] == ["upgrade", "rotation", "rotation"]
    assert all(f"/{names.read(url).name}, and {url}" in said for url in taken)


def test_the_snapshot_from_before_an_upgrade_takes_every_node_back():
    cluster = running("s1=server a1=agent a2=agent")
    before = cluster.run().snapshot()
    cluster.run(kubernetes_version="1.34.3").upgrade()
    cluster["a2"].power_off()
    cluster.run().restore(before)
    assert cluster.state("a1").config.kubelet_version == "1.33.4"
    cluster["a2"].power_on()
    cluster.settle()
    assert "kubelet is newer than the API servers on a2" in cluster.run().status()["notices"][0]
    cluster.run().site()
    cluster.settle()
    assert (cluster.state("a2").config.kubelet_version, cluster.run().status()["notices"]) == ("1.33.4", [])


def test_blank_hosts_get_the_programs_that_the_snapshot_names(single):
    other = blank_beside(single, kubernetes_version=None)
    assert other.run().verify_backup(single.run().snapshot())["versions"]["kubernetes_version"] == "1.33.4"
    assert other.state("n1") is None
    other = blank_beside(single, kubernetes_version=None)
    other.run().restore(single.run().snapshot())
    assert other.record.versions == single.record.versions


def test_hosts_that_do_not_suit_the_snapshots_settings_are_refused_before_anything_starts():
    lost = running(SINGLE, api_vip="192.0.2.100")
    other = blank_beside(lost, api_vip=None)
    other["n1"].ip = "192.0.2.100"
    with pytest.raises(KeelError, match=r"192\.0\.2\.100 is the address of n1"):
        other.run().restore(lost.run().snapshot())
    assert other.state("n1") is None


def test_a_proof_counts_the_objects_of_the_copy_in_s3_and_changes_nothing_in_the_cluster(stored):
    stored.create("Secret", "one")
    an_hour_passes(stored)
    keys, bucket = stored.etcd.read("/"), dict(stored.world.bucket)
    assert "No backup is proved yet" in stored.run().status()["table"]
    run = stored.run()
    found = run.verify_backup()
    assert (found["snapshot"], found["counts"]["Secret"]) == (list(bucket)[-1], 1)
    assert "All 1 Secrets decrypt" in run.said
    lasting = {key: entry for key, entry in stored.etcd.read("/").items() if key.startswith("/registry/")}
    assert (lasting.items() <= keys.items(), stored.world.bucket) == (True, bucket)
    assert not stored["s1"].disk.exists(layout.DRILL)
    assert "A backup was last proved 0h 0m ago" in stored.run().status()["table"]


@pytest.mark.parametrize(
    ("damage", "token", "refusal"),
    [
        (lambda data: data[:-1], TOKEN, "truncated or damaged"),
        (lambda data: data[:200] + bytes([data[200] ^ 1]) + data[201:], TOKEN, "truncated or damaged"),
        (lambda data: data, "not-the-token-of-this-cluster", "The token does not open"),
    ],
)
def test_a_proof_fails_for_damage_and_for_a_wrong_token(single, damage, token, refusal):
    with pytest.raises(KeelError, match=refusal):
        single.run(token=token).verify_backup(damage(single.run().snapshot()))
    assert not single["s1"].disk.exists(layout.DRILL)


def test_a_proof_fails_for_a_secret_that_does_not_decrypt(single):
    group = etcd.majority(single["s1"].service("etcd"))
    etcd.put(group, {"/registry/secrets/default/odd": 'k8s:enc:secretbox:v1:lost:{"metadata": {}}'})
    with pytest.raises(KeelError, match=r"(?s)1 kind.*Secret: .*odd cannot be decrypted"):
        single.run().verify_backup(single.run().snapshot())


def test_a_killed_proof_leaves_no_data(single):
    data, number = single.run().snapshot(), 1
    while killed_at(single.run(), lambda run: run.verify_backup(data), number):
        assert single["s1"].disk.glob(layout.DRILL, "*") == []
        number += 1
    assert number > 3


def test_a_server_proves_its_newest_copy_once_a_day_and_status_fails_if_that_does(stored):
    def proved():
        return next(line for line in stored.run().status()["table"] if "proved" in line)

    turn(stored, proof.daily)
    assert proved() == "No backup is proved yet"
    for _ in range(2):
        an_hour_passes(stored)
        turn(stored, proof.daily)
    assert proved() == "A backup was last proved 1h 0m ago"
    stored.world.now += 24 * HOUR
    an_hour_passes(stored)
    stored.world.s3_fault = "down"
    with pytest.raises(UnreachableError):
        turn(stored, proof.daily)
    assert stored.run().status()["healthy"]
    stored.world.s3_fault, newest = "", list(stored.world.bucket)[-1]
    stored.world.bucket[newest] = stored.world.bucket[newest][:-1]
    with pytest.raises(KeelError):
        turn(stored, proof.daily)
    assert "its newest backup failed the daily proof" in stored.run().status()["problems"][0]
    an_hour_passes(stored)
    turn(stored, proof.daily)
    assert stored.run().status()["healthy"]


def test_a_new_token_makes_a_snapshot_due(stored):
    assert not snapshot.is_due(stored["s1"].host, stored.state("s1"))
    stored.run().rotate(["token"], "the-next-token-of-this-cluster")
    assert snapshot.is_due(stored["s1"].host, stored.state("s1"))
    turn(stored, snapshot.run_scheduled)
    assert not snapshot.is_due(stored["s1"].host, stored.state("s1"))
