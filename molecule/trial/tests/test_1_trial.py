"""1.33.4 goes to the trial of 1.34.3, and back."""

from harness import lab, people, probe
from harness.cluster import changed, pids, restarted, words
from harness.upgrades import SERVERS, api_servers, join_without_ssh, kubelets, prepare, run_as, serving, start_workload

HOSTS = (*SERVERS, "v1", "x1", "x2")
OLD, NEW = "1.33.4", "1.34.3"


def test_the_trial_runs_the_new_binaries_as_the_old_version(cluster):
    cluster.variables["keel_kubernetes_version"] = OLD
    cluster.play("site")
    prepare(cluster, "x1 x2", OLD)
    join_without_ssh(cluster, "x1")
    start_workload(cluster)
    cluster.variables["keel_kubernetes_version"] = NEW
    before, served = pids(*SERVERS, "v1", "x1"), cluster.kubectl("api-versions")
    assert changed(cluster.play("upgrade", "--check", keel_upgrade_until="trial"))
    assert pids(*SERVERS, "v1", "x1") == before
    with serving(cluster), probe.writing(cluster, "v1") as writes:
        cluster.play("upgrade", keel_upgrade_until="trial")
    assert writes.failed == []
    assert (api_servers(cluster), run_as(cluster)) == ([NEW] * 3, {"1.33"})
    assert cluster.kubectl("api-versions") == served
    assert set(kubelets(cluster).values()) == {OLD}
    units = {unit for _, unit in restarted(before, pids(*SERVERS, "v1", "x1"))}
    assert {"apiserver", "controller-manager", "scheduler"} <= units
    assert not {"etcd", "kubelet", "proxy", "containerd"} & units


def test_status_tells_of_the_trial_and_site_leaves_it(cluster):
    told = words(cluster.play("status"))
    assert "trial" in told
    assert "keel_upgrade_rollback=true" in told
    for version in (NEW, OLD, ""):
        assert changed(cluster.play("site", keel_kubernetes_version=version)) == set()


def test_new_nodes_join_the_trial(cluster):
    join_without_ssh(cluster, "x2")
    lab.wipe("u3")
    cluster.play("site", keel_kubernetes_version=NEW)
    assert (api_servers(cluster), run_as(cluster)) == ([NEW] * 3, {"1.33"})
    assert kubelets(cluster) == dict.fromkeys(HOSTS, OLD)


def test_the_way_back_keeps_every_write_and_what_the_trial_has_revoked(cluster):
    cluster.variables["keel_kubernetes_version"] = NEW
    alice, _ = people.admit(cluster, "alice")
    cluster.play("revoke", keel_revoke=[str(alice)])
    cluster.kubectl("create", "secret", "generic", "in-trial", "--from-literal=a=b")
    cluster.kubectl("scale", "deployment/web", "--replicas=3")
    cluster.kubectl("rollout", "status", "deployment/web")
    cluster.play("snapshot")
    cluster.play("verify_backup")
    written = cluster.kubectl("-n", "probe", "get", "configmaps", "-o", "name").split()
    with serving(cluster), probe.writing(cluster, "v1") as writes:
        cluster.play("upgrade", keel_upgrade_rollback=True)
    assert writes.failed == []
    assert (api_servers(cluster), run_as(cluster)) == ([OLD] * 3, {"1.33"})
    assert set(written) < set(cluster.kubectl("-n", "probe", "get", "configmaps", "-o", "name").split())
    assert cluster.get("secret", "in-trial")["data"] == {"a": "Yg=="}
    assert cluster.get("deployment", "web")["status"]["readyReplicas"] == 3
    assert people.answers(cluster, alice, SERVERS) == {"revoked"}
    assert "trial" not in cluster.play("status", keel_kubernetes_version=OLD)
    assert changed(cluster.play("site", keel_kubernetes_version=OLD)) == set()
