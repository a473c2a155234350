"""1.33.4 to 1.34.3, while the cluster and a workload serve."""

import json

from harness import lab, probe, scratch, wait_for
from harness.cluster import BUSYBOX, changed, pids, restarted

SERVERS = ("u1", "u2", "u3")
HOSTS = (*SERVERS, "v1")
OLD, NEW = "1.33.4", "1.34.3"


def kubelets(cluster):
    return {
        each["metadata"]["name"]: each["status"]["nodeInfo"]["kubeletVersion"][1:]
        for each in cluster.get("nodes")["items"]
    }


def api_servers(cluster):
    return [json.loads(cluster.kubectl("get", "--raw", "/version", on=host))["gitVersion"][1:] for host in SERVERS]


def start_workload(cluster):
    labels, metadata = {"app": "web"}, {"name": "web"}
    container = {
        "name": "main",
        "image": BUSYBOX,
        "command": ["sh", "-c", "echo ok >/tmp/index.html; httpd -f -p 8080 -h /tmp"],
        "readinessProbe": {"httpGet": {"port": 8080}, "periodSeconds": 1},
    }
    # It ignores SIGTERM, and so serves until kube-proxy has dropped it.
    template = {"metadata": {"labels": labels}, "spec": {"terminationGracePeriodSeconds": 4, "containers": [container]}}
    selector = {"matchLabels": labels}
    cluster.apply(
        {
            "apiVersion": "apps/v1",
            "kind": "Deployment",
            "metadata": metadata,
            "spec": {"replicas": 2, "selector": selector, "template": template},
        },
        {
            "apiVersion": "policy/v1",
            "kind": "PodDisruptionBudget",
            "metadata": metadata,
            "spec": {"selector": selector, "minAvailable": 1},
        },
        {
            "apiVersion": "v1",
            "kind": "Service",
            "metadata": metadata,
            "spec": {"selector": labels, "ports": [{"port": 8080}]},
        },
    )
    cluster.kubectl("rollout", "status", "deployment/web")
    ask = f"curl -sS -m 3 http://{cluster.get('service', 'web')['spec']['clusterIP']}:8080/"
    wait_for("the Service", lambda: lab.ssh("v1", ask).stdout == "ok\n")
    lab.ssh("v1", "cat >/run/ask.sh", stdin=f"for i in $(seq 4000); do {ask}; sleep 0.25; done >/run/answers 2>&1")
    lab.ssh("v1", "systemd-run --unit ask sh /run/ask.sh")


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
    with probe.writing(cluster, "v1") as writes:
        output = cluster.refused("upgrade")
        assert "u2: kubekeel-scheduler.service does not stay up" in output
        assert api_servers(cluster) == [NEW, OLD, OLD]
        lab.ssh("u2", f"rm {broken}")
        assert "v1 is not in this run" in cluster.play("upgrade", "--limit", "server", keel_upgrade_batch=2)
        assert kubelets(cluster) == {**dict.fromkeys(SERVERS, NEW), "v1": OLD}
        cluster.guarded_pod("v1")
        assert "disruption budget" in cluster.refused("upgrade", keel_drain_timeout="2s")
        assert f"An upgrade is not finished: kubelet is {OLD} on v1" in cluster.play("status")
        assert OLD not in cluster.play("site", "--limit", "v1")
        cluster.kubectl("delete", "deployment/guarded", "poddisruptionbudget/guarded")
        cluster.play("upgrade")
    assert writes.share <= 0.005
    answers = lab.ssh("v1", "systemctl stop ask; cat /run/answers").stdout.splitlines()
    print(f"the Service answered {answers.count('ok')} of {len(answers)} requests")
    assert set(answers) == {"ok"}
    assert api_servers(cluster) == [NEW] * 3
    assert kubelets(cluster) == dict.fromkeys(HOSTS, NEW)
    assert "etcd" not in {unit for _, unit in restarted(before, pids(*HOSTS))}
    assert "SchedulingDisabled" not in cluster.kubectl("get", "nodes")
    assert "_upgrade_" in lab.ssh("u1", "ls /var/lib/kubekeel/snapshots").stdout


def test_nothing_is_left_to_do(cluster):
    assert changed(cluster.play("upgrade")) == set()
    assert changed(cluster.play("site")) == set()
