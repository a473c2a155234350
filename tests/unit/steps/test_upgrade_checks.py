import base64
import gzip
import json

import pytest
from ansible_collections.kubekeel.cluster.plugins.module_utils._core.errors import KeelError
from ansible_collections.kubekeel.cluster.plugins.module_utils._steps.cluster import api_usage
from fakes import cluster as clusters
from fakes.world import Killed

NEW = "1.34.3"
JOB = {"apiVersion": "batch/v1", "kind": "Job", "metadata": {"name": "nightly", "namespace": "default"}}


def reject(cluster, *entries, removed=()):
    for machine in cluster.world.machines.values():
        machine.host.probes.rejected, machine.host.probes.removed = entries, set(removed)


def started(cluster):
    return {
        name: each.host.probes.commands for name, each in cluster.world.machines.items() if each.host.probes.commands
    }


def refusal(cluster, **settings):
    with pytest.raises(KeelError) as caught:
        cluster.run(kubernetes_version=NEW, **settings).upgrade()
    assert not [
        each for each in cluster.world.machines.values() if each.disk.exists(f"/opt/kubekeel/kubernetes/v{NEW}")
    ]
    return str(caught.value)


def has_left_trial(machine):
    return (server := machine.service("apiserver")) and "--emulated-version" not in server.text


def release(cluster, version, status, content):
    labels = {"owner": "helm", "name": "app", "version": str(version), "status": status}
    data = {"release": base64.b64encode(base64.b64encode(content)).decode()}
    cluster.create("Secret", f"app.v{version}", metadata={"labels": labels}, data=data)


def test_one_node_tries_for_all_like_it_and_none_once_it_is_done(cluster):
    cluster.run(kubernetes_version=NEW).upgrade()
    ((name, commands),) = started(cluster).items()
    assert (name, len(commands), sum("--emulated-version=1.33" in each for each in commands)) == ("s1", 8, 3)
    commands.clear()
    assert "upgrade_check" not in cluster.run(kubernetes_version=NEW).upgrade().results


def test_running_and_stated_settings_are_refused_at_once_also_in_a_dry_run(cluster):
    cluster.run(kubelet_args={"ancient": 1, "v": 2}, scheduler_args={"stale": 1}).site()
    # The new binaries lie in /tmp for the task.
    reject(cluster, ("/tmp/", "ancient"), ("/tmp/", "stale"), ("--emulated-version", "Fresh"))
    given = {"kubelet_args": {"ancient": 1, "v": 2}, "apiserver_args": {"feature-gates": "Fresh=true,Fine=true"}}
    said = refusal(cluster, **given)
    assert said == refusal(cluster, check_mode=True, **given)
    assert "Found 3 problems" in said
    assert f"kubelet {NEW} rejects --ancient" in said
    assert "`site -e keel_kubernetes_version=1.33.4`" in said
    assert "keel_scheduler_args no longer has it" in said
    assert "--emulated-version=1.33, rejects --feature-gates=Fresh=true" in said
    cluster.run(kubelet_args={"v": 2}, scheduler_args={}).site()
    cluster.run(kubernetes_version=NEW, kubelet_args={"v": 2}).upgrade()


def test_what_fails_in_a_probe_with_the_running_binary_too_is_no_reason_to_refuse():
    cluster = clusters.running(clusters.SINGLE)
    cluster.run(kubelet_args={"needs-the-host": 1}).site()
    reject(cluster, ("needs-the-host",))
    run = cluster.run(kubernetes_version=NEW, kubelet_args={"needs-the-host": 1}).upgrade()
    assert any("cannot be tried with --needs-the-host" in each for each in run.warnings)


def test_every_use_of_a_removed_version_is_named(cluster, tmp_path):
    (manifest := tmp_path / "job.json").write_text(json.dumps(JOB))
    cluster.api.send("PATCH", "/apis/batch/v1/namespaces/default/jobs/nightly", JOB, "apply-patch+yaml")
    release(cluster, 1, "deployed", gzip.compress(json.dumps({"manifest": json.dumps(JOB)}).encode()))
    release(cluster, 2, "failed", b'{"manifest": ""}')
    labels = 'group="batch",removed_release="1.34",resource="jobs",verb="POST",version="v1"'
    names = ("requested_deprecated_apis", "request_total")
    cluster["s3"].service("apiserver").metrics = "".join(f"apiserver_{name}{{{labels}}} 1\n" for name in names)
    reject(cluster, removed=["batch/v1"])
    said = refusal(cluster, manifests=[str(manifest)], limit=["s1"])
    for part in (
        "requested on s3",
        "etcd holds 1 Job",
        "keel_manifests has the Job",
        "release default/app has the Job",
    ):
        assert part in said


def test_a_damaged_release_is_only_a_warning():
    cluster = clusters.running(clusters.SINGLE)
    release(cluster, 1, "deployed", b"\x1f\x8b cut short")
    assert any("default/app cannot be read" in each for each in cluster.run(kubernetes_version=NEW).upgrade().warnings)


def test_most_of_a_large_datastore_is_not_read():
    def objects(folder, version, count):
        value = json.dumps({"apiVersion": version, "kind": "A"}).encode()
        return [(f"/registry/{folder}/{number:04}".encode(), value) for number in range(count)]

    held = sorted(
        [
            *objects("a.example/as", "a.example/v1", 2000),
            *objects("jobs/new", "batch/v1", 250),
            *objects("jobs/old", "batch/v1beta1", 1),
            *objects("pods", "v1", 2000),
            *((key, b"k8s:enc:\xff") for key, _ in objects("secrets", "v1", 2000)),
        ]
    )
    read = []

    class Etcd:
        def page(self, start, end, size):
            read.extend(page := [each for each in held if start <= each[0] < end][:size])
            return page

    found = api_usage.samples(Etcd(), ["a.example"])
    assert {each.api_version: each.count for each in found} == {"batch/v1": 250, "batch/v1beta1": 1}
    assert len(read) < 400


def test_our_own_flag_is_refused_but_an_exit_that_nothing_explains_is_not():
    cluster = clusters.running(clusters.SINGLE)
    reject(cluster, ("/tmp/kube-scheduler", "--profiling"))
    assert f"kube-scheduler {NEW} does not start" in refusal(cluster)
    reject(cluster, ("/tmp/kube-scheduler",))
    assert any("cannot be tried at all" in each for each in cluster.run(kubernetes_version=NEW).upgrade().warnings)


def test_a_trial_is_checked_again_before_its_end_but_not_on_the_way_back():
    cluster = clusters.running(clusters.SINGLE)
    cluster.run(kubernetes_version=NEW, upgrade_until="trial").upgrade()
    cluster.run(kubelet_args={"ancient": 1}).site()
    reject(cluster, (NEW, "ancient"))
    with pytest.raises(KeelError, match="rejects --ancient"):
        cluster.run(kubernetes_version=NEW, kubelet_args={"ancient": 1}).upgrade()
    assert "upgrade_check" not in cluster.run(upgrade_rollback=True).upgrade().results


def test_a_removed_version_stops_nothing_once_an_api_server_has_left_the_trial(cluster):
    cluster.run(kubernetes_version=NEW, upgrade_until="trial").upgrade()
    cluster.api.send("PATCH", "/apis/batch/v1/namespaces/default/jobs/nightly", JOB, "apply-patch+yaml")
    reject(cluster, removed=["batch/v1"])
    with pytest.raises(KeelError, match="etcd holds 1 Job"):
        cluster.run(kubernetes_version=NEW).upgrade()
    reject(cluster)
    run = cluster.run(kubernetes_version=NEW)
    cluster.world.after_write = lambda _kind: has_left_trial(cluster["s1"]) and run.kill()
    with pytest.raises(Killed):
        run.upgrade()
    cluster.world.after_write = None
    cluster.settle(30)
    reject(cluster, removed=["batch/v1"])
    cluster.run(kubernetes_version=NEW).upgrade()
    assert cluster.record.versions.kubernetes == NEW
