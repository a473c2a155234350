"""1.33.4 to 1.34.3, while the cluster and a workload serve."""

from harness import lab, probe, scratch, wait_for
from harness.cluster import changed, pids, restarted
from harness.upgrades import SERVERS, api_servers, kubelets, serving, start_workload

HOSTS = (*SERVERS, "v1")
OLD, NEW = "1.33.4", "1.34.3"


def test_only_upgrade_changes_versions_and_only_by_the_rules(cluster):
    # This takes back the lab's own version.
    cluster.variables["keel_kubernetes_version"] = ""
    cluster.play("site", keel_kubernetes_version=OLD)
    before = pids(*HOSTS)
    assert changed(cluster.play("site")) == set(), "this release's default is newer"
    assert "run upgrade" in cluster.refused("site", keel_kubernetes_version=NEW)
    assert "skips a minor version" in cluster.refused("upgrade", keel_kubernetes_version="1.35.0")
    assert "cannot be downgraded" in cluster.refused("upgrade", keel_kubernetes_version="1.33.1")
    assert pids(*HOSTS) == before
    assert set(kubelets(cluster).values()) == {OLD}


def test_data_in_an_empty_dir_stops_it_before_any_node_is_touched(cluster):
    cluster.apply(scratch.deployment("full", scratch.pod_spec("v1", "touch /scratch/file")))
    wait_for("its file", lambda: cluster.kubectl("exec", "deployment/full", "--", "ls", "/scratch"), 120)
    before = pids(*HOSTS)
    assert "on v1: its emptyDir scratch holds data" in cluster.refused("upgrade", keel_kubernetes_version=NEW)
    assert pids(*HOSTS) == before
    cluster.kubectl("delete", "deployment", "full")


def test_it_upgrades_under_load_with_a_failure_and_a_canary_on_the_way(cluster):
    start_workload(cluster)
    cluster.variables["keel_kubernetes_version"] = NEW
    before = pids(*HOSTS)
    broken = f"/opt/kubekeel/kubernetes/v{NEW}/kube-scheduler"
    lab.ssh("u2", f"install -D /bin/false {broken}")
    with serving(cluster), probe.writing(cluster, "v1") as writes:
        output = cluster.refused("upgrade")
        assert "u2: kubekeel-scheduler.service does not stay up" in output
        assert api_servers(cluster) == [OLD] * 3, "the trial has failed, so all go back"
        lab.ssh("u2", f"rm {broken}")
        assert "v1 is not in this run" in cluster.play("upgrade", "--limit", "server", keel_upgrade_batch=2)
        assert kubelets(cluster) == {**dict.fromkeys(SERVERS, NEW), "v1": OLD}
        cluster.guarded_pod("v1")
        assert "disruption budget" in cluster.refused("upgrade", keel_drain_timeout="2s")
        assert f"An upgrade is not finished: kubelet is {OLD} on v1" in cluster.play("status")
        assert OLD not in cluster.play("site", "--limit", "v1")
        cluster.kubectl("delete", "deployment/guarded", "poddisruptionbudget/guarded")
        cluster.play("upgrade")
    assert writes.failed == []
    assert api_servers(cluster) == [NEW] * 3
    assert kubelets(cluster) == dict.fromkeys(HOSTS, NEW)
    assert "etcd" not in {unit for _, unit in restarted(before, pids(*HOSTS))}
    assert "SchedulingDisabled" not in cluster.kubectl("get", "nodes")
    assert "_upgrade_" in lab.ssh("u1", "ls /var/lib/kubekeel/snapshots").stdout


def test_nothing_is_left_to_do(cluster):
    assert changed(cluster.play("upgrade")) == set()
    assert changed(cluster.play("site")) == set()
